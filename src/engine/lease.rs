//! Leases, which stop `cb cache gc` from deleting entries that running commands use.
//!
//! Each process lists the keys that it uses in a lease file, which it keeps locked. It appends
//! while holding a global lock in shared mode; garbage collection holds that lock exclusively.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tempfile::NamedTempFile;

use super::key::Key;
use super::layout::CacheLayout;

fn open_global_lock(layout: &CacheLayout) -> io::Result<File> {
    File::options().create(true).append(true).read(true).open(layout.root.join("leases.lock"))
}

/// This process's lease: the global lock file, and the list of keys in use.
pub struct Lease(Mutex<(File, NamedTempFile)>);

impl Lease {
    pub fn create(layout: &CacheLayout) -> io::Result<Self> {
        let global_lock = open_global_lock(layout)?;
        global_lock.lock_shared()?;
        let mut builder = tempfile::Builder::new();
        // Other users of a shared cache must be able to read the lease.
        builder.permissions(global_lock.metadata()?.permissions());
        let lease = builder.tempfile_in(layout.leases())?;
        lease.as_file().lock()?;
        global_lock.unlock()?;
        Ok(Self(Mutex::new((global_lock, lease))))
    }

    pub fn add(&self, key: Key) -> io::Result<()> {
        let (global_lock, lease) = &mut *self.0.lock().unwrap();
        global_lock.lock_shared()?;
        let written = lease.write_all(format!("{}\n", key.short()).as_bytes());
        global_lock.unlock().and(written)
    }
}

/// The keys that running commands use. No lease can gain a key while this exists.
pub struct LiveKeys {
    /// Short keys.
    pub keys: HashSet<String>,
    /// How many commands are running.
    pub commands: usize,
    /// The lease files of commands that were killed.
    pub stale_leases: Vec<PathBuf>,
    _global_lock: File,
}

impl LiveKeys {
    /// With `has_orphan_jobs`, Slurm jobs of killed commands still run, so every lease counts as
    /// live.
    pub fn scan(layout: &CacheLayout, has_orphan_jobs: bool) -> io::Result<Self> {
        let global_lock = open_global_lock(layout)?;
        global_lock.lock()?;
        let mut live = Self {
            keys: HashSet::new(),
            commands: 0,
            stale_leases: vec![],
            _global_lock: global_lock,
        };
        for entry in layout.leases().read_dir()? {
            let path = entry?.path();
            // Its command may have ended just now.
            let Ok(lease) = File::open(&path) else { continue };
            if has_orphan_jobs || lease.try_lock_shared().is_err() {
                live.commands += 1;
                live.keys.extend(io::read_to_string(lease)?.lines().map(str::to_owned));
            } else {
                live.stale_leases.push(path);
            }
        }
        Ok(live)
    }

    /// Whether the cache entry with this name is in use.
    pub fn contains(&self, name: &str) -> bool {
        name.get(..Key::SHORT).is_some_and(|short| self.keys.contains(short))
    }

    pub fn remove_stale_leases(&self) {
        self.stale_leases.iter().for_each(|lease| drop(fs::remove_file(lease)));
    }
}
