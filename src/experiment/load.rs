//! Loads an experiment file: which runs there are, and which layers make each one's config.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::axes::{self, Assignment};
use super::config::{Config, RunLayers};
use super::datasets::ListedDataset;
use super::file::{ExperimentFile, RunEntry};
use super::outline::{DatasetOutline, Outline, RunOutline};
use super::runs::{BenchmarkDataset, Experiment, Plan, Run};
use super::saved::SavedModels;
use super::search::SweepPlan;
use super::{report, vary};
use crate::config::{self, Document, Origin};
use crate::error::{hint, require};
use crate::report::{UniqueNames, Variant, distinct};
use crate::sweep::MAX_TRIALS;

/// What the command line selects and overrides.
#[derive(Default)]
pub struct LoadOptions {
    pub profiles: Vec<String>,
    /// Each `KEY=VALUE`.
    pub assignments: Vec<String>,
    /// The runs to keep; all if empty.
    pub only: Vec<String>,
    /// The data sets to keep; all if empty.
    pub datasets: Vec<String>,
    pub saved_models: Arc<SavedModels>,
}

impl LoadOptions {
    pub fn overrides(&self) -> Result<Vec<Document>> {
        Document::assignments(&self.assignments)
    }

    /// The overrides of the `report` section, and those of the runs' settings.
    fn split_overrides(&self) -> Result<(Vec<Document>, Vec<Document>)> {
        Ok(self.overrides()?.into_iter().partition(report::is_override))
    }
}

/// Reads a file, and validates every selected run. Gives one experiment for each selected data set.
pub fn load(path: &Path, options: &LoadOptions) -> Result<Vec<Experiment>> {
    let document = &Document::read(path)?;
    let file: ExperimentFile = document.extract()?;
    document.require(!file.run.is_empty(), "there is no [[run]]")?;
    check_profiles(&file, options)?;
    let name = file.name.clone().unwrap_or_else(|| stem(path));
    let is_plain = !name.contains(['/', '\\', '\0']) && !matches!(name.trim(), "" | "." | "..");
    document.get("name").require(is_plain, "expected a name that a folder can have")?;

    let listed = ListedDataset::read_all(document, &options.datasets)?;
    let (report_overrides, overrides) = options.split_overrides()?;
    let report = report::settings(document, &report_overrides)?;
    let loader = Loader {
        file: &file,
        document,
        base: included(&document.get("base"))?,
        overrides,
        options,
    };
    let (mut runs, baseline) = loader.named_runs()?;
    let datasets = match &listed[..] {
        [] | [_] => vec![loader.outline(&runs, listed.first(), false)?],
        _ => {
            listed.iter().map(|it| loader.outline(&runs, Some(it), true)).collect::<Result<_>>()?
        }
    };
    let folder = document.origin().folder().into();
    let outline = Arc::new(Outline { name: name.clone(), file: path.into(), folder, datasets });
    runs.retain(|run| run.is_selected);
    let experiment = |dataset, runs| Experiment {
        name: name.clone(),
        outline: outline.clone(),
        baseline: baseline.clone(),
        report: report.clone(),
        dataset,
        runs,
    };
    if listed.len() <= 1 {
        let runs = runs.iter().map(|run| loader.resolve(run, loader.layers(run, listed.first())?));
        return Ok(vec![experiment(None, runs.collect::<Result<_>>()?)]);
    }
    let selected = listed.iter().filter(|dataset| is_selected(&dataset.name, &options.datasets));
    let resolved = selected.map(|dataset| loader.resolve_on(dataset, &runs));
    resolved.map(|result| result.map(|(dataset, runs)| experiment(Some(dataset), runs))).collect()
}

