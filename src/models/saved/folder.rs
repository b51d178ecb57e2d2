//! Writes a model's folder, and opens one. A folder may come from anyone, so it is only data.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::home::Home;
use super::manifest::{Manifest, Training};
use super::reading::Reading;
use super::trained::{Origin, TrainedModel};
use super::upgrade;
use crate::engine::Engine;
use crate::error::{bad_input, require};
use crate::files::{self, TemporaryFolder};
use crate::json;
use crate::models::api::{FitMethod, Needs, TRAINING_DIR};
use crate::models::interpreter::Interpreter;
use crate::models::registry::ModelSpec;
use crate::nn::{Device, Runtime};

/// All that goes into a model's folder.
pub struct NewFolder {
    pub model: ModelSpec,
    pub simulated: bool,
    pub training: Training,
    pub reading: Reading,
    /// Where each file is now, by its name in the folder.
    pub files: BTreeMap<PathBuf, PathBuf>,
    pub home: Home,
}

impl NewFolder {
    /// Writes into `folder`. `copy` puts a file there under a name, unless it is there already.
    pub fn write(
        self,
        folder: &Path,
        cache: &Path,
        copy: impl Fn(&Path, &Path) -> Result<()>,
    ) -> Result<()> {
        let mut files = BTreeMap::new();
        for (name, source) in self.files {
            copy(&source, &name)?;
            files.insert(name, files::hash(&source)?.to_string());
        }
        fs::create_dir_all(folder)?;
        json::write(&folder.join(Reading::FILE), &self.reading)?;
        files.insert(Reading::FILE.into(), files::hash(&folder.join(Reading::FILE))?.to_string());
        let manifest = Manifest {
            format: Manifest::FORMAT,
            kind_format: self.model.build()?.format(),
            model: self.model,
            simulated: self.simulated,
            training: Some(self.training),
            files,
        };
        json::write(&folder.join(Manifest::FILE), &manifest)?;
        self.home.record(cache, &fs::read(folder.join(Manifest::FILE))?)
    }
}

/// A folder that has been checked, with a private copy of its files in today's format.
pub struct ModelFolder {
    pub path: PathBuf,
    pub manifest: Manifest,
    pub needs: Needs,
    pub reading: Option<Reading>,
    /// `None` unless it was trained with this cache, or the user trusts it.
    pub home: Option<Home>,
    /// It has only what the manifest lists, so a file that was added to the folder has no effect.
    copy: TemporaryFolder,
}

impl ModelFolder {
    /// Opens the model in `folder`, or the only one in its subfolders. The copy goes into `scratch`.
    pub fn open(folder: &Path, cache: &Path, scratch: &Path, trust_code: bool) -> Result<Self> {
        let path = find_only_model(folder)?;
        let bytes = files::read_inside(&path, Manifest::FILE.as_ref())?;
        let mut manifest = parse_manifest(&bytes, &path)?;
        let copy = TemporaryFolder::new_in(scratch)?;
        for (name, expected) in &manifest.files {
            let content = files::read_inside(&path, name)?;
            require!(
                blake3::hash(&content).to_hex().as_str() == expected,
                "{} is missing or damaged",
                path.join(name).display()
            );
            files::write(&copy.join(name), content)?;
            fs::set_permissions(copy.join(name), path.join(name).metadata()?.permissions())?;
        }

        let mut home = Home::find(cache, &bytes).or_else(|| trust_code.then(Home::default));
        if manifest.format < Manifest::FORMAT {
            upgrade::folder(
                &upgrade::Old { path: &path, manifest: &bytes, cache },
                &copy,
                &mut home,
            )?;
        }
        upgrade::kind(&mut manifest, &copy)?;
        let model = Self {
            needs: manifest.model.build()?.needs(),
            reading: read_reading(&copy)
                .map_err(|error| bad_input!("{}: {error:#}", path.display()))?,
            path,
            manifest,
            home,
            copy,
        };
        if let Some(fit) = model.home.as_ref().and_then(|home| home.fit.as_ref()) {
            let withheld = files::list_recursive(fit).unwrap_or_default();
            for name in withheld.iter().filter(|name| !model.manifest.files.contains_key(*name)) {
                model.supply(name, &fit.join(name))?;
            }
        }
        Ok(model)
    }

