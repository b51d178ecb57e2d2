//! `POST /predict`

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use cb_runtime::{Model, Prediction, Row};
use hyper::StatusCode;
use serde::{Deserialize, Serialize};

use super::refusal::Refusal;

/// The most answers of one request, and the most candidates.
const MAX_ROWS: usize = 100_000;

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with `state`, `answers` and `candidates`"
)]
struct Request {
    state: Option<String>,
    answers: Option<Rows>,
    candidates: Option<Rows>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<Row>")]
struct Rows(Vec<Row>);

impl TryFrom<Vec<Row>> for Rows {
    type Error = String;

    fn try_from(rows: Vec<Row>) -> Result<Self, String> {
        let fits = rows.len() <= MAX_ROWS;
        fits.then_some(Self(rows)).ok_or(format!("a list may have up to {MAX_ROWS} rows"))
    }
}

/// Each list has an entry for each candidate.
#[derive(Serialize)]
pub struct Reply {
    state: String,
    p_correct: Vec<f32>,
    p_options: Option<Vec<Vec<f32>>>,
    unseen_concept: Vec<bool>,
    unseen_item: Vec<bool>,
}

pub fn predict(model: &Model, body: &[u8], deadline: Instant) -> Result<Reply, Refusal> {
    let bad = |message| Refusal::new(StatusCode::BAD_REQUEST, message);
    let require_time = || {
        let message = "the request takes too long; send fewer rows at a time";
        let late = || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message);
        (Instant::now() < deadline).then_some(()).ok_or_else(late)
    };
    let Request { state, answers, candidates } =
        serde_json::from_slice(body).map_err(|error| bad(format!("the request: {error}")))?;

    let mut learner = match state.map(|state| BASE64_STANDARD.decode(state)) {
        None => model.learner(),
        Some(Ok(state)) => model.restore(&state).map_err(|error| Refusal::of("state", &error))?,
        Some(Err(_)) => {
            return Err(bad("state: expected the Base64 text of an earlier reply".into()));
        }
    };
    for (index, answer) in answers.unwrap_or_default().0.iter().enumerate() {
        require_time()?;
        learner
            .observe(answer)
            .map_err(|error| Refusal::of(format!("answers[{index}]"), &error))?;
    }
    let mut predictions = Vec::<Prediction>::new();
    for (index, candidate) in candidates.unwrap_or_default().0.iter().enumerate() {
        require_time()?;
        let refusal = |error| Refusal::of(format!("candidates[{index}]"), &error);
        predictions.push(learner.predict_one(candidate).map_err(refusal)?);
    }
    let p_options: Option<Vec<_>> = predictions.iter_mut().map(|it| it.p_options.take()).collect();
    Ok(Reply {
        state: BASE64_STANDARD.encode(learner.save()),
        p_correct: predictions.iter().map(|it| it.p_correct).collect(),
        p_options: p_options.filter(|options| !options.is_empty()),
        unseen_concept: predictions.iter().map(|it| it.unseen_concept).collect(),
        unseen_item: predictions.iter().map(|it| it.unseen_item).collect(),
    })
}
