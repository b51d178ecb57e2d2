//! Embeds the text files of a folder, so that adding one needs no code.

use std::fmt::Write;
use std::path::Path;
use std::{fs, path};

use anyhow::Result;

/// Writes `FOLDER.rs`: a sorted slice with the name and text of each file that has this extension.
pub fn folder(folder: &str, extension: &str, out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    let files = fs::read_dir(path::absolute(folder)?)?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == extension));
    files.sort();
    let mut entries = String::new();
    for file in files {
        write!(entries, "({:?}, include_str!({file:?})),", file.file_stem().unwrap_or_default())?;
    }
    Ok(fs::write(out.join(folder).with_extension("rs"), format!("&[{entries}]"))?)
}
