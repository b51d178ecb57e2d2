//! Reads the source files, and writes each split with its vocabulary.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::answer_times;
use super::assign;
use super::candidates::CandidateRows;
use super::histories::{self, LearnerRows};
use super::leaky_columns;
use super::members;
use super::options::PrepareOptions;
use super::repeats;
use super::taxonomy::{COMMON_NAMES, Taxonomy};
use crate::data::formats::Mapping;
use crate::data::options::{SplitName, Splitting};
use crate::data::raw::{RawTable, SplitHint};
use crate::dataset::{ABSENT, Column, ConceptSets, Layout, Split, Vocabulary};
use crate::error::require;
use crate::json;

pub struct SourceFiles<'a> {
    /// Each file, with the split that it was given for, if any.
    pub files: Vec<(Option<SplitName>, &'a Path)>,
    /// Questions without answers. With these, they are the only target rows.
    pub candidates: Option<&'a Path>,
    pub taxonomy: Option<&'a Path>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataSummary {
    pub simulated: bool,
    pub has_options: bool,
    pub options_are_concepts: bool,
    /// Whether any question has several members.
    pub has_members: bool,
    pub has_items: bool,
    pub has_time: bool,
    pub rows: BTreeMap<SplitName, usize>,
    pub learners: BTreeMap<SplitName, usize>,
    pub warnings: Vec<String>,
    /// The column mapping, with everything that was inferred made explicit.
    pub columns: Option<Mapping>,
}

/// The source row of each test row. It is kept outside the split, so that moving rows within a
/// file changes no split's hash.
pub const SOURCE_ROWS: &str = "source_rows";

/// Writes `train/`, `val/` and `test/` into `out`.
pub fn prepare(source: &SourceFiles, options: &PrepareOptions, out: &Path) -> Result<DataSummary> {
    let (mut table, mapping) = read(source, options)?;
    let answers = table.file_ends.last().copied().unwrap_or(0);
    let candidates = source.candidates.map(|_| CandidateRows::detach(&mut table, answers));
    let mut histories = histories::group_by_learner(&table);
    histories::check_times(&mut table, &histories);
    repeats::find_duplicates(
        &mut table,
        &mut histories,
        options.columns.drop_duplicates == Some(true),
    );
    repeats::merge_repeats(&mut table, &mut histories, options.collapse_repeats);
    repeats::check_simultaneous(&mut table, &histories);
    members::select(&mut table, options);
    let (row_splits, split_names) = if let Some(candidates) = candidates {
        histories = candidates.attach(&mut table, histories);
        let mut row_splits = vec![SplitName::Val; answers];
        row_splits.resize(table.rows(), SplitName::Test);
        (row_splits, &[SplitName::Test][..])
    } else if options.test_only {
        (vec![SplitName::Test; table.rows()], &[SplitName::Test][..])
    } else {
        (assign::assign_splits(&mut table, &histories, options)?, &SplitName::ALL[..])
    };
    assign::sample_learners(&table, &mut histories, &row_splits, options.max_learners.as_usize());
    let train_learners =
        assign::sample_train_learners(&mut table, &histories, &row_splits, options.train_learners);
    let taxonomy = source.taxonomy.map(Taxonomy::read).transpose()?;
    taxonomy.iter().for_each(|taxonomy| taxonomy.add_genus_and_family(&mut table));
    json::write(
        &out.join(COMMON_NAMES),
        &taxonomy.as_ref().map(Taxonomy::common_names).unwrap_or_default(),
    )?;
    let scratch = tempfile::tempdir_in(out)?;
    table.spill_to_disk(scratch.path())?;

    let mut summary = DataSummary {
        simulated: !table.columns.truth.is_empty(),
        has_options: table.layout.width > 0,
        options_are_concepts: table.layout.options_are_concepts,
        has_members: false,
        has_items: !table.columns.item.is_empty(),
        has_time: !table.columns.time.is_empty(),
        rows: BTreeMap::new(),
        learners: BTreeMap::new(),
        warnings: table.warnings.lines(),
        columns: mapping,
    };
    for &name in split_names {
        let included = (histories.iter()).filter(|history| {
            name != SplitName::Train || train_learners.contains(&history.learner)
        });
        let (mut split, vocabulary, rows) = build_split(&table, included, &row_splits, name);
        if source.candidates.is_some() {
            split.make_candidates();
        }
        let advice = match options.split {
            Splitting::Learner if histories.len() < SplitName::ALL.len() => {
                "; data.split = \"time\" holds out each learner's last answers instead"
            }
            _ => "",
        };
        require!(
            split.rows() > 0,
            "no rows are left for the {name} split: the data has {} answers from {} learners{advice}",
            histories.iter().map(|history| history.rows.len()).sum::<usize>(),
            histories.len()
        );
        split.save(&vocabulary, &out.join(name.name()))?;
        match name {
            SplitName::Train => {
                summary.warnings.extend(leaky_columns::warnings(&split));
                summary.warnings.extend(answer_times::warning(&split));
            }
            SplitName::Val => {}
            SplitName::Test => {
                let numbers = rows.iter().map(|&row| table.source_rows[row as usize]);
                Column::save(&Vec::from_iter(numbers), &out.join(SOURCE_ROWS))?;
            }
        }
        summary.has_members |= !split.sets.is_empty();
        summary.rows.insert(name, split.targets().count());
        summary.learners.insert(name, split.learners.len());
    }
    Ok(summary)
}

