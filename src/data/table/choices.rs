//! The options of each question, the right one, and the one picked.

use anyhow::Result;

use super::Slots;
use crate::data::file::{Cell, Row};
use crate::data::sheet::Sheet;
use crate::dataset::{ABSENT, NOTA, Names};
use crate::error::require;

/// Rows are padded to the widest, so one stray column must not make that huge.
const MOST_OPTIONS: usize = 1000;

pub struct Choices {
    nota_last: bool,
    /// The options of every question, if the mapping gives them.
    all_options: Option<Vec<String>>,
    /// Each row's key and pick by name, where no column lists the options.
    unlisted: Vec<[u32; 2]>,
    /// Whether some key is neither its question's concept nor "None of the Above".
    foreign_key: bool,
}

impl Choices {
    pub fn new(nota_last: bool, all_options: Option<Vec<String>>) -> Self {
        Self { nota_last, all_options, unlisted: Vec::new(), foreign_key: false }
    }

    pub fn push(
        &mut self,
        row: &Row,
        slots: &Slots,
        concept: u32,
        sheet: &mut Sheet,
    ) -> Result<()> {
        let mut id = |slot| anyhow::Ok(label(sheet, &row.read(slot, Cell::name)?));
        let key = slots.key.map(&mut id).transpose()?;
        let answer = slots.answer.filter(|_| slots.label.is_none()).map(&mut id).transpose()?;
        self.foreign_key |= key.is_some_and(|key| key != concept && sheet.labels.name(key) != NOTA);
        let Some(options_slot) = slots.options else {
            let (answer, slot) = answer.zip(slots.answer).expect("the mapping was checked");
            let (key, name) = (key.unwrap_or(concept), sheet.labels.name(answer));
            // An option that was there only because it was picked would give the answer away.
            if let Some(all) = self
                .all_options
                .as_ref()
                .filter(|all| answer != key && !all.iter().any(|option| option == name))
            {
                return Err(row.error(
                    slot,
                    &format!("`{name}` is not among `all_options` ({})", all.join("|")),
                ));
            }
            self.unlisted.push([key, answer]);
            return Ok(());
        };

        let options = self.read_options(row, options_slot, sheet)?;
        let place = |id: u32| options.iter().position(|&option| option == id);
        let not_listed = |slot: usize, id: u32, also: &str| {
            let listed: Vec<&str> = options.iter().map(|&id| sheet.labels.name(id)).collect();
            let (name, listed) = (sheet.labels.name(id), listed.join("|"));
            row.error(slot, &format!("`{name}` is not among the options ({listed}){also}"))
        };
        let key = match key.zip(slots.key) {
            Some((key, slot)) => place(key).ok_or_else(|| not_listed(slot, key, ""))?,
            None => place(concept)
                .or_else(|| options.iter().position(|&id| sheet.labels.name(id) == NOTA))
                .ok_or_else(|| {
                    let advice = format!(", nor is \"{NOTA}\"; name the right option as `key`");
                    not_listed(slots.concept, concept, &advice)
                })?,
        };
        let pick = match answer.zip(slots.answer) {
            Some((answer, slot)) => place(answer).ok_or_else(|| not_listed(slot, answer, ""))?,
            None => row.read(slots.label.expect("the mapping was checked"), |cell| {
                let (index, count) = (cell.integer()?, options.len());
                let valid = usize::try_from(index).ok().filter(|&index| index < count);
                valid.ok_or_else(|| format!("expected an index below {count}, found {index}"))
            })?,
        };
        push_question(sheet, &options, key, pick);

        if let Cell::List(truth) = row.cell(slots.truth) {
            for probability in truth {
                let probability = row.read(slots.truth, |_| probability.number())?;
                sheet.columns.truth.to_mut().push(probability as f32);
            }
        }
        Ok(())
    }

