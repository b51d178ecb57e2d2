//! Boosted trees on `tracer`'s features, whose logit is blended with the network's.

use anyhow::Result;
use cb_runtime::kinds::tracer::Blend;
use cb_runtime::kinds::trees::Trees;

use crate::dataset::Prediction;
use crate::features::sigmoid;
use crate::models::api::{Fit, ModelInput, Saved};
use crate::models::parameters::Parameters;
use crate::models::support::tabular::FeatureSpec;
use crate::models::support::trees::{self, Booster, Boosting};
use crate::{json, rng};

const BLEND_FILE: &str = "blend.json";
/// Trees gain little from more rows than this, and would dominate the time and memory of a fit.
const MAX_ROWS: usize = 1_000_000;
const BOOSTING: Boosting = Boosting {
    trees: 1000,
    depth: 6,
    eta: 0.1,
    min_child_weight: 10.0,
    l2: 10.0,
    row_share: 0.8,
    feature_share: 0.4,
    patience: 15,
};

/// The memory of a fit to `rows` training and validation rows, in bytes.
pub fn memory(rows: usize, inputs: usize) -> usize {
    trees::memory(rows.min(2 * MAX_ROWS), inputs)
}

pub struct BlendedTrees {
    spec: FeatureSpec,
    booster: Booster,
    blend: Blend,
}

impl BlendedTrees {
    /// Fits and saves the trees, with the weight that gives the lowest validation loss.
    /// `network_logits` has the network's logit of a correct answer for each validation row.
    pub fn fit(fit: &Fit, spec: &FeatureSpec, network_logits: &[f32]) -> Result<()> {
        let spec = spec.raw_without_images();
        let sample =
            |data| rng::sample(fit.sample(data), MAX_ROWS, &mut rng::stream("rows", fit.seed));
        let (train_rows, val_rows) = (sample(fit.train()), sample(fit.val()));
        let kept = BOOSTING.fit(fit, &spec, [&train_rows, &val_rows], |_, _| {})?;
        let booster = Booster::open(fit.folder, fit.settings.threads.0)?;
        let p_trees = booster.predict(&spec.table(fit.val())?)?;
        let reloaded = |_: &ModelInput| Ok(Prediction::binary(p_trees.clone()));
        kept.require_reproduced(fit.val_loss(&reloaded, &val_rows)?)?;

        let with_loss = |blend: Blend| {
            let row_loss = |&row: &usize| {
                let sign = if fit.val().split.answer(row).correct { 1.0 } else { -1.0 };
                -f64::from(sigmoid(sign * blend.logit(network_logits[row], p_trees[row]))).ln()
            };
            (blend, val_rows.iter().map(row_loss).sum::<f64>() / val_rows.len() as f64)
        };
        let weights = (0..=10_u8).map(|tenths| fit.fixed.blend.unwrap_or(f32::from(tenths) / 10.0));
        let best = weights
            .map(|weight| with_loss(Blend { weight }))
            .min_by(|(_, a), (_, b)| a.total_cmp(b));
        let (blend, loss) = best.expect("there are eleven weights");
        fit.monitor.log(format!("the trees have weight {}, for a loss of {loss:.5}", blend.weight));
        fit.record.borrow_mut().choices.blend = Some(blend.weight);
        json::write(&fit.folder.join(BLEND_FILE), &blend)
    }

    pub fn open(saved: &Saved, spec: &FeatureSpec) -> Result<Self> {
        Ok(Self {
            spec: spec.raw_without_images(),
            booster: Booster::open(saved.folder, saved.runtime.threads)?,
            blend: json::read(&saved.folder.join(BLEND_FILE))?,
        })
    }

    pub fn importances(saved: &Saved, spec: &FeatureSpec) -> Result<Parameters> {
        Booster::open(saved.folder, 1)?.importances(&spec.raw_without_images())
    }

    pub fn export(&self) -> Result<(Trees, Blend)> {
        Ok((self.booster.to_trees(&self.spec)?, self.blend))
    }

    /// Blends the trees into the network's logit of a correct answer for each row of `input`.
    pub fn blend_into(&self, logits: &mut [f32], input: &ModelInput) -> Result<()> {
        let p_trees = self.booster.predict(&self.spec.table(input)?)?;
        for (logit, p_trees) in logits.iter_mut().zip(p_trees) {
            *logit = self.blend.logit(*logit, p_trees);
        }
        Ok(())
    }
}
