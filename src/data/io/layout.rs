//! Identifies a data set's files by name, at any depth of its folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::data::options::SplitName;
use crate::dataset::StringTable;
use crate::error::{bad_input, hint, require};

/// The folders of the CleverBirds layout.
pub const ANSWERS: &str = "participant_data";
pub const IMAGES: &str = "image_features";

/// The column in which the simulator records each option's true probability.
pub const TRUE_PROBABILITIES: &str = "simulated_probabilities";

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

pub fn is_npz(file: &Path) -> bool {
    has_extension(file, "npz")
}

/// Puts `part-2` before `part-10`.
fn sorted_naturally(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    files.sort_by(|a, b| {
        StringTable::order(a.as_os_str().as_encoded_bytes(), b.as_os_str().as_encoded_bytes())
    });
    files
}

/// The split of `train.parquet`, `train-00000-of-00002.parquet`, `train/0.parquet` or
/// `split=train/0.parquet`, and the folder that holds it and the other splits.
fn split_of(file: &Path) -> Option<(SplitName, &Path)> {
    let stem = file.file_stem()?.to_str()?;
    let (word, rest) = stem.split_at(stem.find(['-', '_', '.']).unwrap_or(stem.len()));
    // The Hub's `datasets` library may end a shard's name with a hash.
    let is_hashed = |(start, end): &(&str, &str)| {
        start.contains("-of-") && end.chars().all(|c| c.is_ascii_hexdigit())
    };
    let rest = rest.rsplit_once('-').filter(is_hashed).map_or(rest, |(start, _)| start);
    let is_shard_number = rest.replace("of", "").chars().all(|c| !c.is_alphabetic());
    let folder = file.parent()?;
    match SplitName::named(word).filter(|_| is_shard_number) {
        Some(split) => Some((split, folder)),
        None => {
            let name = folder.file_name()?.to_str()?.rsplit('=').next()?;
            Some((SplitName::named(name)?, folder.parent()?))
        }
    }
}

/// The parquet files of answers, each with its split. `location` names the data set in errors.
pub fn answers(location: &str, files: &[PathBuf]) -> Result<Vec<(SplitName, PathBuf)>> {
    let parquet = sorted_naturally(
        files.iter().filter(|file| has_extension(file, "parquet")).cloned().collect(),
    );
    let mut found: Vec<_> =
        parquet.iter().filter_map(|file| Some((split_of(file)?, file))).collect();
    let is_standard = |folder: &Path| folder.iter().any(|part| part == ANSWERS);
    if found.iter().any(|((_, folder), _)| is_standard(folder)) {
        found.retain(|((_, folder), _)| is_standard(folder));
    }
    let folders: BTreeSet<&Path> = found.iter().map(|((_, folder), _)| *folder).collect();
    require!(
        folders.len() < 2,
        "{location} has answers in each of {folders:?}; give the one to use as `data.path`"
    );
    require!(
        found.iter().any(|((split, _), _)| *split == SplitName::Train),
        "{location} has no {ANSWERS}/train.parquet, nor such a file elsewhere; give their folder as `data.path`, or read other files with `data.format = \"table\"`"
    );
    found.sort_by_key(|((split, _), _)| *split);
    Ok(found.into_iter().map(|((split, _), file)| (split, file.clone())).collect())
}

/// The value of the `KEY=VALUE` folder that gives a file's split. The key is `column`, or else
/// `split` or any key whose value names a split.
fn partition_of<'a>(file: &'a Path, column: Option<&str>) -> Option<&'a str> {
    let mut pairs = file.parent()?.iter().filter_map(|folder| folder.to_str()?.split_once('='));
    let gives_split = |&(key, value): &(&str, &str)| {
        key.eq_ignore_ascii_case(column.unwrap_or("split"))
            || (column.is_none() && SplitName::named(value).is_some())
    };
    pairs.find(gives_split).map(|(_, value)| value)
}

/// Each split's files, if a folder has several partitions such as `split=test/`. `column` is the
/// mapping's `split`.
pub fn partitions(
    location: &str,
    files: &[PathBuf],
    column: Option<&str>,
) -> Result<Option<BTreeMap<SplitName, Vec<PathBuf>>>> {
    let values: BTreeSet<_> = files.iter().map(|file| partition_of(file, column)).collect();
    if values.len() < 2 {
        return Ok(None);
    }
    let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in files {
        let split = partition_of(file, column).and_then(SplitName::named).ok_or_else(|| {
            let file = file.display();
            bad_input!("{location} is partitioned by split, but {file} is not in a partition named train, val or test")
        })?;
        partitions.entry(split).or_default().push(file.clone());
    }
    Ok(Some(partitions))
}

