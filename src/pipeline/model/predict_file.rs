//! Applies a saved model to a new file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::evaluate::Evaluator;
use super::saved::{self, SavedModel};
use super::saved_encoder::SavedEncoder;
use super::saved_query;
use crate::config::{self, Document, Origin};
use crate::data::{self, DataConfig, DataSummary, MultiConcept, PrepareOptions, SplitName, layout};
use crate::dataset::{ConceptId, Prediction, Split, Vocabulary};
use crate::engine::{Engine, JobOptions};
use crate::error::{bad_input, require};
use crate::eval::trace::{Trace, TraceRequest, TracedConcepts};
use crate::models::{PredictionTarget, TRAINING_DIR};
use crate::nn::Train;
use crate::pipeline::context::require_device;
use crate::pipeline::data::{DataSource, Dataset};

/// The arguments that `cb predict` and `cb trace` share.
pub struct ModelRequest<'a> {
    pub model: &'a SavedModel,
    pub input: &'a Path,
    /// Questions to score after the input's answers, in place of the input's own rows.
    pub candidates: Option<&'a Path>,
    /// A folder of NPZ files; by default, the `image_features/` beside the input's folder.
    pub image_features: Option<&'a Path>,
    /// A folder of image files; by default, that of the training images.
    pub images: Option<&'a Path>,
    /// Each `KEY=VALUE`, overriding the settings that the training data was read with.
    pub assignments: &'a [String],
}

