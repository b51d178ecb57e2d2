//! Applies the protocol: which split each row is in, and which rows are scored.

use std::borrow::Cow;

use anyhow::Result;

use super::histories::LearnerRows;
use super::options::{PrepareOptions, Refit};
use super::totals::Totals;
use super::{assign, calendar, cold_start, rotation};
use crate::data::options::SplitName::{self, Test, Train, Val};
use crate::data::options::Splitting;
use crate::data::raw::RawTable;

pub struct Assignment {
    /// The splits to write.
    pub splits: &'static [SplitName],
    /// Whether each row is a target in its split. Empty if all are.
    pub scored: Vec<bool>,
    pub totals: Totals,
    rows: Vec<SplitName>,
    refit: Option<Refit>,
}

impl Assignment {
    /// Also removes from `histories` the rows that no split may have.
    pub fn new(
        table: &mut RawTable,
        histories: &mut Vec<LearnerRows>,
        options: &PrepareOptions,
    ) -> Result<Self> {
        let (limit, refit) = (options.max_learners.as_usize(), options.refit);
        let rows = match options.split {
            _ if options.test_only => vec![Test; table.rows()],
            _ if options.rotate => {
                // Every fold must have the same sample.
                assign::sample_learners(table, histories, &vec![Train; table.rows()], limit);
                rotation::assign(table, histories, options)?
            }
            Splitting::Date => calendar::assign(table, histories, options.cutoffs)?,
            _ => assign::assign_splits(table, histories, options)?,
        };
        assign::sample_learners(table, histories, &rows, limit);
        let totals = Totals::of(table, histories);

        let entity =
            options.split.held_out_entity().filter(|_| refit.is_none() && !options.test_only);
        let scored = entity.map(|entity| cold_start::hold_out(entity, table, histories, &rows));
        let splits: &[_] = match refit {
            Some(_) => &[Train, Val],
            None if options.test_only || (options.rotate && options.fold.is_none()) => &[Test],
            None => &SplitName::ALL,
        };
        Ok(Self { splits, scored: scored.transpose()?.unwrap_or_default(), totals, rows, refit })
    }

    /// The candidates are the test rows, and the answers their history.
    pub fn of_candidates(table: &RawTable, histories: &[LearnerRows]) -> Self {
        let mut rows = vec![Val; table.answers()];
        rows.resize(table.rows(), Test);
        let totals = Totals::of(table, histories);
        Self { splits: &[Test], scored: Vec::new(), totals, rows, refit: None }
    }

    /// The split of each row, as the split `name` sees it.
    pub fn rows_for(&self, name: SplitName) -> Cow<'_, [SplitName]> {
        let Some(refit) = self.refit.filter(|_| name == Train) else { return (&self.rows).into() };
        let is_kept_out = |&split: &SplitName| split == Val && refit == Refit::AllButValidation;
        self.rows.iter().map(|split| if is_kept_out(split) { Val } else { Train }).collect()
    }
}
