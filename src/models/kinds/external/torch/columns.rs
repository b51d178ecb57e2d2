//! What the user's module is given: its sizes, and the columns of each batch.

use std::iter;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tch::Tensor;

use crate::dataset::{ABSENT, ByEntity, Entity, Split, Vectors, Vocabulary};
use crate::error::require;
use crate::json;
use crate::models::api::{Fit, ModelInput, TRAINING_DIR};
use crate::models::support::sequence::{SequenceBatch, SequenceData, repeated_items};
use crate::models::support::tabular::FeatureSpec;
use crate::nn::layers::Embedding;

/// The module's `sizes` argument. An id's size counts row 0, which is for unseen ids.
#[derive(Serialize, Deserialize)]
pub struct ModuleSizes {
    concepts: usize,
    items: usize,
    options: usize,
    categories: usize,
    /// The most options that a training question has.
    choices: usize,
    features: usize,
    image_features: usize,
    /// The most steps in a batch.
    pub history: usize,
    #[serde(default)]
    item_vector: usize,
    #[serde(default)]
    concept_vector: usize,
    /// The links between concepts, as pairs of embedding rows.
    #[serde(default)]
    edges: Vec<[usize; 2]>,
    /// The number of training steps, if training does not stop early.
    #[serde(default)]
    steps: usize,
}

impl ModuleSizes {
    fn vector_widths(&self) -> ByEntity<usize> {
        ByEntity { items: self.item_vector, concepts: self.concept_vector }
    }
}

/// The fitted state that turns a split into the module's inputs.
#[derive(Serialize, Deserialize)]
pub struct BatchEncoder {
    pub sizes: ModuleSizes,
    /// The ids of the items that have a row of their own.
    items: Vec<u32>,
    /// The features, then the image features, if the module asks for either.
    spec: Option<FeatureSpec>,
}

impl BatchEncoder {
    const FILE: &str = "encoder.json";

    /// Fits it on the training rows, and saves it in the model's folder.
    pub fn fit(fit: &Fit, history: usize, steps: usize) -> Result<Self> {
        let ModelInput { split, features, images, vectors, vocabulary } = fit.train();
        let items = repeated_items(split);
        let width =
            |entity| vectors[entity].as_ref().map_or(0, |vectors: &Vectors| vectors.shape.width);
        let links: Vec<[String; 2]> =
            vocabulary.edges.as_deref().map_or(Ok(Vec::new()), json::read)?;
        let row = |name| Some(fit.vocabulary().concepts.find(name)? + 1);
        let sizes = ModuleSizes {
            concepts: split.known.concepts + 1,
            items: items.len() + 1,
            options: split.known.options + 1,
            categories: split.known.tags + 1,
            choices: split.layout.width,
            features: features.as_ref().map_or(0, |matrix| matrix.features.len()),
            image_features: images.as_ref().map_or(0, |images| images.shape.width),
            history,
            item_vector: width(Entity::Item),
            concept_vector: width(Entity::Concept),
            edges: links.iter().filter_map(|[from, to]| Some([row(from)?, row(to)?])).collect(),
            steps,
        };
        let has_features = features.is_some() || images.is_some();
        let spec = has_features.then(|| FeatureSpec::standardised_with(&|_| true, fit));
        let encoder = Self { sizes, items, spec: spec.transpose()? };
        json::write(&fit.folder.join(Self::FILE), &encoder)?;
        Ok(encoder)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        json::read(&folder.join(Self::FILE))
    }

