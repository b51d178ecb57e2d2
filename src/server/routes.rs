//! Answers one request, within the limits on its size and time.

use std::time::{Duration, Instant};

use cb_runtime::Model;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::{Method, Request, Response, StatusCode};
use serde::Serialize;
use serde_json::json;
use tokio::{task, time};

use super::predict::predict;
use super::refusal::Refusal;

const MAX_BODY_BYTES: usize = 16 << 20;
/// For each of a request's parts: its head, its body, and its rows.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);

type Json = Response<Full<Bytes>>;

pub async fn respond(model: Model, request: Request<Incoming>) -> Json {
    let reply = match (request.method(), request.uri().path()) {
        (&Method::POST, "/predict") => post_predict(model, request.into_body()).await,
        (&Method::GET | &Method::HEAD, "/health") => Ok(health(&model)),
        (_, path) => Err(Refusal::new(
            match path {
                "/predict" | "/health" => StatusCode::METHOD_NOT_ALLOWED,
                _ => StatusCode::NOT_FOUND,
            },
            "the routes are POST /predict and GET /health",
        )),
    };
    reply.unwrap_or_else(|Refusal { status, message }| json(status, &json!({ "error": message })))
}

fn health(model: &Model) -> Json {
    let body = json!({
        "status": "ok",
        "kind": model.kind(),
        "simulated": model.is_simulated(),
        "question_columns": model.question_columns(),
        "answer_columns": model.answer_columns(),
    });
    json(StatusCode::OK, &body)
}

async fn post_predict(model: Model, body: Incoming) -> Result<Json, Refusal> {
    let body = read(body).await?;
    let work = move || {
        predict(&model, &body, Instant::now() + TIME_LIMIT)
            .map(|reply| json(StatusCode::OK, &reply))
    };
    let failed = |error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error);
    task::spawn_blocking(work).await.map_err(failed)?
}

async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("a request may have up to {} MiB", MAX_BODY_BYTES >> 20);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match time::timeout(TIME_LIMIT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request came too slowly")),
    }
}

fn json(status: StatusCode, body: &impl Serialize) -> Json {
    let body = serde_json::to_vec(body).expect("every key is text");
    let response = Response::builder().status(status).header(CONTENT_TYPE, "application/json");
    response.body(body.into()).expect("the header is valid")
}
