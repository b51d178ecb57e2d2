//! A data set that has been read and split.

use std::path::PathBuf;

use anyhow::Result;

use super::query::QueryInputs;
use super::source::DataSource;
use super::vectors::{EncoderFiles, VectorSource};
use crate::data::{DataSummary, PrepareOptions, SplitName};
use crate::dataset::{ByEntity, Entity};
use crate::engine::{Engine, Input};
use crate::error::require;
use crate::eval::confused_items::ConfusedImage;
use crate::models::{Needs, PredictionTarget};
use crate::plural::counted;
use crate::steps::prepare::{Prepare, Splits};
use crate::steps::thumbnails::Thumbnails;
use crate::steps::vectors::{Subjects, VectorStore};

pub struct Dataset {
    pub summary: DataSummary,
    /// The source files of answers, and those of the query's tables.
    pub files: Vec<Input>,
    pub query: Option<QueryInputs>,
    pub taxonomy: Option<Input>,
    pub splits: Splits,
    pub side_tables: ByEntity<Option<Input>>,
    images: Option<VectorSource>,
    vectors: ByEntity<Option<VectorSource>>,
}

impl Dataset {
    pub fn prepare(
        engine: &Engine,
        source: DataSource,
        mut options: PrepareOptions,
    ) -> Result<Self> {
        let DataSource {
            answers, candidates, partitioned, query, taxonomy, images, vectors, ..
        } = source;
        options.columns.split.take_if(|_| partitioned);
        let label = match options.fold {
            _ if options.refit.is_some() => "answers, for a refit".into(),
            Some(fold) => format!("answers, fold {fold}"),
            None => "answers".into(),
        };
        let is_encoding_given = options.settings.encoding.is_some();
        let answers = answers.into_iter().map(|(split, path)| Ok((split, engine.input(&path)?)));
        let answers: Vec<_> = answers.collect::<Result<_>>()?;
        let queried = query.map(|query| query.run(engine, &answers, &mut options));
        let queried = queried.transpose()?;
        let step = Prepare {
            files: queried.as_ref().map_or(answers, |queried| queried.results.clone()),
            candidates: candidates.map(|path| engine.input(&path)).transpose()?,
            taxonomy: taxonomy.map(|path| engine.input(&path)).transpose()?,
            side_tables: source.side_tables.try_map(|_, path| engine.input(path))?,
            edges: source.edges.map(|path| engine.input(&path)).transpose()?,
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
        let (taxonomy, side_tables) = (step.taxonomy, step.side_tables);
        Ok(Self { summary, files, query, taxonomy, splits, side_tables, images, vectors })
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
            _ if needs.vectors && !needs.vectors_optional && self.vectors.iter().count() == 0 => {
                Some(
                    "it reads text, and this data's items and concepts have no `text` or `vectors`",
                )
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

    fn subjects(&self, entity: Entity) -> Subjects {
        let items = |&split: &SplitName| (split, self.splits.items(split));
        match entity {
            Entity::Item => Subjects::Items(self.summary.rows.keys().map(items).collect()),
            Entity::Concept => Subjects::Concepts(self.splits.concepts()),
        }
    }

    /// The image features, if the model reads any and there are any.
    pub fn image_store(&self, engine: &Engine, needs: Needs) -> Result<Option<VectorStore>> {
        let Some(source) = self.images.as_ref().filter(|_| needs.images) else { return Ok(None) };
        require!(
            self.summary.has_items,
            "images are matched to items, and this data has no `item` column"
        );
        let (subjects, texts) = (self.subjects(Entity::Item), self.splits.texts(Entity::Item));
        let store = source.store(engine, subjects, texts, "image features")?;
        require!(
            store.coverage.matched > 0,
            "no id in the image features matches an item of the answers"
        );
        Ok(Some(store))
    }

    /// The vectors of texts, or the user's own, if the model reads any and there are any.
    pub fn vector_stores(
        &self,
        engine: &Engine,
        needs: Needs,
    ) -> Result<ByEntity<Option<VectorStore>>> {
        if !needs.vectors {
            return Ok(ByEntity::default());
        }
        self.vectors.try_map(|entity, source| {
            let (plural, texts) = (entity.plural(), self.splits.texts(entity));
            let store = source.store(engine, self.subjects(entity), texts, plural)?;
            require!(
                store.coverage.matched > 0 || !self.summary.rows.contains_key(&SplitName::Train),
                "`data.{plural}` has no text or vector for any of the answers' {plural}, such as `{}`",
                store.coverage.example.unwrap_or_default()
            );
            Ok(store)
        })
    }

    /// The encoder of the image files, if there are any.
    pub fn image_encoder(&self, engine: &Engine) -> Result<Option<EncoderFiles>> {
        self.images.as_ref().map_or(Ok(None), |source| source.encoder(engine))
    }

    pub fn text_encoder(&self, engine: &Engine) -> Result<Option<EncoderFiles>> {
        self.vectors.iter().find_map(|(_, source)| source.encoder(engine).transpose()).transpose()
    }

    /// The NPZ files of the user's own vectors.
    pub fn vector_files(&self, engine: &Engine, entity: Entity) -> Result<Vec<PathBuf>> {
        self.vectors[entity].as_ref().map_or(Ok(Vec::new()), |source| source.arrays(engine))
    }

    /// The test images that learners get wrong most, if there are image files.
    pub fn thumbnails(&self, engine: &Engine) -> Result<Option<Vec<ConfusedImage>>> {
        let Some(folder) = self.images.as_ref().and_then(VectorSource::image_folder) else {
            return Ok(None);
        };
        let (split, display_names) = (self.split(SplitName::Test), self.splits.display_names());
        Ok(Some(engine.run(
            &Thumbnails { split, images: engine.input(folder)?, display_names },
            "test images",
        )?))
    }

    /// What a model with these needs finds missing or repeated among the images and the vectors.
    pub fn vector_warnings(&self, engine: &Engine, needs: Needs) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let mut counts = Vec::new();
        if let Some(store) = self.image_store(engine, needs)? {
            warnings = store.warnings;
            let missing = "{} [row has|rows have] an image without features, and [is|are] marked as missing for the models";
            let repeated = "{} [image has|images have] features more than once; the first are used";
            counts.push((store.coverage.repeated, repeated.into()));
            counts.push((store.coverage.rows_without, missing.into()));
        }
        for (entity, VectorStore { coverage, .. }) in self.vector_stores(engine, needs)?.iter() {
            // Texts were counted when their table was read.
            if let Some(VectorSource::Arrays { .. }) = self.vectors[entity] {
                let (singular, plural, example) =
                    (entity.name(), entity.plural(), coverage.example.as_deref().unwrap_or(""));
                let missing =
                    format!("{{}} [{singular} has|{plural} have] no vector, such as `{example}`");
                let repeated = format!(
                    "{{}} [{singular} has|{plural} have] a vector more than once; the first is used"
                );
                counts.extend([(coverage.names_without, missing), (coverage.repeated, repeated)]);
            }
        }
        counts.retain(|&(count, _)| count > 0);
        warnings.extend(counts.iter().map(|(count, text)| counted(*count, text)));
        Ok(warnings)
    }
}
