//! Pools a run's folds and seeds into one analysis.

use anyhow::{Result, ensure};

use super::outcome::Replicate;
use crate::data::SplitName;
use crate::engine::{Engine, Input};
use crate::eval::RowSelection;
use crate::experiment::Config;
use crate::pipeline::data::Dataset;
use crate::pipeline::model::score;
use crate::steps::analyse::Analyse;
use crate::steps::pool::PoolFolds;
use crate::steps::slice::SliceRows;

/// Analyses the replicates' predictions for the selected test rows of `scored`.
pub fn analyse(
    engine: &Engine,
    config: &Config,
    scored: &Dataset,
    replicates: &[Replicate],
    selection: &RowSelection,
    label: &str,
) -> Result<Input> {
    let (test, seeds) = (scored.split(SplitName::Test), config.seeds.len());
    let split = |replicate: &Replicate, name| replicate.evaluation.dataset.split(name);
    let mut by_fold = Vec::from_iter(replicates.iter().step_by(seeds));
    let (predictions, folds) = if config.data.rotates() {
        let pool = |seed: usize| {
            let folds = replicates[seed..].iter().step_by(seeds);
            let folds = folds.map(|it| (split(it, SplitName::Test), it.test.prediction.clone()));
            engine.run(&PoolFolds { split: test.clone(), folds: folds.collect() }, label)
        };
        ((0..seeds).map(pool).collect::<Result<Vec<_>>>()?, Vec::new())
    } else {
        let test_rows = scored.splits.test_rows_hash();
        ensure!(
            by_fold.iter().all(|it| it.evaluation.dataset.splits.test_rows_hash() == test_rows),
            "the folds have different test rows, so their scores cannot be pooled"
        );
        let folds = by_fold.iter().filter_map(|replicate| replicate.fold).collect();
        by_fold.truncate(1);
        (replicates.iter().map(|it| it.test.prediction.clone()).collect(), folds)
    };

    let parts = by_fold.iter().map(|it| (split(it, SplitName::Train), split(it, SplitName::Test)));
    let slice =
        SliceRows { test: test.clone(), groups: scored.splits.groups(), folds: parts.collect() };
    let with_scores = |prediction: Input| {
        let scores = score(engine, scored, SplitName::Test, &prediction, selection, label)?;
        Ok((prediction, scores.folder))
    };
    let step = Analyse {
        split: test,
        selection: selection.clone(),
        strata: engine.run(&slice, "test rows")?,
        display_names: scored.splits.display_names(),
        folds,
        replicates: predictions.into_iter().map(with_scores).collect::<Result<_>>()?,
    };
    engine.run(&step, label)
}
