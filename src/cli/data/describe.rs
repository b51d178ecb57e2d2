//! `cb data describe`

use anyhow::Result;

use super::prepare::print_sizes;
use crate::cli::datasets::for_each_dataset;
use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::content::Overview;
use crate::data::SplitName;
use crate::dataset::{Descriptions, Split, Vocabulary};
use crate::messages::print;
use crate::pipeline::{Context, Datasets};
use crate::plural::count;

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
                let train = dataset.split(SplitName::Train);
                let (split, names) = (Split::open(&train)?, Vocabulary::open(&train)?);
                let descriptions = Descriptions::open(&dataset.splits.descriptions())?;
                print(text(&Overview::new(&split, &names, &descriptions)))?;
            }
            Ok(())
        })
    }
}

fn text(overview: &Overview) -> String {
    let Overview { concepts, items, accuracy, lengths, learning_curve, confusions } = overview;
    let (concepts, items) = (count(*concepts, "concept"), count(*items, "item"));
    let [shortest, median, high, longest] = lengths;
    let mut lines = vec![
        "\nIn the training rows".to_owned(),
        format!("  {concepts}, {items}, accuracy {:.3}", accuracy.value()),
        format!(
            "  answers per learner: min {shortest}, median {median}, 90th percentile {high}, max {longest}"
        ),
        "\nLearning curve: accuracy at a learner's nth attempt at a concept".to_owned(),
    ];
    lines.extend(learning_curve.iter().map(|(attempt, rate)| {
        format!("  {attempt:>5}  {:.3}  of {}", rate.value(), count(rate.out_of, "answer"))
    }));
    if !confusions.is_empty() {
        lines.push(
            "\nMost confused pairs: wrong picks, out of the times that the option was shown".into(),
        );
        let pairs = confusions.iter();
        lines.extend(
            pairs.map(|it| format!("  {:>6} of {:<7} {}", it.picks, it.shown, it.description)),
        );
    }
    lines.join("\n")
}
