//! Runs the leaking kinds of `models::leaky` through the whole pipeline.

use super::model::ModelSource;
use super::{Context, Datasets, Exit, Models, Runner, results};
use crate::engine::{Engine, EngineOptions};
use crate::experiment::{self, LoadOptions};
use crate::report::{AuditStatus, OutputFolder, RunResult};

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
    let experiment = experiment::load(&file, &LoadOptions::default()).unwrap().remove(0);
    let options = EngineOptions {
        cache: folder.path().join("cache"),
        jobs: 1,
        memory: None,
        jobs_per_gpu: 1,
        fail_fast: false,
        dry_run: false,
        is_private: false,
    };
    let engine = Engine::open(options).unwrap();
    let models = &Models::new(Datasets::new(Context::local(&engine)), ModelSource::Train);
    let outcomes = Runner { models, tracker: None }.execute(&experiment);
    let out = OutputFolder::open(&folder.path().join("out")).unwrap();
    let (results, exit) = results::export(models, &experiment, &outcomes, &out).unwrap();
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
    assert_caught("kind = 'leaky_attention'", " changed; look for");
}

#[test]
fn a_peek_at_the_next_question_is_caught() {
    assert_caught("kind = 'leaky_counts', flaw = 'PeeksAtTheNextQuestion'", "later questions");
}

#[test]
fn learning_from_other_held_out_learners_is_caught() {
    assert_caught("kind = 'leaky_counts', flaw = 'PoolsTheHeldOutLearners'", "other learners");
}
