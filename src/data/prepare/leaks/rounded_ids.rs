//! Refuses ids that a spreadsheet has rounded, since different ones have become one.

use anyhow::Result;

use super::leak::{Finding, Leak, LeakKind};
use crate::data::formats::Mapping;
use crate::data::raw::RawTable;

pub fn check(table: &RawTable, mapping: &Mapping) -> Result<Vec<Leak>> {
    let refuse = |(&role, &rows): (&&str, &usize)| {
        let column = match role {
            "learner" => &mapping.learner,
            "item" => &mapping.item,
            _ => &mapping.concept,
        };
        let column = column.as_deref().unwrap_or(role);
        let what = format!(
            "has {rows} ids that were rounded, like 1.23456E+12, so different {role}s may have become one"
        );
        let advice = "export the column again as text, and do not save the file from a spreadsheet";
        Finding::in_column(LeakKind::RoundedIds, column, rows, &what)
            .refuse(advice, mapping.trusts(column))
    };
    table.rounded_ids.iter().map(refuse).collect()
}
