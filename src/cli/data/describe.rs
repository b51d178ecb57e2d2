//! `cb data describe`

use anyhow::Result;

use super::prepare::print_sizes;
use crate::cli::datasets::for_each_dataset;
use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::data::DataStatistics;
use crate::messages::print;
use crate::pipeline::{Context, Datasets};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (experiments, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let datasets = Datasets::new(Context::local(&engine));
        for_each_dataset(&experiments, |experiment| {
            for (data, fold) in experiment.data_folds() {
                let dataset = datasets.get(data, fold)?;
                print_sizes(&experiment.title(), fold, &dataset.summary)?;
                print(text(&dataset.splits.statistics()?))?;
            }
            Ok(())
        })
    }
}

fn text(statistics: &DataStatistics) -> String {
    let DataStatistics { concepts, items, accuracy, lengths, learning_curve, confusions } =
        statistics;
    let [shortest, median, high, longest] = lengths;
    let mut lines = vec![
        "\nIn the training rows".to_owned(),
        format!("  {concepts} concepts, {items} items, accuracy {:.3}", accuracy.value()),
        format!(
            "  answers per learner: min {shortest}, median {median}, 90th percentile {high}, max {longest}"
        ),
        "\nLearning curve: accuracy at a learner's nth attempt at a concept".to_owned(),
    ];
    lines.extend(learning_curve.iter().map(|(attempt, rate)| {
        format!("  {attempt:>5}  {:.3}  of {} answers", rate.value(), rate.out_of)
    }));
    if !confusions.is_empty() {
        lines.push(
            "\nMost confused pairs: wrong picks, out of the times that the option was shown".into(),
        );
        lines.extend(confusions.iter().map(|(asked, picked, rate)| {
            format!("  {:>6} of {:<7} {asked} taken for {picked}", rate.hits, rate.out_of)
        }));
    }
    lines.join("\n")
}
