//! Applies a saved model to a new file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::evaluate::Evaluator;
use super::saved::{self, SavedModel};
use super::saved_query;
use crate::config::{self, Document, Origin};
use crate::data::{self, DataConfig, DataSummary, PrepareOptions, SplitName, layout};
use crate::dataset::{ConceptId, Prediction, Split};
use crate::engine::{Engine, JobOptions};
use crate::error::{bad_input, require};
use crate::models::TRAINING_DIR;
use crate::nn::Train;
use crate::pipeline::context::require_device;
use crate::pipeline::data::{DataSource, Dataset};

/// The arguments of `cb predict`.
pub struct PredictRequest<'a> {
    pub model: &'a SavedModel,
    pub input: &'a Path,
    /// A folder of NPZ files; by default, the `image_features/` beside the input's folder.
    pub image_features: Option<&'a Path>,
    /// Each `KEY=VALUE`, overriding the settings that the training data was read with.
    pub assignments: &'a [String],
    pub output: &'a Path,
}

impl PredictRequest<'_> {
    /// Predicts every row of the input, and returns a summary of what was read.
    pub fn run(&self, engine: &Engine) -> Result<DataSummary> {
        let (config, train) = self.settings()?;
        let options = PrepareOptions { test_only: true, ..config.prepare_options(None) };
        let mut source = DataSource::locate(engine, &config)?;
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

        let options = JobOptions::new(&self.model.spec.kind);
        let prediction =
            Evaluator { engine, trained, dataset, options }.predict(SplitName::Test)?;
        let (split, prediction) = (dataset.split(SplitName::Test), Prediction::open(&prediction)?);
        let rows = Vec::from_iter(Split::open(&split)?.targets());
        data::write_predictions(&split, &dataset.source_rows(), &prediction, &rows, self.output)?;

        let mut summary = dataset.summary.clone();
        summary.warnings.extend(dataset.image_warnings(engine, trained.needs)?);
        summary.warnings.extend(dataset.members_warning(&self.model.spec.kind, trained.needs));
        summary.warnings.extend(self.unseen_concepts_warning(&split)?);
        Ok(summary)
    }

    fn unseen_concepts_warning(&self, split: &Path) -> Result<Option<String>> {
        let training = self.model.folder.join(TRAINING_DIR);
        if !training.exists() {
            return Ok(None);
        }
        let split = Split::align(split, &training)?;
        let is_unseen = |concept: &ConceptId| concept.0 as usize >= split.known.concepts;
        let unseen = split.targets().filter(|&row| split.members(row).iter().any(is_unseen));
        let (unseen, rows) = (unseen.count(), split.targets().count());
        Ok((unseen > 0).then(|| {
            format!("{unseen} rows of {rows} have a concept that the model never saw in training")
        }))
    }

    /// The files that it reads.
    pub fn input_files(&self, engine: &Engine) -> Result<Vec<PathBuf>> {
        let (config, _) = self.settings()?;
        let with_images = self.model.spec.build()?.needs().images;
        let mut files = DataSource::locate(engine, &config)?.fetch(engine, with_images)?;
        files.extend(config.mapping.into_iter().chain(config.taxonomy));
        files.extend(self.model.files.iter().cloned());
        Ok(files)
    }

    fn settings(&self) -> Result<(DataConfig, Train)> {
        let in_model = |name| Some(self.model.folder.join(name)).filter(|file| file.exists());
        let mut layers = Vec::new();
        if let Some(file) = in_model(saved::DATA_SETTINGS) {
            layers.push(Document::read(&file)?.nested("data"));
        }
        layers.extend(Document::assignments(self.assignments)?);
        layers.push(Document::literal(
            json!({ "data": { "train": self.input.to_string_lossy() } }),
            Origin::Flag(format!("--input {}", self.input.display())),
        ));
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
}
