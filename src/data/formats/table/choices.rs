//! Reads multiple-choice columns: the options, the correct one (key) and the one chosen (pick).

use anyhow::{Error, Result};

use super::indices::ColumnIndices;
use crate::data::formats::advice;
use crate::data::io::{Cell, SourceRow, means_missing};
use crate::data::raw::RawTable;
use crate::dataset::{ABSENT, NONE_OF_THE_ABOVE, StringTable};
use crate::error::require;

/// Rows are padded to the longest option list, so this bounds the memory that they take.
const MAX_OPTIONS: usize = 1000;

pub struct ChoiceReader {
    /// Whether the last option is "None of the Above", whatever its text.
    nota_last: bool,
    /// The options of every question, if the mapping gives them.
    all_options: Option<Vec<String>>,
    /// Each row's key and pick as label ids, if no column lists the options.
    unlisted: Vec<[u32; 2]>,
    /// The id of an unlisted pick of -1, and the error for it unless -1 turns out to be a key.
    unanswered: Option<(u32, Error)>,
    /// Whether some key is neither its question's concept nor "None of the Above".
    has_non_concept_key: bool,
}

impl ChoiceReader {
    pub fn new(nota_last: bool, all_options: Option<Vec<String>>) -> Self {
        Self {
            nota_last,
            all_options,
            unlisted: Vec::new(),
            unanswered: None,
            has_non_concept_key: false,
        }
    }

    pub fn push(
        &mut self,
        row: &SourceRow,
        indices: &ColumnIndices,
        concept: u32,
        table: &mut RawTable,
    ) -> Result<()> {
        let mut id = |column| match row.cell(column) {
            Cell::Empty => Err(advice::missing_value(row, column, "the cell is empty")),
            _ => Ok(intern_option(table, &row.read(column, Cell::name)?)),
        };
        let key = indices.key.map(&mut id).transpose()?;
        let answer = indices.answer.filter(|_| indices.label.is_none()).map(&mut id).transpose()?;
        self.has_non_concept_key |=
            key.is_some_and(|key| key != concept && table.labels.name(key) != NONE_OF_THE_ABOVE);
        let Some(options_column) = indices.options else {
            let key = key.unwrap_or(concept);
            // A candidate has no answer. Its key must not add an option to the other questions.
            let (answer, column) =
                answer.zip(indices.answer).unwrap_or((key, indices.key.unwrap_or(indices.concept)));
            let (name, may_be_new) =
                (table.labels.name(answer), answer == key && indices.answer.is_some());
            // Adding an option only because it was picked would leak the answer.
            if let Some(all) = self
                .all_options
                .as_ref()
                .filter(|all| !may_be_new && !all.iter().any(|option| option == name))
            {
                return Err(row.error(
                    column,
                    &format!("`{name}` is not among `all_options` ({})", all.join("|")),
                ));
            }
            self.check_present(row, indices, answer)?;
            self.unlisted.push([key, answer]);
            return Ok(());
        };

        let options = self.read_options(row, options_column, table)?;
        let index_of = |id: u32| options.iter().position(|&option| option == id);
        let not_listed = |column: usize, id: u32, also: &str| {
            let listed: Vec<&str> = options.iter().map(|&id| table.labels.name(id)).collect();
            let (name, listed) = (table.labels.name(id), listed.join("|"));
            row.error(column, &format!("`{name}` is not among the options ({listed}){also}"))
        };
        let key = match key.zip(indices.key) {
            Some((key, column)) => index_of(key).ok_or_else(|| not_listed(column, key, ""))?,
            None => index_of(concept)
                .or_else(|| {
                    options.iter().position(|&id| table.labels.name(id) == NONE_OF_THE_ABOVE)
                })
                .ok_or_else(|| {
                    let advice =
                        format!(", nor is \"{NONE_OF_THE_ABOVE}\"; name the right option as `key`");
                    not_listed(indices.concept, concept, &advice)
                })?,
        };
        let pick = match (answer.zip(indices.answer), indices.label) {
            (Some((answer, column)), _) => index_of(answer).ok_or_else(|| {
                let filter = advice::keep_rows(row, column, " is not null");
                let also =
                    if row.cell(column).is_missing() { format!("; {filter}") } else { "".into() };
                not_listed(column, answer, &also)
            })?,
            (None, Some(column)) => row.read(column, |cell| {
                let (index, count) = (cell.integer()?, options.len());
                let valid = usize::try_from(index).ok().filter(|&index| index < count);
                valid.ok_or_else(|| format!("expected an index below {count}, found {index}"))
            })?,
            (None, None) => key,
        };
        push_question(table, &options, key, pick);

        if let Cell::List(truth) = row.cell(indices.truth) {
            for probability in truth {
                let probability = row.read(indices.truth, |_| probability.number())?;
                table.columns.truth.to_mut().push(probability as f32);
            }
        }
        Ok(())
    }

    /// Keeps a missing key or pick from becoming an option, where no column lists the options.
    fn check_present(&mut self, row: &SourceRow, indices: &ColumnIndices, pick: u32) -> Result<()> {
        const ADVICE: &str = "if it is a real option, list it in `all_options`";
        let is_declared = |cell: &Cell| {
            let mut declared = self.all_options.iter().flatten();
            cell.name().is_ok_and(|name| declared.any(|option| *option == name))
        };
        for column in [indices.key, indices.answer].into_iter().flatten() {
            let cell = row.cell(column);
            if cell.is_missing()
                && !is_declared(cell)
                && let Err(problem) = cell.id()
            {
                return Err(advice::missing_value(row, column, &format!("{problem}; {ADVICE}")));
            }
            let is_first_pick = Some(column) == indices.answer && self.unanswered.is_none();
            if is_first_pick
                && matches!(cell.name().as_deref(), Ok("-1" | "-1.0"))
                && !is_declared(cell)
            {
                let problem = "-1 is never the right option, so it seems to mark a missing answer";
                let filter = advice::keep_rows(row, column, "::varchar <> '-1'");
                let error = row.error(column, &format!("{problem}; {ADVICE}; {filter}"));
                self.unanswered = Some((pick, error));
            }
        }
        Ok(())
    }

