//! Provides the native libraries and DuckDB, embeds the catalogue and fingerprints the source.

mod conda;
mod embed;
mod source;
mod stubs;
mod torch;

use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::source::fingerprint::fingerprints;
use crate::source::graph::ModuleGraph;

const LIBTORCH_VERSION: &str = "2.13.0";
const XGBOOST_VERSION: &str = "3.4.2";
const DUCKDB_VERSION: &str = "1.5.1";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build");
    let native_dir = native_dir()?;
    fs::create_dir_all(&native_dir)
        .with_context(|| format!("cannot create {}", native_dir.display()))?;
    let lock = File::create(native_dir.join("lock"))?;
    lock.lock()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    provide_libraries(&native_dir, &out)?;
    provide_duckdb(&native_dir)?;
    drop(lock);

    embed::folder("catalogue", "toml", &out)?;
    embed::folder("mappings", "yaml", &out)?;
    write_fingerprints(&out)
}

/// Writes `fingerprints.rs`: a sorted slice of (module path, hash).
fn write_fingerprints(out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=runtime/src");
    println!("cargo::rerun-if-changed=Cargo.lock");
    println!("cargo::rerun-if-changed=Cargo.toml");
    let libraries = [locked_versions(), declared_features()].concat();
    let graph = ModuleGraph::read(Path::new("src"))?;
    for file in &graph.included {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    let table = Vec::from_iter(fingerprints(&graph, &libraries));
    Ok(fs::write(out.join("fingerprints.rs"), format!("&{table:?}"))?)
}

/// The name (with underscores) and line of each dependency in `Cargo.toml` that selects features.
fn declared_features() -> Vec<(String, String)> {
    let manifest = fs::read_to_string("Cargo.toml").unwrap_or_default();
    let entry = |line: &str| Some((line.split_once(" = ")?.0.replace('-', "_"), line.to_owned()));
    manifest.lines().filter(|line| line.contains("features")).filter_map(entry).collect()
}

/// The name (with underscores) and version of each crate in `Cargo.lock`.
fn locked_versions() -> Vec<(String, String)> {
    let lock = fs::read_to_string("Cargo.lock").unwrap_or_default();
    let entry = |package: &str| {
        let mut quoted = package.split('"').skip(1).step_by(2);
        Some((quoted.next()?.replace('-', "_"), quoted.next()?.to_owned()))
    };
    lock.split("[[package]]").skip(1).filter_map(entry).collect()
}

fn provide_libraries(native_dir: &Path, out: &Path) -> Result<()> {
    let libtorch_spec = format!("libtorch =={LIBTORCH_VERSION} cpu_generic*");
    let xgboost_spec = format!("libxgboost =={XGBOOST_VERSION} cpu*");
    let (custom_libtorch, custom_xgboost) = (env_path("LIBTORCH"), env_path("LIBXGBOOST"));
    let required = [(&custom_libtorch, libtorch_spec), (&custom_xgboost, xgboost_spec)];
    let missing: Vec<String> = required
        .into_iter()
        .filter_map(|(custom, spec)| custom.is_none().then_some(spec))
        .collect();
    let installed = conda::install(native_dir, &missing)?;
    let libtorch = custom_libtorch.unwrap_or_else(|| installed.clone());
    let xgboost = custom_xgboost.unwrap_or(installed).join("lib/libxgboost.so");
    ensure!(xgboost.exists(), "{} is missing", xgboost.display());

    let bindings = torch::provide_bindings(native_dir, &libtorch)?;
    let libtorch = libtorch.join("lib/libtorch_cpu.so");
    for (name, file) in [("LIBTORCH", &libtorch), ("BINDINGS", &bindings), ("XGBOOST", &xgboost)] {
        println!("cargo::rustc-env=CB_BUILT_{name}={}", path::absolute(file)?.display());
    }
    stubs::link(&bindings, &xgboost, out)
}

/// DuckDB is a program, not a library, so it has a prefix of its own whichever libtorch is used.
fn provide_duckdb(native_dir: &Path) -> Result<()> {
    let spec = format!("duckdb-cli =={DUCKDB_VERSION}");
    let program = match env_path("CB_DUCKDB") {
        Some(program) => program,
        None => conda::install(native_dir, &[spec])?.join("bin/duckdb"),
    };
    println!("cargo::rustc-env=CB_BUILT_DUCKDB={}", program.display());
    Ok(())
}

/// The folder of native libraries that all of this user's builds share.
fn native_dir() -> Result<PathBuf> {
    env_path("CB_NATIVE_DIR")
        .or_else(|| Some(dirs::data_dir()?.join("cb/native")))
        .context("there is no home folder to install libtorch in: set CB_NATIVE_DIR")
}

/// Reads a path from an environment variable, and reruns the build when it changes.
fn env_path(variable: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={variable}");
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Runs a command to completion and returns its stdout.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", stderr.trim());
    Ok(String::from_utf8(output.stdout)?)
}

/// A folder name that changes whenever one of `parts` does.
fn hashed_name(stem: &str, parts: &[String]) -> String {
    format!("{stem}-{}", &blake3::hash(parts.join("\n").as_bytes()).to_hex()[..12])
}
