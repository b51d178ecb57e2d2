//! The paper's species mean.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, ConceptId, Prediction};
use crate::features::OutcomeCounts;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;

register!("concept_mean" => ConceptMean);

const COUNTS_FILE: &str = "tallies";

/// The training learners' accuracy on the concept, or their overall accuracy for an unseen concept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConceptMean {}

impl Model for ConceptMean {
    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, ..FitMethod::Statistics.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let mut counts = vec![OutcomeCounts::default(); split.known.concepts];
        for row in split.targets() {
            for member in split.members(row) {
                counts[member.0 as usize].observe(split.answer(row).correct);
            }
        }
        Column::save(&counts, &fit.folder.join(COUNTS_FILE))
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let counts = Column::<OutcomeCounts>::open(&saved.folder.join(COUNTS_FILE))?;
        let overall = counts.iter().fold(OutcomeCounts::default(), |sum, &count| sum + count);
        Ok(predictor(move |ModelInput { split, .. }| {
            let accuracy = |concept: ConceptId| {
                let known = counts.get(concept.0 as usize).filter(|count| count.seen > 0);
                known.unwrap_or(&overall).smoothed_rate(0.0, 0.0).into()
            };
            let mean = |row| split.question(row).mean_over_members(accuracy) as f32;
            Ok(Prediction::binary((0..split.rows()).map(mean).collect()))
        }))
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let counts = Column::<OutcomeCounts>::open(&saved.folder.join(COUNTS_FILE))?;
        let names = saved.vocabulary()?;
        let asked = names.concepts.iter().zip(counts.iter()).filter(|(_, count)| count.seen > 0);
        let rows = asked.map(|(name, count)| (name, [count.smoothed_rate(0.0, 0.0).into()]));
        Ok(Parameters::default().with(Subject::Concept, ["accuracy"], rows))
    }
}
