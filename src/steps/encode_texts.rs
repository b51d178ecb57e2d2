//! Computes the vectors of items or concepts from their texts.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::encode::{self, Encoder, Encoding};
use super::vectors::{self, VectorStore};
use crate::dataset::{Precision, Texts};
use crate::engine::{Artifact, Input, Job, Placement, Step};
use crate::json;
use crate::nn::pretrained::SentenceEncoder;

#[derive(Serialize, Deserialize)]
pub struct EncodeTexts {
    pub texts: Input,
    pub encoding: Encoding,
}

struct InMemory(SentenceEncoder);

impl Encoder for InMemory {
    const MODULE: &str = module_path!();
    const CONTENTS: &str = "texts";
    const BATCH_SIZE: usize = 64;
    type Source = String;

    fn width(&self) -> usize {
        self.0.width
    }

    fn read(&self, text: &String) -> Result<Vec<u8>> {
        Ok(text.clone().into())
    }

    fn encode(&self, texts: &[&[u8]]) -> Result<Vec<Result<Vec<f32>>>> {
        let texts: Vec<&str> =
            texts.iter().map(|it| str::from_utf8(it)).collect::<Result<_, _>>()?;
        Ok(self.0.embed(&texts)?.into_iter().map(Ok).collect())
    }
}

impl Step for EncodeTexts {
    const KIND: &str = "embed";
    type Output = VectorStore;

    fn code(&self) -> Vec<&'static str> {
        encode::code(module_path!())
    }

    fn placement(&self) -> Placement {
        self.encoding.placement()
    }

    fn memory(&self) -> u64 {
        self.encoding.memory()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let Self { texts, encoding } = self;
        let encoder = SentenceEncoder::load(&encoding.checkpoint(), |name| encoding.file(name))?;
        let mut stores = encoding.subjects.create_stores(Precision::F32, job.out)?;
        let texts = Vec::from_iter(json::read::<Texts>(texts)?);
        encoding.fill(&InMemory(encoder), &texts, &mut stores, job)?;
        vectors::finish(stores, &[], job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        self.encoding.subjects.output(artifact)
    }
}
