//! Tells installed software from the user's own files.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

const PACKAGE_FOLDERS: [&str; 3] = ["site-packages", "dist-packages", "node_modules"];
const SYSTEM_FOLDERS: [&str; 8] =
    ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/var/lib", "/nix", "/snap"];

/// The installations that programs were started from, such as a Python's or an R's.
#[derive(Default)]
pub struct Installations(BTreeSet<PathBuf>);

impl Installations {
    /// Adds the folder above a program's `bin`, unless the user's own work may be there too.
    pub fn add(&mut self, program: &Path, working_dir: &Path) {
        let bin = program.ancestors().find(|folder| folder.ends_with("bin"));
        let holds_work = |prefix: &Path| {
            working_dir.starts_with(prefix) || env::home_dir().is_some_and(|home| home == prefix)
        };
        let prefix = bin.and_then(Path::parent).filter(|prefix| !holds_work(prefix));
        self.0.extend(prefix.map(Path::to_owned));
    }

    pub fn contain(&self, path: &Path, working_dir: Option<&Path>) -> bool {
        let is_packaged = PACKAGE_FOLDERS.iter().any(|name| path.iter().any(|part| part == *name));
        let is_system = || {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
                || name.split('.').skip(1).any(|extension| extension == "so")
        };
        let is_outside = working_dir.is_none_or(|folder| !path.starts_with(folder));
        is_packaged
            || path.ends_with("pyvenv.cfg")
            || self.0.iter().any(|prefix| path.starts_with(prefix))
            || (is_outside && is_system())
    }
}

/// The source that Python compiled a cached file from. With a fresh cache it never opens that.
pub fn python_source(path: &Path) -> Option<PathBuf> {
    let (module, _tag) = path.file_name()?.to_str()?.strip_suffix(".pyc")?.split_once('.')?;
    let folder = path.parent()?;
    let folder = match env::var_os("PYTHONPYCACHEPREFIX") {
        _ if folder.ends_with("__pycache__") => folder.parent()?.to_owned(),
        prefix => Path::new("/").join(folder.strip_prefix(prefix?).ok()?),
    };
    Some(folder.join(format!("{module}.py")))
}
