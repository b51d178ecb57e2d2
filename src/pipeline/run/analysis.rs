//! Pools a run's folds and seeds into one analysis.

use anyhow::{Result, ensure};

use super::outcome::Replicate;
use crate::data::SplitName;
use crate::engine::{Engine, Input};
use crate::eval::RowSelection;
use crate::pipeline::model::score;
use crate::steps::analyse::Analyse;
use crate::steps::slice::SliceRows;

/// Analyses the replicates' predictions for the selected test rows.
pub fn analyse(
    engine: &Engine,
    replicates: &[Replicate],
    selection: &RowSelection,
    label: &str,
) -> Result<Input> {
    let dataset = &replicates[0].evaluation.dataset;
    let test_rows = dataset.splits.test_rows_hash();
    ensure!(
        replicates
            .iter()
            .all(|replicate| replicate.evaluation.dataset.splits.test_rows_hash() == test_rows),
        "the folds have different test rows, so their scores cannot be pooled"
    );
    let mut folds = Vec::from_iter(replicates.iter().filter_map(|replicate| replicate.fold));
    folds.dedup();

    let (train, test) = (dataset.split(SplitName::Train), dataset.split(SplitName::Test));
    let strata = engine.run(&SliceRows { train, test: test.clone() }, "test rows")?;
    let with_scores = |replicate: &Replicate| {
        let prediction = &replicate.test.prediction;
        let scored = score(engine, dataset, SplitName::Test, prediction, selection, label)?;
        Ok((prediction.clone(), scored.folder))
    };
    let step = Analyse {
        split: test,
        selection: selection.clone(),
        strata,
        display_names: dataset.splits.display_names(),
        folds,
        replicates: replicates.iter().map(with_scores).collect::<Result<_>>()?,
    };
    engine.run(&step, label)
}
