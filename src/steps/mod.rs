//! The cached steps, one in each file. A step's fields are all that it reads, and form its key.

pub mod analyse;
pub mod ask;
pub mod audit;
pub mod check_network;
pub mod compare;
pub mod content;
pub mod count;
mod derived_inputs;
pub mod encode;
pub mod encode_images;
pub mod encode_texts;
pub mod evaluate;
pub mod features;
pub mod fit;
pub mod hide;
pub mod inputs;
mod network_memory;
pub mod pool;
pub mod predict;
pub mod prepare;
pub mod prompts;
pub mod query;
pub mod score;
pub mod simulate;
pub mod slice;
pub mod smoke;
pub mod thumbnails;
pub mod trace;
pub mod vectors;

use anyhow::{Result, bail};

use crate::engine::{Step, WorkerRequest, serve_forks};

/// The body of `cb worker`.
pub fn serve() -> Result<()> {
    serve_forks(serve_request)
}

fn serve_request(request: WorkerRequest) -> Result<()> {
    match request.kind.as_str() {
        fit::FitModel::KIND => request.serve::<fit::FitModel>(),
        predict::Predict::KIND => request.serve::<predict::Predict>(),
        audit::AuditModel::KIND => request.serve::<audit::AuditModel>(),
        evaluate::PredictAndAudit::KIND => request.serve::<evaluate::PredictAndAudit>(),
        smoke::RunSmokeTest::KIND => request.serve::<smoke::RunSmokeTest>(),
        trace::TraceLearners::KIND => request.serve::<trace::TraceLearners>(),
        trace::TraceClass::KIND => request.serve::<trace::TraceClass>(),
        encode_images::EncodeImages::KIND => request.serve::<encode_images::EncodeImages>(),
        encode_texts::EncodeTexts::KIND => request.serve::<encode_texts::EncodeTexts>(),
        check_network::CheckNetwork::KIND => request.serve::<check_network::CheckNetwork>(),
        other => bail!("a worker does not run `{other}` steps"),
    }
}
