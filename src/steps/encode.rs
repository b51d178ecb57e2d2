//! What the steps that run a pretrained encoder share. Each content is encoded once for each cache,
//! so a step that was stopped, or that gets a newer file, does only what is new.

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::vectors::Subjects;
use crate::data::vectors::{VectorCache, VectorStores};
use crate::engine::{Input, Job, Placement, Unkeyed, fingerprint, worker_env};
use crate::native::LIBTORCH;
use crate::nn::pretrained::Checkpoint;

/// How many batches each thread gets before their vectors are stored.
const BATCHES_PER_THREAD: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Encoding {
    /// The encoder's files, by their names in its folder.
    pub files: BTreeMap<String, Input>,
    pub subjects: Subjects,
    /// The folder of each encoder's [`VectorCache`].
    pub cache: Unkeyed<PathBuf>,
    /// A batch is encoded on one thread, so this changes no vector.
    pub threads: Unkeyed<usize>,
}

/// A loaded encoder, and where its contents are.
pub(super) trait Encoder: Sync {
    /// The module of its step.
    const MODULE: &str;
    /// What it encodes, in the plural.
    const CONTENTS: &str;
    const BATCH_SIZE: usize;
    type Source: Sync;

    fn width(&self) -> usize;

    fn read(&self, source: &Self::Source) -> Result<Vec<u8>>;

    /// Each vector is the same in any batch. An inner error is that content's own.
    fn encode(&self, contents: &[&[u8]]) -> Result<Vec<Result<Vec<f32>>>>;
}

pub(super) fn code(module: &str) -> Vec<&'static str> {
    vec![fingerprint(module), &LIBTORCH.id, worker_env::code()]
}

impl Encoding {
    pub(super) fn file(&self, name: &str) -> Option<&Path> {
        self.files.get(name).map(|file| &**file)
    }

    pub(super) fn checkpoint(&self) -> Checkpoint<'_> {
        let [config, weights] = Checkpoint::FILES.map(|name| &*self.files[name]);
        Checkpoint { config, weights }
    }

    pub(super) fn placement(&self) -> Placement {
        Placement::Worker { threads: self.threads.value, gpu: false }
    }

    pub(super) fn memory(&self) -> u64 {
        let weights = self.checkpoint().weights.metadata().map_or(0, |file| file.len());
        3 * weights + (self.threads.value as u64 + 2) * (256 << 20)
    }

    /// Gives each name its source's vector. Returns the sources that cannot be encoded.
    pub(super) fn fill<'a, E: Encoder>(
        &self,
        encoder: &E,
        sources: &'a [(String, E::Source)],
        stores: &mut VectorStores,
        job: &Job,
    ) -> Result<Vec<(&'a E::Source, anyhow::Error)>> {
        let identity =
            code(E::MODULE).concat() + &String::from_iter(self.files.values().map(Input::hash));
        let file = self.cache.value.join(&blake3::hash(identity.as_bytes()).to_hex()[..32]);
        let cache = VectorCache::open(&file, encoder.width())?;
        stores.expect_width(encoder.width());

        let (mut done, mut new, mut broken) = (0, 0, Vec::new());
        for part in sources.chunks(E::BATCH_SIZE * BATCHES_PER_THREAD * self.threads.value) {
            job.progress(done, sources.len());
            let batches =
                part.par_chunks(E::BATCH_SIZE).map(|it| encode_batch(encoder, it, &cache));
            let (vectors, counts): (Vec<_>, Vec<usize>) =
                batches.collect::<Result<Vec<_>>>()?.into_iter().unzip();
            for ((name, source), vector) in zip(part, vectors.into_iter().flatten()) {
                match vector {
                    Ok(vector) => stores.put(name, &vector)?,
                    Err(error) => broken.push((source, error)),
                }
            }
            (done, new) = (done + part.len(), new + counts.iter().sum::<usize>());
        }
        job.log(format!("encoded {new} new {} of {done}", E::CONTENTS));
        Ok(broken)
    }
}

/// Each source's vector, and how many were not in the cache.
fn encode_batch<E: Encoder>(
    encoder: &E,
    sources: &[(String, E::Source)],
    cache: &VectorCache,
) -> Result<(Vec<Result<Vec<f32>>>, usize)> {
    let contents: Vec<_> = sources.iter().map(|(_, it)| encoder.read(it)).collect::<Result<_>>()?;
    let hashes = Vec::from_iter(contents.iter().map(|content| blake3::hash(content)));
    let cached = Vec::from_iter(hashes.iter().map(|hash| cache.get(hash)));
    let missing = zip(&contents, &cached).filter(|(_, vector)| vector.is_none());
    let mut encoded = encoder.encode(&Vec::from_iter(missing.map(|it| &it.0[..])))?.into_iter();

    let (mut vectors, mut new) = (Vec::new(), 0);
    for (hash, cached) in zip(hashes, cached) {
        let is_new = cached.is_none();
        let vector = cached.map_or_else(|| encoded.next().expect("it was missing"), Ok);
        if let (Ok(vector), true) = (&vector, is_new) {
            cache.put(hash, vector)?;
            new += 1;
        }
        vectors.push(vector);
    }
    Ok((vectors, new))
}
