//! Writes each split with its vocabulary.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::answers::{Answers, SourceFiles};
use super::assignment::Assignment;
use super::histories::LearnerRows;
use super::leaks::{Leak, LeakAction};
use super::options::PrepareOptions;
use super::side::SideTable;
use super::taxonomy::Taxonomy;
use super::totals::Totals;
use super::{assign, members};
use crate::data::formats::Mapping;
use crate::data::options::{Inferable, SplitName, Splitting};
use crate::data::raw::RawTable;
use crate::dataset::{
    ABSENT, ByEntity, Column, ConceptSets, Layout, Split, StringTable, Vocabulary,
};
use crate::error::require;
use crate::json;
use crate::plural::count;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataSummary {
    pub simulated: bool,
    pub has_options: bool,
    pub options_are_concepts: bool,
    /// Whether any question has several members.
    pub has_members: bool,
    pub has_items: bool,
    pub has_time: bool,
    /// The latest time in the training split.
    pub last_training_time: Option<f64>,
    pub rows: BTreeMap<SplitName, usize>,
    pub learners: BTreeMap<SplitName, usize>,
    pub totals: Totals,
    pub leaks: Vec<Leak>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The column mapping, with everything that was inferred made explicit.
    pub columns: Option<Mapping>,
    pub settings: Inferable,
    /// The same for the tables of items and concepts.
    pub side: ByEntity<Option<SideTable>>,
}

impl DataSummary {
    pub fn keeps_a_leak(&self) -> bool {
        self.leaks.iter().any(|leak| leak.action == LeakAction::Kept)
    }

    /// The notes, the leaks and the warnings, as lines for the terminal.
    pub fn messages(&self) -> impl Iterator<Item = String> {
        let notes = self.notes.iter().map(|note| format!("note: {note}"));
        let leaks = self.leaks.iter().map(|leak| match leak.action {
            LeakAction::Repaired => format!("note: {}", leak.message),
            LeakAction::Kept => format!("warning: {}", leak.message),
        });
        notes.chain(leaks).chain(self.warnings.iter().map(|warning| format!("warning: {warning}")))
    }
}

/// The source row of each test row. It is kept outside the split, so that moving rows within a
/// file changes no split's hash.
pub const SOURCE_ROWS: &str = "source_rows";
/// The test rows' `columns.groups`.
pub const GROUPS: &str = "groups.json";
pub const DESCRIPTIONS: &str = "descriptions";
/// The concepts that may get a vector, in the order of a vocabulary.
pub const CONCEPT_NAMES: &str = "concepts.json";
pub const EDGES: &str = "edges.json";

/// Writes `train/`, `val/` and `test/` into `out`.
pub fn prepare(source: &SourceFiles, options: &PrepareOptions, out: &Path) -> Result<DataSummary> {
    let Answers { mut table, mut histories, leaks, mapping, settings, mut side } =
        Answers::read(source, options)?;
    let assignment = match source.candidates {
        Some(_) => Assignment::of_candidates(&table, &histories),
        None => Assignment::new(&mut table, &mut histories, options)?,
    };
    members::select(&mut table, options);
    let train_learners = assign::sample_train_learners(
        &mut table,
        &histories,
        &assignment.rows_for(SplitName::Train),
        options.train_learners,
        options.draw,
    );
    let taxonomy = source.taxonomy.map(Taxonomy::read).transpose()?;
    if let Some(taxonomy) = &taxonomy {
        taxonomy.add_genus_and_family(&mut table);
        taxonomy.add_common_names(&mut side.descriptions.names.concepts);
    }
    side.descriptions.save(&out.join(DESCRIPTIONS))?;
    json::write(&out.join(EDGES), &side.edges)?;
    let mut concepts = Vec::from_iter(side.concepts);
    concepts.sort_by(StringTable::order);
    json::write(&out.join(CONCEPT_NAMES), &concepts)?;
    let scratch = tempfile::tempdir_in(out)?;
    table.spill_to_disk(scratch.path())?;

    let mut summary = DataSummary {
        simulated: !table.columns.truth.is_empty(),
        has_options: table.layout.width > 0,
        options_are_concepts: table.layout.options_are_concepts,
        has_members: false,
        has_items: !table.columns.item.is_empty(),
        has_time: !table.columns.time.is_empty(),
        last_training_time: None,
        rows: BTreeMap::new(),
        learners: BTreeMap::new(),
        leaks,
        notes: table.notes.lines(),
        warnings: table.warnings.lines(),
        columns: mapping,
        settings,
        side: side.tables,
        totals: assignment.totals,
    };
    for &name in assignment.splits {
        let included = (histories.iter()).filter(|history| {
            name != SplitName::Train || train_learners.contains(&history.learner)
        });
        let (mut split, vocabulary, rows) =
            build_split(&table, included, &assignment.rows_for(name), &assignment.scored, name);
        if source.candidates.is_some() {
            split.make_candidates();
        }
        if name == SplitName::Train {
            summary.last_training_time = split.columns.time.iter().copied().reduce(f64::max);
        }
        let advice = match options.split {
            Splitting::Learner if histories.len() < SplitName::ALL.len() => {
                "; data.split = \"time\" holds out each learner's last answers instead"
            }
            _ => "",
        };
        require!(
            split.rows() > 0,
            "no rows are left for the {name} split: the data has {} from {}{advice}",
            count(histories.iter().map(|history| history.rows.len()).sum(), "answer"),
            count(histories.len(), "learner")
        );
        split.save(&vocabulary, &out.join(name.name()))?;
        if name == SplitName::Test {
            let numbers = rows.iter().map(|&row| table.source_rows[row as usize]);
            Column::save(&Vec::from_iter(numbers), &out.join(SOURCE_ROWS))?;
            let groups = table.groups.iter().map(|column| column.of_rows(&rows));
            json::write(&out.join(GROUPS), &Vec::from_iter(groups))?;
        }
        summary.has_members |= !split.sets.is_empty();
        summary.rows.insert(name, split.targets().count());
        summary.learners.insert(name, split.learners.len());
    }
    Ok(summary)
}

/// One split, and its rows' indices in the table. Its learners' earlier rows from earlier splits are
/// included as history, and so are those that are not `scored`, unless that is empty.
fn build_split<'a>(
    table: &RawTable,
    histories: impl Iterator<Item = &'a LearnerRows>,
    row_splits: &[SplitName],
    scored: &[bool],
    name: SplitName,
) -> (Split, Vocabulary, Vec<u32>) {
    let is_target =
        |&row: &u32| row_splits[row as usize] == name && scored.get(row as usize) != Some(&false);
    let (mut rows, mut positions, mut ends, mut learners) = (vec![], vec![], vec![], vec![]);
    for history in histories {
        let split_of = |row: u32| row_splits[row as usize];
        let Some(last) = history.rows.iter().rposition(is_target) else {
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
    columns.target.to_mut().extend(rows.iter().map(|row| u8::from(is_target(row))));
    number_quizzes(columns.quiz.to_mut(), &ends, |index| rows[index] as usize >= table.answers());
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
