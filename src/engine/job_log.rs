//! A job's log file, of which only the start and the end are kept once it is large.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

const MAX_BYTES: u64 = 4 << 20;
/// How much of each end is kept.
const KEPT_BYTES: u64 = 1 << 20;

/// Other processes may append to the same file.
pub struct JobLog(Mutex<File>);

impl JobLog {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(File::options().create(true).read(true).append(true).open(path)?.into()))
    }

    pub fn write_line(&self, line: &str) -> io::Result<()> {
        self.0.lock().unwrap().write_all(format!("{line}\n").as_bytes())?;
        self.trim()
    }

    /// Removes the middle, if the file is too large.
    pub fn trim(&self) -> io::Result<()> {
        let mut file = self.0.lock().unwrap();
        if file.metadata()?.len() <= MAX_BYTES || file.try_lock().is_err() {
            return Ok(());
        }
        let mut cut = || {
            let (length, mut end) = (file.metadata()?.len(), vec![0; KEPT_BYTES as usize]);
            file.read_exact_at(&mut end, length - KEPT_BYTES)?;
            file.set_len(KEPT_BYTES)?;
            file.write_all(&[b"\n[the middle of this log is left out]\n", &end[..]].concat())
        };
        let outcome = cut();
        outcome.and(file.unlock())
    }
}
