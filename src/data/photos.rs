//! Copies photo features out of NPZ files into a store for each split, in its rows' order.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::npz::Chunk;
use crate::error::{bad_input, require};
use crate::json;
use crate::quiz::{ABSENT, Column, Names, Photos};

/// One split's photos, and where to put their features.
pub struct Request {
    /// Each row's item.
    pub rows: Column<u32>,
    pub items: Names,
    pub out: PathBuf,
}

struct Store {
    request: Request,
    /// Each item's place among the vectors: items are stored in order of first use.
    places: Vec<u32>,
    found: Vec<bool>,
    vectors: File,
}

/// Fills the stores in one pass over `files`. Returns the warnings.
pub fn import(
    files: &[&Path],
    requests: Vec<Request>,
    progress: impl Fn(usize),
) -> Result<Vec<String>> {
    let mut stores = requests.into_iter().map(Store::create).collect::<Result<Vec<_>>>()?;
    let mut width = None;
    for (done, path) in files.iter().enumerate() {
        progress(done);
        let faulty = |error: anyhow::Error| bad_input!("cannot read {}: {error:#}", path.display());
        let mut chunk = Chunk::open(path).map_err(faulty)?;
        let (expected, found) = (*width.get_or_insert(chunk.width), chunk.width);
        require!(
            found == expected,
            "{} has {found} features a photo, not {expected}",
            path.display()
        );
        for photo in chunk.photos().map_err(faulty)? {
            let (id, vector) = photo.map_err(faulty)?;
            stores.iter_mut().try_for_each(|store| store.put(id, &vector))?;
        }
    }
    let (mut rows, mut missing) = (0, 0);
    for store in stores {
        rows += store.request.rows.len();
        missing += store.finish(width.unwrap_or(0))?;
    }
    require!(missing < rows, "no id in the photo features matches a photo of the answers");
    let warning = format!("{missing} rows have a photo without features, and models are told so");
    Ok(if missing > 0 { vec![warning] } else { Vec::new() })
}

impl Store {
    fn create(request: Request) -> Result<Self> {
        let mut places = vec![ABSENT; request.items.len()];
        let mut next = 0;
        for &item in request.rows.iter().filter(|&&item| item != ABSENT) {
            if places[item as usize] == ABSENT {
                places[item as usize] = next;
                next += 1;
            }
        }
        fs::create_dir_all(&request.out)?;
        let vectors = File::create(request.out.join(Photos::VECTORS))?;
        Ok(Self { found: vec![false; places.len()], places, vectors, request })
    }

    fn put(&mut self, id: &str, vector: &[half::f16]) -> Result<()> {
        if let Some(item) = self.request.items.find(id) {
            let offset = u64::from(self.places[item]) * size_of_val(vector) as u64;
            self.vectors.write_all_at(bytemuck::cast_slice(vector), offset)?;
            self.found[item] = true;
        }
        Ok(())
    }

    /// Returns the number of rows without features.
    fn finish(self, width: usize) -> Result<usize> {
        let place = |&item: &u32| match self.found.get(item as usize) {
            Some(true) => self.places[item as usize],
            _ => ABSENT,
        };
        let index: Vec<u32> = self.request.rows.iter().map(place).collect();
        Column::save(&index, &self.request.out.join(Photos::INDEX))?;
        json::write(&self.request.out.join(Photos::WIDTH), &width)?;
        Ok(index.iter().filter(|&&place| place == ABSENT).count())
    }
}
