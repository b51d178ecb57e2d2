//! Computes each split's image features from image files, with a pretrained encoder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::images::{ImageRows, ImageStore, WARNINGS};
use crate::data::images::{FeatureCache, ImageFolder, decode};
use crate::engine::{Artifact, Input, Job, Placement, Step, Unkeyed, fingerprint, worker_env};
use crate::error::require;
use crate::json;
use crate::native::LIBTORCH;
use crate::nn::pretrained::Checkpoint;
use crate::nn::vision::ImageEncoder;

/// How many images each thread gets before their features are written.
const IMAGES_PER_THREAD: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct EncodeImages {
    pub images: Input,
    /// The [`ImageEncoder::FILES`].
    pub encoder: [Input; 3],
    pub rows: ImageRows,
    /// The folder of each encoder's [`FeatureCache`].
    pub cache: Unkeyed<PathBuf>,
    /// Each image is encoded alone on one thread, so this changes no feature.
    pub threads: Unkeyed<usize>,
}

impl Step for EncodeImages {
    const KIND: &str = "encode";
    type Output = ImageStore;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!()), &LIBTORCH.build, worker_env::code()]
    }

    fn placement(&self) -> Placement {
        Placement::Worker { threads: self.threads.value, gpu: false }
    }

    fn memory(&self) -> u64 {
        let weights = self.encoder[1].metadata().map_or(0, |file| file.len());
        3 * weights + (self.threads.value as u64 + 2) * (256 << 20)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (folder, mut stores) =
            (ImageFolder::list(&self.images)?, self.rows.create_stores(job.out)?);
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for item in stores.items() {
            match folder.find(&item)? {
                Some(file) => found.push((item, file)),
                None => missing.push(format!("`{item}`")),
            }
        }
        require!(
            !found.is_empty(),
            "no file in {} is named after an item: it has {}, and the items are {}",
            self.images.display(),
            folder.example().display(),
            examples(&missing)
        );

        let [config, weights, preprocessing] = &self.encoder;
        let encoder = ImageEncoder::load(&Checkpoint { config, weights }, preprocessing)?;
        let cache = FeatureCache::open(&self.cache_file(), encoder.width())?;
        let (encoded, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        // The inner error is the image's own.
        let features = |file: &Path| -> Result<Result<Vec<f32>>> {
            let bytes = fs::read(self.images.join(file))?;
            let hash = blake3::hash(&bytes);
            job.progress(done.fetch_add(1, Relaxed), found.len());
            if let Some(features) = cache.get(&hash) {
                return Ok(Ok(features));
            }
            let features = decode(&bytes).and_then(|image| encoder.encode(&image));
            if let Ok(features) = &features {
                cache.put(hash, features)?;
                encoded.fetch_add(1, Relaxed);
            }
            Ok(features)
        };
        let mut broken = Vec::new();
        for chunk in found.chunks(IMAGES_PER_THREAD * self.threads.value) {
            let results: Vec<_> =
                chunk.par_iter().map(|(_, file)| features(file)).collect::<Result<_>>()?;
            for ((item, file), result) in chunk.iter().zip(results) {
                match result {
                    Ok(features) => stores.put(item, &features)?,
                    Err(error) => broken.push(format!(
                        "{} ({})",
                        file.display(),
                        error.to_string().trim_end()
                    )),
                }
            }
        }
        job.log(format!("encoded {} new images of {}", encoded.into_inner(), found.len()));
        missing.iter().for_each(|item| job.log(format!("no image: {item}")));
        broken.iter().for_each(|file| job.log(format!("unreadable: {file}")));
        require!(!stores.is_empty(), "no image can be read: {}", examples(&broken));

        let problems =
            [(missing, "items have no image file"), (broken, "image files cannot be read")];
        let problems = problems.iter().filter(|(cases, _)| !cases.is_empty());
        let mut warnings = Vec::from_iter(
            problems.map(|(cases, text)| format!("{} {text}: {}", cases.len(), examples(cases))),
        );
        warnings.extend(stores.finish()?);
        json::write(&job.out.join(WARNINGS), &warnings)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        ImageStore::open(artifact)
    }
}

impl EncodeImages {
    /// It is named by all that decides an image's features, apart from the image.
    fn cache_file(&self) -> PathBuf {
        let identity =
            self.code().concat() + &String::from_iter(self.encoder.iter().map(Input::hash));
        self.cache.value.join(&blake3::hash(identity.as_bytes()).to_hex()[..32])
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
