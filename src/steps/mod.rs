//! The steps. A step's fields are all that it reads, and so they are its key.

pub mod analyse;
pub mod ask;
pub mod audit;
pub mod features;
pub mod fit;
pub mod inputs;
pub mod photos;
pub mod predict;
pub mod prepare;
pub mod score;
pub mod simulate;

use anyhow::{Result, bail};

use crate::engine::{Step, WorkerRequest};

/// The body of `cb worker`.
pub fn serve() -> Result<()> {
    let request = WorkerRequest::receive()?;
    match request.kind.as_str() {
        fit::FitModel::KIND => request.serve::<fit::FitModel>(),
        predict::Predict::KIND => request.serve::<predict::Predict>(),
        audit::AuditModel::KIND => request.serve::<audit::AuditModel>(),
        other => bail!("a worker does not run `{other}` steps"),
    }
}
