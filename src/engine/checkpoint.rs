//! A running step's saved state, from which a later attempt resumes.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::interrupt::InterruptGuard;
use super::usage::{Meter, Usage};
use crate::files;

/// The file holds a BLAKE3 hash of the payload, then the payload: the usage so far, and the state.
pub(super) struct CheckpointFile {
    path: PathBuf,
    pub meter: Meter,
    last_saved: Instant,
    save_duration: Duration,
    /// Delays shutdown. It is set by `load`, which only steps that checkpoint call.
    guard: Option<InterruptGuard>,
}

impl CheckpointFile {
    pub fn new(path: PathBuf, meter: Meter) -> Self {
        Self { path, meter, last_saved: Instant::now(), save_duration: Duration::ZERO, guard: None }
    }

    /// The saved state, or `None` if it is missing or damaged.
    pub fn load(&mut self) -> Option<Vec<u8>> {
        self.guard.get_or_insert_with(InterruptGuard::new);
        let bytes = fs::read(&self.path).ok()?;
        let (hash, payload) = bytes.split_first_chunk()?;
        let (usage, state) = payload
            .split_at_checked(size_of::<Usage>())
            .filter(|_| blake3::hash(payload) == *hash)?;
        self.meter.inherited = bytemuck::pod_read_unaligned(usage);
        Some(state.to_vec())
    }

    /// Whether to save now. A crash loses at most a tenth of the work or a minute, unless saving
    /// would take over 2% of the time.
    pub fn is_due(&self) -> bool {
        let max_loss = Duration::from_secs_f64((self.meter.seconds() / 10.0).clamp(0.2, 60.0));
        self.last_saved.elapsed() >= max_loss.max(50 * self.save_duration)
    }

    pub fn save(&mut self, state: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let started = Instant::now();
        let payload = [bytemuck::bytes_of(&self.meter.usage()), &state()?].concat();
        files::write(&self.path, [blake3::hash(&payload).as_bytes(), &payload[..]].concat())?;
        (self.last_saved, self.save_duration) = (Instant::now(), started.elapsed());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::usage::Scope;

    #[test]
    fn a_damaged_checkpoint_is_ignored() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        let open = || CheckpointFile::new(path.clone(), Meter::start(Scope::Thread));
        open().save(|| Ok(b"weights".into())).unwrap();
        assert_eq!(open().load().unwrap(), b"weights");

        let intact = fs::read(&path).unwrap();
        for length in 0..intact.len() {
            fs::write(&path, &intact[..length]).unwrap();
            assert_eq!(open().load(), None);
        }
    }
}
