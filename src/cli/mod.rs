//! The command line.

mod benchmark;
mod cache;
mod check;
mod data;
mod datasets;
mod debug;
mod diff;
mod doctor;
mod doctor_models;
mod eval;
mod execute;
mod export;
mod history;
mod init;
mod inspect;
mod notebook;
mod options;
mod output;
mod predict;
mod report;
mod run;
mod saved_model;
mod schema;
mod serve;
mod trace;
mod track;
mod train;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::engine::{StepError, interrupt};
use crate::files::TemporaryFolder;
use crate::messages::{self, print};
use crate::models::ModelKind;
use crate::pipeline::Exit;

/// Runs knowledge-tracing experiments: cached, parallel and audited for leaks.
#[derive(Parser)]
#[command(
    name = "cb",
    version,
    after_help = "To begin with your own data:\n  cb init --data answers.csv && cb run experiment.toml\n\n\
                  Or with simulated data:\n  cb init lab && cd lab && cb run experiments/paper.toml\n\n\
                  Exit status: 0 done, 1 a job failed or a model leaks, 2 bad input, 130 interrupted.\nCB_CACHE_DIR moves the cache."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// With `json`, stdout has a JSON object on each line: progress, warnings, errors and results.
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human")]
    message_format: MessageFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum MessageFormat {
    Human,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Write an experiment for your data file, or a project with the shipped experiments.
    Init(init::Args),
    /// Run an experiment and write its report. Run it again to resume.
    Run(run::Args),
    /// Check an experiment, and show each setting's origin and what is cached.
    Check(check::Args),
    /// Run your own model in the foreground, where `breakpoint()` and `print` work.
    Debug(debug::Args),
    /// Train and score one model from a base config and its own.
    Train(train::Args),
    /// Score one model without training a network.
    Eval(eval::Args),
    /// Apply a saved model to a new file of histories, or to candidates for the next question.
    Predict(predict::Args),
    /// Show the chance of a right answer on each concept: for a class, or one learner's at each step.
    Trace(trace::Args),
    /// Write a saved model's parameters by concept, item or feature.
    Inspect(inspect::Args),
    /// Write a saved model as one file, for a server, Python or a browser.
    Export(export::Args),
    /// Serve an exported model over HTTP.
    Serve(serve::Args),
    /// Rebuild a report from saved results, or compare several.
    Report(report::Args),
    /// List the earlier results in an output folder.
    History(history::Args),
    /// Show what differs between two results: scores, settings, data and your code.
    Diff(diff::Args),
    /// Fetch, prepare, describe, report on or simulate data.
    #[command(subcommand)]
    Data(data::Command),
    /// Show, check or empty the cache.
    #[command(subcommand)]
    Cache(cache::Command),
    /// Send event logs to MLflow.
    #[command(subcommand)]
    Track(track::Command),
    /// Print the JSON Schema of experiment files or of config files.
    Schema(schema::Args),
    /// Check libtorch and the cache, and show the available devices and API keys.
    Doctor(doctor::Args),
    /// Print a shell's completions.
    #[command(
        after_help = "Example:\n  cb completions bash > ~/.local/share/bash-completion/completions/cb"
    )]
    Completions { shell: clap_complete::Shell },
    #[command(subcommand, hide = true)]
    Notebook(notebook::Command),
    #[command(hide = true)]
    Worker,
}

impl Command {
    fn run(self) -> Result<Exit> {
        if !matches!(self, Self::Worker | Self::Serve(_)) {
            interrupt::watch(exit_interrupted)?;
        }
        match self {
            Self::Run(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Debug(args) => args.run(),
            Self::Train(args) => args.run(),
            Self::Eval(args) => args.run(),
            Self::Predict(args) => args.run(),
            Self::Trace(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Data(command) => command.run(),
            Self::Cache(command) => command.run(),
            Self::Track(command) => command.run(),
            Self::Init(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::History(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "cb", &mut script);
                print(String::from_utf8(script)?).map(|()| Exit::Done)
            }
            Self::Schema(args) => args.run(),
            Self::Notebook(command) => command.run(),
            Self::Worker => crate::steps::serve().map(|()| Exit::Done),
        }
    }
}

/// Runs `cb` with this process's arguments.
pub fn main() -> ExitCode {
    main_with([])
}

/// Runs `cb` with this process's arguments, and with more kinds of model.
///
/// Call it first thing in `main`: the program is started again for each of its workers.
pub fn main_with(kinds: impl IntoIterator<Item = crate::Kind>) -> ExitCode {
    let added = ModelKind::add(kinds.into_iter().map(|kind| kind.0).collect());
    let Cli { command, message_format } = Cli::parse();
    if message_format == MessageFormat::Json {
        messages::use_json();
    }
    let exit = added.and_then(|()| command.run()).unwrap_or_else(|error| {
        if interrupt::check().is_err() {
            exit_interrupted();
        }
        let error = StepError::from(error);
        messages::log(&format!("error: {error}"));
        Exit::from(&error)
    });
    messages::finish(exit as u8);
    ExitCode::from(exit as u8)
}

fn exit_interrupted() -> ! {
    // A second thread that gets here blocks until the process exits.
    let _locks = (io::stderr().lock(), io::stdout().lock());
    messages::log(
        "\nInterrupted. Finished steps and checkpoints are kept: run the same command to resume.",
    );
    messages::finish(130);
    TemporaryFolder::remove_all();
    // Exit handlers would shut libtorch down while other threads still use it.
    signal_hook::low_level::exit(130)
}
