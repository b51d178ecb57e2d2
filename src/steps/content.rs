//! Analyses the concepts, items and options of a split.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::content::Content;
use crate::dataset::{Descriptions, Split, Vocabulary};
use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::json;

const CONTENT: &str = "content.json";

#[derive(Serialize, Deserialize)]
pub struct AnalyseContent {
    pub split: Input,
    pub descriptions: Input,
    /// Whether the source says which options each question had.
    pub lists_options: bool,
}

impl Step for AnalyseContent {
    const KIND: &str = "content";
    type Output = Content;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Parallel
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (split, names) = (Split::open(&self.split)?, Vocabulary::open(&self.split)?);
        let descriptions = Descriptions::open(&self.descriptions)?;
        let content = Content::new(&split, &names, &descriptions, self.lists_options);
        json::write(&job.out.join(CONTENT), &content)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(CONTENT))
    }
}
