//! Reads the source files into learners' histories, with their leaks repaired.

use std::path::Path;

use anyhow::Result;

use super::candidates::CandidateRows;
use super::histories::{self, LearnerRows};
use super::leaks::copies::Merger;
use super::leaks::{Leak, LeakAction, extra_columns, overlap, pauses, rounded_ids};
use super::options::PrepareOptions;
use super::shown_times::{self, Durations};
use super::side::{SideFiles, SideInformation};
use crate::data::formats::{ColumnNames, Mapping};
use crate::data::io::{DataFile, LegacyEncoding};
use crate::data::options::{Inferable, SplitName};
use crate::data::raw::{RawTable, SplitHint};
use crate::dataset::ABSENT;
use crate::error::require;

#[derive(Default)]
pub struct SourceFiles<'a> {
    /// Each file, with the split that it was given for, if any.
    pub files: Vec<(Option<SplitName>, &'a Path)>,
    /// Questions without answers. With these, they are the only target rows.
    pub candidates: Option<&'a Path>,
    pub taxonomy: Option<&'a Path>,
    pub side: SideFiles<'a>,
}

pub struct Answers {
    pub table: RawTable,
    pub histories: Vec<LearnerRows>,
    pub leaks: Vec<Leak>,
    /// With `settings`, what reads another file in the same way. `None` if the format has no mapping.
    pub mapping: Option<Mapping>,
    pub settings: Inferable,
    pub side: SideInformation,
}

impl Answers {
    pub fn read(source: &SourceFiles, options: &PrepareOptions) -> Result<Self> {
        let mut answers = Self::read_rows(source, options)?;
        if !options.finds_leaks {
            return Ok(answers);
        }
        let leaks = extra_columns::find(
            &answers.table,
            &answers.histories,
            &options.columns,
            &options.side,
        );
        // Reading again makes sure that a saved model's mapping gives just what it was trained on.
        if leaks.iter().any(|leak| leak.action == LeakAction::Repaired) {
            let mut options = options.clone();
            for leak in &leaks {
                leak.apply(&mut options.columns, &mut options.settings);
                options.side.values_mut().for_each(|table| leak.apply_to_side(table));
            }
            drop(answers);
            answers = Self::read_rows(source, &options)?;
        }
        answers.leaks.extend(leaks);
        Ok(answers)
    }

    /// Repairs all but the additional columns.
    fn read_rows(source: &SourceFiles, options: &PrepareOptions) -> Result<Self> {
        let (given, detects) = (&options.columns, options.finds_leaks);
        let mut settings = options.settings.clone();
        let (mut table, mapping) = read_files(source, options, &mut settings)?;
        let rounded = rounded_ids::check(&table, given)?;
        let candidates = source.candidates.map(|_| CandidateRows::detach(&mut table));
        let mut histories = histories::group_by_learner(&table);
        histories::check_times(&mut table, &histories);

        let mut leaks = Vec::new();
        Merger { table: &mut table, histories: &mut histories, detects, leaks: &mut leaks }
            .run(given.drop_duplicates, &settings)?;
        leaks.extend(overlap::check(&table, &histories, given.drop_duplicates == Some(false))?);
        let reading = (given, settings.encoding.as_deref());
        let side = SideInformation::join(
            source.side,
            &options.side,
            reading,
            detects,
            &mut table,
            &mut histories,
        )?;
        if let Some(candidates) = candidates {
            histories = candidates.attach(&mut table, histories);
        }
        let mut answers = Self { table, histories, leaks, mapping, settings, side };
        answers.settle_times(given, detects);

        let Self { leaks, mapping, settings, .. } = &mut answers;
        let mut unused = Mapping::default();
        leaks.iter().for_each(|leak| leak.apply(mapping.as_mut().unwrap_or(&mut unused), settings));
        leaks.extend(rounded);
        Ok(answers)
    }

    /// Makes each row's time that at which its question was shown.
    fn settle_times(&mut self, given: &Mapping, detects: bool) {
        let Self { table, histories, leaks, mapping, settings, .. } = self;
        if table.columns.time.is_empty() {
            return;
        }
        let name = given.clock().map_or("time", String::as_str);
        let is_mapped = given.time.is_none() && given.answered.is_some();
        let mut are_answer_times = is_mapped || settings.answer_times == Some(true);
        if !are_answer_times
            && detects
            && let Some(mut finding) = pauses::find(table, histories, name)
        {
            if !given.trusts(name) && (mapping.is_none() || settings.answer_times.is_some()) {
                finding.overrule = "data.answer_times = false".into();
            }
            are_answer_times = !given.trusts(name) && settings.answer_times.is_none();
            leaks.push(finding.repair("it is read as `answered`", !are_answer_times));
        }
        if !are_answer_times {
            return;
        }

        let column =
            table.layout.after.iter().position(|name| Some(name) == given.duration.as_ref());
        let mut durations = column.and_then(|column| match given.duration_unit {
            Some(unit) => Some(Durations { column, unit }),
            None => detects.then(|| Durations::infer(table, histories, column))?,
        });
        let shown = shown_times::derive(table, histories, durations).into();
        let answered = std::mem::replace(&mut table.columns.time, shown);
        // Durations that are capped, or on another clock, leave some of the answer in the pause.
        if durations.is_some() && detects && pauses::find(table, histories, name).is_some() {
            (table.columns.time, durations) = (answered, None);
            table.columns.time = shown_times::derive(table, histories, None).into();
        }
        if let (Some(mapping), Some(duration)) = (mapping, &given.duration) {
            mapping.duration_unit = durations.map(|durations| durations.unit);
            let text = format!(
                "`{duration}` does not show when each question appeared, so `{name}` is used alone"
            );
            table.notes.count(usize::from(detects && durations.is_none()), &text);
        }
    }
}

/// Reads every file into one table. Also returns the resolved mapping, if the format has one.
fn read_files(
    source: &SourceFiles,
    options: &PrepareOptions,
    settings: &mut Inferable,
) -> Result<(RawTable, Option<Mapping>)> {
    let encoding = LegacyEncoding::new(settings.encoding.as_deref());
    let mut table = RawTable::default();
    let mut reader = options.format.reader(&options.columns);
    for shards in source.files.chunk_by(|a, b| a.0 == b.0) {
        let (start, (name, path)) = (table.rows(), shards[0]);
        for (_, shard) in shards {
            reader.read(DataFile::new(shard, &encoding), name, &mut table)?;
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
                let text = format!(
                    "{{}} [row|rows] of the `{name}` file [names|name] another split, which is ignored"
                );
                table.notes.count(hints.iter().filter(differs).count(), &text);
            }
            hints.fill(SplitHint::Named(name));
        }
        table.file_ends.push(table.rows());
    }
    if let Some(path) = source.candidates {
        let answers = table.rows();
        let is_queried = source.files.iter().any(|(_, file)| file.is_dir());
        let names = if is_queried { ColumnNames::Own } else { ColumnNames::Mapped };
        reader.read_candidates(DataFile::new(path, &encoding), names, &mut table)?;
        require!(table.rows() > answers, "{} holds no candidates", path.display());
    }
    let mapping = reader.finish(&mut table, &mut settings.time_unit)?;
    settings.encoding = encoding.name();
    Ok((table, mapping))
}
