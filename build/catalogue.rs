//! Embeds the catalogue's files, so that adding an entry needs no code.

use std::fmt::Write;
use std::path::Path;
use std::{fs, path};

use anyhow::Result;

const FOLDER: &str = "catalogue";

/// Writes `catalogue.rs`: a sorted slice of (name, TOML text).
pub fn embed(out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let files = fs::read_dir(path::absolute(FOLDER)?)?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == "toml"));
    files.sort();
    let mut entries = String::new();
    for file in files {
        write!(entries, "({:?}, include_str!({file:?})),", file.file_stem().unwrap_or_default())?;
    }
    Ok(fs::write(out.join("catalogue.rs"), format!("&[{entries}]"))?)
}
