//! Models with the leaks found in published implementations, to test the audit.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use super::registry::register;
use super::support::sequence::{
    InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::dataset::{Prediction, Sizes};
use crate::engine::{Engine, EngineOptions};
use crate::experiment::{Choices, Experiment};
use crate::features::OutcomeCounts;
use crate::nn::Phase;
use crate::nn::layers::{Embedding, linear, shift_right};
use crate::pipeline::{Exit, Pipeline};
use crate::report::{AuditStatus, RunResult};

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
                        Flaw::Nothing => before.rate(0.7, 2.0),
                        Flaw::CountsItsOwnRow => past.rate(0.7, 2.0),
                        Flaw::PeeksAtTheNextQuestion => before.rate(
                            if next == Some(split.question(row).concept) { 0.3 } else { 0.7 },
                            2.0,
                        ),
                        Flaw::PoolsTheHeldOutLearners => {
                            before.rate(earlier_learners.rate(0.7, 2.0), 2.0)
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
            self.0.get(&batch.concept()).matmul(&answers.transpose(1, 2)).softmax(-1, None);
        weights.matmul(&answers).apply(&self.2).squeeze_dim(-1)
    }
}

/// Runs one model beside an honest one.
fn run(model: &str) -> (Exit, RunResult, RunResult) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("leaks.toml");
    let text = format!(
        "set.data = {{ format = 'simulated', rows = 3000, learners = 100, species = 5 }}\n\
         set.train.epochs = 2\n\
         run = [{{ set.model = {{ {model} }} }}, {{ set.model.kind = 'concept_mean' }}]"
    );
    std::fs::write(&file, text).unwrap();
    let experiment = Experiment::load(&file, &Choices::default()).unwrap();
    let options = EngineOptions {
        cache: folder.path().join("cache"),
        jobs: 1,
        memory: None,
        fail_fast: false,
        dry_run: false,
    };
    let engine = Engine::open(options).unwrap();
    let pipeline = Pipeline::new(&engine);
    let (results, exit) =
        pipeline.export(&experiment, &pipeline.execute(&experiment), folder.path()).unwrap();
    let [suspect, honest] = results.runs.try_into().unwrap();
    (exit, suspect, honest)
}

fn assert_caught(model: &str, cause: &str) {
    let (exit, suspect, honest) = run(model);
    assert_eq!(
        (exit, suspect.audit, suspect.rank),
        (Exit::Failed, AuditStatus::Leaks, None),
        "{suspect:?}"
    );
    assert!(suspect.reason.as_ref().unwrap().contains(cause), "{:?}", suspect.reason);
    assert_eq!((honest.audit, honest.rank), (AuditStatus::Passed, Some(1)));
}

#[test]
fn an_honest_running_mean_is_ranked() {
    let (exit, suspect, _) = run("kind = 'leaky_counts', flaw = 'Nothing'");
    assert_eq!(
        (exit, suspect.audit, suspect.rank.is_some()),
        (Exit::Done, AuditStatus::Passed, true)
    );
}

#[test]
fn a_running_mean_that_counts_its_own_row_is_caught() {
    assert_caught("kind = 'leaky_counts', flaw = 'CountsItsOwnRow'", "its own answer");
}

#[test]
fn attention_without_a_mask_is_caught() {
    assert_caught("kind = 'leaky_attention'", "or later ones");
}

#[test]
fn a_peek_at_the_next_question_is_caught() {
    assert_caught("kind = 'leaky_counts', flaw = 'PeeksAtTheNextQuestion'", "later questions");
}

#[test]
fn learning_from_other_held_out_learners_is_caught() {
    assert_caught("kind = 'leaky_counts', flaw = 'PoolsTheHeldOutLearners'", "moved by");
}
