//! Gives each answer the concepts of its item.

use std::collections::BTreeSet;

use anyhow::Result;

use super::rows::SideRows;
use crate::data::formats::{Mapping, NO_CONCEPT, WithoutConcept};
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;
use crate::dataset::ABSENT;
use crate::error::require;
use crate::plural::counted;

/// An item that the matrix lacks keeps the concept that the answers give it, if they give one.
pub fn apply(
    matrix: &SideRows,
    mapping: &Mapping,
    table: &mut RawTable,
    histories: &mut Vec<LearnerRows>,
) -> Result<()> {
    require!(
        !table.layout.options_are_concepts,
        "`data.items.concept` cannot replace the concepts, since they are the options to pick from"
    );
    let by_item = Vec::from_iter((0..table.items.len() as u32).map(|item| {
        let entry =
            matrix.entries.get(table.items.name(item)).filter(|it| !it.concepts.is_empty())?;
        Some(table.joint_concept(entry.concepts.iter().map(Into::into).collect()))
    }));
    let has_own = mapping.concept.is_none() || mapping.concept != mapping.item;
    let none = table.labels.id(NO_CONCEPT);
    let (mut rows_without, mut items_without) = (0, BTreeSet::new());
    for (concept, &item) in table.columns.concept.to_mut().iter_mut().zip(table.columns.item.iter())
    {
        match by_item.get(item as usize).copied().flatten() {
            Some(listed) => *concept = listed,
            None => {
                *concept = if has_own { *concept } else { none };
                rows_without += 1;
                items_without.extend((item != ABSENT).then(|| table.items.name(item)));
            }
        }
    }

    let action = match mapping.without_concept {
        _ if has_own => "[keeps|keep] the concept that the answers give [it|them]",
        Some(WithoutConcept::Keep) => "[is|are] given one shared concept",
        Some(WithoutConcept::Drop) => {
            let is_kept = |&row: &u32| table.columns.concept[row as usize] != none;
            histories.iter_mut().for_each(|history| history.rows.retain(is_kept));
            histories.retain(|history| !history.rows.is_empty());
            "[is|are] left out"
        }
        None => {
            require!(
                rows_without == 0,
                "{} no concept in `data.items`, such as `{}`; add them to the file that \
                 `data.items.path` names, or let `data.columns.without_concept` drop or keep their rows",
                counted(items_without.len(), "{} [item has|items have]"),
                items_without.first().unwrap_or(&"")
            );
            return Ok(());
        }
    };
    table.notes.count(
        rows_without,
        &format!("{{}} [row has|rows have] no concept in `data.items`, and {action}"),
    );
    Ok(())
}
