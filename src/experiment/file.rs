//! The experiment file: which runs there are, and which layers make each one's config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::config::{Config, Layer};
use super::search::{SweepEntry, SweepPlan};
use crate::config::{self, Document, OneOrMany};
use crate::data::DataConfig;
use crate::error::{hint, require};

type RawLayer = Option<Map<String, Value>>;

/// A comparison of models. Paths are relative to the file that holds them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "cb experiment")]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
pub struct ExperimentFile {
    /// Names the report and its folder; the file's name unless set.
    name: Option<String>,
    /// A YAML or TOML file of settings for every run.
    base: Option<PathBuf>,
    /// The name of a run that the report compares every other with.
    baseline: Option<String>,
    /// Each run is repeated with each of these seeds; `[0]` unless set.
    seeds: Option<OneOrMany<u32>>,
    /// Settings for every run, overriding those of `base` and of the run's `config`.
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
    /// The rows of the table.
    #[serde(default)]
    run: Vec<RunEntry>,
    /// Settings for every run that apply with `--profile NAME`.
    #[serde(default)]
    profile: BTreeMap<String, Profile>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
struct RunEntry {
    /// The row's name; the model's kind unless set.
    name: Option<String>,
    /// A YAML or TOML file of settings for this run.
    config: Option<PathBuf>,
    /// Settings for this run.
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
    /// Settings for this run that apply with `--profile NAME`.
    #[serde(default)]
    profile: BTreeMap<String, Profile>,
    /// The run is skipped unless one of these profiles is chosen.
    profiles: Option<OneOrMany<String>>,
    /// Settings to try. Validation picks the winner.
    sweep: Option<SweepEntry>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
struct Profile {
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
}

/// What the command line selects and overrides.
#[derive(Default)]
pub struct LoadOptions {
    pub profiles: Vec<String>,
    /// Each `KEY=VALUE`.
    pub assignments: Vec<String>,
    /// The runs to keep; all if empty.
    pub only: Vec<String>,
}

impl LoadOptions {
    pub fn overrides(&self) -> Result<Vec<Document>> {
        Document::assignments(&self.assignments)
    }
}

pub struct Experiment {
    pub name: String,
    /// The folder of the file that describes it.
    pub folder: PathBuf,
    pub baseline: Option<String>,
    pub runs: Vec<Run>,
}

pub struct Run {
    pub name: String,
    /// A folder name for it, unique in the experiment.
    pub slug: String,
    pub kind: String,
    pub plan: Plan,
}

pub enum Plan {
    /// With the reason.
    Skipped(String),
    Single(Box<Config>),
    Sweep(Box<SweepPlan>),
}

impl Experiment {
    /// Reads an experiment, and validates every selected run.
    pub fn load(path: &Path, options: &LoadOptions) -> Result<Self> {
        let document = Document::read(path)?;
        let file: ExperimentFile = document.extract()?;
        document.require(!file.run.is_empty(), "there is no [[run]]")?;
        check_profiles(&file, options)?;
        let name = file.name.clone().unwrap_or_else(|| stem(path));
        let is_plain = !name.contains(['/', '\\', '\0']) && !matches!(name.trim(), "" | "." | "..");
        document.get("name").require(is_plain, "expected a name that a folder can have")?;

        let (base, overrides) = (included(&document.get("base"))?, options.overrides()?);
        let mut names = RunNames::new(&file, &document)?;
        let mut runs = Vec::new();
        for (entry, (_, written)) in file.run.iter().zip(document.get("run").entries()) {
            let seeds = document.get("seeds");
            let mut layers = vec![base.clone(), included(&written.get("config"))?];
            layers.extend(seeds.is_set().then(|| seeds.nested("seeds")));
            layers.extend([document.get("set"), written.get("set")]);
            let (name, slug) = names.assign(entry, &kind_in(&layers)?);
            for profile in &options.profiles {
                layers.extend(
                    [&document, &written].map(|owner| owner.descend(["profile", profile, "set"])),
                );
            }
            layers.extend(overrides.iter().cloned());

            if options.only.is_empty() || options.only.contains(&name) {
                let plan = plan(entry, &written, &layers, options)?;
                runs.push(Run { name, slug, kind: kind_in(&layers)?, plan });
            }
        }
        for wanted in &options.only {
            require!(
                names.taken.contains(wanted),
                "--only: there is no run `{wanted}`; {}",
                hint(wanted, &names.taken)
            );
        }
        if let Some(baseline) = &file.baseline {
            let problem = format!("there is no such run; {}", hint(baseline, &names.taken));
            document.get("baseline").require(names.taken.contains(baseline), problem)?;
        }
        Ok(Self { name, baseline: file.baseline, folder: document.origin().folder().into(), runs })
    }

