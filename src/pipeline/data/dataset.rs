//! A data set that has been read and split.

use anyhow::Result;

use super::images::{EncoderFiles, ImageSource};
use super::query::QueryInputs;
use super::source::DataSource;
use crate::data::{DataSummary, PrepareOptions, SplitName};
use crate::engine::{Engine, Input};
use crate::error::require;
use crate::eval::confused_items::ConfusedImage;
use crate::models::{Needs, PredictionTarget};
use crate::steps::images::ImageStore;
use crate::steps::prepare::{Prepare, Splits};
use crate::steps::thumbnails::Thumbnails;

pub struct Dataset {
    pub summary: DataSummary,
    /// The source files of answers, and those of the query's tables.
    pub files: Vec<Input>,
    pub query: Option<QueryInputs>,
    pub taxonomy: Option<Input>,
    pub splits: Splits,
    images: Option<ImageSource>,
}

impl Dataset {
    pub fn prepare(
        engine: &Engine,
        source: DataSource,
        mut options: PrepareOptions,
    ) -> Result<Self> {
        let DataSource { answers, candidates, partitioned, query, taxonomy, images } = source;
        options.columns.split.take_if(|_| partitioned);
        let label = options.fold.map_or("answers".into(), |fold| format!("answers, fold {fold}"));
        let is_encoding_given = options.settings.encoding.is_some();
        let answers = answers.into_iter().map(|(split, path)| Ok((split, engine.input(&path)?)));
        let answers: Vec<_> = answers.collect::<Result<_>>()?;
        let candidates = candidates.map(|path| engine.input(&path)).transpose()?;
        let queried =
            query.map(|query| query.run(engine, &answers, candidates.as_ref(), &mut options));
        let queried = queried.transpose()?;
        let step = Prepare {
            files: queried.as_ref().map_or(answers, |queried| queried.results.clone()),
            candidates: queried.as_ref().map_or(candidates, |queried| queried.candidates.clone()),
            taxonomy: taxonomy.map(|path| engine.input(&path)).transpose()?,
            options,
        };
        let (mut summary, splits) = engine.run(&step, &label)?;
        if let Some(guess) = summary.settings.encoding.as_ref().filter(|_| !is_encoding_given) {
            summary.notes.push(format!(
                "the text is not UTF-8, and is read as {guess}; `data.encoding` names another"
            ));
        }
        let (files, query) = match queried {
            Some(queried) => {
                summary.notes.splice(..0, queried.notes);
                summary.warnings.splice(..0, queried.warnings);
                (queried.files, Some(queried.inputs))
            }
            None => (step.files.into_iter().map(|(_, file)| file).collect(), None),
        };
        Ok(Self { summary, files, query, taxonomy: step.taxonomy, splits, images })
    }

    pub fn split(&self, name: SplitName) -> Input {
        self.splits.get(name)
    }

    /// The content hashes of the training, validation and test splits.
    pub fn hashes(&self) -> [String; 3] {
        SplitName::ALL.map(|name| self.split(name).hash())
    }

    /// Whether a model with these needs requires image features that this data lacks.
    pub fn lacks_images(&self, needs: Needs) -> bool {
        needs.images && !needs.images_optional && self.images.is_none()
    }

    /// Why a model with these needs cannot run on this data, if it cannot.
    pub fn incompatibility(&self, needs: Needs) -> Option<&'static str> {
        let DataSummary { has_options, options_are_concepts, simulated, .. } = self.summary;
        match needs.target {
            PredictionTarget::Choice if !has_options => {
                Some("it predicts the option picked, and this data says only right or wrong")
            }
            PredictionTarget::Oracle if !simulated => {
                Some("true probabilities are known for simulated data only")
            }
            _ if self.lacks_images(needs) => {
                Some("it reads image features, and this data has none")
            }
            PredictionTarget::Recognition if !options_are_concepts => {
                Some("it needs options that are concepts")
            }
            _ if needs.items && !self.summary.has_items => {
                Some("it needs items, and this data has no `item` column")
            }
            _ if needs.time && !self.summary.has_time => {
                Some("it needs the time of each question, and this data has no `time` column")
            }
            _ => None,
        }
    }

    /// A warning, if questions have several members and a model with these needs ignores them.
    pub fn members_warning(&self, kind: &str, needs: Needs) -> Option<String> {
        (self.summary.has_members && !needs.members).then(|| {
            format!(
                "`{kind}` cannot use the members of a set of concepts, so it shares no evidence \
                 through them although data.multi_concept is \"shared\""
            )
        })
    }

    /// The image features, if the model reads any and there are any.
    pub fn image_store(&self, engine: &Engine, needs: Needs) -> Result<Option<ImageStore>> {
        let Some(source) = self.images.as_ref().filter(|_| needs.images) else { return Ok(None) };
        require!(
            self.summary.has_items,
            "images are matched to items, and this data has no `item` column"
        );
        let items = |&split: &SplitName| (split, self.splits.items(split));
        source.store(engine, self.summary.rows.keys().map(items).collect()).map(Some)
    }

    /// The encoder that computes the image features, if they come from image files.
    pub fn encoder(&self, engine: &Engine) -> Result<Option<EncoderFiles>> {
        self.images.as_ref().map_or(Ok(None), |source| source.encoder(engine))
    }

    /// The test images that learners get wrong most, if there are image files.
    pub fn thumbnails(&self, engine: &Engine) -> Result<Option<Vec<ConfusedImage>>> {
        let Some(folder) = self.images.as_ref().and_then(ImageSource::folder) else {
            return Ok(None);
        };
        let (split, common_names) = (self.split(SplitName::Test), self.splits.common_names());
        Ok(Some(engine.run(
            &Thumbnails { split, images: engine.input(folder)?, common_names },
            "test images",
        )?))
    }

    /// The warnings from building [`Dataset::image_store`].
    pub fn image_warnings(&self, engine: &Engine, needs: Needs) -> Result<Vec<String>> {
        Ok(self.image_store(engine, needs)?.map(|store| store.warnings).unwrap_or_default())
    }
}