/// An experiment of one run, from the CleverBirds authors' two config files. It scores the model in
/// `saved`, if that is given.
pub fn from_configs(
    base: Option<&Path>,
    own: &Path,
    saved: Option<&Path>,
    options: &LoadOptions,
) -> Result<Experiment> {
    let document = Document::read(own)?;
    let (report_overrides, overrides) = options.split_overrides()?;
    let mut layers = Vec::from_iter(base.map(Document::read).transpose()?);
    layers.push(document.clone());
    layers.extend(overrides);
    layers.extend(saved.map(|folder| {
        let origin = Origin::Flag(format!("--model {}", folder.display()));
        Document::literal(json!({ "model.saved": folder.to_string_lossy() }), origin)
    }));
    let layers =
        RunLayers { layers, owner: document.clone(), saved_models: options.saved_models.clone() };
    let (name, config) = (stem(own), layers.resolve(&[])?);
    let run = Run {
        name: name.clone(),
        label: name.clone(),
        slug: UniqueNames::default().slug(&name, "run"),
        kind: config.model.kind.clone(),
        variant: Variant::default(),
        refit: false,
        plan: Plan::Single(config.into()),
    };
    let datasets = vec![DatasetOutline { name: None, slug: String::new(), runs: Vec::new() }];
    let folder = document.origin().folder().into();
    Ok(Experiment {
        outline: Arc::new(Outline { name: name.clone(), file: own.into(), folder, datasets }),
        name,
        baseline: None,
        report: report::settings(&document, &report_overrides)?,
        dataset: None,
        runs: vec![run],
    })
}

/// The parts of a `[[run]]` that are the same on every data set.
#[derive(Clone)]
struct ListedRun<'a> {
    entry: &'a RunEntry,
    written: Document,
    config: Document,
    name: String,
    slug: String,
    is_selected: bool,
    /// Its name before `vary`, and the settings that this gives it.
    varied: Option<(String, Vec<Assignment>)>,
}

struct Loader<'a> {
    file: &'a ExperimentFile,
    document: &'a Document,
    base: Document,
    overrides: Vec<Document>,
    options: &'a LoadOptions,
}

impl<'a> Loader<'a> {
    /// Names every run, and marks those of `--only`. Also returns the baseline's name.
    fn named_runs(&self) -> Result<(Vec<ListedRun<'a>>, Option<String>)> {
        let entries = || self.file.run.iter().zip(self.document.get("run").entries());
        let mut names = UniqueNames::default();
        for (entry, (_, written)) in entries() {
            let (Some(name), written) = (&entry.name, written.get("name")) else { continue };
            written.require(!name.trim().is_empty(), "the name is empty")?;
            written
                .require(names.reserve(name) == *name, format!("duplicate run name `{name}`"))?;
        }
        let mut runs = Vec::new();
        for (entry, (_, written)) in entries() {
            let config = included(&written.get("config"))?;
            let kind = self.written_kind(&written, &config)?;
            let name = entry.name.clone().unwrap_or_else(|| names.reserve(&kind));
            let (slug, is_selected) = (String::new(), false);
            runs.push(ListedRun { entry, written, config, name, slug, is_selected, varied: None });
        }
        let written_names = Vec::from_iter(runs.iter().map(|run| run.name.clone()));
        runs.iter_mut()
            .for_each(|run| run.is_selected = is_selected(&run.name, &self.options.only));
        self.rename_after_new_kinds(&mut runs)?;
        let renamed = |name: &String| {
            written_names
                .iter()
                .position(|it| it == name)
                .map_or(name, |index| &runs[index].name)
                .clone()
        };
        let baseline = self.file.baseline.as_ref().map(renamed);

        let variants = self.variants(&runs)?;
        let names = distinct(written_names.iter().chain(variants.iter().map(|run| &run.name)));
        for wanted in &self.options.only {
            let hint = hint(wanted, &names);
            require!(names.contains(&wanted), "--only: there is no run `{wanted}`; {hint}");
        }
        if let Some(baseline) = &self.file.baseline {
            let problem = format!("there is no such run; {}", hint(baseline, &names));
            self.document.get("baseline").require(names.contains(&baseline), problem)?;
        }
        Ok((variants, baseline))
    }

