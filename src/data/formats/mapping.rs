//! Maps `cb`'s column names to those of a table.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advice;
use super::mapping_file::MappingFile;
use crate::config::{self, Document, OneOrMany, Origin};
use crate::data::options::TimeUnit;

/// The roles that a column of a query's result takes by having their name.
pub(super) const ROLES: [&str; 17] = [
    "learner", "concept", "correct", "answer", "label", "order", "item", "options", "key", "split",
    "quiz", "location", "week", "time", "answered", "duration", "feedback",
];

/// Each key names a column of the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// Who answered. Required.
    pub learner: Option<String>,
    /// The skill or species asked about; several as a list or joined by `separator`. Required.
    pub concept: Option<String>,
    /// Whether the answer was right. Required unless `answer` or `label` is given.
    pub correct: Option<String>,
    /// The option picked, as its text.
    pub answer: Option<String>,
    /// The option picked, as its index from 0, in place of `answer`.
    pub label: Option<String>,
    /// A number or date that orders a learner's answers. Without it, `time`, or else file order.
    pub order: Option<String>,
    /// The particular question or image.
    pub item: Option<String>,
    /// The options shown, as a list or joined by `|`. Without it, all answers and keys.
    pub options: Option<String>,
    /// The right option. Without it, the concept, or "None of the Above" where that is not listed.
    pub key: Option<String>,
    /// `train`, `val` or `test`, or a fold's number (-1 for test).
    pub split: Option<String>,
    /// The quiz or session that the question was part of.
    pub quiz: Option<String>,
    /// The location that the question is about.
    pub location: Option<String>,
    /// The week of the year.
    pub week: Option<String>,
    /// When the question was shown, as a date or a number.
    pub time: Option<String>,
    /// When it was answered. Models never learn from it how long the current answer took.
    pub answered: Option<String>,
    /// How long the answer took. It is an `after` column, and with `answered` it gives `time`.
    pub duration: Option<String>,
    /// Whether the right answer was then shown.
    pub feedback: Option<String>,
    /// Additional numeric or categorical columns that are known before the answer.
    pub extra: Option<OneOrMany<String>>,
    /// Additional numeric columns.
    pub numeric: Option<OneOrMany<String>>,
    /// Additional categorical columns, even if their values look like numbers.
    pub categorical: Option<OneOrMany<String>>,
    /// Numeric columns known only after the answer, which models see for earlier rows only.
    pub after: Option<OneOrMany<String>>,
    /// Columns that test scores are sliced by, such as gender or school. No model reads them.
    pub groups: Option<OneOrMany<String>>,
    /// Columns that are known to be sound, and are never moved or dropped as leaks.
    pub trusted: Option<OneOrMany<String>>,
    /// Not a column: the options of every question, where no column lists them.
    pub all_options: Option<Vec<String>>,
    /// Not a column: what to do with a row whose concept is missing, which is otherwise an error.
    pub without_concept: Option<WithoutConcept>,
    /// Not a column: what joins several concepts in a cell; `|` unless set.
    pub separator: Option<String>,
    /// Not a column: whether to drop a row that has the same learner, `order`, item, concept and
    /// answer as an earlier one. It follows the evidence unless set.
    pub drop_duplicates: Option<bool>,
    /// Not a column: whether a date such as 01/02/2024 starts with the day, where no other shows it.
    pub day_first: Option<bool>,
    /// Not a column: the unit of `duration`, which is inferred unless set.
    pub duration_unit: Option<TimeUnit>,
    /// Not a column: whether the file has a column for each question, and a row for each learner.
    pub wide: Option<bool>,
    /// With `wide`, the columns that are not questions and have no other role.
    pub ignore: Option<OneOrMany<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WithoutConcept {
    /// Drop the row.
    Drop,
    /// Give all such rows one concept.
    Keep,
}

impl Mapping {
    /// Merges the format's defaults, the mapping file and the inline `columns`. With a query, most
    /// checks wait until the columns of its result are known. `table` is the file to be read.
    pub(in crate::data) fn load(
        defaults: Self,
        file: Option<&MappingFile>,
        data: &Document,
        has_query: bool,
        table: Option<&Path>,
    ) -> Result<Self> {
        let mut layers = vec![Document::literal(serde_json::to_value(defaults)?, Origin::Default)];
        layers.extend(file.map(|file| file.columns.clone()));
        layers.push(data.get("columns"));
        for layer in &layers {
            Self::reject_column_lists(layer)?;
            layer.extract::<Self>()?;
        }
        let merged = config::merge(&layers)?;
        let mut mapping: Self = merged.extract()?;
        let q_matrix = data.descend(["items", "concept"]);
        if q_matrix.is_set() && mapping.concept.is_none() {
            // Each item is its own concept, until the matrix is read.
            mapping.item = mapping.item.or(has_query.then(|| "item".into()));
            mapping.concept.clone_from(&mapping.item);
            q_matrix.require(mapping.item.is_some(), "name the answers' `item` column too")?;
        }
        if has_query {
            merged.get("wide").require(mapping.wide != Some(true), "does not apply to a query")?;
            return Ok(mapping);
        }
        if let Some((role, advice)) = mapping.missing_role() {
            let setting = data.get(if file.is_some() { "mapping" } else { "columns" });
            let example = match setting.is_set() {
                true => "",
                false => advice::EXAMPLE_COLUMNS,
            };
            let columns = table.and_then(advice::columns_of).unwrap_or_default();
            return Err(
                setting.error(format!("name the {role} column{example}; {advice}{columns}"))
            );
        }
        mapping.check(&merged)?;
        Ok(mapping)
    }