    /// The name of each row that one of the sizes counts, in the model in `folder`.
    pub fn row_names(&self, folder: &Path) -> Result<[(&'static str, Value); 4]> {
        let names = Vocabulary::open(&folder.join(TRAINING_DIR))?;
        let items = self.items.iter().map(|&item| names.items.get(item as usize)).collect();
        let tables = [
            ("concepts", names.concepts),
            ("items", items),
            ("options", names.options),
            ("categories", names.tags),
        ];
        Ok(tables.map(|(size, names)| (size, iter::once("").chain(names.iter()).collect())))
    }

    /// The module's `sizes`, with the names of the concepts and the items.
    pub fn named_sizes(&self, folder: &Path) -> Result<Value> {
        let ([(_, concepts), (_, items), ..], mut sizes) =
            (self.row_names(folder)?, json!(self.sizes));
        (sizes["item_names"], sizes["concept_names"]) = (items, concepts);
        Ok(sizes)
    }

    pub fn data<'a>(&'a self, input: &'a ModelInput) -> Result<SequenceData<'a>> {
        let vectors = ByEntity::try_new(|entity| {
            let (wanted, found) =
                (self.sizes.vector_widths()[entity], input.vectors[entity].as_ref());
            let width = found.map_or(0, |vectors| vectors.shape.width);
            require!(
                wanted == 0 || wanted == width,
                "the module was trained with vectors of {wanted} values from `data.{}`, and this data's have {width}",
                entity.plural()
            );
            Ok(found.filter(|_| wanted > 0))
        })?;
        let features = self.spec.as_ref().map(|spec| spec.table(input)).transpose()?;
        Ok(SequenceData {
            items: &self.items,
            features,
            vectors,
            ..SequenceData::new(&input.split)
        })
    }

    /// The number of options in a batch. It is at least training's, which a module may rely on.
    pub fn choices(&self, split: &Split) -> usize {
        split.layout.width.max(self.sizes.choices)
    }

    /// Every column that the data has, by the name that the module knows it by.
    pub fn columns(&self, data: &SequenceData, batch: &SequenceBatch) -> Vec<(String, Tensor)> {
        let split = data.split;
        let source = &split.columns;
        let mut columns = vec![
            ("concept", concept(split, batch)),
            ("item", batch.item()),
            ("correct", batch.correct()),
            ("mask", mask(batch)),
            ("scored", batch.scored().gt(0)),
            ("position", batch.column("position", &[], |row| [i64::from(source.position[row])])),
        ];
        columns.extend(members(split, batch));
        if split.has_options() {
            columns.extend(self.options(split, batch));
        }
        if !source.time.is_empty() {
            columns.push(("time", batch.column("time", &[], |row| [source.time[row]])));
        }
        if !source.quiz.is_empty() {
            columns.push(("quiz", batch.column("quiz", &[], |row| [i64::from(source.quiz[row])])));
        }
        if !source.feedback.is_empty() {
            let shown = |row| [split.answer(row).feedback];
            columns.push(("feedback", batch.column("feedback", &[], shown)));
        }
        columns.extend(self.features(data, batch));
        columns.extend(batch.item_vector().map(|vectors| ("item_vector", vectors)));
        columns.extend(batch.concept_vector().map(|vectors| ("concept_vector", vectors)));
        let columns = columns.into_iter().map(|(name, tensor)| (name.to_owned(), tensor));
        columns.chain(users_columns(split, batch)).collect()
    }

    fn options(&self, split: &Split, batch: &SequenceBatch) -> [(&'static str, Tensor); 4] {
        let choices = self.choices(split);
        let ids = |row| padded(split.question(row).options.iter().map(|id| id.0), choices);
        let index = |id| Embedding::row(id, split.known.options);
        [
            ("options", batch.column("padded_options", &[choices], |row| ids(row).map(index))),
            (
                "option_mask",
                batch.column("option_mask", &[choices], |row| ids(row).map(is_present)),
            ),
            ("key", batch.key()),
            ("pick", batch.pick()),
        ]
    }

    fn features(&self, data: &SequenceData, batch: &SequenceBatch) -> Vec<(&'static str, Tensor)> {
        let Some(table) = &data.features else { return Vec::new() };
        let [features, images] = [self.sizes.features, self.sizes.image_features].map(|n| n as i64);
        let mut columns = Vec::new();
        if features > 0 {
            columns.push(("features", batch.features().narrow(-1, 0, features)));
        }
        if let Some(store) = &table.data.images {
            columns.push(("image_features", batch.features().narrow(-1, features, images)));
            columns.push((
                "has_image",
                batch.column("has_image", &[], |row| [store.has(data.split.item_id(row))]),
            ));
        }
        columns
    }
}

fn padded(ids: impl Iterator<Item = u32>, length: usize) -> impl Iterator<Item = u32> {
    ids.chain(iter::repeat(ABSENT)).take(length)
}

fn is_present(id: u32) -> bool {
    id != ABSENT
}

fn concept(split: &Split, batch: &SequenceBatch) -> Tensor {
    let index = |row: usize| [Embedding::row(split.columns.concept[row], split.known.concepts)];
    batch.column("concept", &[], index)
}

fn mask(batch: &SequenceBatch) -> Tensor {
    batch.column("mask", &[], |_| [true])
}

fn members(split: &Split, batch: &SequenceBatch) -> [(&'static str, Tensor); 2] {
    if split.sets.is_empty() {
        let [members, mask] = [concept(split, batch), mask(batch)].map(|ids| ids.unsqueeze(-1));
        return [("members", members), ("member_mask", mask)];
    }
    let most = batch.rows().map(|row| split.members(row).len()).max().unwrap_or(1);
    let ids = |row| padded(split.members(row).iter().map(|id| id.0), most);
    let index = |id| Embedding::row(id, split.known.concepts);
    [
        ("members", batch.column("members", &[most], |row| ids(row).map(index))),
        ("member_mask", batch.column("member_mask", &[most], |row| ids(row).map(is_present))),
    ]
}

/// The columns that the user's mapping names, as `extra/NAME` and `after/NAME`.
fn users_columns(split: &Split, batch: &SequenceBatch) -> Vec<(String, Tensor)> {
    let layout = &split.layout;
    let category =
        |row| split.question(row).tags.iter().map(|tag| Embedding::row(tag.0, split.known.tags));
    let numbers = |row| split.question(row).numbers.iter().copied();
    let after = |row| split.answer(row).after.iter().copied();
    let mut columns = Vec::new();
    let mut add = |group: &str, names: &[String], matrix: &dyn Fn(&[usize]) -> Tensor| {
        for (index, name) in (0..).zip(names) {
            columns.push((format!("{group}/{name}"), matrix(&[names.len()]).select(-1, index)));
        }
    };
    add("extra", &layout.tags, &|shape| batch.column("categories", shape, category));
    add("extra", &layout.numbers, &|shape| batch.column("numbers", shape, numbers));
    add("after", &layout.after, &|shape| batch.column("after", shape, after));
    columns
}
