//! Uses a saved model: on a new file, in an experiment, or for its parameters.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::evaluate::{Evaluate, InWorker, ModelOnData};
use super::foreground::with_saved;
use crate::config::{self, Document, Origin};
use crate::data::{self, DataConfig, DataSummary, MultiConcept, PrepareOptions, SplitName, layout};
use crate::dataset::{ConceptId, Prediction, Split, Vocabulary};
use crate::engine::{Engine, JobOptions};
use crate::error::{bad_input, require};
use crate::eval::trace::{ClassTrace, Trace, TraceRequest, TracedConcepts};
use crate::experiment::saved::{multi_concept, require_local};
use crate::models::saved::{ModelFolder, Reading, SavedEncoder};
use crate::models::{Parameters, PredictionTarget, TRAINING_DIR, notebook};
use crate::nn::Train;
use crate::pipeline::context::require_device;
use crate::pipeline::data::{DataSource, Dataset};
use crate::plural::counted;

/// The arguments that `cb predict` and `cb trace` share.
pub struct ModelRequest<'a> {
    pub model: &'a ModelFolder,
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
        let write = |on: ModelOnData| {
            let split = on.dataset.split(SplitName::Test);
            let questions = Split::open(&split)?;
            let predicted = InWorker.predict(on, SplitName::Test)?;
            let prediction = Prediction::open(&predicted.prediction, &questions)?;
            let rows = Vec::from_iter(questions.targets());
            data::write_predictions(
                &split,
                &on.dataset.splits.source_rows(),
                &prediction,
                &rows,
                output,
            )
        };
        Ok(self.on_input(engine, write)?.1)
    }

    /// One learner's trace, and a summary of what was read.
    pub fn trace(
        &self,
        engine: &Engine,
        learner: &str,
        concepts: TracedConcepts,
    ) -> Result<(Trace, DataSummary)> {
        let request = self.trace_request(concepts)?;
        self.on_input(engine, |on| Ok(on.trace(vec![learner.into()], request)?.remove(0)))
    }

    /// Every learner's last step, and a summary of what was read.
    pub fn trace_class(
        &self,
        engine: &Engine,
        concepts: TracedConcepts,
    ) -> Result<(ClassTrace, DataSummary)> {
        let request = self.trace_request(concepts)?;
        self.on_input(engine, |on| on.trace_class(request))
    }

    fn trace_request(&self, concepts: TracedConcepts) -> Result<TraceRequest> {
        require!(
            self.model.needs.target != PredictionTarget::Oracle,
            "an `oracle` knows only the questions that were asked"
        );
        let members_only = self.settings()?.0.multi_concept == MultiConcept::Shared;
        Ok(TraceRequest { concepts, max_steps: None, members_only })
    }

    /// Writes the input as one batch of a PyTorch module, and returns a summary of what was read.
    pub fn write_batch(&self, engine: &Engine, out: &Path) -> Result<DataSummary> {
        let write = |on: ModelOnData| {
            let input = on.inputs(SplitName::Test)?.open(&on.model.training_dir())?;
            notebook::write_batch(&on.model.spec, &on.model.folder, &input, out)
        };
        Ok(self.on_input(engine, write)?.1)
    }

    /// Reads the input as test rows, and calls `body` with the model on them.
    fn on_input<T>(
        &self,
        engine: &Engine,
        body: impl FnOnce(ModelOnData) -> Result<T>,
    ) -> Result<(T, DataSummary)> {
        let (config, train) = self.settings()?;
        let mut source = DataSource::locate(engine, &config)?;
        source.candidates = self.candidates.map(Path::to_owned);
        let saved_query = self.model.reading.as_ref().and_then(|reading| reading.query.as_ref());
        if let Some(query) = saved_query.filter(|query| config.query.as_ref() == Some(&query.sql)) {
            source.read_as_trained(query.types.clone());
        }
        let options =
            PrepareOptions { test_only: true, finds_leaks: false, ..config.prepare_options(None) };
        let dataset = &Dataset::prepare(engine, source, options)?;

        let needs = self.model.needs;
        require!(
            !dataset.lacks_images(needs),
            "the model reads image features: give their folder as --image-features DIR"
        );
        if let Some(reason) = dataset.incompatibility(needs) {
            return Err(bad_input!(
                "the model is incompatible with {}: {reason}",
                self.input.display()
            ));
        }
        require_same_encoders(self.model, engine, dataset)?;

        let model = &self.model.trained_model(engine, train.runtime())?;
        let options = JobOptions::new(&model.spec.kind);
        let result =
            body(ModelOnData { engine, model, dataset, observed: None, window: None, options })?;

        let mut summary = dataset.summary.clone();
        summary.warnings.extend(dataset.vector_warnings(engine, needs)?);
        summary.warnings.extend(dataset.members_warning(&model.spec.kind, needs));
        summary.warnings.extend(self.unseen_warnings(&dataset.split(SplitName::Test))?);
        Ok((result, summary))
    }

    /// The settings that the model was trained with, under those of the command.
    fn settings(&self) -> Result<(DataConfig, Train)> {
        require_local(self.model)?;
        let mut layers = Vec::new();
        if let Some(reading) = &self.model.reading {
            let origin = Origin::Flag(self.model.path.join(Reading::FILE).display().to_string());
            layers.push(Document::literal(
                json!({ "data": reading.data_section(self.model.files()) }),
                origin,
            ));
        }
        layers.extend(Document::assignments(self.assignments)?);
        layers.push(path_layer("train", self.input, format!("--input {}", self.input.display())));
        let data = config::merge(&layers)?.get("data");
        layers.extend(self.image_settings(&data)?);
        if let Some(saved) = self.model.reading.as_ref().and_then(|it| it.text_encoder.as_ref()) {
            let at_home = self.model.home.as_ref().and_then(|home| home.text_encoder.as_ref());
            layers.extend(encoder_layer("text_encoder", saved, at_home, &data)?);
        }
        let merged = config::merge(&layers)?;
        for (key, section) in merged.entries() {
            section.require(
                key == "data" || key == "train",
                "only `data` and `train` keys apply here",
            )?;
        }
        self.require_tables(&merged.get("data"))?;

        let mut data = DataConfig::load(&merged.get("data"))?;
        data.multi_concept = multi_concept(self.model, &merged.get("data"))?;
        data.test = data.train.take();
        let beside = self.input.parent().map(|answers| answers.join("..").join(layout::IMAGES));
        data.image_features = (self.image_features.map(Path::to_owned))
            .or(data.image_features)
            .or(beside.filter(|folder| folder.is_dir()));
        let taxonomy = Some(self.model.files().join(Reading::TAXONOMY));
        data.taxonomy = data.taxonomy.or(taxonomy.filter(|file| file.exists()));

        let mut train: Train = merged.get("train").extract()?;
        train.device = require_device(&merged, train.device, self.model.interpreter()?.as_ref())?;
        Ok((data, train))
    }

    /// Fails if the model's query reads a table about learners that the user has not given.
    fn require_tables(&self, data: &Document) -> Result<()> {
        let query = self.model.reading.as_ref().and_then(|reading| reading.query.as_ref());
        let Some(query) = query.filter(|query| *data.get("query").value() == *query.sql) else {
            return Ok(());
        };
        for name in query.tables.keys() {
            require!(
                data.descend(["tables", name]).is_set(),
                "the model's query reads the table `{name}`, which may be about learners and so was \
                 not saved with it; give it as --set data.tables.{name}=FILE"
            );
        }
        Ok(())
    }

    /// The layers that make new images pass through the model's own encoder. `data` is the section
    /// so far.
    fn image_settings(&self, data: &Document) -> Result<Vec<Document>> {
        let given = self
            .images
            .map(|folder| path_layer("images", folder, format!("--images {}", folder.display())));
        let mut layers = Vec::from_iter(given);
        let has_images = self.images.is_some() || data.get("images").is_set();
        let has_features = self.image_features.is_some() || data.get("image_features").is_set();
        let Some(saved) = self.model.reading.as_ref().and_then(|reading| reading.encoder.as_ref())
        else {
            require!(
                !has_images || data.get("encoder").is_set() || !self.model.needs.images,
                "the model was not trained on image files; name the encoder of its features with --set data.encoder=NAME"
            );
            return Ok(layers);
        };
        if has_features && !has_images {
            return Ok(layers);
        }
        let home = self.model.home.as_ref();
        if !has_images {
            let images =
                home.and_then(|home| home.images.as_ref()).filter(|folder| folder.is_dir());
            let images = images.ok_or_else(|| {
                bad_input!("the model reads images, and its training images are not here: give their folder as --images DIR")
            })?;
            layers.push(path_layer("images", images, "the model's training images".into()));
        }
        layers.extend(encoder_layer(
            "encoder",
            saved,
            home.and_then(|it| it.encoder.as_ref()),
            data,
        )?);
        Ok(layers)
    }

    /// Counts the rows whose concept or item is new to the model.
    fn unseen_warnings(&self, folder: &Path) -> Result<Vec<String>> {
        let training = self.model.files().join(TRAINING_DIR);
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
            let subject = counted(count, &format!("{{}} [row|rows] of {rows} [has|have]"));
            Some(format!(
                "{subject} {what} that the model never saw in training, such as {example:?}"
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
        let mut files =
            DataSource::locate(engine, &config)?.fetch(engine, Some(self.model.needs))?;
        files.extend(config.mapping.into_iter().chain(config.taxonomy));
        files.extend(self.candidates.map(Path::to_owned));
        files.extend(self.model.originals());
        Ok(files)
    }
}

fn path_layer(key: &str, path: &Path, origin: String) -> Document {
    Document::literal(json!({ "data": { key: path.to_string_lossy() } }), Origin::Flag(origin))
}

/// The layer that names a model's own encoder, unless the `data` section so far names one as `key`.
fn encoder_layer(
    key: &str,
    saved: &SavedEncoder,
    at_home: Option<&PathBuf>,
    data: &Document,
) -> Result<Option<Document>> {
    if data.get(key).is_set() {
        return Ok(None);
    }
    let encoder = saved.on_hub().or(at_home.map(PathBuf::as_path)).ok_or_else(|| {
        bad_input!("the model's encoder was a folder: give it as --set data.{key}=DIR")
    })?;
    let origin = format!("the model's encoder (--set data.{key}=DIR moves it)");
    Ok(Some(path_layer(key, encoder, origin)))
}

/// Fails if the data set's images or texts go through another encoder than the model's did.
pub fn require_same_encoders(
    model: &ModelFolder,
    engine: &Engine,
    dataset: &Dataset,
) -> Result<()> {
    let Some(Reading { encoder, text_encoder, .. }) = &model.reading else { return Ok(()) };
    let finders = [Dataset::image_encoder, Dataset::text_encoder];
    for (saved, find) in [encoder, text_encoder].into_iter().zip(finders) {
        let Some(saved) = saved else { continue };
        let Some(found) = find(dataset, engine)? else { continue };
        found.require_same(Some(saved))?;
    }
    Ok(())
}

/// The fitted parameters that have a meaning by name. None of the user's code is run.
pub fn parameters(model: &ModelFolder) -> Result<Parameters> {
    with_saved(model, |kind, saved| kind.parameters(saved))
}
