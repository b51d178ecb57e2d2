//! Installs conda-forge packages, with a conda client or without one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::{name_for, run};

const CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// Installs `specs` under `home` unless they are there already, and returns their prefix.
pub fn install(home: &Path, specs: &[String]) -> Result<PathBuf> {
    let prefix = home.join(name_for("libs", specs));
    if specs.is_empty() {
        return Ok(prefix);
    }
    // A conda prefix cannot be renamed into place, so a marker tells a whole one from a torn one.
    let marker = prefix.join("complete");
    println!("cargo::rerun-if-changed={}", marker.display());
    if marker.exists() {
        return Ok(prefix);
    }

    let mut failures = String::new();
    for client in CLIENTS.map(Some).into_iter().chain([None]) {
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        let attempt = match client {
            Some(client) => with_client(client, &prefix, specs),
            None => with_rattler(home, &prefix, specs),
        };
        match attempt {
            Ok(()) => {
                // Dated before this build, or cargo would take the marker for a change.
                fs::File::create(marker)?.set_modified(std::time::UNIX_EPOCH)?;
                return Ok(prefix);
            }
            Err(error) => failures += &format!("\n- {error:#}"),
        }
    }
    bail!(
        "cannot install {} from conda-forge:{failures}\n\
         Install micromamba, or Python 3 with its venv module, or set LIBTORCH and LIBXGBOOST to \
         folders that hold the libraries under lib/.",
        specs.join(" and ")
    )
}

fn with_client(client: &str, prefix: &Path, specs: &[String]) -> Result<()> {
    run(Command::new(client)
        .args(["create", "--yes", "--quiet", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(specs))
    .map(drop)
}

/// Uses py-rattler in a throwaway venv. The rattler crates would add minutes to every cold build.
fn with_rattler(home: &Path, prefix: &Path, specs: &[String]) -> Result<()> {
    let venv = home.join("venv");
    let python = venv.join("bin/python");
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv))?;
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "py-rattler"]))?;
    run(Command::new(&python).args(["-c", include_str!("install.py")]).arg(prefix).args(specs))?;
    fs::remove_dir_all(venv).context("cannot remove the temporary venv")
}
