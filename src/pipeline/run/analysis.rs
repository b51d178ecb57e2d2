//! Pools a run's folds and seeds into one analysis.

use anyhow::{Result, ensure};

use super::outcome::Replicate;
use crate::data::SplitName;
use crate::engine::{Artifact, Engine};
use crate::eval::RowSelection;
use crate::pipeline::model::score;
use crate::steps::analyse::Analyse;
use crate::steps::stratify::Stratify;

/// Analyses the replicates' predictions for the selected test rows.
pub fn analyse(
    engine: &Engine,
    replicates: &[Replicate],
    selection: &RowSelection,
    label: &str,
) -> Result<Artifact> {
    let dataset = &replicates[0].model.dataset;
    let test_rows = dataset.test_rows_hash();
    ensure!(
        replicates.iter().all(|replicate| replicate.model.dataset.test_rows_hash() == test_rows),
        "the folds have different test rows, so their scores cannot be pooled"
    );
    let mut folds = Vec::from_iter(replicates.iter().filter_map(|replicate| replicate.fold));
    folds.dedup();

    let (train, test) = (dataset.split(SplitName::Train), dataset.split(SplitName::Test));
    let strata = engine.run(&Stratify { train, test: test.clone() }, "test rows")?;
    let with_scores = |Replicate { test_prediction, .. }: &Replicate| {
        let scores = score(engine, dataset, SplitName::Test, test_prediction, selection, label)?;
        Ok((test_prediction.clone(), scores.as_input()))
    };
    let step = Analyse {
        split: test,
        selection: selection.clone(),
        strata: strata.as_input(),
        common_names: dataset.common_names(),
        folds,
        replicates: replicates.iter().map(with_scores).collect::<Result<_>>()?,
    };
    Ok(engine.run(&step, label)?)
}
