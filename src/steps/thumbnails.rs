//! Makes thumbnails of the images that learners get wrong most.

use std::fs;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::data::images::{ImageFolder, thumbnail};
use crate::dataset::{Split, Texts, Vocabulary};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::eval::confused_items::{ConfusedImage, ConfusedItem, confused_items};
use crate::json;

const CONFUSED_IMAGES: &str = "confused_images.json";
const COUNT: usize = 14;
/// In pixels.
const LONGER_SIDE: u32 = 240;

#[derive(Serialize, Deserialize)]
pub struct Thumbnails {
    pub split: Input,
    pub images: Input,
    pub display_names: Input,
}

impl Step for Thumbnails {
    const KIND: &str = "thumbnails";
    type Output = Vec<ConfusedImage>;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (split, names) = (Split::open(&self.split)?, Vocabulary::open(&self.split)?);
        let folder = ImageFolder::list(&self.images)?;
        let shown: Texts = json::read(&self.display_names)?;
        // An image that cannot be read is left out. Encoding reports it.
        let with_image = |mut answers: ConfusedItem| {
            let bytes = fs::read(self.images.join(folder.find(&answers.item).ok()??)).ok()?;
            let jpeg = BASE64_STANDARD.encode(thumbnail(&bytes, LONGER_SIDE).ok()?);
            let picked = answers.mistaken_for.as_mut().map(|(name, _)| name);
            for name in picked.into_iter().chain([&mut answers.concept]) {
                *name = shown.get(name).unwrap_or(name).clone();
            }
            Some(ConfusedImage { answers, jpeg })
        };
        let images = confused_items(&split, &names).filter_map(with_image).take(COUNT);
        json::write(&job.out.join(CONFUSED_IMAGES), &Vec::from_iter(images))
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(CONFUSED_IMAGES))
    }
}
