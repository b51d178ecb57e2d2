//! Joins the tables of items and concepts to the answers.

use std::collections::BTreeSet;
use std::path::Path;
use std::slice;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::rows::{Entry, SideRows};
use super::settings::SideTable;
use super::{edges, q_matrix};
use crate::config::OneOrMany;
use crate::data::formats::Mapping;
use crate::data::formats::{ColumnValues, NO_CONCEPT};
use crate::data::io::{DataFile, LegacyEncoding};
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;
use crate::dataset::{ABSENT, ByEntity, Descriptions, Entity, Texts};
use crate::error::require;

#[derive(Clone, Copy, Default)]
pub struct SideFiles<'a> {
    pub tables: ByEntity<Option<&'a Path>>,
    pub edges: Option<&'a Path>,
}

/// What the side files add, apart from the columns that they give the answers.
#[derive(Default)]
pub struct SideInformation {
    /// With the type of every attribute made explicit.
    pub tables: ByEntity<Option<SideTable>>,
    pub descriptions: Descriptions,
    /// Those of the answers, their members, and those of the table.
    pub concepts: BTreeSet<String>,
    pub edges: BTreeSet<[String; 2]>,
}

/// For each id in a column of the answers, the names that it stands for.
type Names = FxHashMap<u32, Vec<String>>;

impl SideInformation {
    /// Without `is_training`, as in `cb predict`, a file need not match any of the answers.
    pub fn join(
        files: SideFiles,
        tables: &ByEntity<Option<SideTable>>,
        (mapping, encoding): (&Mapping, Option<&str>),
        is_training: bool,
        table: &mut RawTable,
        histories: &mut Vec<LearnerRows>,
    ) -> Result<Self> {
        let mut side = Self { tables: tables.clone(), ..Self::default() };
        for (entity, settings) in tables.iter() {
            require!(
                entity == Entity::Concept || !table.columns.item.is_empty(),
                "`data.items` is matched to the answers' items, and this data has no `item` column"
            );
            let names = names_in(table, entity);
            let used = BTreeSet::from_iter(names.values().flatten().cloned());
            if let Some(path) = files.tables[entity] {
                let encoding = LegacyEncoding::new(encoding);
                let rows = SideRows::read(DataFile::new(path, &encoding), entity, settings)?;
                count_matches(&rows, &used, entity, settings, is_training, table)?;
                if settings.concept.is_some() {
                    q_matrix::apply(&rows, mapping, table, histories)?;
                }
                side.add_attributes(&rows, &names, entity, table)?;
                side.describe(&rows, &names, entity);
            }
            if let Some((path, columns)) = files.edges.zip(settings.edges.as_ref()) {
                let encoding = LegacyEncoding::new(encoding);
                let file = DataFile::new(path, &encoding);
                side.edges = edges::read(file, columns, &used, &mut table.notes)?;
            }
            if entity == Entity::Concept {
                let sets = names.keys().map(|&id| table.labels.name(id).to_owned());
                side.concepts.extend(used.into_iter().chain(sets));
            }
        }
        Ok(side)
    }

    /// A set of concepts gets the mean of its members' numbers, and the set of their categories.
    fn add_attributes(
        &mut self,
        rows: &SideRows,
        names: &Names,
        entity: Entity,
        table: &mut RawTable,
    ) -> Result<()> {
        let ids = ids_in(table, entity).to_vec();
        let indices = |id| names[id].iter().filter_map(|name| Some(rows.entries.get(name)?.index));
        let (mut numeric, mut categorical) = (Vec::new(), Vec::new());
        for &(name, ref values) in &rows.attributes {
            let layout = &table.layout;
            require!(
                ![&layout.tags, &layout.numbers, &layout.after]
                    .iter()
                    .any(|it| it.contains(&name.into())),
                "`data.{}`: another additional column is named `{name}` too; rename one of them",
                entity.plural()
            );
            match values {
                ColumnValues::Numbers(numbers) => {
                    let mean = |id| {
                        let present =
                            || indices(id).map(|at| numbers[at]).filter(|it| !it.is_nan());
                        (id, present().sum::<f32>() / present().count() as f32)
                    };
                    let by_id = FxHashMap::from_iter(names.keys().map(mean));
                    let of_row = |id| by_id.get(id).copied().unwrap_or(f32::NAN);
                    table.add_numbers(name, &Vec::from_iter(ids.iter().map(of_row)));
                    numeric.push(name.to_owned());
                }
                ColumnValues::Categories(categories, of_entry) => {
                    let none = table.tag(name, "");
                    let tag = |id| {
                        let mut all = BTreeSet::from_iter(
                            indices(id).map(|at| categories.name(of_entry[at])),
                        );
                        all.remove("");
                        (id, table.tag(name, &Vec::from_iter(all).join("|")))
                    };
                    let by_id = FxHashMap::from_iter(names.keys().map(tag));
                    let of_row = |id| by_id.get(id).copied().unwrap_or(none);
                    table.add_tags(name, &Vec::from_iter(ids.iter().map(of_row)));
                    categorical.push(name.to_owned());
                }
            }
        }
        let list = |names: Vec<String>| (!names.is_empty()).then_some(OneOrMany(names));
        let settings = self.tables.get_mut(entity).as_mut().expect("it has rows");
        (settings.extra, settings.numeric, settings.categorical) =
            (None, list(numeric), list(categorical));
        Ok(())
    }

