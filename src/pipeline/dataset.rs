//! Finds a config's files, and has them prepared.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::chain::Pipeline;
use super::place::Place;
use crate::data::simulator::{self, Simulation};
use crate::data::{
    DataConfig, DataStatistics, DataSummary, Format, PrepareOptions, SplitName, layout,
};
use crate::dataset::Precision;
use crate::engine::{Artifact, Input};
use crate::json;
use crate::models::{Needs, PredictionTarget};
use crate::steps::photos::{self, StorePhotos};
use crate::steps::prepare::{self, Prepare};
use crate::steps::simulate::Simulate;

/// Answer files on this machine, and where the rest of their data set is.
pub struct Located {
    answers: Vec<(Option<SplitName>, PathBuf)>,
    taxonomy: Option<PathBuf>,
    /// Photo features are large, so they are fetched and read only for a model that needs them.
    photos: Option<PhotoSource>,
}

struct PhotoSource {
    place: Place,
    backbone: Option<String>,
    precision: Precision,
}

pub struct Dataset {
    pub summary: DataSummary,
    /// The files of answers.
    pub files: Vec<Input>,
    pub taxonomy: Option<Input>,
    splits: Artifact,
    photos: Option<PhotoSource>,
}

impl Dataset {
    pub fn split(&self, role: SplitName) -> Input {
        self.splits.part(role.name())
    }

    pub fn common_names(&self) -> Input {
        self.splits.part(crate::data::COMMON_NAMES)
    }

    pub fn has_photos(&self) -> bool {
        self.photos.is_some()
    }

    pub fn gives_photos(&self, needs: Needs) -> bool {
        needs.images && self.has_photos()
    }

    pub fn describe(&self) -> Result<DataStatistics> {
        DataStatistics::of(&self.splits.path(""))
    }

    /// Why a model with these needs cannot run on this data, if it cannot.
    pub fn misfit(&self, needs: Needs) -> Option<&'static str> {
        let DataSummary { has_options, options_are_concepts, simulated, .. } = self.summary;
        match needs.target {
            PredictionTarget::Choice if !has_options => {
                Some("it predicts the option picked, and this data says only right or wrong")
            }
            PredictionTarget::Oracle if !simulated => {
                Some("true probabilities are known for simulated data only")
            }
            _ if needs.images && !needs.images_optional && !self.has_photos() => {
                Some("it reads photo features, and this data has none")
            }
            PredictionTarget::Recognition if !options_are_concepts => {
                Some("it needs options that are species")
            }
            _ => None,
        }
    }
}

impl Pipeline<'_> {
    pub fn simulate(&self, simulation: Simulation) -> Result<Artifact> {
        Ok(self.engine.run(&Simulate(simulation), "quiz answers")?)
    }

    /// Finds the data's files, and fetches its answers if they are on the Hub.
    pub(super) fn locate(&self, config: &DataConfig) -> Result<Located> {
        let folder = match (config.format, &config.path) {
            (Format::Simulated, _) => {
                Some(self.place(&self.simulate(config.simulation())?.path(""))?)
            }
            (Format::Cleverbirds, Some(path)) => Some(self.place(path)?),
            _ => None,
        };
        let (mut answers, mut taxonomy) = (Vec::new(), config.taxonomy.clone());
        if let Some(folder) = &folder {
            let (roles, files): (Vec<_>, Vec<_>) =
                layout::answers(&folder.name, &folder.files)?.into_iter().unzip();
            answers.extend(roles.into_iter().map(Some).zip(self.obtain(folder, &files)?));
            let own = [PathBuf::from(simulator::TAXONOMY)];
            if taxonomy.is_none() && folder.files.contains(&own[0]) {
                taxonomy = self.obtain(folder, &own)?.pop();
            }
        } else {
            for (role, path) in config.files() {
                let place = self.place(&path)?;
                let shards = self.obtain(&place, &layout::shards(&place.name, &place.files)?)?;
                answers.extend(shards.into_iter().map(|shard| (role, shard)));
            }
        }
        let place = match &config.image_features {
            Some(path) => Some(self.place(path)?),
            None => folder.filter(|folder| folder.files.iter().any(|file| layout::is_npz(file))),
        };
        let (backbone, precision) =
            (config.backbone.clone(), config.image_precision.unwrap_or_default());
        Ok(Located {
            answers,
            taxonomy,
            photos: place.map(|place| PhotoSource { place, backbone, precision }),
        })
    }

    /// Has every file that a model with these needs would read on this machine, and lists them.
    pub fn fetch(&self, config: &DataConfig, with_photos: bool) -> Result<Vec<PathBuf>> {
        let Located { answers, photos, .. } = self.locate(config)?;
        let photos =
            photos.filter(|_| with_photos).map(|photos| self.photo_files(&photos)).transpose()?;
        Ok(answers
            .into_iter()
            .map(|(_, file)| file)
            .chain(photos.into_iter().flat_map(|(files, _)| files))
            .collect())
    }

    pub fn dataset(&self, config: &DataConfig, fold: Option<u16>) -> Result<Dataset> {
        self.prepare(config, config.prepare_options(fold))
    }

    pub(super) fn prepare(&self, config: &DataConfig, recipe: PrepareOptions) -> Result<Dataset> {
        let Located { answers, taxonomy, photos } = self.locate(config)?;
        let subject = recipe.fold.map_or("answers".into(), |fold| format!("answers, fold {fold}"));
        let input = |path: &Path| self.engine.input(path);
        let step = Prepare {
            files: answers
                .iter()
                .map(|(role, path)| Ok((*role, input(path)?)))
                .collect::<Result<_>>()?,
            taxonomy: taxonomy.as_deref().map(input).transpose()?,
            recipe,
        };
        let splits = self.engine.run(&step, &subject)?;
        let summary = json::read(&splits.path(prepare::SUMMARY))?;
        let files = step.files.into_iter().map(|(_, file)| file).collect();
        Ok(Dataset { summary, files, taxonomy: step.taxonomy, splits, photos })
    }

    /// The chosen backbone's files, and the name of its array if they hold several backbones.
    fn photo_files(&self, source: &PhotoSource) -> Result<(Vec<PathBuf>, Option<String>)> {
        let PhotoSource { place, backbone, .. } = source;
        let (files, array) =
            layout::image_features(&place.name, &place.files, backbone.as_deref())?;
        Ok((self.obtain(place, &files)?, array))
    }

    /// The photo store, with a subfolder for each split, and its warnings.
    pub(super) fn photos(&self, dataset: &Dataset) -> Result<(Artifact, Vec<String>)> {
        let source = dataset.photos.as_ref().expect("a model that reads photos was found to fit");
        let (files, array) = self.photo_files(source)?;
        let part = |role: SplitName, name: &str| dataset.splits.part(&format!("{role}/{name}"));
        let split = |&role: &SplitName| (role, (part(role, "item"), part(role, "vocabulary")));
        let step = StorePhotos {
            files: files.iter().map(|file| self.engine.input(file)).collect::<Result<_>>()?,
            array,
            precision: source.precision,
            splits: dataset.summary.rows.keys().map(split).collect(),
        };
        let store = self.engine.run(&step, "features of the photos")?;
        let warnings = json::read(&store.path(photos::WARNINGS))?;
        Ok((store, warnings))
    }
}
