//! Finds the additional columns that leak, and says what is to be done with each.

use std::cell::LazyCell;

use super::baseline::Baseline;
use super::column::{Column, Role};
use super::leak::{Finding, Leak, LeakKind};
use super::row_values::Sample;
use crate::data::formats::Mapping;
use crate::data::prepare::histories::LearnerRows;
use crate::data::prepare::side::SideTable;
use crate::data::raw::RawTable;
use crate::dataset::ByEntity;

const DROPPED: &str = "it is dropped";

pub fn find(
    table: &RawTable,
    histories: &[LearnerRows],
    mapping: &Mapping,
    side: &ByEntity<Option<SideTable>>,
) -> Vec<Leak> {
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
        Some(Finding::in_column(kind, name, table.answers(), &what))
    };
    let mut leaks = Vec::new();
    for name in mapping.extra_columns().chain(mapping.after_columns()) {
        let Some(finding) = examine(name) else { continue };
        let repair = match finding.kind {
            LeakKind::AfterAnswer => {
                "it is read as an `after` column, which models see for earlier rows only"
            }
            _ => DROPPED,
        };
        leaks.push(finding.repair(repair, mapping.trusts(name)));
    }
    for (entity, side) in side.iter() {
        for name in side.attributes() {
            let Some(finding) = examine(name) else { continue };
            let overrule = format!("data.{}.trusted = [{name:?}]", entity.plural());
            let is_trusted = side.trusts(name) || mapping.trusts(name);
            leaks.push(Finding { overrule, ..finding }.repair(DROPPED, is_trusted));
        }
    }
    leaks
}
