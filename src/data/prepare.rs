//! From source files to the three splits on disk.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::config::{SplitName, Splitting};
use super::mapping::Mapping;
use super::sheet::{Given, Sheet};
use super::table::TableReader;
use super::taxonomy::{COMMON_NAMES, Taxonomy};
use super::tracks::{self, Track};
use super::{assign, sequences};
use crate::config::Limit;
use crate::dataset::{ABSENT, Layout, Split, Vocabulary};
use crate::error::require;
use crate::json;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    Table(Mapping),
    Cleverbirds(Mapping),
    Sequences,
}

/// All that decides the splits, besides the files' content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrepareOptions {
    pub reader: Reader,
    pub collapse_repeats: bool,
    pub split: Splitting,
    pub fold: Option<u16>,
    pub folds: Option<usize>,
    pub max_learners: Limit,
    /// Split nothing: every row is a test row.
    pub whole: bool,
}

pub struct SourceFiles<'a> {
    /// Each with the split that it is given for, if any.
    pub files: Vec<(Option<SplitName>, &'a Path)>,
    pub taxonomy: Option<&'a Path>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataSummary {
    pub simulated: bool,
    pub has_options: bool,
    pub options_are_concepts: bool,
    pub rows: BTreeMap<SplitName, usize>,
    pub learners: BTreeMap<SplitName, usize>,
    pub warnings: Vec<String>,
    /// The table's columns, with all that was inferred about them spelled out.
    pub columns: Option<Mapping>,
}

/// Writes `train/`, `val/` and `test/` into `out`.
pub fn prepare(source: &SourceFiles, recipe: &PrepareOptions, out: &Path) -> Result<DataSummary> {
    let mut sheet = read(source, &recipe.reader)?;
    let mut tracks = tracks::tracks(&sheet);
    tracks::count_duplicates(&mut sheet, &tracks);
    tracks::merge_repeats(&mut sheet, &mut tracks, recipe.collapse_repeats);
    let (roles, wanted) = if recipe.whole {
        (vec![SplitName::Test; sheet.rows()], &[SplitName::Test][..])
    } else {
        (assign::roles(&mut sheet, &tracks, recipe)?, &SplitName::ALL[..])
    };
    assign::sample(&sheet, &mut tracks, &roles, recipe.max_learners.as_usize());
    let taxonomy = source.taxonomy.map(Taxonomy::read).transpose()?;
    taxonomy.iter().for_each(|taxonomy| taxonomy.add_ranks(&mut sheet));
    json::write(
        &out.join(COMMON_NAMES),
        &taxonomy.as_ref().map(Taxonomy::common_names).unwrap_or_default(),
    )?;
    let scratch = tempfile::tempdir_in(out)?;
    sheet.shrink(scratch.path())?;

    let mut summary = DataSummary {
        simulated: !sheet.columns.truth.is_empty(),
        has_options: sheet.layout.width > 0,
        options_are_concepts: sheet.layout.options_are_concepts,
        rows: BTreeMap::new(),
        learners: BTreeMap::new(),
        warnings: sheet.warnings.lines(),
        columns: sheet.mapping.take(),
    };
    for &role in wanted {
        let (split, vocabulary) = extract(&sheet, &tracks, &roles, role);
        require!(
            split.rows() > 0,
            "no rows are left for the {role} split: the data has {} answers from {} learners",
            tracks.iter().map(|track| track.rows.len()).sum::<usize>(),
            tracks.len()
        );
        split.save(&vocabulary, &out.join(role.name()))?;
        summary.rows.insert(role, split.targets().count());
        summary.learners.insert(role, split.learners.len());
    }
    Ok(summary)
}

/// Checks that a table has the mapping's columns, without reading its rows.
pub fn check_columns(path: &Path, mapping: &Mapping) -> Result<()> {
    TableReader::new(mapping, false).check(path)
}

fn read(source: &SourceFiles, reader: &Reader) -> Result<Sheet> {
    let mut sheet = Sheet::default();
    let mut table = match reader {
        Reader::Table(mapping) => Some(TableReader::new(mapping, false)),
        Reader::Cleverbirds(mapping) => Some(TableReader::new(mapping, true)),
        Reader::Sequences => None,
    };
    for shards in source.files.chunk_by(|a, b| a.0 == b.0) {
        let (start, (role, path)) = (sheet.rows(), shards[0]);
        for (_, shard) in shards {
            match &mut table {
                Some(table) => table.read(shard, &mut sheet)?,
                None => sequences::read(shard, role, &mut sheet)?,
            }
        }
        require!(sheet.rows() > start, "{} holds no answers", path.display());
        require!(sheet.rows() < ABSENT as usize, "there are more than {ABSENT} answers");
        // A training file may mark folds, or validation rows, of its own.
        if let Some(role @ (SplitName::Val | SplitName::Test)) = role {
            sheet.given[start..].fill(Given::SplitName(role));
        }
        sheet.file_ends.push(sheet.rows());
    }
    table.map_or(Ok(()), |table| table.finish(&mut sheet))?;
    Ok(sheet)
}

/// The rows of one role, after whatever their learners answered earlier in the splits before it.
fn extract(
    sheet: &Sheet,
    tracks: &[Track],
    roles: &[SplitName],
    role: SplitName,
) -> (Split, Vocabulary) {
    let (mut rows, mut positions, mut ends, mut learners) = (vec![], vec![], vec![], vec![]);
    for track in tracks {
        let role_of = |row: u32| roles[row as usize];
        let Some(last) = track.rows.iter().rposition(|&row| role_of(row) == role) else { continue };
        for (position, &row) in (0..).zip(&track.rows[..=last]) {
            if role_of(row) <= role {
                rows.push(row);
                positions.push(position);
            }
        }
        ends.push(rows.len() as u32);
        learners.push(sheet.learners.name(track.learner));
    }

    let mut columns = sheet.columns.gather(&rows);
    columns.position = positions.into();
    columns.target.to_mut().extend(rows.iter().map(|&row| u8::from(roles[row as usize] == role)));
    number_quizzes(columns.quiz.to_mut(), &ends);
    let shown = |options: &[u32]| options.iter().filter(|&&option| option != ABSENT).count();
    let width = columns.options.chunks(sheet.layout.width.max(1)).map(shown).max().unwrap_or(0);
    columns.options.reshape(sheet.layout.width, width, ABSENT);

    let (concept, options) = (columns.concept.to_mut(), columns.options.to_mut());
    let (concepts, options) = if sheet.layout.options_are_concepts {
        let names = sheet.labels.compact(&mut [concept, options]);
        (names.iter().collect(), names)
    } else {
        (sheet.labels.compact(&mut [concept]), sheet.labels.compact(&mut [options]))
    };
    let items = sheet.items.compact(&mut [columns.item.to_mut()]);
    let tags = sheet.tags.compact(&mut [columns.tags.to_mut()]);
    let vocabulary = Vocabulary { concepts, options, items, tags };
    let split = Split {
        layout: Layout { width, ..sheet.layout.clone() },
        learners: learners.into_iter().collect(),
        ends: ends.into(),
        columns,
        known: vocabulary.sizes(),
    };
    (split, vocabulary)
}

/// Replaces each quiz's id by the number of quizzes that its learner began before it.
fn number_quizzes(quizzes: &mut [u32], ends: &[u32]) {
    let mut start = 0;
    for &end in ends {
        let history = quizzes.get_mut(start..end as usize).unwrap_or_default();
        (0..).zip(history.chunk_by_mut(|a, b| a == b)).for_each(|(number, quiz)| quiz.fill(number));
        start = end as usize;
    }
}

#[cfg(test)]
mod tests;
