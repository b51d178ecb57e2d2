//! The `context` setting, which selects the features that a model reads.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::config::OneOrMany;
use crate::features::FeatureGroup;
use crate::models::api::{FitMethod, Needs};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FeatureSource {
    /// U: the learner's own history.
    User,
    /// S: the training learners' statistics.
    Species,
    /// Img: the image's features.
    Image,
    /// Attempts at the item: the learner's, and the training learners' in the same circumstances.
    Items,
    /// The spacing of the learner's practice over time.
    Forgetting,
    /// The difficulty that the texts or vectors of the item and its concepts predict.
    Text,
}

/// Which features a model reads.
#[derive(Serialize, JsonSchema)]
pub struct FeatureContext(OneOrMany<FeatureSource>);

impl Default for FeatureContext {
    fn default() -> Self {
        Self(OneOrMany(vec![FeatureSource::User, FeatureSource::Species]))
    }
}

impl<'de> Deserialize<'de> for FeatureContext {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let OneOrMany(mut sources) = OneOrMany::deserialize(deserializer)?;
        if sources.is_empty() {
            return Err(D::Error::custom(
                "expected one or more of `user`, `species`, `image`, `items`, `forgetting`, `text`",
            ));
        }
        sources.sort();
        sources.dedup();
        Ok(Self(OneOrMany(sources)))
    }
}

impl FeatureContext {
    fn has(&self, source: FeatureSource) -> bool {
        self.0.0.contains(&source)
    }

    pub fn includes(&self, group: FeatureGroup) -> bool {
        match group {
            FeatureGroup::Question => true,
            FeatureGroup::User => self.has(FeatureSource::User),
            FeatureGroup::Species => self.has(FeatureSource::Species),
            FeatureGroup::Both => self.has(FeatureSource::User) && self.has(FeatureSource::Species),
            FeatureGroup::Items => self.has(FeatureSource::Items),
            FeatureGroup::Forgetting => self.has(FeatureSource::Forgetting),
            FeatureGroup::Text => self.has(FeatureSource::Text),
        }
    }

    pub fn needs(&self, method: FitMethod) -> Needs {
        let (images, vectors) = (self.has(FeatureSource::Image), self.has(FeatureSource::Text));
        Needs { features: true, images, vectors, members: true, candidates: true, ..method.into() }
    }
}