/// Reads every file into one table. Also returns the resolved mapping, if the format has one.
fn read(source: &SourceFiles, options: &PrepareOptions) -> Result<(RawTable, Option<Mapping>)> {
    let mut table = RawTable::default();
    let mut reader = options.format.reader(&options.columns);
    for shards in source.files.chunk_by(|a, b| a.0 == b.0) {
        let (start, (name, path)) = (table.rows(), shards[0]);
        for (_, shard) in shards {
            reader.read(shard, name, &mut table)?;
        }
        // A folder is a query's result, whose path in the cache means nothing to the user.
        let file = if path.is_dir() { Path::new("the result of `data.query`") } else { path };
        let may_be_empty = source.candidates.is_some();
        require!(table.rows() > start || may_be_empty, "{} holds no answers", file.display());
        require!(table.rows() < ABSENT as usize, "there are more than {ABSENT} answers");
        let unnumbered = table.source_rows.len() - start..table.rows() - start;
        table.source_rows.extend(unnumbered.map(|number| number as u32));
        // A training file may mark its own folds or validation rows, so its hints are kept.
        if let Some(name @ (SplitName::Val | SplitName::Test)) = name {
            let hints = &mut table.split_hints[start..];
            if options.columns.split.is_some() && !options.test_only {
                let differs =
                    |hint: &&SplitHint| matches!(hint, SplitHint::Named(split) if *split != name);
                let text =
                    format!("{{}} rows of the `{name}` file name another split, which is ignored");
                table.warnings.count(hints.iter().filter(differs).count(), &text);
            }
            hints.fill(SplitHint::Named(name));
        }
        table.file_ends.push(table.rows());
    }
    if let Some(path) = source.candidates {
        let answers = table.rows();
        reader.read_candidates(path, &mut table)?;
        require!(table.rows() > answers, "{} holds no candidates", path.display());
    }
    let mapping = reader.finish(&mut table)?;
    Ok((table, mapping))
}

/// One split, and its rows' indices in the table. Its learners' earlier rows from earlier splits are
/// included as history.
fn build_split<'a>(
    table: &RawTable,
    histories: impl Iterator<Item = &'a LearnerRows>,
    row_splits: &[SplitName],
    name: SplitName,
) -> (Split, Vocabulary, Vec<u32>) {
    let (mut rows, mut positions, mut ends, mut learners) = (vec![], vec![], vec![], vec![]);
    for history in histories {
        let split_of = |row: u32| row_splits[row as usize];
        let Some(last) = history.rows.iter().rposition(|&row| split_of(row) == name) else {
            continue;
        };
        for (position, &row) in (0..).zip(&history.rows[..=last]) {
            if split_of(row) <= name {
                rows.push(row);
                positions.push(position);
            }
        }
        ends.push(rows.len() as u32);
        learners.push(table.learners.name(history.learner));
    }

    let mut columns = table.columns.gather(&rows);
    columns.position = positions.into();
    columns
        .target
        .to_mut()
        .extend(rows.iter().map(|&row| u8::from(row_splits[row as usize] == name)));
    let answers = table.file_ends.last().copied().unwrap_or(0);
    number_quizzes(columns.quiz.to_mut(), &ends, |index| rows[index] as usize >= answers);
    let option_count = |options: &[u32]| options.iter().filter(|&&option| option != ABSENT).count();
    let width =
        columns.options.chunks(table.layout.width.max(1)).map(option_count).max().unwrap_or(0);
    columns.options.reshape(table.layout.width, width, ABSENT);

    let (concept, options) = (columns.concept.to_mut(), columns.options.to_mut());
    let mut pairs = members::pairs(table, concept);
    let (concepts, options) = if table.layout.options_are_concepts {
        let names = table.labels.compact(&mut [concept, &mut pairs, options]);
        (names.iter().collect(), names)
    } else {
        (table.labels.compact(&mut [concept, &mut pairs]), table.labels.compact(&mut [options]))
    };
    let items = table.items.compact(&mut [columns.item.to_mut()]);
    let tags = table.tags.compact(&mut [columns.tags.to_mut()]);
    let vocabulary = Vocabulary { concepts, options, items, tags };
    let split = Split {
        layout: Layout { width, ..table.layout.clone() },
        learners: learners.into_iter().collect(),
        ends: ends.into(),
        columns,
        sets: ConceptSets::from_iter(pairs.as_chunks().0.iter().copied()),
        known: vocabulary.sizes(),
    };
    (split, vocabulary, rows)
}

/// Replaces each quiz id by the number of earlier quizzes in the learner's history.
fn number_quizzes(quizzes: &mut [u32], ends: &[u32], is_candidate: impl Fn(usize) -> bool) {
    let mut start = 0;
    for &end in ends {
        let end = quizzes.len().min(end as usize);
        // The id and the number of the last answer's quiz.
        let mut last = None;
        for (row, quiz) in (start..).zip(&mut quizzes[start..end]) {
            let number = last.map_or(0, |(id, number)| number + u32::from(id != *quiz));
            if !is_candidate(row) {
                last = Some((*quiz, number));
            }
            *quiz = number;
        }
        start = end;
    }
}
