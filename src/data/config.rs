//! The `data` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalogue::{self, CatalogueEntry};
use super::formats::{Format, Mapping, MappingFile};
use super::io::Cell;
use super::options::{Inferable, MultiConcept, SplitName, Splitting, TimeUnit};
use super::prepare::{DEFAULT_FOLDS, Leak, PrepareOptions, SideTable};
use super::query::ANSWERS;
use super::simulator::Simulation;
use crate::config::{Count, Document, Limit, OneOrMany};
use crate::dataset::{ByEntity, Entity, Precision};
use crate::remote::Address;

const MAX_ROTATING_FOLDS: usize = 200;
const DEFAULT_ENCODER: &str = "facebook/dinov2-base";
const DEFAULT_TEXT_ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// Where the answers come from, and how they are split.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataConfig {
    /// A name from the catalogue (`cb data list`). It sets the other keys, and any may be overridden.
    pub dataset: Option<String>,
    /// The format of the data.
    pub format: Format,
    /// A file, or a folder of shards, with all the answers; for `cleverbirds`, the data set's
    /// folder. It may be an `hf://` address, as may `train`, `val`, `test` and `image_features`.
    pub path: Option<PathBuf>,
    /// The training file, in place of `path`.
    pub train: Option<PathBuf>,
    /// The validation file. Without one, validation rows are drawn from `train`.
    pub val: Option<PathBuf>,
    /// The test file. Without one, test rows are drawn from `train`.
    pub test: Option<PathBuf>,
    /// Maps `cb`'s column names to the file's.
    pub columns: Option<Mapping>,
    /// A YAML or TOML file that holds `columns`, and optionally `query` and `tables`. Inline keys
    /// override it.
    pub mapping: Option<PathBuf>,
    /// DuckDB SQL that reshapes the view `answers` before `columns` applies.
    pub query: Option<String>,
    /// Further tables that the query may read: each a name, with a file or a folder of shards.
    pub tables: Option<BTreeMap<String, PathBuf>>,
    /// Whether a saved model includes what it needs about learners: a table of them that the query
    /// reads, and a `command` model's training rows.
    pub save_learner_data: Option<bool>,
    /// How to draw the splits that the data does not specify.
    #[serde(default)]
    pub split: Splitting,
    /// With `split = "date"`: the dates at which validation and test begin. Unless set, each gets
    /// 15% of the rows.
    pub cutoffs: Option<[String; 2]>,
    /// The validation fold, or a list of folds for cross-validation.
    pub fold: Option<OneOrMany<u16>>,
    /// How many folds to draw where the file has none; 5 unless set.
    pub folds: Option<Count>,
    /// Test on each fold in turn and validate on the next, so that every learner is tested.
    pub rotate: Option<bool>,
    /// Keep a seeded sample of this many learners.
    #[serde(default)]
    pub max_learners: Limit,
    /// Train on a seeded sample of this many learners, which contains every smaller sample. The
    /// validation and test rows stay the same.
    pub train_learners: Option<Limit>,
    /// Which sample `train_learners` takes; 0 unless set.
    pub draw: Option<u32>,
    /// Merge each row that has the same item as the previous row into it, keeping the first answer.
    /// It follows the evidence unless set.
    pub collapse_repeats: Option<bool>,
    /// The same for rows of one `order` or `time`, and for the rows of one item's concepts.
    pub collapse_ties: Option<bool>,
    /// Whether `time` is when each question was answered. It follows the evidence unless set.
    pub answer_times: Option<bool>,
    /// The unit of times that are numbers. Unless set, it is the one that gives plausible dates.
    pub time_unit: Option<TimeUnit>,
    /// The encoding of text files that are not UTF-8, such as `shift_jis`. It is guessed unless set.
    pub encoding: Option<String>,
    /// What models see of a question with several concepts: the set as one concept (`joint`), or
    /// its members (`shared`).
    #[serde(default)]
    pub multi_concept: MultiConcept,
    /// Names, texts, vectors, attributes or a Q-matrix for the items.
    pub items: Option<SideTable>,
    /// Names, texts, vectors, attributes or links for the concepts.
    pub concepts: Option<SideTable>,
    /// The Hub name or the folder of the BERT sentence encoder for their `text`;
    /// `sentence-transformers/all-MiniLM-L6-v2` unless set.
    pub text_encoder: Option<PathBuf>,
    /// An eBird taxonomy CSV, which gives each species a genus and a family.
    pub taxonomy: Option<PathBuf>,
    /// A folder of NPZ files with features for the items; for `cleverbirds`, those under `path`.
    pub image_features: Option<PathBuf>,
    /// A folder of JPEG, PNG or WebP files to compute image features from. A file belongs to the
    /// item that has its name, with or without its extension.
    pub images: Option<PathBuf>,
    /// The Hub name or the folder of the DINOv2 or ResNet that encodes `images`;
    /// `facebook/dinov2-base` unless set.
    pub encoder: Option<PathBuf>,
    /// Which image features to use if there are several: a substring of their files' path, or of
    /// their array's name.
    pub backbone: Option<String>,
    /// How image features are stored; `f16` unless set.
    pub image_precision: Option<Precision>,
    /// Simulated data only: the number of answers.
    pub rows: Option<Count>,
    /// Simulated data only: the number of learners.
    pub learners: Option<Count>,
    /// Simulated data only: the number of species.
    pub species: Option<Count>,
    /// Simulated data only: the width of the image features; 0 for none.
    pub image_width: Option<u16>,
    /// Simulated data only: the simulator's seed.
    pub seed: Option<u64>,
}

