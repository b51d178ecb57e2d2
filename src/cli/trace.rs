//! `cb trace`

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::output::protect_inputs;
use super::saved_model::{ModelArgs, has_extension, log_messages, write_csv, write_output};
use crate::data::escape_formula;
use crate::error::require;
use crate::eval::trace::{Trace, TracedConcepts};
use crate::messages::print;
use crate::pipeline::Exit;
use crate::report::heat_map;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cb trace --model out/models/dkt --input answers.csv --learner 17 --output trace.svg"
)]
pub struct Args {
    #[command(flatten)]
    common: ModelArgs,
    /// The learner to trace, as the input names them.
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    learner: String,
    /// Trace only the named concepts, in this order [default: all].
    #[arg(long = "concept", value_name = "NAME", allow_hyphen_values = true)]
    concepts: Vec<String>,
    /// Trace only the concepts that the learner practised.
    #[arg(long, conflicts_with = "concepts")]
    practised: bool,
    /// Where to write the trace: a table if the name ends in .csv, or a heat map if in .svg.
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let Self { common, learner, concepts, practised, output } = &self;
        let is_heat_map = has_extension(output, "svg");
        require!(
            is_heat_map || has_extension(output, "csv"),
            "--output {} must end in .csv or .svg",
            output.display()
        );
        let (model, engine) = common.open()?;
        let concepts = match concepts.as_slice() {
            [] if *practised => TracedConcepts::MostPractised(usize::MAX),
            [] => TracedConcepts::All,
            names => TracedConcepts::Named(names.to_vec()),
        };
        let request = common.request(&model);
        let (trace, mut summary) = write_output(output, |file| {
            protect_inputs("--output", [output], request.input_files(&engine)?)?;
            let (trace, summary) = request.trace(&engine, learner, concepts)?;
            match is_heat_map {
                true => fs::write(
                    file,
                    heat_map(&trace, model.manifest.simulated || summary.simulated),
                )?,
                false => write_csv(file, records(&trace))?,
            }
            Ok((trace, summary))
        })?;

        if trace.without_question > 0 {
            summary.notes.push(format!(
                "{} concepts are left out, since the input has no question on them to take the options or taxa from",
                trace.without_question
            ));
        }
        if trace.repeated_items > 0 {
            summary.notes.push(format!(
                "{} of the learner's answers repeat an item, while the trace is for a new item on each concept; `cb predict --candidates` scores the items that they have practised",
                trace.repeated_items
            ));
        }
        log_messages(&engine, &model, &summary);
        let (concepts, steps) = (trace.concepts.len(), trace.answers.len());
        print(format!("Wrote {concepts} concepts over {steps} answers to {}", output.display()))?;
        Ok(Exit::Done)
    }
}

/// `correct` is the answer of that step, in the rows of its concepts.
fn records(trace: &Trace) -> impl Iterator<Item = Vec<String>> {
    let has_names = !trace.names.is_empty();
    let header =
        ["step", "concept", "p_correct", "correct"].into_iter().chain(has_names.then_some("name"));
    let answers = [None].into_iter().chain(trace.answers.iter().map(Some));
    let rows = answers.enumerate().flat_map(move |(step, answer)| {
        trace.concepts.iter().enumerate().map(move |(index, concept)| {
            let answer = answer.filter(|answer| answer.concepts.contains(&index));
            let correct = answer.map(|answer| u8::from(answer.correct).to_string());
            let cells = [
                step.to_string(),
                escape_formula(concept),
                trace.p_correct[index][step].to_string(),
                correct.unwrap_or_default(),
            ];
            cells
                .into_iter()
                .chain(has_names.then(|| escape_formula(trace.display_name(concept))))
                .collect()
        })
    });
    [header.map(String::from).collect()].into_iter().chain(rows)
}
