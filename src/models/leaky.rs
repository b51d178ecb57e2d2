//! Models with the leaks found in published implementations, to test the audit.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use super::registry::register;
use super::search_space::SearchSpace;
use super::support::sequence::{
    InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::dataset::{Prediction, Sizes};
use crate::features::OutcomeCounts;
use crate::models::footprint::Footprint;
use crate::nn::Phase;
use crate::nn::layers::{Embedding, linear, shift_right};

register!("leaky_counts" => Counts);
register!("leaky_attention" => Attention);

#[derive(Serialize, Deserialize, JsonSchema)]
struct Counts {
    flaw: Flaw,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
enum Flaw {
    Nothing,
    CountsItsOwnRow,
    PeeksAtTheNextQuestion,
    PoolsTheHeldOutLearners,
}

impl Model for Counts {
    fn needs(&self) -> Needs {
        FitMethod::Untrained.into()
    }

    fn fit(&self, _: &Fit) -> Result<()> {
        Ok(())
    }

    fn load(&self, _: &Saved) -> Result<Box<dyn Predictor + '_>> {
        Ok(predictor(move |ModelInput { split, .. }| {
            let (mut p_correct, mut earlier_learners) = (Vec::new(), OutcomeCounts::default());
            for history in split.histories() {
                let mut past = OutcomeCounts::default();
                for row in history.rows.clone() {
                    let before = past;
                    past.observe(split.answer(row).correct);
                    let next =
                        history.rows.contains(&(row + 1)).then(|| split.question(row + 1).concept);
                    p_correct.push(match self.flaw {
                        Flaw::Nothing => before.smoothed_rate(0.7, 2.0),
                        Flaw::CountsItsOwnRow => past.smoothed_rate(0.7, 2.0),
                        Flaw::PeeksAtTheNextQuestion => before.smoothed_rate(
                            if next == Some(split.question(row).concept) { 0.3 } else { 0.7 },
                            2.0,
                        ),
                        Flaw::PoolsTheHeldOutLearners => {
                            before.smoothed_rate(earlier_learners.smoothed_rate(0.7, 2.0), 2.0)
                        }
                    });
                }
                earlier_learners = earlier_learners + past;
            }
            Ok(Prediction::binary(p_correct))
        }))
    }
}

/// Attention over the shifted answers, with no mask.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Attention {}

struct Unmasked(Embedding, InteractionEmbedding, nn::Linear);

impl SequenceModel for Attention {
    fn history(&self) -> usize {
        50
    }

    fn search_space(&self) -> SearchSpace {
        SearchSpace::default()
    }

    fn footprint(&self) -> Footprint {
        Footprint::default()
    }

    fn network(&self, path: &nn::Path, Sizes { concepts, .. }: Sizes) -> Box<dyn SequenceNetwork> {
        let (queries, answers) = (
            Embedding::new(path / "q", concepts, 8, 0.3),
            InteractionEmbedding::new(path / "a", concepts, 8, 0.3),
        );
        Box::new(Unmasked(queries, answers, linear(path / "output", 8, 1)))
    }
}

impl SequenceNetwork for Unmasked {
    fn logits(&self, batch: &SequenceBatch, _: Phase) -> Tensor {
        let answers = shift_right(&self.1.forward(batch).gather());
        let weights =
            batch.members().embed(&self.0).matmul(&answers.transpose(1, 2)).softmax(-1, None);
        weights.matmul(&answers).apply(&self.2).squeeze_dim(-1)
    }
}
