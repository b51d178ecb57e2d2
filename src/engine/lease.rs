//! Keeps `cb cache gc` away from what running commands use.
//!
//! Each process lists the keys that it asks for in a file that it keeps locked. It adds to the list
//! under a shared lock, and whoever cleans holds that lock alone.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tempfile::NamedTempFile;

use super::key::Key;
use super::layout::CacheLayout;

fn gate(layout: &CacheLayout) -> io::Result<File> {
    File::options().create(true).append(true).read(true).open(layout.root.join("leases.lock"))
}

pub struct Lease(Mutex<(File, NamedTempFile)>);

impl Lease {
    pub fn begin(layout: &CacheLayout) -> io::Result<Self> {
        let gate = gate(layout)?;
        gate.lock_shared()?;
        let mut builder = tempfile::Builder::new();
        // Others who share the cache have to read it.
        builder.permissions(gate.metadata()?.permissions());
        let list = builder.tempfile_in(layout.leases())?;
        list.as_file().lock()?;
        gate.unlock()?;
        Ok(Self(Mutex::new((gate, list))))
    }

    pub fn add(&self, key: Key) -> io::Result<()> {
        let (gate, list) = &mut *self.0.lock().unwrap();
        gate.lock_shared()?;
        let written = list.write_all(format!("{}\n", key.short()).as_bytes());
        gate.unlock().and(written)
    }
}

/// What is in use. Nothing is added while this lives.
pub struct Census {
    /// Short keys.
    pub keys: HashSet<String>,
    /// How many commands are running.
    pub users: usize,
    /// The lists of commands that were killed.
    pub abandoned: Vec<PathBuf>,
    _gate: File,
}

impl Census {
    /// With `orphans`, jobs of killed commands are still running, and so their lists count too.
    pub fn take(layout: &CacheLayout, orphans: bool) -> io::Result<Self> {
        let gate = gate(layout)?;
        gate.lock()?;
        let mut census = Self { keys: HashSet::new(), users: 0, abandoned: vec![], _gate: gate };
        for entry in layout.leases().read_dir()? {
            let path = entry?.path();
            // Its command may have ended just now.
            let Ok(list) = File::open(&path) else { continue };
            if orphans || list.try_lock_shared().is_err() {
                census.users += 1;
                census.keys.extend(io::read_to_string(list)?.lines().map(str::to_owned));
            } else {
                census.abandoned.push(path);
            }
        }
        Ok(census)
    }

    /// Whether the entry of a shelf that has this name is in use.
    pub fn holds(&self, name: &str) -> bool {
        name.get(..Key::SHORT).is_some_and(|short| self.keys.contains(short))
    }

    pub fn sweep(&self) {
        self.abandoned.iter().for_each(|list| drop(fs::remove_file(list)));
    }
}