impl DataConfig {
    /// Parses and validates the section, and resolves its paths.
    pub fn load(section: &Document) -> Result<Self> {
        let (own_fold, section) = (section.get("fold"), &catalogue::with_defaults(section)?);
        Mapping::reject_column_lists(&section.get("columns"))?;
        let mut config: Self = section.extract()?;
        config.check_keys(section)?;
        if config.rotates() {
            own_fold
                .require(!own_fold.is_set(), "`rotate` uses every fold; `folds` says how many")?;
            config.fold = None;
            config.check_rotation(section)?;
        } else {
            config.check_folds(section)?;
        }
        config.check_cutoffs(&section.get("cutoffs"))?;
        for (key, path) in [
            ("path", &mut config.path),
            ("train", &mut config.train),
            ("val", &mut config.val),
            ("test", &mut config.test),
            ("image_features", &mut config.image_features),
            ("mapping", &mut config.mapping),
            ("taxonomy", &mut config.taxonomy),
        ] {
            let setting = section.get(key);
            if !setting.is_set() {
                continue;
            }
            if matches!(key, "mapping" | "taxonomy") {
                let file = path.insert(setting.existing_path()?);
                setting.require(!file.is_dir(), "expected a file, and this is a folder")?;
            } else {
                let location = path.insert(location(&setting)?);
                let expects_folder = key == "path" && config.format == Format::Cleverbirds;
                setting.require(
                    !(expects_folder && location.is_file()),
                    "expected a folder, and this is a file",
                )?;
            }
        }
        config.load_images(section)?;
        config.load_side_tables(section)?;
        if config.format == Format::Simulated {
            let Simulation { rows, learners, species, image_width, seed } = config.simulation();
            section.require(rows >= learners, "there are more `learners` than `rows`")?;
            section.get("learners").require(learners.0 >= 3, "three splits need 3 or more")?;
            section.get("species").require(species.0 >= 5, "a question needs 5 or more")?;
            config.rows = Some(rows);
            config.learners = Some(learners);
            config.species = Some(species);
            config.image_width = Some(image_width);
            config.seed = Some(seed);
        } else if let Some(defaults) = config.format.default_columns() {
            let file = config.mapping.as_deref().map(MappingFile::read).transpose()?;
            config.load_query(section, file.as_ref())?;
            let has_query = config.query.is_some();
            let table = config.path.as_deref().or(config.train.as_deref());
            config.columns =
                Some(Mapping::load(defaults, file.as_ref(), section, has_query, table)?);
        }
        Ok(config)
    }

    fn load_images(&mut self, section: &Document) -> Result<()> {
        let (images, encoder) = (section.get("images"), section.get("encoder"));
        if !images.is_set() {
            return encoder.require(!encoder.is_set(), "has no effect without `images`");
        }
        images
            .require(self.images.insert(images.existing_path()?).is_dir(), "expected a folder")?;
        for key in ["image_features", "backbone"].map(|key| section.get(key)) {
            key.require(
                !key.is_set(),
                "applies to NPZ files, and `images` is set too; keep one of the two",
            )?;
        }
        self.encoder = Some(encoder_or(&encoder, DEFAULT_ENCODER)?);
        Ok(())
    }

    fn load_side_tables(&mut self, section: &Document) -> Result<()> {
        ByEntity { items: self.items, concepts: self.concepts } = self
            .side_tables()
            .try_map(|entity, _| SideTable::load(&section.get(entity.plural()), entity))?;
        let encoder = section.get("text_encoder");
        let encodes =
            |(_, table): (Entity, &SideTable)| table.text.is_some() && table.vectors.is_none();
        if self.side_tables().iter().any(encodes) {
            self.text_encoder = Some(encoder_or(&encoder, DEFAULT_TEXT_ENCODER)?);
            return Ok(());
        }
        encoder.require(!encoder.is_set(), "has no effect without a `text` to encode")
    }

    pub fn side_tables(&self) -> ByEntity<Option<SideTable>> {
        ByEntity { items: self.items.clone(), concepts: self.concepts.clone() }
    }

