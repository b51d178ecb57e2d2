//! `cb trace`

use std::fs;

use anyhow::Result;

use super::output::{Output, write_csv};
use super::saved_model::{ModelArgs, log_messages};
use crate::data::escape_formula;
use crate::dataset::Texts;
use crate::error::require;
use crate::eval::trace::{ClassTrace, Trace, TracedConcepts};
use crate::pipeline::Exit;
use crate::plural::{count, counted};
use crate::report::{class_heat_map, heat_map};

/// A browser cannot draw a larger heat map.
const MAX_DRAWN_CELLS: usize = 2_000_000;
const WITHOUT_QUESTION: &str = "{} [concept is|concepts are] left out, since the input has no \
                                question on [it|them] to take the options or taxa from";
const REPEATED_ITEMS: &str = "{} of the learner's answers [repeats|repeat] an item, while the trace \
                              is for a new item on each concept; `cb predict --candidates` scores \
                              the items that they have practised";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cb trace --model out/models/dkt --input answers.csv --output class.csv\n  \
                  cb trace --model out/models/dkt --input answers.csv --learner 17 --output trace.svg"
)]
pub struct Args {
    #[command(flatten)]
    common: ModelArgs,
    /// Trace every step of this learner [default: the last step of every learner].
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    learner: Option<String>,
    /// Trace only the named concepts, in this order [default: all].
    #[arg(long = "concept", value_name = "NAME", allow_hyphen_values = true)]
    concepts: Vec<String>,
    /// Trace only the concepts that a learner practised.
    #[arg(long, conflicts_with = "concepts")]
    practised: bool,
    /// A table if the name ends in .csv or is - for stdout, or a heat map if it ends in .svg.
    #[arg(long, value_name = "FILE")]
    output: Output,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let Self { common, learner, concepts, practised, output } = &self;
        output.require_extension(&["csv", "svg"])?;
        let (model, engine) = common.open()?;
        let concepts = match concepts.as_slice() {
            [] if *practised => TracedConcepts::MostPractised(usize::MAX),
            [] => TracedConcepts::All,
            names => TracedConcepts::Named(names.to_vec()),
        };
        let (request, is_heat_map) = (common.request(&model), output.has_extension("svg"));
        output.protect(request.input_files(&engine)?)?;
        let (mut summary, notes, written) = output.write(|file| {
            let Some(learner) = learner else {
                let (class, summary) = request.trace_class(&engine, concepts)?;
                let (learners, concepts) = (class.learners.len(), class.concepts.len());
                let size =
                    format!("{} of {}", count(concepts, "concept"), count(learners, "learner"));
                if is_heat_map {
                    require!(
                        learners * concepts <= MAX_DRAWN_CELLS,
                        "{size} are too many to draw; write a CSV"
                    );
                    fs::write(
                        file,
                        class_heat_map(&class, model.manifest.simulated || summary.simulated),
                    )?;
                } else {
                    write_csv(file, class_records(&class))?;
                }
                return Ok((summary, [class.without_question, 0], size));
            };
            let (trace, summary) = request.trace(&engine, learner, concepts)?;
            if is_heat_map {
                fs::write(file, heat_map(&trace, model.manifest.simulated || summary.simulated))?;
            } else {
                write_csv(file, records(&trace))?;
            }
            let (concepts, steps) = (trace.concepts.len(), trace.answers.len());
            let size = format!("{} over {}", count(concepts, "concept"), count(steps, "answer"));
            Ok((summary, [trace.without_question, trace.repeated_items], size))
        })?;

        let notes = notes.into_iter().zip([WITHOUT_QUESTION, REPEATED_ITEMS]);
        summary
            .notes
            .extend(notes.filter(|note| note.0 > 0).map(|(cases, text)| counted(cases, text)));
        log_messages(&engine, &model, &summary);
        output.announce(&written)?;
        Ok(Exit::Done)
    }
}

/// The header and the records, with a last column of display names if any concept has one.
fn with_names<'a, const N: usize>(
    header: [&str; N],
    names: &'a Texts,
    records: impl Iterator<Item = (&'a String, [String; N])>,
) -> impl Iterator<Item = Vec<String>> {
    let has_names = !names.is_empty();
    let header = header.into_iter().chain(has_names.then_some("name")).map(String::from).collect();
    [header].into_iter().chain(records.map(move |(concept, cells)| {
        let name = has_names.then(|| escape_formula(names.get(concept).unwrap_or(concept)));
        cells.into_iter().chain(name).collect()
    }))
}

/// `correct` is the answer of that step, in the rows of its concepts.
fn records(trace: &Trace) -> impl Iterator<Item = Vec<String>> {
    let answers = [None].into_iter().chain(trace.answers.iter().map(Some));
    let rows = answers.enumerate().flat_map(move |(step, answer)| {
        trace.concepts.iter().enumerate().map(move |(index, concept)| {
            let answer = answer.filter(|answer| answer.concepts.contains(&index));
            let correct = answer.map(|answer| u8::from(answer.correct).to_string());
            let p_correct = trace.p_correct[index][step].to_string();
            (
                concept,
                [step.to_string(), escape_formula(concept), p_correct, correct.unwrap_or_default()],
            )
        })
    });
    with_names(["step", "concept", "p_correct", "correct"], &trace.names, rows)
}

fn class_records(class: &ClassTrace) -> impl Iterator<Item = Vec<String>> {
    let rows = class.learners.iter().flat_map(move |learner| {
        learner.concepts.iter().map(move |state| {
            let concept = &class.concepts[state.concept];
            let cells = [
                escape_formula(&learner.name),
                learner.answers.to_string(),
                escape_formula(concept),
                state.p_correct.to_string(),
                state.answers.to_string(),
            ];
            (concept, cells)
        })
    });
    with_names(["learner", "step", "concept", "p_correct", "answers"], &class.names, rows)
}