    /// Explains how to get one column where a list of them is given.
    pub(in crate::data) fn reject_column_lists(columns: &Document) -> Result<()> {
        for role in ["learner", "concept", "item", "correct", "answer", "order", "time", "quiz"] {
            let setting = columns.get(role);
            if let (true, Ok(names)) =
                (setting.value().is_array(), setting.extract::<Vec<String>>())
            {
                let advice = advice::several_columns(role, &names);
                return Err(setting.error(format!("expected text, found a list; {advice}")));
            }
        }
        Ok(())
    }

    /// A required role that has no column, and what to do if the file has none for it.
    pub(super) fn missing_role(&self) -> Option<(&'static str, &'static str)> {
        let has_outcome = self.correct.is_some() || self.has_picks();
        let roles = [
            (self.learner.is_some(), "`learner`", advice::NO_LEARNER),
            (self.concept.is_some(), "`concept`", advice::WIDE_TABLE),
            (has_outcome, "`correct` or the `answer`", advice::NO_OUTCOME),
        ];
        roles.into_iter().find_map(|(is_set, role, advice)| (!is_set).then_some((role, advice)))
    }

    /// Rejects keys that contradict each other. `merged` is the document that they were read from.
    pub(super) fn check(&self, merged: &Document) -> Result<()> {
        let label_without_options = self.label.is_some() && self.options.is_none();
        merged.get("label").require(!label_without_options, "an index needs `options`")?;
        for key in ["options", "key", "all_options"].map(|key| merged.get(key)) {
            key.require(!key.is_set() || self.has_picks(), "has no effect without `answer`")?;
        }
        merged.get("separator").require(self.separator.as_deref() != Some(""), "it is empty")?;
        let ignore = merged.get("ignore");
        ignore
            .require(!ignore.is_set() || self.wide == Some(true), "has no effect without `wide`")?;
        let groups = names(&self.groups);
        let repeats = (1..groups.len()).any(|index| groups[..index].contains(&groups[index]));
        merged.get("groups").require(!repeats, "a column is listed twice")?;
        let outcomes = [&self.correct, &self.answer, &self.label];
        let mut listed = Vec::new();
        for (key, names) in
            [("extra", &self.extra), ("numeric", &self.numeric), ("categorical", &self.categorical)]
        {
            for extra in names.iter().flat_map(|names| &names.0) {
                let is_extra = |name: &String| name.eq_ignore_ascii_case(extra);
                let leaks = outcomes.into_iter().flatten().any(is_extra);
                merged.get(key).require(!leaks, format!("`{extra}` is the answer itself"))?;
                merged
                    .get(key)
                    .require(!listed.iter().any(is_extra), format!("`{extra}` is listed twice"))?;
                listed.push(extra.clone());
            }
        }
        self.check_after_columns(merged)
    }

    /// The column that says when: `time`, or else `answered`.
    pub(in crate::data) fn clock(&self) -> Option<&String> {
        self.time.as_ref().or(self.answered.as_ref())
    }

    /// The additional columns that are given as known before the answer.
    pub(in crate::data) fn extra_columns(&self) -> impl Iterator<Item = &String> {
        [&self.extra, &self.numeric, &self.categorical].into_iter().flat_map(names)
    }

    pub(in crate::data) fn after_columns(&self) -> impl Iterator<Item = &String> {
        names(&self.after).iter().chain(&self.duration)
    }

    pub(in crate::data) fn trusts(&self, column: &str) -> bool {
        names(&self.trusted).iter().any(|name| name.eq_ignore_ascii_case(column))
    }

    /// Takes a column out of every list of additional columns. Returns whether it was in one.
    pub(in crate::data) fn remove_column(&mut self, column: &str) -> bool {
        let mut found = false;
        for list in [&mut self.extra, &mut self.numeric, &mut self.categorical, &mut self.after] {
            found |= names(list).iter().any(|name| name == column);
            list.iter_mut().for_each(|names| names.0.retain(|name| name != column));
            list.take_if(|names| names.0.is_empty());
        }
        found
    }

    /// Refuses an `after` column that has another role, in which its own row could see it.
    fn check_after_columns(&self, merged: &Document) -> Result<()> {
        const NOT_COLUMNS: [&str; 6] =
            ["all_options", "without_concept", "separator", "duration_unit", "trusted", "groups"];
        for (key, value) in merged.entries() {
            let Ok(OneOrMany::<String>(columns)) = value.extract() else { continue };
            for name in self.after_columns().filter(|_| !NOT_COLUMNS.contains(&&*key)) {
                let uses = columns.iter().filter(|column| column.eq_ignore_ascii_case(name));
                let (allowed, problem) = match &*key {
                    "after" if self.duration.as_ref() != Some(name) => {
                        (1, format!("`{name}` is listed twice"))
                    }
                    "duration" if self.duration.as_ref() == Some(name) => continue,
                    _ => (0, format!("`{name}` is also given as `{key}`; keep one of the two")),
                };
                merged.get("after").require(uses.count() <= allowed, problem)?;
            }
        }
        Ok(())
    }

    /// Whether the table says which option was picked.
    pub(super) fn has_picks(&self) -> bool {
        self.answer.is_some() || self.label.is_some()
    }
}

fn names(list: &Option<OneOrMany<String>>) -> &[String] {
    list.as_ref().map_or(&[], |names| &names.0)
}