impl ModelRequest<'_> {
    /// Writes a prediction for every row or candidate, and returns a summary of what was read.
    pub fn predict(&self, engine: &Engine, output: &Path) -> Result<DataSummary> {
        let write = |evaluator: Evaluator| {
            let (split, source_rows) =
                (evaluator.dataset.split(SplitName::Test), evaluator.dataset.source_rows());
            let questions = Split::open(&split)?;
            let prediction = Prediction::open(&evaluator.predict(SplitName::Test)?, &questions)?;
            let rows = Vec::from_iter(questions.targets());
            data::write_predictions(&split, &source_rows, &prediction, &rows, output)
        };
        Ok(self.with_evaluator(engine, write)?.1)
    }

    /// One learner's trace, and a summary of what was read.
    pub fn trace(
        &self,
        engine: &Engine,
        learner: &str,
        concepts: TracedConcepts,
    ) -> Result<(Trace, DataSummary)> {
        require!(
            self.model.spec.build()?.needs().target != PredictionTarget::Oracle,
            "an `oracle` knows only the questions that were asked"
        );
        let members_only = self.settings()?.0.multi_concept == MultiConcept::Shared;
        let request = TraceRequest {
            learners: vec![learner.into()],
            concepts,
            max_steps: None,
            members_only,
        };
        self.with_evaluator(engine, |evaluator| Ok(evaluator.trace(request)?.remove(0)))
    }

    /// Reads the input as test rows, and calls `body` with the model on them.
    fn with_evaluator<T>(
        &self,
        engine: &Engine,
        body: impl FnOnce(Evaluator) -> Result<T>,
    ) -> Result<(T, DataSummary)> {
        let (config, train) = self.settings()?;
        let options = PrepareOptions { test_only: true, ..config.prepare_options(None) };
        let mut source = DataSource::locate(engine, &config)?;
        source.candidates = self.candidates.map(Path::to_owned);
        if let Some(types) = saved_query::column_types(&self.model.folder, &config)? {
            source.read_as_trained(types);
        }
        let dataset = &Dataset::prepare(engine, source, options)?;

        let trained = &self.model.as_trained(engine, train.device, train.threads.0)?;
        require!(
            !dataset.lacks_images(trained.needs),
            "the model reads image features: give their folder as --image-features DIR"
        );
        if let Some(reason) = dataset.incompatibility(trained.needs) {
            return Err(bad_input!(
                "the model is incompatible with {}: {reason}",
                self.input.display()
            ));
        }
        self.model.require_same_encoder(engine, dataset)?;

        let options = JobOptions::new(&self.model.spec.kind);
        let result = body(Evaluator { engine, trained, dataset, observed: None, options })?;

        let mut summary = dataset.summary.clone();
        summary.warnings.extend(dataset.image_warnings(engine, trained.needs)?);
        summary.warnings.extend(dataset.members_warning(&self.model.spec.kind, trained.needs));
        summary.warnings.extend(self.unseen_warnings(&dataset.split(SplitName::Test))?);
        Ok((result, summary))
    }

    /// Counts the rows whose concept or item is new to the model.
    fn unseen_warnings(&self, folder: &Path) -> Result<Vec<String>> {
        let training = self.model.folder.join(TRAINING_DIR);
        if !training.exists() {
            return Ok(Vec::new());
        }
        let (aligned, own) = (Split::align(folder, &training)?, Split::open(folder)?);
        let (known, names) = (aligned.known, Vocabulary::open(folder)?);
        let concept = |row| {
            let is_unseen = |concept: &ConceptId| concept.0 as usize >= known.concepts;
            let name = || names.concepts.get(own.columns.concept[row] as usize);
            aligned.members(row).iter().any(is_unseen).then(name)
        };
        let item = |row| {
            let is_unseen = known.items > 0 && aligned.item(row)?.0 as usize >= known.items;
            is_unseen.then(|| names.items.get(own.columns.item[row] as usize))
        };
        let rows = aligned.targets().count();
        let warning = |what, unseen: Vec<&str>| {
            // `Debug` shows invisible characters, by which a name may differ from a known one.
            let (example, count) = (unseen.first()?, unseen.len());
            Some(format!(
                "{count} rows of {rows} have {what} that the model never saw in training, such as {example:?}"
            ))
        };
        let concepts = warning("a concept", aligned.targets().filter_map(concept).collect());
        // Some new items are ordinary. If all are new, their ids may be written in another way.
        let items = aligned.targets().filter(|&row| aligned.item(row).is_some()).map(item);
        let items = items.collect::<Option<_>>().and_then(|items| warning("an item", items));
        Ok(concepts.into_iter().chain(items).collect())
    }

    /// The files that it reads.
    pub fn input_files(&self, engine: &Engine) -> Result<Vec<PathBuf>> {
        let (config, _) = self.settings()?;
        let with_images = self.model.spec.build()?.needs().images;
        let mut files = DataSource::locate(engine, &config)?.fetch(engine, with_images)?;
        files.extend(config.mapping.into_iter().chain(config.taxonomy));
        files.extend(self.candidates.map(Path::to_owned));
        files.extend(self.model.files.iter().cloned());
        Ok(files)
    }

    fn settings(&self) -> Result<(DataConfig, Train)> {
        let in_model = |name| Some(self.model.folder.join(name)).filter(|file| file.exists());
        let mut layers = self.model.data_settings()?;
        layers.extend(Document::assignments(self.assignments)?);
        layers.push(Document::literal(
            json!({ "data": { "train": self.input.to_string_lossy() } }),
            Origin::Flag(format!("--input {}", self.input.display())),
        ));
        layers.extend(self.image_settings(&config::merge(&layers)?.get("data"))?);
        let merged = config::merge(&layers)?;
        for (key, section) in merged.entries() {
            let applies = key == "data" || key == "train";
            section.require(applies, "only `data` and `train` keys apply here")?;
        }

        let mut data = DataConfig::load(&merged.get("data"))?;
        data.multi_concept = self.model.multi_concept(&merged.get("data"))?;
        data.test = data.train.take();
        let beside = self.input.parent().map(|answers| answers.join("..").join(layout::IMAGES));
        data.image_features = (self.image_features.map(Path::to_owned))
            .or(data.image_features)
            .or(beside.filter(|folder| folder.is_dir()));
        data.taxonomy = data.taxonomy.or(in_model(saved::TAXONOMY));

        let mut train: Train = merged.get("train").extract()?;
        train.device = require_device(&merged, train.device, self.model.interpreter()?.as_ref())?;
        Ok((data, train))
    }

    /// The layers that make new images pass through the model's own encoder. `data` is the section
    /// so far.
    fn image_settings(&self, data: &Document) -> Result<Vec<Document>> {
        let layer = |key: &str, path: &Path, origin: String| {
            Document::literal(
                json!({ "data": { key: path.to_string_lossy() } }),
                Origin::Flag(origin),
            )
        };
        let mut layers = Vec::from_iter(
            self.images
                .map(|folder| layer("images", folder, format!("--images {}", folder.display()))),
        );
        let has_images = self.images.is_some() || data.get("images").is_set();
        let has_features = self.image_features.is_some() || data.get("image_features").is_set();
        let Some(saved) = SavedEncoder::read(&self.model.folder)? else {
            require!(
                !has_images
                    || data.get("encoder").is_set()
                    || !self.model.spec.build()?.needs().images,
                "the model was not trained on image files; name the encoder of its features with --set data.encoder=NAME"
            );
            return Ok(layers);
        };
        if has_features && !has_images {
            return Ok(layers);
        }
        if !has_images {
            require!(
                saved.images.is_dir(),
                "the model reads images, and its training images are no longer in {}: give their folder as --images DIR",
                saved.images.display()
            );
            layers.push(layer("images", &saved.images, "the model's training images".into()));
        }
        if !data.get("encoder").is_set() {
            layers.push(layer(
                "encoder",
                &saved.encoder,
                "the model's encoder (--set data.encoder=DIR moves it)".into(),
            ));
        }
        Ok(layers)
    }
}
