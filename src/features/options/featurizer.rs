//! Computes the features of every option in a split.

use cb_runtime::features::LearnerState;
use cb_runtime::features::options::{ConceptMetadata, ErrorStats, OptionContext};

use crate::dataset::{History, Split, Vectors};
use crate::features::parallel::map_histories;
use crate::features::target_stats::{EncodingMode, TargetStats};

pub struct OptionFeaturizer<'a> {
    pub split: &'a Split,
    pub images: Option<&'a Vectors>,
    pub stats: &'a TargetStats,
    pub mode: EncodingMode,
    pub metadata: &'a ConceptMetadata,
}

impl OptionFeaturizer<'_> {
    /// One block of values per learner, in order: [row, option, feature], padded with zeros.
    pub fn blocks(&self) -> impl Iterator<Item = Vec<f32>> {
        map_histories(self.split, |history| self.block(history))
    }

    fn block(&self, history: &History) -> Vec<f32> {
        let &Self { split, images, stats, mode, metadata } = self;
        let context = OptionContext {
            encoder: &stats.encoder(mode, history.learner),
            metadata,
            options_are_concepts: split.layout.options_are_concepts,
            nota: split.known.nota,
        };
        let (mut state, mut errors) = (LearnerState::default(), ErrorStats::default());
        let row_length = split.layout.width * metadata.feature_groups().len();
        let mut values = Vec::with_capacity(history.rows.len() * row_length);
        for (offset, (question, answer)) in history.steps().enumerate() {
            let centroids = metadata.centroids.as_ref();
            let image = centroids.and_then(|_| images?.get(question.item?.0));
            let distances = centroids.zip(image.as_ref()).and_then(|(centroids, image)| {
                centroids.distances(image, question.concept, matches!(mode, EncodingMode::Training))
            });
            for index in 0..question.options.len() {
                context.emit(&question, index, distances.as_ref(), (&state, &errors), &mut values);
            }
            values.resize((offset + 1) * row_length, 0.0);
            let Some(answer) = answer else { continue };
            state.observe(&question, answer);
            context.observe(&mut errors, &question, answer);
        }
        values
    }
}
