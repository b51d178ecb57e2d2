//! Installs conda-forge packages, with a conda client or without one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::{hashed_name, run};

const CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// Installs `specs` under `native_dir` unless they are there already, and returns their prefix.
pub fn install(native_dir: &Path, specs: &[String]) -> Result<PathBuf> {
    let prefix = native_dir.join(hashed_name("libs", specs));
    if specs.is_empty() {
        return Ok(prefix);
    }
    // A conda prefix cannot be renamed into place, so a marker file shows that it is complete.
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
            None => with_rattler(native_dir, &prefix, specs),
        };
        match attempt {
            Ok(()) => {
                // Backdated, or cargo would see the new marker as a change and rebuild.
                fs::File::create(marker)?.set_modified(std::time::UNIX_EPOCH)?;
                return Ok(prefix);
            }
            Err(error) => failures += &format!("\n- {error:#}"),
        }
    }
    bail!(
        "cannot install {} from conda-forge:{failures}\n\
         Install micromamba, or Python 3 with its venv module, or set LIBTORCH and LIBXGBOOST to \
         folders that contain the libraries under lib/, and CB_DUCKDB to DuckDB's program.",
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

/// Uses py-rattler in a temporary venv. The rattler crates would add minutes to every cold build.
fn with_rattler(native_dir: &Path, prefix: &Path, specs: &[String]) -> Result<()> {
    let venv = native_dir.join("venv");
    let python = venv.join("bin/python");
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv))?;
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "py-rattler"]))?;
    run(Command::new(&python).args(["-c", include_str!("install.py")]).arg(prefix).args(specs))?;
    fs::remove_dir_all(venv).context("cannot remove the temporary venv")
}
