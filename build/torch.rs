//! Compiles torch-sys's C++ bindings and our addition to them into a library, once for each libtorch.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::{LIBTORCH_VERSION, hashed_name, run};

const TORCH_SYS_VERSION: &str = "0.26.0";
const SOURCES: [&str; 2] = ["torch_api", "torch_api_generated"];
pub const EXTENSION_SOURCE: &str = "build/custom_gradient.cpp";
const LIBRARY: &str = "libtch.so";

/// The bindings for the libtorch at `root`.
pub fn provide_bindings(native_dir: &Path, root: &Path) -> Result<PathBuf> {
    let (version, size) = identify(root)?;
    println!("cargo::rustc-env=CB_BUILT_LIBTORCH_VERSION={version}");
    let extension = fs::read_to_string(EXTENSION_SOURCE)?;
    let parts = [TORCH_SYS_VERSION.into(), version, size.to_string(), extension];
    let folder = native_dir.join(hashed_name("tch", &parts));
    let library = folder.join(LIBRARY);
    println!("cargo::rerun-if-changed={}", library.display());
    if !library.exists() {
        compile(root, &folder)?;
        // Backdated, or cargo would see it as a change and rebuild.
        fs::File::open(&library)?.set_modified(UNIX_EPOCH)?;
    }
    Ok(library)
}

/// Checks the version, and returns it with the library's size, which distinguishes builds (CPU, MKL,
/// CUDA).
fn identify(root: &Path) -> Result<(String, u64)> {
    let not_libtorch =
        || format!("{} does not contain libtorch's lib/ and include/", root.display());
    let size = fs::metadata(root.join("lib/libtorch_cpu.so")).with_context(not_libtorch)?.len();
    let header = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"]
        .iter()
        .find_map(|file| fs::read_to_string(root.join("include").join(file)).ok())
        .with_context(not_libtorch)?;
    let part = |name: &str| {
        let define = format!("#define TORCH_VERSION_{name} ");
        header.lines().find_map(|line| line.strip_prefix(&define)).unwrap_or("?").trim()
    };
    let release = format!("{}.{}.", part("MAJOR"), part("MINOR"));
    let version = format!("{release}{}", part("PATCH"));
    ensure!(
        LIBTORCH_VERSION.starts_with(&release),
        "{} contains libtorch {version}, but cb needs {LIBTORCH_VERSION}",
        root.display()
    );
    Ok((version, size))
}

fn compile(root: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let sources = locate_sources(folder)?;
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++20")
        .opt_level(1) // The bindings only forward calls.
        .debug(false)
        .warnings(false)
        .cargo_metadata(false)
        .define("GLOG_USE_GLOG_EXPORT", None)
        .include(root.join("include"))
        .include(root.join("include/torch/csrc/api/include"));
    let compiler = build.try_get_compiler()?;
    let upstream = SOURCES.map(|name| sources.join(name).with_extension("cpp"));
    let sources: Vec<PathBuf> = upstream.into_iter().chain([EXTENSION_SOURCE.into()]).collect();
    let objects: Vec<PathBuf> =
        (0..sources.len()).map(|index| folder.join(format!("{index}.o"))).collect();
    thread::scope(|scope| {
        let start = |(source, object): (&PathBuf, &PathBuf)| {
            let mut command = compiler.to_command();
            command.arg("-c").arg(source).arg("-o").arg(object);
            scope.spawn(move || run(&mut command))
        };
        let jobs: Vec<_> = sources.iter().zip(&objects).map(start).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("`run` does not panic").map(drop))
    })?;
    let partial = folder.join("partial.so");
    let mut linker = compiler.to_command();
    linker.args(["-shared", "-s", "-o"]).arg(&partial).args(&objects);
    // The functions for streams call back into torch-sys. They are never used, and so never bound.
    run(linker.arg("-L").arg(root.join("lib")).args(["-ltorch_cpu", "-lc10", "-Wl,-z,lazy"]))?;
    objects.iter().try_for_each(fs::remove_file)?;
    Ok(fs::rename(partial, folder.join(LIBRARY))?)
}

/// Finds torch-sys's sources with `cargo metadata`. It queries a temporary package, since ours may
/// be read-only or another crate's dependency.
fn locate_sources(scratch: &Path) -> Result<PathBuf> {
    let manifest = scratch.join("Cargo.toml");
    let package = format!(
        "[package]\nname = 'probe'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\ntorch-sys = '={TORCH_SYS_VERSION}'\n"
    );
    fs::write(&manifest, package)?;
    let (cargo, target) = (env::var("CARGO")?, env::var("TARGET")?);
    let query = |flags: &[&str]| {
        run(Command::new(&cargo)
            .args(["metadata", "--format-version=1", "--filter-platform", &target])
            .args(flags)
            .arg("--manifest-path")
            .arg(&manifest))
    };
    let metadata: serde_json::Value =
        serde_json::from_str(&query(&["--offline"]).or_else(|_| query(&[]))?)?;
    let found = metadata["packages"]
        .as_array()
        .and_then(|packages| packages.iter().find(|package| package["name"] == "torch-sys"))
        .and_then(|package| package["manifest_path"].as_str())
        .context("cargo does not list torch-sys")?;
    Ok(Path::new(found).with_file_name("libtch"))
}
