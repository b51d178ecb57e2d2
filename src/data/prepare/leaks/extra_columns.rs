//! Finds the additional columns that leak, and says what is to be done with each.

use std::cell::LazyCell;

use super::baseline::Baseline;
use super::column::{Column, Role};
use super::leak::{Finding, Leak, LeakKind};
use super::row_values::Sample;
use crate::data::formats::Mapping;
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;

pub fn find(table: &RawTable, histories: &[LearnerRows], mapping: &Mapping) -> Vec<Leak> {
    let baseline = LazyCell::new(|| Baseline::fit(table, histories, true));
    let examine = |name: &String| {
        let column = Column::read(table, name)?;
        let computed = |group| {
            (
                LeakKind::ComputedFromAnswers,
                format!("was computed from all the answers of each {group}"),
            )
        };
        let (kind, what) = match column.summarised_group(table, histories) {
            Some(group) => computed(group),
            None if column.role == Role::After => return None,
            None => match Sample::new(&column, table, &baseline).leak() {
                Some(kind @ LeakKind::LaterAnswers) => (kind, "holds later answers".into()),
                Some(kind) => (kind, "is known only after the answer".into()),
                None => column.is_own_mean(table).then(|| computed("of its values"))?,
            },
        };
        let repair = match kind {
            LeakKind::AfterAnswer => {
                "it is read as an `after` column, which models see for earlier rows only"
            }
            _ => "it is dropped",
        };
        Some(
            Finding::in_column(kind, name, table.answers(), &what)
                .repair(repair, mapping.trusts(name)),
        )
    };
    mapping.extra_columns().chain(mapping.after_columns()).filter_map(examine).collect()
}