    /// Keeps the items that the answers have, and every concept, since a trace may show any.
    fn describe(&mut self, rows: &SideRows, names: &Names, entity: Entity) {
        let ids = match entity {
            Entity::Item => Vec::from_iter(names.values().flatten()),
            Entity::Concept => Vec::from_iter(rows.entries.keys()),
        };
        let column = |value: fn(&Entry) -> &Option<String>| -> Texts {
            let pair = |&id: &&String| Some((id.clone(), value(rows.entries.get(id)?).clone()?));
            ids.iter().filter_map(pair).collect()
        };
        *self.descriptions.names.get_mut(entity) = column(|entry| &entry.name);
        *self.descriptions.texts.get_mut(entity) = column(|entry| &entry.text);
        if entity == Entity::Item {
            return;
        }
        self.concepts.extend(rows.entries.keys().cloned());
        let shown = &mut self.descriptions.names.concepts;
        for members in names.values().filter(|members| members.len() > 1) {
            if members.iter().any(|member| shown.contains_key(member)) {
                let names = Vec::from_iter(members.iter().map(|id| &**shown.get(id).unwrap_or(id)));
                shown.insert(members.join("|"), names.join(" | "));
            }
        }
    }
}

fn ids_in(table: &RawTable, entity: Entity) -> &[u32] {
    match entity {
        Entity::Item => &table.columns.item,
        Entity::Concept => &table.columns.concept,
    }
}

fn names_in(table: &RawTable, entity: Entity) -> Names {
    let mut names = Names::default();
    for id in ids_in(table, entity).iter().filter(|&&id| id != ABSENT) {
        names.entry(*id).or_insert_with(|| match entity {
            Entity::Item => vec![table.items.name(*id).to_owned()],
            Entity::Concept => {
                let members = table.members.get(id).map_or(slice::from_ref(id), Vec::as_slice);
                let members = members.iter().map(|&member| table.labels.name(member));
                members.filter(|&name| name != NO_CONCEPT).map(Into::into).collect()
            }
        });
    }
    names
}

fn count_matches(
    rows: &SideRows,
    used: &BTreeSet<String>,
    entity: Entity,
    settings: &SideTable,
    is_training: bool,
    RawTable { notes, warnings, .. }: &mut RawTable,
) -> Result<()> {
    let (plural, all) = (entity.plural(), used.len());
    let singular = entity.name();
    let unmatched = Vec::from_iter(used.iter().filter(|&name| !rows.entries.contains_key(name)));
    let example = unmatched.first().map_or("", |name| name.as_str());
    require!(rows.first_id.is_some() || !is_training, "`data.{plural}` holds no rows");
    require!(
        unmatched.len() < all || !is_training,
        "no id in `data.{plural}` matches one of the answers: it has `{}`, and they have `{example}`; \
         `data.{plural}.id` names its column of ids",
        rows.first_id.as_deref().unwrap_or_default()
    );
    let text = format!(
        "{{}} [{singular}|{plural}] of {all} [is|are] not in `data.{plural}`, such as `{example}`"
    );
    warnings.count(unmatched.len(), &text);
    let text = format!(
        "{{}} [row|rows] of `data.{plural}` [repeats|repeat] an id with other values, such as `{}`; the first is used",
        rows.conflicts.first().map_or("", String::as_str)
    );
    warnings.count(rows.conflicts.len(), &text);
    if settings.text.is_some() {
        let entries = used.iter().filter_map(|name| rows.entries.get(name));
        let without = entries.filter(|entry| entry.text.is_none()).count();
        notes.count(without, &format!("{{}} [{singular} has|{plural} have] no text"));
    }
    if is_training {
        let unused = rows.entries.len() + unmatched.len() - all;
        notes.count(unused, &format!("{{}} [id|ids] in `data.{plural}` [has|have] no answers"));
        notes.count(
            rows.repeated,
            &format!("{{}} [row|rows] of `data.{plural}` [repeats|repeat] an earlier row"),
        );
        notes.count(rows.blank, &format!("{{}} [row|rows] of `data.{plural}` [has|have] no id"));
    }
    Ok(())
}
