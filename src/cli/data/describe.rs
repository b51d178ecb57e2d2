//! `cb data describe`

use anyhow::Result;

use super::prepare::print_sizes;
use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::cli::print;
use crate::data::DataStatistics;
use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (experiment, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let pipeline = Pipeline::new(&engine);
        for (data, fold) in experiment.sources() {
            let dataset = pipeline.dataset(data, fold)?;
            print_sizes(&experiment.name, fold, &dataset.summary)?;
            print(text(&dataset.describe()?))?;
        }
        Ok(())
    }
}

fn text(description: &DataStatistics) -> String {
    let DataStatistics { concepts, items, accuracy, lengths, learning_curve, confusions } =
        description;
    let [shortest, median, high, longest] = lengths;
    let mut lines = vec![
        "\nIn the training rows".to_owned(),
        format!("  {concepts} concepts, {items} items, accuracy {:.3}", accuracy.value()),
        format!(
            "  answers a learner: least {shortest}, median {median}, 90th percentile {high}, most {longest}"
        ),
        "\nLearning curve: accuracy at a learner's nth meeting with a concept".to_owned(),
    ];
    lines.extend(learning_curve.iter().map(|(meeting, rate)| {
        format!("  {meeting:>5}  {:.3}  of {} answers", rate.value(), rate.out_of)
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
