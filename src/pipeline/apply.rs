//! Applies a saved model to a new file.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::chain::Pipeline;
use super::saved::{self, SavedModel};
use crate::config::{self, Document, Origin};
use crate::data::{self, DataConfig, DataSummary, Format, SplitName, layout};
use crate::dataset::{Prediction, Split};
use crate::engine::JobOptions;
use crate::error::{bad_input, require};
use crate::nn::Train;

/// What `cb predict` is asked.
pub struct Application<'a> {
    pub model: &'a SavedModel,
    pub input: &'a Path,
    /// A folder of NPZ files; unless given, the `image_features/` that goes with the input.
    pub photos: Option<&'a Path>,
    /// Each `KEY=VALUE`, over the settings that the training data was read with.
    pub assignments: &'a [String],
    pub output: &'a Path,
}

impl Application<'_> {
    fn settings(&self) -> Result<(DataConfig, Train)> {
        let folder = &self.model.folder;
        let mut layers = Vec::new();
        if folder.join(saved::READING).exists() {
            layers.push(Document::read(&folder.join(saved::READING))?.nested("data"));
        }
        layers.extend(Document::assignments(self.assignments)?);
        let flag = Origin::Flag(format!("--input {}", self.input.display()));
        layers.push(Document::literal(
            json!({ "data": { "train": self.input.to_string_lossy() } }),
            flag,
        ));
        let merged = config::merge(&layers)?;
        for (key, section) in merged.entries() {
            section.require(
                key == "data" || key == "train",
                "only `data` and `train` keys apply here",
            )?;
        }
        let mut data = DataConfig::load(&merged.get("data"))?;
        data.test = data.train.take();
        let beside = self.input.parent().map(|answers| answers.join("..").join(layout::IMAGES));
        data.image_features = self
            .photos
            .map(Path::to_owned)
            .or(data.image_features)
            .or(beside.filter(|folder| folder.is_dir()));
        data.taxonomy =
            data.taxonomy.or(Some(folder.join(saved::TAXONOMY)).filter(|file| file.exists()));
        let train: Train = merged.get("train").extract()?;
        super::execute::require_device(&merged, train.device)?;
        Ok((data, train))
    }
}

impl Pipeline<'_> {
    /// Predicts every row of the input, and returns what was read.
    pub fn apply(&self, application: &Application) -> Result<DataSummary> {
        let (config, train) = application.settings()?;
        let dataset = self.prepare(
            &config,
            data::PrepareOptions { test_only: true, ..config.prepare_options(None) },
        )?;

        let device = train.device.resolve().unwrap_or(train.device);
        let trained = application.model.as_trained(self.engine, device, train.threads.0)?;
        let has_photos =
            !trained.needs.images || trained.needs.images_optional || dataset.has_photos();
        require!(
            has_photos,
            "the model reads photo features: give their folder as --image-features DIR"
        );
        if let Some(reason) = dataset.misfit(trained.needs) {
            return Err(bad_input!(
                "the model does not fit {}: {reason}",
                application.input.display()
            ));
        }
        let (rows, prediction) = self.predict(
            &trained,
            &dataset,
            SplitName::Test,
            JobOptions::new(&trained.model.spec.kind),
        )?;
        let (split, prediction) = (Split::open(&rows.split)?, Prediction::open(&prediction)?);
        data::write_predictions(
            &split,
            &prediction,
            &split.targets().collect::<Vec<_>>(),
            application.output,
        )?;

        let mut summary = dataset.summary.clone();
        if dataset.gives_photos(trained.needs) {
            summary.warnings.extend(self.photos(&dataset)?.1);
        }
        Ok(summary)
    }
}

/// How to read a new file exactly as this data was read.
pub(super) fn reading(config: &DataConfig, summary: &DataSummary) -> Value {
    json!({
        "format": if config.format == Format::Simulated { Format::Cleverbirds } else { config.format },
        "columns": summary.columns,
        "collapse_repeats": config.collapse_repeats,
        "backbone": config.backbone,
        "image_precision": config.image_precision,
    })
}
