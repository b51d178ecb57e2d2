//! The paper's species mean.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, Prediction};
use crate::features::OutcomeCounts;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::registry::register;

register!("concept_mean" => ConceptMean);

const COUNTS_FILE: &str = "tallies";

/// The training learners' accuracy on the concept, or their overall accuracy for an unseen concept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConceptMean {}

impl Model for ConceptMean {
    fn needs(&self) -> Needs {
        FitMethod::Statistics.into()
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let mut counts = vec![OutcomeCounts::default(); split.known.concepts];
        for row in split.targets() {
            counts[split.question(row).concept.0 as usize].observe(split.answer(row).correct);
        }
        Column::save(&counts, &fit.folder.join(COUNTS_FILE))
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let counts = Column::<OutcomeCounts>::open(&saved.folder.join(COUNTS_FILE))?;
        let overall = counts.iter().fold(OutcomeCounts::default(), |sum, &count| sum + count);
        Ok(predictor(move |ModelInput { split, .. }| {
            let mean = |row| {
                let concept_counts = counts.get(split.question(row).concept.0 as usize);
                concept_counts
                    .filter(|count| count.seen > 0)
                    .unwrap_or(&overall)
                    .smoothed_rate(0.0, 0.0)
            };
            Ok(Prediction::binary((0..split.rows()).map(mean).collect()))
        }))
    }
}
