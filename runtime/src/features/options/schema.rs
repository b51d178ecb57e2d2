//! The names and order of an option's features. Saved models depend on the order.

/// What an option's feature is computed from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OptionFeatureGroup {
    /// The question alone.
    Question,
    /// The training learners' statistics.
    TargetStats,
    /// The learner's earlier answers on the concept that the option names.
    History,
    /// The distractors that the learner picked earlier.
    Confusions,
    Taxonomy,
    Photo,
}

/// Declares a struct with one `f32` field per feature. Names and values are listed in the order of
/// the fields, so the two cannot disagree.
macro_rules! feature_struct {
    ($(#[$doc:meta])* $name:ident { $($group:ident: [$($field:ident),* $(,)?],)* }) => {
        $(#[$doc])*
        #[derive(Default)]
        pub struct $name {
            $($(pub $field: f32,)*)*
        }

        impl $name {
            pub const FEATURES: &[(&str, OptionFeatureGroup)] =
                &[$($((stringify!($field), OptionFeatureGroup::$group),)*)*];

            pub fn values(self) -> [f32; $name::FEATURES.len()] {
                [$($(self.$field,)*)*]
            }
        }
    };
}

feature_struct! {
    /// The features that every option has. They are of order 1, so they need no standardisation.
    BaseOptionFeatures {
        Question: [is_correct, is_none_of_the_above, is_first, relative_index],
        TargetStats: [
            pick_lift,
            times_shown,
            reverse_pick_lift,
            relative_frequency,
            option_concept_accuracy,
        ],
        History: [user_option_right, user_option_wrong, user_option_back_1, user_option_recency],
        Confusions: [
            user_pair_picked,
            user_pair_not_picked,
            user_pair_recency,
            user_pair_reverse_picked,
            user_option_lift,
            user_index_lift,
        ],
        Taxonomy: [same_genus, same_family, user_shared_ranks_lift],
    }
}

feature_struct! {
    /// The features that follow the base features if the model was trained with images.
    ImageOptionFeatures {
        Photo: [has_centroids, centroid_distance, photo_distance, photo_projection],
    }
}
