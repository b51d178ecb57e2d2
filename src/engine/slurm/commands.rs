//! Runs Slurm's commands, and says which of their failures will pass.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Error, Result, ensure};

use crate::error::bad_input;

/// `squeue` or `scancel`, without the variables with which users filter what those see.
pub fn unfiltered(program: &str, clusters: Option<&str>) -> Command {
    let (mut command, prefix) = (Command::new(program), program.to_uppercase() + "_");
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    {
        command.env_remove(name);
    }
    command.args(clusters.map(|clusters| format!("--clusters={clusters}")));
    command
}

/// Returns what the command printed.
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    // A Ctrl-C in the terminal must not cut a submission or a cancellation short.
    let output = command.process_group(0).output();
    let output = output.map_err(|error| bad_input!("cannot run Slurm's `{name}`: {error}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{name}` failed: {}", stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Whether the controller did not answer. It may still have done what it was asked.
pub fn is_outage(error: &Error) -> bool {
    let message = error.to_string();
    [
        "timed out",
        "Unable to contact slurm controller",
        "temporarily una",
        "Zero Bytes were transmitted",
    ]
    .iter()
    .any(|words| message.contains(words))
}

/// Whether the user has as many jobs as they may. Slurm ends every refusal by a policy with the same
/// sentence, and usually names the limit before it, as in `QOSMaxSubmitJobPerUserLimit`.
pub fn is_submit_limit(error: &Error) -> bool {
    let message = error.to_string();
    let names_limit = message.contains("error: QOS") || message.contains("error: Assoc");
    if names_limit { message.contains("Submit") } else { message.contains("job submit limit") }
}
