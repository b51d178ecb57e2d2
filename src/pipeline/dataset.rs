//! Finds a config's files, and has them prepared.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::chain::Pipeline;
use super::steps::photos::{self, StorePhotos};
use super::steps::prepare::{self, Prepare};
use super::steps::simulate::Simulate;
use crate::data::simulator::{self, Simulation};
use crate::data::{DataConfig, Format, Recipe, Role, Summary, cleverbirds};
use crate::engine::{Artifact, Input};
use crate::error::bad_input;
use crate::json;
use crate::models::{Needs, Task};

pub struct Dataset {
    pub summary: Summary,
    pub taxonomy: Option<Input>,
    splits: Artifact,
    photo_files: Vec<PathBuf>,
}

impl Dataset {
    pub fn split(&self, role: Role) -> Input {
        self.splits.part(role.name())
    }

    pub fn has_photos(&self) -> bool {
        !self.photo_files.is_empty()
    }

    /// Why a model with these needs cannot run on this data, if it cannot.
    pub fn misfit(&self, needs: Needs) -> Option<&'static str> {
        let Summary { has_options, options_are_concepts, simulated, .. } = self.summary;
        match needs.task {
            Task::Choice if !has_options => {
                Some("it predicts the option picked, and this data says only right or wrong")
            }
            Task::Oracle if !simulated => {
                Some("true probabilities are known for simulated data only")
            }
            _ if needs.photos && !self.has_photos() => {
                Some("it reads photo features, and this data has none")
            }
            Task::Recognition if !options_are_concepts => Some("it needs options that are species"),
            _ => None,
        }
    }
}

impl Pipeline<'_> {
    pub fn simulate(&self, simulation: Simulation) -> Result<Artifact> {
        Ok(self.engine.run(&Simulate(simulation), "quiz answers")?)
    }

    pub fn dataset(&self, config: &DataConfig, fold: Option<u16>) -> Result<Dataset> {
        if let Some(address) = config.hub_address() {
            let repository = address.trim_start_matches("hf://").trim_start_matches("datasets/");
            return Err(bad_input!(
                "cb cannot download {address} itself. Fetch it with\n  \
                 hf download {repository} --repo-type dataset --local-dir DIR\n\
                 and add --set data.path=DIR"
            ));
        }
        let folder = match config.format {
            Format::Simulated => Some(self.simulate(config.simulation())?.path("")),
            Format::Cleverbirds => config.path.clone(),
            Format::Table | Format::Sequences => None,
        };
        let (files, photo_files) = match &folder {
            Some(folder) => (
                cleverbirds::answer_files(folder)?,
                cleverbirds::npz_files(&folder.join(cleverbirds::PHOTOS))?,
            ),
            None => (config.files(), Vec::new()),
        };
        let own_taxonomy =
            folder.map(|folder| folder.join(simulator::TAXONOMY)).filter(|file| file.is_file());
        let taxonomy = config.taxonomy.clone().or(own_taxonomy);

        self.prepare(&files, taxonomy.as_deref(), config.recipe(fold), photo_files)
    }

    pub(super) fn prepare(
        &self,
        files: &[(Option<Role>, PathBuf)],
        taxonomy: Option<&Path>,
        recipe: Recipe,
        photo_files: Vec<PathBuf>,
    ) -> Result<Dataset> {
        let subject = recipe.fold.map_or("answers".into(), |fold| format!("answers, fold {fold}"));
        let input = |path: &Path| self.engine.input(path);
        let step = Prepare {
            files: files
                .iter()
                .map(|(role, path)| Ok((*role, input(path)?)))
                .collect::<Result<_>>()?,
            taxonomy: taxonomy.map(input).transpose()?,
            recipe,
        };
        let splits = self.engine.run(&step, &subject)?;
        let summary = json::read(&splits.path(prepare::SUMMARY))?;
        Ok(Dataset { summary, taxonomy: step.taxonomy, splits, photo_files })
    }

    /// The photo store, with a subfolder for each split, and its warnings.
    pub(super) fn photos(&self, dataset: &Dataset) -> Result<(Artifact, Vec<String>)> {
        let part = |role: Role, name: &str| dataset.splits.part(&format!("{role}/{name}"));
        let split = |&role: &Role| (role, (part(role, "item"), part(role, "vocabulary")));
        let step = StorePhotos {
            files: dataset
                .photo_files
                .iter()
                .map(|file| self.engine.input(file))
                .collect::<Result<_>>()?,
            splits: dataset.summary.rows.keys().map(split).collect(),
        };
        let store = self.engine.run(&step, "features of the photos")?;
        let warnings = json::read(&store.path(photos::WARNINGS))?;
        Ok((store, warnings))
    }
}
