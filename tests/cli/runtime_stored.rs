//! Model files and states that a release wrote, whole and damaged.

use std::fs;

use cb_runtime::{Error, Model, Row, Stored};
use rand::RngExt;
use serde::Deserialize;

use crate::stored::unzip;
use crate::support::*;

/// One `NAME.json` of `runtime-1.zip`, with `NAME.cbm` and the state after its answers.
#[derive(Deserialize)]
pub struct Sample {
    pub answers: Vec<Row>,
    pub questions: Vec<Row>,
    pub p_correct: Vec<f32>,
    #[serde(skip)]
    pub file: Vec<u8>,
    #[serde(skip)]
    pub state: Vec<u8>,
}

impl Sample {
    pub fn open(project: &Project, name: &str) -> Self {
        let bytes = |extension| fs::read(project.path(format!("{name}.{extension}"))).unwrap();
        let rows = serde_json::from_slice(&bytes("json")).unwrap();
        Self { file: bytes("cbm"), state: bytes("state"), ..rows }
    }

    pub fn model(&self) -> Model {
        Model::from_bytes(&self.file).unwrap()
    }
}

pub fn stored_samples() -> Project {
    unzip("runtime-1.zip")
}

/// Every kind that ships must have a sample.
fn samples() -> impl Iterator<Item = (&'static str, Sample)> {
    let project = stored_samples();
    let others =
        ["tracer-simple", "tracer-images", "mlp-options", "logistic-answered", "pfa-q-matrix"];
    let names = cb_runtime::kinds::names().into_iter().chain(others);
    names.map(move |name| (name, Sample::open(&project, name)))
}

#[test]
fn format_1_files_and_states_predict_what_they_did() {
    for (name, sample) in samples() {
        let model = sample.model();
        let mut replayed = model.learner();
        sample.answers.iter().for_each(|answer| replayed.observe(answer).unwrap());
        for learner in [model.restore(&sample.state).unwrap(), replayed] {
            assert_eq!(learner.answers() as usize, sample.answers.len());
            let predictions = learner.predict(&sample.questions).unwrap();
            assert!(!predictions.is_empty() && predictions.len() == sample.p_correct.len());
            for (actual, stored) in predictions.iter().zip(&sample.p_correct) {
                assert!((actual.p_correct - stored).abs() < 1e-4, "{name}: {actual:?}, {stored}");
            }
        }
    }
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len().saturating_sub(4));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn other_bytes_are_refused_with_the_cause() {
    let project = stored_samples();
    let [elo, irt] = ["elo", "irt"].map(|name| Sample::open(&project, name));
    let open = |bytes: &[u8]| Model::from_bytes(bytes).unwrap_err();
    let restore = |bytes: &[u8]| elo.model().restore(bytes).unwrap_err();
    assert_eq!([open(b""), open(&elo.state)], [const { Error::Foreign(Stored::Model) }; 2]);
    assert_eq!(restore(&elo.file), Error::Foreign(Stored::State));
    assert_eq!(open(&elo.file[..elo.file.len() - 1]), Error::Damaged(Stored::Model));
    assert_eq!(restore(&vec![0; Stored::State.max_bytes() + 1]), Error::TooLarge(Stored::State));
    assert_contains(&restore(&irt.state).to_string(), &["another model", "replay their history"]);

    let mut newer = elo.file.clone();
    newer[4] = 2;
    assert_eq!(open(&with_checksum(newer)), Error::Newer(Stored::Model));
}

/// Changes a few bytes, often to the longest numbers that the encoding has.
fn mutated(original: &[u8], rng: &mut rand_pcg::Pcg64) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        let replacement = match rng.random_range(0..8) {
            0 => vec![],
            1 => vec![0],
            2 => vec![0xff, 0xff, 0xff, 0xff, 0x0f],
            3 => [vec![0xff; 9], vec![1]].concat(),
            4 => vec![rng.random(), rng.random()],
            5 => vec![bytes[at].wrapping_sub(1)],
            _ => vec![rng.random()],
        };
        bytes.splice(at..=at, replacement);
    }
    bytes
}

/// `CB_FUZZ_ROUNDS` makes it longer. A checksum that is made to fit lets the damage reach the decoder.
#[test]
fn damaged_files_and_states_are_refused_and_forged_ones_never_panic() {
    let rounds = std::env::var("CB_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let (mut rng, mut opened) = (rng(1), [0; 2]);
    for (name, sample) in samples() {
        let model = sample.model();
        let exercise = |mut learner: cb_runtime::Learner| {
            for answer in &sample.answers[..3] {
                _ = learner.observe(answer);
                let predictions = learner.predict(&sample.questions[..2]).unwrap_or_default();
                assert!(predictions.iter().all(|it| (0.0..=1.0).contains(&it.p_correct)), "{name}");
            }
            learner.save();
            1
        };
        for _ in 0..rounds {
            let (file, state) = (mutated(&sample.file, &mut rng), mutated(&sample.state, &mut rng));
            assert!(file == sample.file || Model::from_bytes(&file).is_err(), "{name}");
            assert!(state == sample.state || model.restore(&state).is_err(), "{name}");
            opened[0] +=
                Model::from_bytes(&with_checksum(file)).map_or(0, |it| exercise(it.learner()));
            opened[1] += model.restore(&with_checksum(state)).map_or(0, exercise);
        }
    }
    assert!(opened.iter().all(|&count| count > rounds), "too few reached a prediction: {opened:?}");
}
