//! Storage for a split's features: a row-major matrix of floats, with named columns.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, ColumnWriter};
use crate::json;

const NAMES_FILE: &str = "features.json";
const VALUES_FILE: &str = "values";

/// What a feature is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureGroup {
    Question,
    /// The learner's earlier answers.
    User,
    /// The training learners' statistics.
    Species,
    /// The learner's history combined with the training learners' statistics.
    Both,
    /// The attempts at the item, of the learner and of the training learners.
    Items,
    /// The spacing of the learner's practice over time.
    Forgetting,
}

/// What a feature is about, where a model can leave that out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureTopic {
    /// The learner's own wrong picks.
    Confusions,
    /// The concept's genus or family.
    Taxonomy,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    pub name: String,
    #[serde(flatten)]
    pub kind: FeatureKind,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FeatureKind {
    pub group: FeatureGroup,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<FeatureTopic>,
}

impl Feature {
    /// Whether it holds the same values as `other`, which may be of another data set.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.kind.group == other.kind.group
    }
}

impl FeatureGroup {
    pub(super) fn about(self, topic: impl Into<Option<FeatureTopic>>) -> FeatureKind {
        FeatureKind { group: self, topic: topic.into() }
    }
}

impl From<FeatureGroup> for FeatureKind {
    fn from(group: FeatureGroup) -> Self {
        group.about(None)
    }
}

pub struct FeatureMatrix {
    pub features: Vec<Feature>,
    values: Column<f32>,
}

impl FeatureMatrix {
    pub(super) fn new(features: Vec<Feature>, values: Vec<f32>) -> Self {
        Self { features, values: values.into() }
    }

    /// Writes a matrix from consecutive blocks of rows.
    pub(super) fn write(
        features: &[Feature],
        mut blocks: impl Iterator<Item = Vec<f32>>,
        folder: &Path,
    ) -> Result<()> {
        json::write(&folder.join(NAMES_FILE), &features)?;
        let mut file = ColumnWriter::create(folder.join(VALUES_FILE))?;
        blocks.try_for_each(|block| file.append(&block))?;
        file.finish()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let features = json::read(&folder.join(NAMES_FILE))?;
        Ok(Self { features, values: Column::open(&folder.join(VALUES_FILE))? })
    }

    /// A copy of the given rows.
    pub fn gather(&self, rows: &[u32]) -> Self {
        let values = self.values.gather(rows, self.values.len() / self.features.len());
        Self { features: self.features.clone(), values }
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.features.len()..][..self.features.len()]
    }
}