/// The shards of one table: a file, or a folder's files, which must all have one extension.
pub fn shards(location: &str, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let extensions: BTreeSet<_> =
        files.iter().map(|file| file.extension().unwrap_or_default()).collect();
    require!(
        extensions.len() == 1,
        "{location} has files of several types, {extensions:?}, so they cannot be the shards of one table"
    );
    let splits: BTreeSet<_> = files.iter().filter_map(|file| Some(split_of(file)?.0)).collect();
    require!(
        splits.len() < 2,
        "{location} is a folder with several splits in it; give each as `train`, `val` or `test`"
    );
    Ok(sorted_naturally(files.to_vec()))
}

/// One backbone's NPZ files. A backbone is the files whose paths differ only in a trailing number.
/// If `backbone` is not part of any such path, it is returned as the name of an array to look for.
pub fn image_features(
    location: &str,
    files: &[PathBuf],
    backbone: Option<&str>,
) -> Result<(Vec<PathBuf>, Option<String>)> {
    let mut backbones: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    // A location that is a single file lists it as the empty path.
    for file in files.iter().filter(|file| is_npz(file) || file.as_os_str().is_empty()) {
        let stem = file.with_extension("").to_string_lossy().replace("-of-", "-");
        let name = stem.trim_end_matches(|c: char| c.is_ascii_digit() || "-_/".contains(c));
        // The digits of `resnet50.npz` are part of its name, and those of `chunk_50.npz` are not.
        let backbone_name =
            stem[name.len()..].find(['-', '_', '/']).map_or(name, |end| &stem[..name.len() + end]);
        backbones.entry(backbone_name.to_owned()).or_default().push(file.clone());
    }
    require!(
        !backbones.is_empty(),
        "{location} has no NPZ files; `data.image_features` names their folder"
    );
    let names: Vec<String> = backbones.keys().cloned().collect();
    let mut array = backbone.map(str::to_owned);
    if let Some(requested) = backbone {
        let matches = |name: &String| name.to_lowercase().contains(&requested.to_lowercase());
        if names.iter().any(matches) {
            backbones.retain(|name, _| matches(name));
            array = None;
        }
        require!(
            array.is_none() || backbones.len() == 1,
            "{location} has no backbone `{requested}` (`data.backbone`); {}",
            hint(requested, &names)
        );
    }
    require!(
        backbones.len() == 1,
        "{location} has several sets of image features, {names:?}; set `data.backbone` to a substring of one name"
    );
    Ok((sorted_naturally(backbones.into_values().flatten().collect()), array))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(names: &str) -> Vec<PathBuf> {
        names.split(' ').map(PathBuf::from).collect()
    }

    #[test]
    fn answers_are_found_as_files_or_shards_at_any_depth() {
        let files = paths(
            "a/test/0.parquet a/train-10-of-11.parquet a/train-9-of-11.parquet a/validation.parquet a/train_notes.parquet",
        );
        let expected = [SplitName::Train, SplitName::Train, SplitName::Val, SplitName::Test]
            .into_iter()
            .zip([2, 1, 3, 0].map(|at| files[at].clone()));
        assert_eq!(answers("", &files).unwrap(), expected.collect::<Vec<_>>());
        assert_eq!(
            answers("", &paths("old/train.parquet x/participant_data/train.parquet"))
                .unwrap()
                .len(),
            1
        );
        assert!(answers("", &paths("old/train.parquet new/train.parquet")).is_err());
    }

    #[test]
    fn a_backbone_is_chosen_by_a_substring_of_its_path() {
        let files =
            paths("f/dinov2/chunk_10.npz f/dinov2/chunk_2.npz f/resnet50_0.npz f/resnet101_0.npz");
        assert_eq!(
            image_features("", &files, Some("DINO")).unwrap(),
            (paths("f/dinov2/chunk_2.npz f/dinov2/chunk_10.npz"), None)
        );
        assert_eq!(
            image_features("", &files, Some("resnet50")).unwrap().0,
            paths("f/resnet50_0.npz")
        );
        assert!(
            [None, Some("resnet"), Some("clip")]
                .iter()
                .all(|&requested| image_features("", &files, requested).is_err())
        );
        assert_eq!(
            image_features("", &files[..2], Some("clip")).unwrap().1.as_deref(),
            Some("clip")
        );
    }
}