    /// Each run with each of its settings from `vary`, and a folder name for it.
    fn variants(&self, runs: &[ListedRun<'a>]) -> Result<Vec<ListedRun<'a>>> {
        let (mut variants, mut slugs) = (Vec::<ListedRun>::new(), UniqueNames::default());
        for run in runs {
            for settings in vary::variants(self.document, &run.written)? {
                let name = vary::variant_name(&run.name, &settings);
                let is_new = variants.iter().all(|other| other.name != name);
                run.written.require(is_new, format!("duplicate run name `{name}`"))?;
                variants.push(ListedRun {
                    slug: slugs.slug(&name, "run"),
                    is_selected: run.is_selected
                        || (!settings.is_empty() && self.options.only.contains(&name)),
                    varied: (!settings.is_empty()).then(|| (run.name.clone(), settings)),
                    name,
                    ..run.clone()
                });
            }
        }
        Ok(variants)
    }

    /// A run that is named after its kind gets a new name if a profile or `--set` changes that.
    fn rename_after_new_kinds(&self, runs: &mut [ListedRun]) -> Result<()> {
        let (mut names, mut renamed) = (UniqueNames::default(), Vec::new());
        for run in runs {
            let kind = kind_in(&self.layers(run, None)?)?;
            if run.is_selected
                && run.entry.name.is_none()
                && kind != self.written_kind(&run.written, &run.config)?
            {
                renamed.push((run, kind));
            } else {
                names.reserve(&run.name);
            }
        }
        renamed.into_iter().for_each(|(run, kind)| run.name = names.reserve(&kind));
        Ok(())
    }

    fn written_kind(&self, run: &Document, config: &Document) -> Result<String> {
        kind_in([&self.base, config, &self.document.get("set"), &run.get("set")])
    }

    fn outline(
        &self,
        runs: &[ListedRun],
        dataset: Option<&ListedDataset>,
        is_benchmark: bool,
    ) -> Result<DatasetOutline> {
        let overrides = config::merge(&self.overrides)?;
        let outline = |run: &ListedRun| {
            let layers = self.written_layers(run, dataset)?;
            let others = [overrides.get("data"), overrides.get("eval"), run.written.get("sweep")];
            let values = layers.iter().chain(&others).map(Document::value);
            let values = Vec::from_iter(values.filter(|value| !value.is_null()));
            let written =
                json!([values, run.variant().settings, self.budget(run), self.refits(run)]);
            let definition = blake3::hash(written.to_string().as_bytes()).to_string();
            Ok(RunOutline { name: run.name.clone(), slug: run.slug.clone(), definition })
        };
        Ok(DatasetOutline {
            name: dataset.filter(|_| is_benchmark).map(|dataset| dataset.name.clone()),
            slug: dataset.map(|dataset| dataset.slug.clone()).unwrap_or_default(),
            runs: runs.iter().map(outline).collect::<Result<_>>()?,
        })
    }

    /// A run's layers, each overriding those before it.
    fn layers(&self, run: &ListedRun, dataset: Option<&ListedDataset>) -> Result<Vec<Document>> {
        let varied = axes::layers(run.varied_settings()).collect();
        Ok([self.written_layers(run, dataset)?, self.overrides.clone(), varied].concat())
    }

    /// The trials that `tune` gives a run. A sweep with a `method` has its own.
    fn budget(&self, run: &ListedRun) -> usize {
        let has_method = run.written.descend(["sweep", "method"]).is_set();
        run.entry.tune.or(self.file.tune).filter(|_| !has_method).map_or(0, usize::from)
    }

    fn refits(&self, run: &ListedRun) -> bool {
        run.entry.refit.or(self.file.refit) == Some(true)
    }

    /// The layers that come from files.
    fn written_layers(
        &self,
        run: &ListedRun,
        dataset: Option<&ListedDataset>,
    ) -> Result<Vec<Document>> {
        let (file, ListedRun { written, config, .. }) = (self.document, run);
        let mut layers = vec![self.base.clone(), config.clone()];
        layers.extend(file.get("seeds").is_set().then(|| file.get("seeds").nested("seeds")));
        layers.push(file.get("set"));
        if let Some(dataset) = dataset {
            layers.extend(dataset.layers(config)?);
        }
        layers.push(written.get("set"));
        layers.extend(dataset.map(|dataset| dataset.layer_of(written)));
        for profile in &self.options.profiles {
            layers.extend([file, written].map(|owner| owner.descend(["profile", profile, "set"])));
        }
        Ok(layers)
    }

    fn resolve(&self, run: &ListedRun, layers: Vec<Document>) -> Result<Run> {
        let required = run.entry.profiles.as_ref().map_or(&[][..], |profiles| &profiles.0);
        if !required.is_empty() && !required.iter().any(|it| self.options.profiles.contains(it)) {
            let reason = format!("needs --profile {}", required.join(" or "));
            return self.with_plan(run, Plan::Skipped(reason), &layers);
        }
        let (owner, saved_models) = (run.written.clone(), self.options.saved_models.clone());
        let (layers, budget) = (RunLayers { layers, owner, saved_models }, self.budget(run));
        run.written.require(budget <= MAX_TRIALS, format!("`tune` is over {MAX_TRIALS} trials"))?;
        let sweep = match &run.entry.sweep {
            _ if budget > 0 => SweepPlan::tune(budget, layers.clone())?,
            Some(sweep) => Some(SweepPlan::expand(sweep, layers.clone())?),
            None => None,
        };
        for (key, value) in run.varied_settings() {
            let is_swept =
                sweep.iter().any(|sweep| sweep.initial_trials[0].params.contains_key(key));
            value.require(!is_swept, "the run's `sweep` has this key too")?;
        }
        let plan = match sweep {
            Some(sweep) => Plan::Sweep(sweep.into()),
            None => Plan::Single(layers.resolve(run.varied_settings())?.into()),
        };
        self.with_plan(run, plan, &layers.layers)
    }

    fn with_plan(&self, run: &ListedRun, plan: Plan, layers: &[Document]) -> Result<Run> {
        let (name, slug, kind) = (run.name.clone(), run.slug.clone(), kind_in(layers)?);
        let (variant, refit) = (run.variant(), self.refits(run));
        Ok(Run { label: name.clone(), name, slug, kind, variant, refit, plan })
    }

    /// The runs on one data set of a benchmark. An error in the `data` section is kept for later,
    /// so that it stops no other data set.
    fn resolve_on(
        &self,
        dataset: &ListedDataset,
        listed: &[ListedRun],
    ) -> Result<(BenchmarkDataset, Vec<Run>)> {
        let (name, slug) = (dataset.name.clone(), dataset.slug.clone());
        let (mut runs, mut error) = (Vec::new(), None);
        for run in listed {
            let layers = self.layers(run, Some(dataset))?;
            let resolved = self.resolve(run, layers.clone()).or_else(|other| {
                let Err(invalid) = Config::resolve_data(&layers, &run.written) else {
                    return Err(other);
                };
                error.get_or_insert(invalid.into());
                self.with_plan(run, Plan::Skipped("its data is invalid".into()), &layers)
            })?;
            runs.push(Run { label: format!("{} on {name}", run.name), ..resolved });
        }
        Ok((BenchmarkDataset { name, slug, error }, runs))
    }
}

impl ListedRun<'_> {
    fn varied_settings(&self) -> &[Assignment] {
        self.varied.as_ref().map_or(&[], |(_, settings)| settings)
    }

    fn variant(&self) -> Variant {
        let settings =
            self.varied_settings().iter().map(|(key, it)| (key.clone(), it.value().clone()));
        Variant {
            of: self.varied.as_ref().map(|(name, _)| name.clone()),
            settings: settings.collect(),
        }
    }
}

/// An empty selection keeps everything.
fn is_selected(name: &String, selection: &[String]) -> bool {
    selection.is_empty() || selection.contains(name)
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

fn kind_in<'a>(layers: impl IntoIterator<Item = &'a Document>) -> Result<String> {
    let merged = config::merge(layers)?;
    let is_saved =
        [["model", "saved"], ["train", "init"]].iter().any(|key| merged.descend(key).is_set());
    let fallback = if is_saved { "saved" } else { "unknown" };
    Ok(merged.descend(["model", "kind"]).value().as_str().unwrap_or(fallback).to_owned())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