    /// The folder of the copy.
    pub fn files(&self) -> &Path {
        &self.copy
    }

    /// Gives the copy a file that the folder lacks.
    pub fn supply(&self, name: &Path, source: &Path) -> Result<()> {
        files::replace(&self.copy.join(name), |to| Ok(fs::copy(source, to).map(drop)?))
    }

    /// The user's own files, which no output may replace.
    pub fn originals(&self) -> Vec<PathBuf> {
        let names = self.manifest.files.keys().map(PathBuf::as_path);
        let names = names.chain([Manifest::FILE, Reading::FILE].map(Path::new));
        names.map(|name| self.path.join(name)).collect()
    }

    /// Fails if the model would run code that the user has not vouched for.
    pub fn require_trusted(&self) -> Result<()> {
        require!(
            self.home.is_some() || !self.needs.runs_user_code(),
            "the model in {} runs the code that it names, and was not trained with this cache; if \
             you trust where it came from, give --trust-code",
            self.path.display()
        );
        Ok(())
    }

    pub fn interpreter(&self) -> Result<Option<Interpreter>> {
        self.require_trusted()?;
        Ok(self.manifest.model.build()?.interpreter(None))
    }

    pub fn trained_model(&self, engine: &Engine, mut runtime: Runtime) -> Result<TrainedModel> {
        if self.needs.method != FitMethod::Network {
            runtime.device = Device::Cpu;
        }
        let target_stats = self.needs.features.then(|| engine.input(&self.copy.join(TRAINING_DIR)));
        Ok(TrainedModel {
            python: self.interpreter()?.as_ref().map(Interpreter::installation).transpose()?,
            spec: self.manifest.model.clone(),
            folder: engine.input(&self.copy)?,
            target_stats: target_stats.transpose()?,
            runtime,
            origin: Origin::Supplied.into(),
        })
    }
}

fn parse_manifest(bytes: &[u8], folder: &Path) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let file = folder.join(Manifest::FILE);
    let damaged = |error| bad_input!("cannot read {}: {error}", file.display());
    let Header { format } = serde_json::from_slice(bytes).map_err(damaged)?;
    require!(
        format <= Manifest::FORMAT,
        "{} is of format {format}, which needs a newer cb",
        file.display()
    );
    serde_json::from_slice(bytes).map_err(damaged)
}

fn read_reading(copy: &Path) -> Result<Option<Reading>> {
    let file = copy.join(Reading::FILE);
    if !file.exists() {
        return Ok(None);
    }
    let reading: Reading = serde_json::from_slice(&fs::read(file)?)?;
    for path in reading.paths() {
        require!(files::is_below(path), "its table {} is outside its folder", path.display());
    }
    Ok(Some(reading))
}

/// In a run's folder, the model that `refit` trained.
pub const FINAL_DIR: &str = "final";

fn find_only_model(folder: &Path) -> Result<PathBuf> {
    /// A results folder has `models/RUN/FOLD-AND-SEED`.
    const MAX_DEPTH: usize = 3;
    // A run's folder stands for its refitted model, if it has one.
    if folder.join(FINAL_DIR).join(Manifest::FILE).is_file() {
        return Ok(folder.join(FINAL_DIR));
    }
    let (mut found, name) = (find_models(folder, MAX_DEPTH), folder.display());
    let list = String::from_iter(found.iter().map(|model| format!("\n  {}", model.display())));
    require!(found.len() < 2, "{name} holds several models; name one:{list}");
    found.pop().ok_or_else(|| bad_input!("there is no saved model ({}) in {name}", Manifest::FILE))
}

fn find_models(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(Manifest::FILE).is_file() {
        return vec![folder.to_owned()];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().filter(|_| depth > 0);
    let mut models =
        Vec::from_iter(entries.flat_map(|entry| find_models(&entry.path(), depth - 1)));
    models.sort();
    models
}