    /// Takes `query` and each of `tables` from the section, or else from the mapping file.
    fn load_query(&mut self, section: &Document, file: Option<&MappingFile>) -> Result<()> {
        let layers = Vec::from_iter(file.map(|file| &file.reshaping).into_iter().chain([section]));
        for query in layers.iter().map(|layer| layer.get("query")).filter(Document::is_set) {
            query.require(self.format == Format::Table, "applies to format \"table\" only")?;
            let text = self.query.insert(query.extract()?);
            query.require(!text.trim().is_empty(), "it is empty")?;
        }
        let mut settings = BTreeMap::new();
        for tables in layers.iter().map(|layer| layer.get("tables")) {
            tables.extract::<BTreeMap<String, PathBuf>>()?;
            settings.extend(tables.entries());
        }
        let mut tables = BTreeMap::new();
        for (name, setting) in settings {
            setting.require(self.query.is_some(), "has no effect without `query`")?;
            let is_same = |other: &str| other.eq_ignore_ascii_case(&name);
            let is_taken = tables.keys().map(String::as_str).chain([ANSWERS]).any(is_same);
            setting.require(!is_taken, "another table has this name")?;
            tables.insert(name, location(&setting)?);
        }
        self.tables = Some(tables).filter(|tables| !tables.is_empty());
        Ok(())
    }

