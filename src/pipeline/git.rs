//! The version of the user's own repository.

use std::path::Path;
use std::process::Command;

/// The commit of the repository that contains `folder`, marked dirty if tracked files have changed.
pub fn commit(folder: &Path) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]);
    let output = git.current_dir(Path::new(".").join(folder)).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
