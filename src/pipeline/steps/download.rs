//! Fetches a checkpoint. It is keyed by its name, so the commit first fetched stays in use.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::{Job, Step, fingerprint};
use crate::hub::Repository;

#[derive(Serialize, Deserialize)]
pub struct Download {
    pub repository: Repository,
    pub files: Vec<String>,
}

impl Step for Download {
    const KIND: &str = "download";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        self.repository
            .download(&self.files.iter().map(String::as_str).collect::<Vec<_>>(), job.out)
    }
}
