//! A running step's saved state, from which a later attempt goes on.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::interrupt::InterruptGuard;
use crate::files;

/// The file is the BLAKE3 hash of the rest, the seconds worked so far, and the state.
pub struct CheckpointFile {
    path: PathBuf,
    started: Instant,
    /// The seconds that went into the state that this attempt started from.
    pub inherited: f64,
    saved: Instant,
    cost: Duration,
    /// Taken once the step shows that it has state to save.
    hold: Option<InterruptGuard>,
}

impl CheckpointFile {
    pub fn new(path: PathBuf) -> Self {
        let now = Instant::now();
        Self { path, started: now, inherited: 0.0, saved: now, cost: Duration::ZERO, hold: None }
    }

    pub fn seconds(&self) -> f64 {
        self.inherited + self.started.elapsed().as_secs_f64()
    }

    /// The state, unless there is none or it is damaged.
    pub fn load(&mut self) -> Option<Vec<u8>> {
        self.hold.get_or_insert_with(InterruptGuard::take);
        let bytes = fs::read(&self.path).ok()?;
        let (hash, rest) = bytes.split_first_chunk()?;
        let (seconds, state) = rest.split_first_chunk().filter(|_| blake3::hash(rest) == *hash)?;
        self.inherited = f64::from_le_bytes(*seconds);
        Some(state.to_vec())
    }

    /// A crash loses at most a tenth of the work or a minute, and saving takes at most 2% of it.
    pub fn is_due(&self) -> bool {
        let affordable_loss = Duration::from_secs_f64((self.seconds() / 10.0).clamp(0.2, 60.0));
        self.saved.elapsed() >= affordable_loss.max(50 * self.cost)
    }

    pub fn save(&mut self, state: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let began = Instant::now();
        let rest = [&self.seconds().to_le_bytes()[..], &state()?].concat();
        files::write(&self.path, [blake3::hash(&rest).as_bytes(), &rest[..]].concat())?;
        (self.saved, self.cost) = (Instant::now(), began.elapsed());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_checkpoint_is_no_checkpoint() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        CheckpointFile::new(path.clone()).save(|| Ok(b"weights".into())).unwrap();
        assert_eq!(CheckpointFile::new(path.clone()).load().unwrap(), b"weights");

        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(CheckpointFile::new(path.clone()).load(), None);
        }
    }
}
