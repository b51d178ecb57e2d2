//! The vector of every image or text that one encoder has seen, by the hash of its bytes.
//!
//! The cache is an append-only file of records: that hash, the hash of the vector, and the
//! vector as `f32`. A record that a crash left incomplete is encoded again.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use blake3::{Hash, OUT_LEN};
use rustc_hash::FxHashMap;

/// The folder inside the cache.
pub const VECTOR_CACHE: &str = "vectors-v1";

pub struct VectorCache {
    file: File,
    record_bytes: usize,
    /// The offset of each content's last record, and of the end of the file.
    index: Mutex<(FxHashMap<Hash, u64>, u64)>,
}

impl VectorCache {
    /// Opens the file for vectors of this `width`, once no other process has it open.
    pub fn open(path: &Path, width: usize) -> Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().create(true).read(true).append(true).open(path)?;
        file.lock()?;
        let record_bytes = 2 * OUT_LEN + width * size_of::<f32>();
        let end = file.metadata()?.len() / record_bytes as u64 * record_bytes as u64;
        file.set_len(end)?;
        let mut offsets = FxHashMap::default();
        for offset in (0..end).step_by(record_bytes) {
            let mut hash = [0; OUT_LEN];
            file.read_exact_at(&mut hash, offset)?;
            offsets.insert(hash.into(), offset);
        }
        Ok(Self { file, record_bytes, index: Mutex::new((offsets, end)) })
    }

    pub fn get(&self, content: &Hash) -> Option<Vec<f32>> {
        let (offset, mut record) =
            (*self.index.lock().unwrap().0.get(content)?, vec![0; self.record_bytes]);
        self.file.read_exact_at(&mut record, offset).ok()?;
        let (checksum, vector) = record[OUT_LEN..].split_at(OUT_LEN);
        (blake3::hash(vector) == *checksum).then(|| bytemuck::pod_collect_to_vec(vector))
    }

    pub fn put(&self, content: Hash, vector: &[f32]) -> Result<()> {
        let bytes = bytemuck::cast_slice(vector);
        let record = [content.as_bytes(), blake3::hash(bytes).as_bytes(), bytes].concat();
        let (offsets, end) = &mut *self.index.lock().unwrap();
        (&self.file).write_all(&record)?;
        offsets.insert(content, *end);
        *end += record.len() as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complete_records_survive_a_crash_at_any_byte() {
        let folder = tempfile::tempdir().unwrap();
        let (path, [a, b]) =
            (folder.path().join("cache"), [b"a", b"b"].map(|name| blake3::hash(name)));
        let open = || VectorCache::open(&path, 2).unwrap();
        open().put(a, &[1.0, 2.0]).unwrap();
        open().put(b, &[3.0, 4.0]).unwrap();
        let intact = fs::read(&path).unwrap();
        for length in intact.len() / 2..intact.len() {
            fs::write(&path, &intact[..length]).unwrap();
            assert_eq!([a, b].map(|content| open().get(&content)), [Some(vec![1.0, 2.0]), None]);
            open().put(b, &[3.0, 4.0]).unwrap();
            assert_eq!(fs::read(&path).unwrap(), intact);
        }
    }
}
