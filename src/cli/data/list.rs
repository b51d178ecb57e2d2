//! `cb data list`

use std::path::Path;

use anyhow::Result;

use crate::cli::options::cache_folder;
use crate::data::{CatalogueEntry, layout};
use crate::messages::print;
use crate::remote::{Address, FileSet, Snapshot};

pub fn run() -> Result<()> {
    let cache = cache_folder()?;
    for entry in CatalogueEntry::all() {
        let CatalogueEntry { name, title, description, source, terms, citation, .. } = entry;
        let availability = availability(entry, &cache)?;
        print(format!(
            "{name}: {title} ({availability})\n  {description}\n  Source: {source}\n  \
             Terms: {terms}\n  Cite: {citation}\n"
        ))?;
    }
    print("Use one with `data.dataset = \"NAME\"`, or several with `datasets = [\"NAME\", ...]`.")
}

fn availability(entry: &CatalogueEntry, cache: &Path) -> Result<String> {
    const AT_HAND: &str = "at hand";
    let address = entry.data.get("path").and_then(|path| Address::parse(path.as_str()?));
    Ok(match (&entry.download, address) {
        (Some(download), _) => match missing_bytes(download, cache)? {
            0 => AT_HAND.into(),
            bytes => format!("{:.1} MB to download", bytes as f64 / 1e6),
        },
        (None, Some(address)) if has_answers(&address, cache)? => AT_HAND.into(),
        (None, Some(_)) => "to download".into(),
        (None, None) => {
            let files = entry.user_files.iter().take(1).flatten();
            let files = files.filter_map(|(_, file)| file.file_name()?.to_str());
            format!("bring your own {}", Vec::from_iter(files).join(", "))
        }
    })
}

fn missing_bytes(download: &FileSet, cache: &Path) -> Result<u64> {
    let missing = |file| Ok(if download.find(cache, file)?.is_none() { file.size } else { 0 });
    download.files.iter().map(missing).sum()
}

fn has_answers(address: &Address, cache: &Path) -> Result<bool> {
    let Some(snapshot) = Snapshot::pinned(cache, address) else { return Ok(false) };
    let files = Vec::from_iter(snapshot.files().map(Path::to_owned));
    let Ok(answers) = layout::answers(&address.name, &files) else { return Ok(false) };
    snapshot.has(&Vec::from_iter(answers.into_iter().map(|(_, file)| file)))
}
