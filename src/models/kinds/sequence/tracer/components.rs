//! `tracer`'s components, and which inputs each reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::features::{FeatureGroup, FeatureKind, FeatureTopic, OptionFeatureGroup};

/// With more training rows than this, the simple models and a wide overlap add nothing but time.
pub const PLENTY_OF_ROWS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TracerComponent {
    /// The learner's counts, trends and time gaps.
    Record,
    /// The learner's own wrong picks.
    Confusions,
    /// The training learners' statistics.
    Population,
    /// Genus and family.
    Taxonomy,
    /// The LSTM.
    Memory,
    /// The photo's features, and which options it resembles.
    Photo,
    /// The item's embedding, and the features of attempts at it.
    Items,
    /// The spacing of the learner's practice over time.
    Forgetting,
    /// The recurrent state of each concept and item.
    States,
    /// The boosted trees.
    Trees,
    /// The texts or vectors of items and concepts.
    Text,
    /// `elo`, `irt`, `best_lr` and `logistic`, which get a share where they help.
    Simple,
}

/// The components that a model has.
#[derive(Clone)]
pub struct Components {
    pub without: Vec<TracerComponent>,
}

impl Components {
    pub fn has(&self, component: TracerComponent) -> bool {
        !self.without.contains(&component)
    }

    /// They read what three other components do, and go with any of them.
    pub fn has_simple_models(&self) -> bool {
        use TracerComponent::{Items, Population, Record, Simple};
        [Simple, Record, Population, Items].into_iter().all(|component| self.has(component))
    }

    pub fn reads_feature(&self, FeatureKind { group, topic }: FeatureKind) -> bool {
        use TracerComponent::{Confusions, Forgetting, Items, Population, Record, Taxonomy};
        let components = match group {
            FeatureGroup::Question | FeatureGroup::Text => &[][..],
            FeatureGroup::User if topic == Some(FeatureTopic::Confusions) => &[Confusions],
            FeatureGroup::User => &[Record],
            FeatureGroup::Species => &[Population],
            FeatureGroup::Both => &[Record, Population],
            FeatureGroup::Items => &[Record, Population, Items],
            FeatureGroup::Forgetting => &[Record, Forgetting],
        };
        components.iter().all(|&component| self.has(component))
            && (self.has(Taxonomy) || topic != Some(FeatureTopic::Taxonomy))
    }

    pub fn reads_option_group(&self, group: OptionFeatureGroup) -> bool {
        match group {
            OptionFeatureGroup::Question => true,
            OptionFeatureGroup::TargetStats => self.has(TracerComponent::Population),
            OptionFeatureGroup::History => self.has(TracerComponent::Record),
            OptionFeatureGroup::Confusions => self.has(TracerComponent::Confusions),
            OptionFeatureGroup::Taxonomy => self.has(TracerComponent::Taxonomy),
            OptionFeatureGroup::Photo => self.has(TracerComponent::Photo),
        }
    }
}
