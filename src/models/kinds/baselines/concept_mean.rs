//! The paper's species mean.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, Prediction};
use crate::features::OutcomeCounts;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;

register!("concept_mean" => ConceptMean);

const TALLIES: &str = "tallies";

/// The training learners' accuracy on the concept, or on everything if they never met it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConceptMean {}

impl Model for ConceptMean {
    fn needs(&self) -> Needs {
        FitMethod::Statistics.into()
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let mut tallies = vec![OutcomeCounts::default(); split.known.concepts];
        for row in split.targets() {
            tallies[split.question(row).concept.0 as usize].observe(split.answer(row).correct);
        }
        Column::save(&tallies, &fit.folder().join(TALLIES))
    }

    fn predict(&self, saved: &Saved, ModelInput { split, .. }: &ModelInput) -> Result<Prediction> {
        let tallies = Column::<OutcomeCounts>::open(&saved.folder.join(TALLIES))?;
        let overall = tallies.iter().fold(OutcomeCounts::default(), |sum, &tally| sum + tally);
        let mean = |row| {
            let own = tallies.get(split.question(row).concept.0 as usize);
            own.filter(|tally| tally.seen > 0).unwrap_or(&overall).rate(0.0, 0.0)
        };
        Ok(Prediction::binary((0..split.rows()).map(mean).collect()))
    }
}
