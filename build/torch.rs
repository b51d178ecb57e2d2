//! Compiles torch-sys's C++ bindings and our addition to them, once for each libtorch, and links both.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::{LIBTORCH_VERSION, hashed_name, run};

const TORCH_SYS_VERSION: &str = "0.26.0";
const SOURCES: [&str; 2] = ["torch_api", "torch_api_generated"];
pub const EXTENSION_SOURCE: &str = "build/custom_gradient.cpp";

/// Links the libtorch at `root`.
pub fn link(native_dir: &Path, root: &Path) -> Result<()> {
    let build = identify(root)?;
    let bindings = native_dir.join(hashed_name(
        "tch",
        &[TORCH_SYS_VERSION.into(), build, fs::read_to_string(EXTENSION_SOURCE)?],
    ));
    if !bindings.join("libtch.a").exists() {
        compile(root, &bindings)?;
    }
    println!("cargo::rustc-link-search=native={}", bindings.display());
    // torch-sys, which calls these symbols, follows us on the linker's command line.
    println!("cargo::rustc-link-lib=static:+whole-archive=tch");
    for library in ["torch_cpu", "torch", "c10", "stdc++"] {
        println!("cargo::rustc-link-lib={library}");
    }
    Ok(())
}

/// Checks the version, and returns it with the library's size, which distinguishes builds (CPU, MKL,
/// CUDA).
fn identify(root: &Path) -> Result<String> {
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
    Ok(format!("{version}+{size:x}"))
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
    let partial = folder.join("partial.a");
    run(build.try_get_archiver()?.arg("crs").arg(&partial).args(&objects))?;
    objects.iter().try_for_each(fs::remove_file)?;
    Ok(fs::rename(partial, folder.join("libtch.a"))?)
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
