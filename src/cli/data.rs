//! `cb data`

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::options::{EngineArgs, ExperimentArgs, Overrides};
use super::print;
use crate::config::{self, Document, Origin};
use crate::data::DataConfig;
use crate::error::{bad_input, require};
use crate::models::TOKENS;
use crate::pipeline::{Exit, Fitting, Pipeline, SavedModel};

#[derive(Subcommand)]
pub enum Command {
    /// Write a simulated quiz in the CleverBirds layout.
    Simulate(Simulate),
    /// Read and split an experiment's data into the cache, and print its sizes.
    Prepare(Prepare),
    /// Export a language model's mapping from tokens to species.
    Tokens(Tokens),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Simulate(args) => args.run(),
            Self::Prepare(args) => args.run(),
            Self::Tokens(args) => args.run(),
        }
        .map(|()| Exit::Done)
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  cb data simulate --out quiz --rows 1000000 --learners 3000")]
pub struct Simulate {
    /// The folder to write, which must be new or empty.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The number of answers [default: 100000].
    #[arg(long, value_name = "N")]
    rows: Option<u64>,
    /// The number of learners [default: 600].
    #[arg(long, value_name = "N")]
    learners: Option<u64>,
    /// The number of species [default: 300].
    #[arg(long, value_name = "N")]
    species: Option<u64>,
    /// The width of the photo features; 0 for none [default: 32].
    #[arg(long, value_name = "N")]
    image_width: Option<u64>,
    /// The simulator's seed [default: 0].
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    overrides: Overrides,
}

impl Simulate {
    fn run(self) -> Result<()> {
        let Self { out, rows, learners, species, image_width, seed, overrides } = self;
        let flags = json!({ "data": {
            "format": "simulated", "rows": rows, "learners": learners, "species": species,
            "image_width": image_width, "seed": seed,
        }});
        let mut layers = vec![Document::literal(flags, Origin::Default)];
        for assignment in &overrides.assignments {
            layers.push(Document::assignment(assignment)?);
        }
        let merged = config::merge(&layers)?;
        for (key, section) in merged.entries() {
            section.require(key == "data", "only `data` keys apply here")?;
        }
        let simulation = DataConfig::load(&merged.get("data"))?.simulation();
        let is_free = !out.exists() || out.read_dir().is_ok_and(|mut files| files.next().is_none());
        require!(is_free, "{} is not an empty folder, and cb overwrites no data", out.display());

        let engine = EngineArgs::default().open(false)?;
        let data = Pipeline { engine: &engine, fitting: Fitting::Train }.simulate(simulation)?;
        engine.export(&data.path(""), &out)?;
        let (rows, learners) = (simulation.rows.0, simulation.learners.0);
        print(format!(
            "Wrote {rows} simulated answers from {learners} learners to {}",
            out.display()
        ))
    }
}

#[derive(Args)]
pub struct Prepare {
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Prepare {
    fn run(self) -> Result<()> {
        let (experiment, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let pipeline = Pipeline { engine: &engine, fitting: Fitting::Train };
        for (data, fold) in experiment.sources() {
            let summary = pipeline.dataset(data, fold)?.summary;
            let sort = if summary.has_options { "multiple-choice" } else { "right-or-wrong" };
            let simulated = if summary.simulated { ", simulated" } else { "" };
            let fold = fold.map(|fold| format!(", fold {fold}")).unwrap_or_default();
            print(format!("{}: {sort} data{simulated}{fold}", experiment.name))?;
            for (role, rows) in &summary.rows {
                print(format!(
                    "  {:<5} {rows:>9} answers from {:>6} learners",
                    role.name(),
                    summary.learners[role]
                ))?;
            }
            summary
                .warnings
                .iter()
                .try_for_each(|warning| print(format!("  warning: {warning}")))?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Tokens {
    /// A saved `lm_mcc` or `lm_seq2seq` model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The CSV file to write.
    #[arg(long, value_name = "FILE", default_value = "mappings/species_tokens.csv")]
    output: PathBuf,
}

impl Tokens {
    fn run(self) -> Result<()> {
        let SavedModel { folder, spec, simulated } = SavedModel::open(&self.model)?;
        let tokens = fs::read(folder.join(TOKENS));
        let tokens =
            tokens.map_err(|_| bad_input!("a model of kind `{}` has no tokens", spec.kind))?;
        let output = self.output.display();
        (self.output.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&self.output, tokens))
            .map_err(|error| bad_input!("cannot write {output}: {error}"))?;
        print(format!(
            "Wrote the tokens of {} data to {output}",
            if simulated { "simulated" } else { "the" }
        ))
    }
}