    fn read_options(
        &self,
        row: &SourceRow,
        column: usize,
        table: &mut RawTable,
    ) -> Result<Vec<u32>> {
        let names = match row.cell(column) {
            // The last option's value is ignored, so it may even be null.
            Cell::List(cells) if self.nota_last && !cells.is_empty() => {
                let listed = cells[..cells.len() - 1].iter().map(Cell::name);
                row.read(column, |_| listed.chain([Ok(NONE_OF_THE_ABOVE.into())]).collect())?
            }
            _ => row.read(column, |cell| cell.names("|"))?,
        };
        if !(2..=MAX_OPTIONS).contains(&names.len()) {
            let expected = format!("2 to {MAX_OPTIONS} options, as a list or joined by `|`");
            return Err(row.error(column, &format!("expected {expected}, found {}", names.len())));
        }
        let mut options = Vec::with_capacity(names.len());
        for (index, name) in names.iter().enumerate() {
            let is_nota = self.nota_last && index + 1 == names.len();
            let id = intern_option(table, if is_nota { NONE_OF_THE_ABOVE } else { name });
            if options.contains(&id) {
                table
                    .warnings
                    .count(1, "{} [option is|options are] listed twice in [its|their] question");
            }
            if !is_nota && means_missing(name) {
                table.warnings.count(
                    1,
                    "{} listed [option is|options are] `NA` or similar, and [is read as a real option|are read as real options]",
                );
            }
            options.push(id);
        }
        Ok(options)
    }

    /// Returns the options of every question, where no column lists them.
    pub fn finish(mut self, table: &mut RawTable) -> Result<Option<Vec<String>>> {
        let is_never_key = |id: u32| self.unlisted.iter().all(|&[key, _]| key != id);
        if let Some((_, error)) = self.unanswered.take_if(|(id, _)| is_never_key(*id)) {
            return Err(error);
        }
        let all_options =
            (!self.unlisted.is_empty()).then(|| self.infer_options(table)).transpose()?;
        table.layout.options_are_concepts = !self.has_non_concept_key;
        if self.has_non_concept_key {
            qualify_options(table);
        }
        let columns = &mut table.columns;
        let picks = columns.key.iter().zip(columns.label.iter());
        let correct: Vec<u8> = picks.map(|(key, label)| u8::from(key == label)).collect();
        let stated = columns.correct.iter().zip(&correct);
        table.warnings.count(
            stated.filter(|(stated, derived)| stated != derived).count(),
            "in {} [row|rows] `correct` contradicts the option picked; the pick is used",
        );
        columns.correct = correct.into();
        Ok(all_options)
    }

    /// If no column lists the options, every question gets all values seen as an answer or key.
    fn infer_options(&self, table: &mut RawTable) -> Result<Vec<String>> {
        let mut options = self.unlisted.concat();
        options.extend(self.all_options.iter().flatten().map(|name| intern_option(table, name)));
        options.sort_unstable();
        options.dedup();
        require!(
            options.len() <= MAX_OPTIONS,
            "`answer` has {} different values, and a question can have {MAX_OPTIONS} options; \
             name the `options` column, or name `correct` in place of `answer`",
            options.len()
        );
        options.sort_by(|&a, &b| StringTable::order(table.labels.name(a), table.labels.name(b)));
        let mut index_by_id = vec![0; table.labels.len()];
        options.iter().enumerate().for_each(|(index, &id)| index_by_id[id as usize] = index);
        for &[key, pick] in &self.unlisted {
            push_question(table, &options, index_by_id[key as usize], index_by_id[pick as usize]);
        }
        let never_correct = self.all_options.is_none() && self.unlisted.iter().all(|[k, p]| k != p);
        require!(
            !never_correct,
            "no `answer` equals its row's right option, which is the concept unless `key` names it"
        );
        Ok(options.into_iter().map(|id| table.labels.name(id).to_owned()).collect())
    }
}

fn intern_option(table: &mut RawTable, name: &str) -> u32 {
    table.labels.id(if name.eq_ignore_ascii_case(NONE_OF_THE_ABOVE) {
        NONE_OF_THE_ABOVE
    } else {
        name
    })
}

fn push_question(table: &mut RawTable, options: &[u32], key: usize, pick: usize) {
    let RawTable { columns, layout, .. } = table;
    let width = layout.width.max(options.len());
    columns.options.reshape(layout.width, width, ABSENT);
    layout.width = width;
    let padded = options.iter().copied().chain(std::iter::repeat(ABSENT));
    columns.options.to_mut().extend(padded.take(width));
    columns.key.to_mut().push(key as u16);
    columns.label.to_mut().push(pick as u16);
}

/// Prefixes each option with its question's name, since "B" means something else in each question.
fn qualify_options(table: &mut RawTable) {
    let RawTable { columns, layout, labels, items, .. } = table;
    for (row, options) in columns.options.to_mut().chunks_mut(layout.width).enumerate() {
        let question = match columns.item.get(row) {
            Some(&item) if item != ABSENT => items.name(item).to_owned(),
            _ => labels.name(columns.concept[row]).to_owned(),
        };
        for option in options.iter_mut().filter(|option| **option != ABSENT) {
            *option = labels.id(&format!("{question}: {}", labels.name(*option)));
        }
    }
}