    /// An experiment of one run, from the CleverBirds authors' two config files.
    pub fn from_configs(base: Option<&Path>, own: &Path, options: &LoadOptions) -> Result<Self> {
        let document = Document::read(own)?;
        let mut layers = Vec::from_iter(base.map(Document::read).transpose()?);
        layers.push(document.clone());
        layers.extend(options.overrides()?);
        let (name, config) = (stem(own), Config::resolve(&layers, &document)?);
        let (slug, kind) = (slug(&name), config.model.kind.clone());
        Ok(Self {
            runs: vec![Run { name: name.clone(), slug, kind, plan: Plan::Single(config.into()) }],
            name,
            baseline: None,
            folder: document.origin().folder().into(),
        })
    }

    /// The config of every run that is not skipped, and of every initial trial.
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        self.runs.iter().flat_map(|run| match &run.plan {
            Plan::Skipped(_) => Vec::new(),
            Plan::Single(config) => vec![&**config],
            Plan::Sweep(sweep) => sweep.initial_trials.iter().map(|trial| &trial.config).collect(),
        })
    }

    /// Each distinct data set, with each of its folds.
    pub fn data_folds(&self) -> Vec<(&DataConfig, Option<u16>)> {
        let mut distinct: Vec<&DataConfig> = Vec::new();
        for Config { data, .. } in self.configs() {
            if !distinct.contains(&data) {
                distinct.push(data);
            }
        }
        distinct
            .into_iter()
            .flat_map(|data| data.chosen_folds().into_iter().map(move |fold| (data, fold)))
            .collect()
    }
}

fn plan(
    entry: &RunEntry,
    written: &Document,
    layers: &[Document],
    options: &LoadOptions,
) -> Result<Plan> {
    let required = entry.profiles.as_ref().map_or(&[][..], |profiles| &profiles.0);
    if !required.is_empty() && !required.iter().any(|profile| options.profiles.contains(profile)) {
        return Ok(Plan::Skipped(format!("needs --profile {}", required.join(" or "))));
    }
    Ok(match &entry.sweep {
        Some(sweep) => Plan::Sweep(SweepPlan::expand(sweep, written, layers)?.into()),
        None => Plan::Single(Config::resolve(layers, written)?.into()),
    })
}

fn check_profiles(file: &ExperimentFile, options: &LoadOptions) -> Result<()> {
    let mut known: BTreeSet<&String> = file.profile.keys().collect();
    for run in &file.run {
        known
            .extend(run.profile.keys().chain(run.profiles.iter().flat_map(|required| &required.0)));
    }
    for chosen in &options.profiles {
        require!(
            known.contains(chosen),
            "--profile: there is no profile `{chosen}`; {}",
            hint(chosen, &known)
        );
    }
    Ok(())
}

/// The file that `path` names, or an empty layer if `path` is not set.
fn included(path: &Document) -> Result<Document> {
    if path.is_set() { Document::read(&path.existing_path()?) } else { Ok(path.clone()) }
}

fn kind_in(layers: &[Document]) -> Result<String> {
    let kind = config::merge(layers)?.descend(["model", "kind"]);
    Ok(kind.value().as_str().unwrap_or("unknown").to_owned())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Gives each run a unique name and a unique slug.
struct RunNames {
    taken: Vec<String>,
    slugs: Vec<String>,
}

impl RunNames {
    fn new(file: &ExperimentFile, document: &Document) -> Result<Self> {
        let mut names = Vec::new();
        for (entry, (_, written)) in file.run.iter().zip(document.get("run").entries()) {
            let Some(name) = &entry.name else { continue };
            written.get("name").require(!name.trim().is_empty(), "the name is empty")?;
            written
                .get("name")
                .require(!names.contains(name), format!("duplicate run name `{name}`"))?;
            names.push(name.clone());
        }
        Ok(Self { taken: names, slugs: Vec::new() })
    }

    fn assign(&mut self, entry: &RunEntry, kind: &str) -> (String, String) {
        let name = entry.name.clone().unwrap_or_else(|| unique_name(&mut self.taken, kind));
        let slug = unique_name(&mut self.slugs, &slug(&name));
        (name, slug)
    }
}

/// Reserves `wanted`, or the first of `wanted-2`, `wanted-3`, ... that is free.
fn unique_name(taken: &mut Vec<String>, wanted: &str) -> String {
    let mut candidates =
        std::iter::once(wanted.to_owned()).chain((2..).map(|n| format!("{wanted}-{n}")));
    let free = candidates
        .find(|candidate| !taken.contains(candidate))
        .expect("there are infinitely many candidates");
    taken.push(free.clone());
    free
}

fn slug(name: &str) -> String {
    let name = name
        .strip_suffix('+')
        .map_or(name.to_owned(), |rest| format!("{rest} plus"))
        .to_lowercase();
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "run".into() } else { words.join("-").chars().take(60).collect() }
}