    fn read_options(&self, row: &Row, slot: usize, sheet: &mut Sheet) -> Result<Vec<u32>> {
        let names = match row.cell(slot) {
            // The spelling of the last option does not matter here, even if it is a null.
            Cell::List(cells) if self.nota_last && !cells.is_empty() => {
                let listed = cells[..cells.len() - 1].iter().map(Cell::name);
                row.read(slot, |_| listed.chain([Ok(NOTA.into())]).collect())?
            }
            _ => row.read(slot, Cell::names)?,
        };
        if !(2..=MOST_OPTIONS).contains(&names.len()) {
            let wanted = format!("2 to {MOST_OPTIONS} options, as a list or joined by `|`");
            return Err(row.error(slot, &format!("expected {wanted}, found {}", names.len())));
        }
        let mut options = Vec::with_capacity(names.len());
        for (index, name) in names.iter().enumerate() {
            let is_nota = self.nota_last && index + 1 == names.len();
            let id = label(sheet, if is_nota { NOTA } else { name });
            if options.contains(&id) {
                sheet.warnings.count(1, "{} options are listed twice in their question");
            }
            options.push(id);
        }
        Ok(options)
    }

    /// Returns the options of every question, where no column lists them.
    pub fn finish(self, sheet: &mut Sheet) -> Result<Option<Vec<String>>> {
        let all_options =
            (!self.unlisted.is_empty()).then(|| self.list_all_values(sheet)).transpose()?;
        sheet.layout.options_are_concepts = !self.foreign_key;
        if self.foreign_key {
            qualify_options(sheet);
        }
        let columns = &mut sheet.columns;
        let picks = columns.key.iter().zip(columns.label.iter());
        let correct: Vec<u8> = picks.map(|(key, label)| u8::from(key == label)).collect();
        let stated = columns.correct.iter().zip(&correct);
        sheet.warnings.count(
            stated.filter(|(stated, derived)| stated != derived).count(),
            "in {} rows `correct` contradicts the option picked; the pick is used",
        );
        columns.correct = correct.into();
        Ok(all_options)
    }

    /// Where no column lists the options, every question offers all that were picked or right.
    fn list_all_values(&self, sheet: &mut Sheet) -> Result<Vec<String>> {
        let mut options = self.unlisted.concat();
        options.extend(self.all_options.iter().flatten().map(|name| label(sheet, name)));
        options.sort_unstable();
        options.dedup();
        require!(
            options.len() <= MOST_OPTIONS,
            "`answer` has {} different values, and a question can have {MOST_OPTIONS} options; \
             name the `options` column, or name `correct` in place of `answer`",
            options.len()
        );
        options.sort_by(|&a, &b| Names::order(sheet.labels.name(a), sheet.labels.name(b)));
        let mut places = vec![0; sheet.labels.len()];
        options.iter().enumerate().for_each(|(place, &id)| places[id as usize] = place);
        for &[key, pick] in &self.unlisted {
            push_question(sheet, &options, places[key as usize], places[pick as usize]);
        }
        let unanswerable = self.all_options.is_none() && self.unlisted.iter().all(|[k, p]| k != p);
        require!(
            !unanswerable,
            "no `answer` equals its row's right option, which is the concept unless `key` names it"
        );
        Ok(options.into_iter().map(|id| sheet.labels.name(id).to_owned()).collect())
    }
}

fn label(sheet: &mut Sheet, name: &str) -> u32 {
    sheet.labels.id(if name.eq_ignore_ascii_case(NOTA) { NOTA } else { name })
}

fn push_question(sheet: &mut Sheet, options: &[u32], key: usize, pick: usize) {
    let Sheet { columns, layout, .. } = sheet;
    let width = layout.width.max(options.len());
    columns.options.reshape(layout.width, width, ABSENT);
    layout.width = width;
    let padded = options.iter().copied().chain(std::iter::repeat(ABSENT));
    columns.options.to_mut().extend(padded.take(width));
    columns.key.to_mut().push(key as u16);
    columns.label.to_mut().push(pick as u16);
}

/// Names each option for its question too, since one question's "B" is not another's.
fn qualify_options(sheet: &mut Sheet) {
    let Sheet { columns, layout, labels, items, .. } = sheet;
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