    /// Rejects keys that do not apply to the format, or that contradict each other.
    fn check_keys(&self, section: &Document) -> Result<()> {
        let format = section.get("format");
        let simulated = self.format == Format::Simulated;
        let groups: [(&[&str], bool); 4] = [
            (&["rows", "learners", "species", "image_width", "seed"], simulated),
            (&["path", "train", "val", "test"], !simulated),
            (
                &["columns", "mapping", "time_unit"],
                !simulated && self.format.default_columns().is_some(),
            ),
            (&["query", "tables"], self.format == Format::Table),
        ];
        for (keys, _) in groups.iter().filter(|(_, applies)| !applies) {
            for key in keys.iter().map(|key| section.get(key)) {
                key.require(!key.is_set(), format!("does not apply to format {}", format.value()))?;
            }
        }
        for key in ["train", "val", "test"].map(|key| section.get(key)) {
            let conflict = key.is_set() && self.path.is_some();
            key.require(!conflict, "give either `path`, or `train` and `test`, not both")?;
        }
        let is_known = |label: &String| {
            encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).is_some()
        };
        section.get("encoding").require(
            self.encoding.iter().all(is_known),
            "expected an encoding's name, such as windows-1252, shift_jis, gbk or utf-16le",
        )?;
        let has_source = simulated || self.path.is_some() || self.train.is_some();
        format.require(has_source, "give `path`, or `train` and `test`")
    }

    fn check_folds(&self, section: &Document) -> Result<()> {
        let (fold, folds) = (section.get("fold"), section.get("folds"));
        let Some(OneOrMany(chosen)) = &self.fold else {
            return folds.require(!folds.is_set(), "has no effect without `fold` or `rotate`");
        };
        let repeats = (1..chosen.len()).any(|index| chosen[..index].contains(&chosen[index]));
        fold.require(!chosen.is_empty(), "the list is empty")?;
        fold.require(!repeats, "a fold is listed twice")?;
        fold.require(self.val.is_none(), "`val` already gives the validation rows")?;
        let is_by_time = matches!(self.split, Splitting::Time | Splitting::Date);
        fold.require(!is_by_time, "a split by time or date has no folds")?;
        folds.require(self.folds.is_none_or(|folds| folds.0 >= 2), "expected 2 or more")
    }

    fn check_rotation(&self, section: &Document) -> Result<()> {
        let is_by_time = matches!(self.split, Splitting::Time | Splitting::Date);
        section.get("rotate").require(!is_by_time, "a split by time or date has no folds")?;
        let is_valid = self.folds.is_none_or(|folds| (3..=MAX_ROTATING_FOLDS).contains(&folds.0));
        section.get("folds").require(is_valid, format!("`rotate` takes 3 to {MAX_ROTATING_FOLDS}"))
    }

    pub fn rotates(&self) -> bool {
        self.rotate == Some(true)
    }

    fn check_cutoffs(&self, setting: &Document) -> Result<()> {
        if self.cutoffs.is_none() {
            return Ok(());
        }
        setting
            .require(self.split == Splitting::Date, "has no effect without `split = \"date\"`")?;
        setting.require(
            self.cutoff_seconds().is_some_and(|[val, test]| val < test),
            "expected two dates in order, such as [\"2024-03-01\", \"2024-05-01\"]",
        )
    }

    fn cutoff_seconds(&self) -> Option<[f64; 2]> {
        let [val, test] =
            self.cutoffs.as_ref()?.each_ref().map(|date| Cell::text(date).timestamp());
        Some([val.ok()?, test.ok()?])
    }

    /// The simulator's settings, with defaults for the keys that are not set.
    pub fn simulation(&self) -> Simulation {
        let default = Simulation::default();
        Simulation {
            rows: self.rows.unwrap_or(default.rows),
            learners: self.learners.unwrap_or(default.learners),
            species: self.species.unwrap_or(default.species),
            image_width: self.image_width.unwrap_or(default.image_width),
            seed: self.seed.unwrap_or(default.seed),
        }
    }

    /// The files named directly, each with the split that its key names, if any.
    pub fn files(&self) -> Vec<(Option<SplitName>, PathBuf)> {
        let splits = [None, Some(SplitName::Train), Some(SplitName::Val), Some(SplitName::Test)];
        let paths = [&self.path, &self.train, &self.val, &self.test];
        splits
            .into_iter()
            .zip(paths)
            .filter_map(|(split, path)| Some((split, path.clone()?)))
            .collect()
    }

    /// The mapping file, and the files about items and concepts.
    pub fn describing_files(&self) -> impl Iterator<Item = &PathBuf> {
        let side = self.items.iter().chain(&self.concepts).flat_map(SideTable::paths);
        self.mapping.iter().chain(side).filter(|path| path.is_file())
    }

    /// The folds to run, or a single `None` if there are none.
    pub fn chosen_folds(&self) -> Vec<Option<u16>> {
        if self.rotates() {
            return (0..).map(Some).take(self.folds.map_or(DEFAULT_FOLDS, |it| it.0)).collect();
        }
        self.fold.as_ref().map_or(vec![None], |folds| folds.0.iter().copied().map(Some).collect())
    }

    fn inferable(&self) -> Inferable {
        let Self { collapse_repeats, collapse_ties, answer_times, time_unit, .. } = *self;
        Inferable {
            collapse_repeats,
            collapse_ties,
            answer_times,
            time_unit,
            encoding: self.encoding.clone(),
        }
    }

    /// Makes this data get the repairs that other data got.
    pub fn repeat_repairs(&mut self, leaks: &[Leak]) {
        let (mut settings, mut unused) = (self.inferable(), Mapping::default());
        let columns = self.columns.as_mut().unwrap_or(&mut unused);
        for leak in leaks {
            leak.apply(columns, &mut settings);
            self.items.iter_mut().chain(&mut self.concepts).for_each(|it| leak.apply_to_side(it));
        }
        Inferable {
            collapse_repeats: self.collapse_repeats,
            collapse_ties: self.collapse_ties,
            answer_times: self.answer_times,
            ..
        } = settings;
    }

    pub fn prepare_options(&self, fold: Option<u16>) -> PrepareOptions {
        let columns = self.columns.clone().or_else(|| self.format.default_columns());
        PrepareOptions {
            // The simulator writes CleverBirds files, so both formats share their cached splits.
            format: if self.format == Format::Simulated {
                Format::Cleverbirds
            } else {
                self.format
            },
            columns: columns.unwrap_or_default(),
            settings: self.inferable(),
            side: self.side_tables().map(|_, table| table.without_paths()),
            multi_concept: self.multi_concept,
            split: self.split,
            cutoffs: self.cutoff_seconds(),
            rotate: self.rotates(),
            fold,
            folds: self.folds.map(|folds| folds.0),
            max_learners: self.max_learners,
            train_learners: self.train_learners.unwrap_or_default(),
            draw: self.draw.unwrap_or_default(),
            refit: None,
            test_only: false,
            finds_leaks: true,
        }
    }
}

/// The folder that a setting names if there is one, and otherwise the `hf://` address of that name.
pub fn pretrained_model(setting: &Document) -> Result<PathBuf> {
    let text = setting.value().as_str().unwrap_or_default();
    setting.existing_path().or_else(|missing| {
        let name = Address::parse(text).map(|_| text.trim_start_matches(Address::SCHEME));
        name.map(|name| format!("{}{name}", Address::SCHEME).into()).ok_or(missing)
    })
}

fn encoder_or(setting: &Document, default: &str) -> Result<PathBuf> {
    match setting.is_set() {
        true => pretrained_model(setting),
        false => Ok(format!("{}{default}", Address::SCHEME).into()),
    }
}

/// A setting's address, or else its path, which must exist.
fn location(setting: &Document) -> Result<PathBuf> {
    match setting.value().as_str() {
        Some(text) if CatalogueEntry::locate(text.as_ref()).is_some() => Ok(text.into()),
        Some(text) if text.starts_with(Address::SCHEME) => {
            setting
                .require(Address::parse(text).is_some(), format!("expected {}", Address::FORM))?;
            Ok(text.into())
        }
        _ => setting.existing_path(),
    }
}
