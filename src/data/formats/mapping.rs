//! Maps `cb`'s column names to those of a table.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{self, Document, OneOrMany, Origin};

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
    /// When the question was asked, as a date or in seconds.
    pub time: Option<String>,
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
    /// Not a column: the options of every question, where no column lists them.
    pub all_options: Option<Vec<String>>,
    /// Not a column: what to do with a row whose concept is missing, which is otherwise an error.
    pub without_concept: Option<WithoutConcept>,
    /// Not a column: what joins several concepts in a cell; `|` unless set.
    pub separator: Option<String>,
    /// Not a column: whether to drop a row that has the same learner, `order`, item, concept and
    /// answer as an earlier one. Set it only where `order` tells every two answers apart.
    pub drop_duplicates: Option<bool>,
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
    /// Merges the format's defaults, the mapping file and the inline `columns`, and validates them.
    pub(in crate::data) fn load(
        defaults: Self,
        file: Option<&Path>,
        data: &Document,
    ) -> Result<Self> {
        let mut layers = vec![Document::literal(serde_json::to_value(defaults)?, Origin::Default)];
        if let Some(path) = file {
            let document = Document::read(path)?;
            let wrapped = document.get("columns").is_set() && document.entries().len() == 1;
            layers.push(if wrapped { document.get("columns") } else { document });
        }
        layers.push(data.get("columns"));
        layers.iter().try_for_each(|layer| layer.extract::<Self>().map(drop))?;
        let merged = config::merge(&layers)?;
        let mapping: Self = merged.extract()?;

        let setting = data.get(if file.is_some() { "mapping" } else { "columns" });
        setting.require(mapping.learner.is_some(), "name the `learner` column")?;
        setting.require(mapping.concept.is_some(), "name the `concept` column")?;
        let has_outcome = mapping.correct.is_some() || mapping.has_picks();
        setting.require(has_outcome, "name the `correct` or the `answer` column")?;
        let label_without_options = mapping.label.is_some() && mapping.options.is_none();
        merged.get("label").require(!label_without_options, "an index needs `options`")?;
        for key in ["options", "key", "all_options"].map(|key| merged.get(key)) {
            key.require(!key.is_set() || mapping.has_picks(), "has no effect without `answer`")?;
        }
        merged.get("separator").require(mapping.separator.as_deref() != Some(""), "it is empty")?;
        let is_ordered = mapping.order.is_some() || mapping.time.is_some();
        merged.get("drop_duplicates").require(
            is_ordered || mapping.drop_duplicates != Some(true),
            "without `order` or `time`, a copy cannot be told from a second attempt",
        )?;
        let outcomes = [&mapping.correct, &mapping.answer, &mapping.label];
        let mut listed = Vec::new();
        for (key, names) in [
            ("extra", &mapping.extra),
            ("numeric", &mapping.numeric),
            ("categorical", &mapping.categorical),
        ] {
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
        mapping.check_after_columns(&merged)?;
        Ok(mapping)
    }

    pub(super) fn after_columns(&self) -> &[String] {
        self.after.as_ref().map_or(&[], |names| &names.0)
    }

    /// Refuses an `after` column that has another role, in which its own row could see it.
    fn check_after_columns(&self, merged: &Document) -> Result<()> {
        const NOT_COLUMNS: [&str; 3] = ["all_options", "without_concept", "separator"];
        for (key, value) in merged.entries() {
            let Ok(OneOrMany::<String>(columns)) = value.extract() else { continue };
            for name in self.after_columns().iter().filter(|_| !NOT_COLUMNS.contains(&&*key)) {
                let uses = columns.iter().filter(|column| column.eq_ignore_ascii_case(name));
                let (allowed, problem) = match &*key {
                    "after" => (1, format!("`{name}` is listed twice")),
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
