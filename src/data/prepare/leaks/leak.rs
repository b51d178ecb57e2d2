//! A leak in the data, and what was done about it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::OneOrMany;
use crate::data::formats::Mapping;
use crate::data::options::Inferable;
use crate::data::prepare::side::SideTable;
use crate::error::require;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leak {
    pub kind: LeakKind,
    pub column: Option<String>,
    /// How many rows it affects.
    pub rows: usize,
    pub action: LeakAction,
    /// The finding and the action, in one line.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeakKind {
    AfterAnswer,
    /// `after` holds no categories, so such a column is dropped.
    CategoryAfterAnswer,
    ComputedFromAnswers,
    LaterAnswers,
    AnswerTime,
    DuplicateRows,
    RepeatedItem,
    SameMoment,
    LinkedConcepts,
    SplitsOverlap,
    RoundedIds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeakAction {
    Repaired,
    /// The user overruled the repair.
    Kept,
}

/// A leak that is yet to be dealt with.
pub struct Finding {
    pub kind: LeakKind,
    pub column: Option<String>,
    pub rows: usize,
    pub what: String,
    /// The setting that overrules it.
    pub overrule: String,
}

impl Finding {
    pub fn in_rows(kind: LeakKind, rows: usize, what: &str, key: &str) -> Self {
        let (what, overrule) = (format!("{rows} rows {what}"), format!("data.{key} = false"));
        Self { kind, column: None, rows, what, overrule }
    }

    pub fn in_column(kind: LeakKind, column: &str, rows: usize, what: &str) -> Self {
        let (what, overrule) =
            (format!("`{column}` {what}"), format!("data.columns.trusted = [{column:?}]"));
        Self { kind, column: Some(column.to_owned()), rows, what, overrule }
    }

    /// Records the `repair`, unless the user has overruled it.
    pub fn repair(self, repair: &str, is_overruled: bool) -> Leak {
        let Self { kind, column, rows, what, overrule } = self;
        let (action, message) = match is_overruled {
            true => (
                LeakAction::Kept,
                format!("{what}; {overrule} keeps this, so the scores may be too high"),
            ),
            false => {
                (LeakAction::Repaired, format!("{what}, so {repair} ({overrule} overrules this)"))
            }
        };
        Leak { kind, column, rows, action, message }
    }

    /// Fails with the `advice`, unless the user has overruled that.
    pub fn refuse(self, advice: &str, is_overruled: bool) -> Result<Leak> {
        require!(
            is_overruled,
            "{}; {advice}, or set `{}` to read the data as it is",
            self.what,
            self.overrule
        );
        Ok(self.repair("", true))
    }
}

impl Leak {
    /// Changes the settings so that other data is repaired, or left, as this was.
    pub fn apply(&self, columns: &mut Mapping, settings: &mut Inferable) {
        let is_repaired = self.action == LeakAction::Repaired;
        let setting = match (self.kind, &self.column) {
            (LeakKind::AnswerTime, _) => &mut settings.answer_times,
            (LeakKind::DuplicateRows, _) => &mut columns.drop_duplicates,
            (LeakKind::RepeatedItem, _) => &mut settings.collapse_repeats,
            (LeakKind::SameMoment, _) => &mut settings.collapse_ties,
            (_, None) => return,
            (_, Some(name)) => {
                let was_listed = is_repaired && columns.remove_column(name);
                let list = match self.kind {
                    _ if !is_repaired => &mut columns.trusted,
                    LeakKind::AfterAnswer if was_listed => &mut columns.after,
                    _ => return,
                };
                return list.get_or_insert(OneOrMany(Vec::new())).0.push(name.clone());
            }
        };
        setting.get_or_insert(is_repaired);
    }

    /// The same for a table of items or concepts, if this is about one of its attributes.
    pub fn apply_to_side(&self, table: &mut SideTable) {
        let Some(name) =
            self.column.as_ref().filter(|&name| table.attributes().any(|it| it == name))
        else {
            return;
        };
        match self.action {
            LeakAction::Repaired => table.remove_attribute(name),
            LeakAction::Kept => {
                table.trusted.get_or_insert(OneOrMany(Vec::new())).0.push(name.clone())
            }
        }
    }
}
