//! The version of the user's own repository.

use std::path::{self, Path};
use std::process::Command;

use crate::experiment::{Config, Experiment};

/// The commit of the repository that holds the experiment. It is marked dirty if a tracked file has
/// changed, or if it lacks one of the files that describe the runs.
pub fn commit(experiment: &Experiment) -> Option<String> {
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(arguments).current_dir(Path::new(".").join(&experiment.outline.folder));
        git
    };
    let described =
        git(&["describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]).output();
    let described = described.ok().filter(|output| output.status.success())?;
    let commit = String::from_utf8_lossy(&described.stdout).trim().to_owned();

    let files = experiment.configs().flat_map(Config::input_files);
    let files = files.chain([experiment.outline.file.clone()]);
    let listed = git(&["--literal-pathspecs", "ls-files", "--error-unmatch", "--"])
        .args(files.filter(|file| file.exists()).flat_map(path::absolute))
        .output();
    let has_all = listed.is_ok_and(|output| output.status.success());
    Some(if has_all || commit.ends_with("-dirty") { commit } else { commit + "-dirty" })
}
