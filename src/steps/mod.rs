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
        fit::Fit::KIND => request.serve::<fit::Fit>(),
        predict::Predict::KIND => request.serve::<predict::Predict>(),
        audit::Audit::KIND => request.serve::<audit::Audit>(),
        other => bail!("a worker does not run `{other}` steps"),
    }
}
