//! Computes the items' image features from image files.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::encode::{self, Encoder, Encoding};
use super::vectors::{self, VectorStore};
use crate::data::images::{ImageFolder, decode};
use crate::dataset::Precision;
use crate::engine::{Artifact, Input, Job, Placement, Step};
use crate::error::require;
use crate::nn::vision::ImageEncoder;
use crate::plural::counted;

#[derive(Serialize, Deserialize)]
pub struct EncodeImages {
    pub images: Input,
    pub precision: Precision,
    pub encoding: Encoding,
}

struct InFolder<'a> {
    encoder: ImageEncoder,
    folder: &'a Path,
}

impl<'a> Encoder for InFolder<'a> {
    const MODULE: &'static str = module_path!();
    const CONTENTS: &'static str = "images";
    const BATCH_SIZE: usize = 1;
    type Source = &'a Path;

    fn width(&self) -> usize {
        self.encoder.width()
    }

    fn read(&self, file: &&Path) -> Result<Vec<u8>> {
        Ok(fs::read(self.folder.join(file))?)
    }

    fn encode(&self, files: &[&[u8]]) -> Result<Vec<Result<Vec<f32>>>> {
        Ok(files.iter().map(|bytes| self.encoder.encode(&decode(bytes)?)).collect())
    }
}

impl Step for EncodeImages {
    const KIND: &str = "encode";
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
        let Self { images, precision, encoding } = self;
        let folder = ImageFolder::list(images)?;
        let mut stores = encoding.subjects.create_stores(*precision, job.out)?;
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for item in stores.names() {
            match folder.find(&item)? {
                Some(file) => found.push((item, file)),
                None => missing.push(format!("`{item}`")),
            }
        }
        require!(
            !found.is_empty(),
            "no file in {} is named after an item: it has {}, and the items are {}",
            images.display(),
            folder.example().display(),
            examples(&missing)
        );

        let preprocessing = &encoding.files[ImageEncoder::FILES[2]];
        let encoder = ImageEncoder::load(&encoding.checkpoint(), preprocessing)?;
        let broken =
            encoding.fill(&InFolder { encoder, folder: images }, &found, &mut stores, job)?;
        let broken =
            Vec::from_iter(broken.iter().map(|(file, error)| {
                format!("{} ({})", file.display(), error.to_string().trim_end())
            }));
        missing.iter().for_each(|item| job.log(format!("no image: {item}")));
        broken.iter().for_each(|file| job.log(format!("unreadable: {file}")));
        require!(broken.len() < found.len(), "no image can be read: {}", examples(&broken));

        let problems = [
            (missing, "{} [item has|items have] no image file"),
            (broken, "{} image [file|files] cannot be read"),
        ];
        let problems = problems.iter().filter(|(cases, _)| !cases.is_empty());
        let warnings = problems
            .map(|(cases, text)| format!("{}: {}", counted(cases.len(), text), examples(cases)));
        vectors::finish(stores, &Vec::from_iter(warnings), job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        self.encoding.subjects.output(artifact)
    }
}

fn examples(cases: &[String]) -> String {
    const MAX_NAMED: usize = 10;
    match cases.split_at_checked(MAX_NAMED) {
        Some((named, others @ [_, ..])) => {
            format!("{}, and {} more in the `encode` step's log", named.join(", "), others.len())
        }
        _ => cases.join(", "),
    }
}
