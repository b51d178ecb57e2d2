//! A feature's name, and what it is computed from.

use serde::{Deserialize, Serialize};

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
    /// The texts or vectors of the item and its concepts.
    Text,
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
