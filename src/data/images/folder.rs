//! Finds the image file of each item.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::error::require;
use crate::files;

const EXTENSIONS: [&str; 5] = ["jpg", "jpeg", "jfif", "png", "webp"];

/// The image files below a folder, by each name that an item may have for them.
pub struct ImageFolder {
    files: Vec<PathBuf>,
    /// Indices into `files`, by path and then by file name, each with and without its extension.
    by_name: [FxHashMap<String, Vec<usize>>; 4],
}

impl ImageFolder {
    pub fn list(folder: &Path) -> Result<Self> {
        let mut files = files::list_recursive(folder)?;
        files.retain(|file| {
            let is_hidden = file.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            let is_image = |end: &std::ffi::OsStr| {
                EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known))
            };
            !is_hidden && file.extension().is_some_and(is_image)
        });
        require!(!files.is_empty(), "{} holds no JPEG, PNG or WebP files", folder.display());
        let spellings: [fn(&Path) -> PathBuf; 4] = [
            Path::to_owned,
            |file| file.with_extension(""),
            |file| file.file_name().unwrap_or_default().into(),
            |file| file.file_stem().unwrap_or_default().into(),
        ];
        let by_name = spellings.map(|spell| {
            let mut names = FxHashMap::<_, Vec<_>>::default();
            for (index, file) in files.iter().enumerate() {
                names.entry(spell(file).to_string_lossy().into_owned()).or_default().push(index);
            }
            names
        });
        Ok(Self { files, by_name })
    }

    /// The relative path of an item's file. Fails if several files match equally well.
    pub fn find(&self, item: &str) -> Result<Option<&Path>> {
        let Some(matches) = self.by_name.iter().find_map(|names| names.get(item)) else {
            return Ok(None);
        };
        let file = |index: usize| &self.files[matches[index]];
        require!(
            matches.len() == 1,
            "the item `{item}` matches both {} and {} in `data.images`; remove one, or give items their paths",
            file(0).display(),
            file(1).display()
        );
        Ok(Some(file(0)))
    }

    pub fn example(&self) -> &Path {
        &self.files[0]
    }
}
