//! The tables of items, concepts and species that a saved model has.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use cb_runtime::reading::{Attribute, Source};

use crate::data::{ColumnValues, DataFile, LegacyEncoding, SideRows, Taxonomy};
use crate::dataset::{ByEntity, Entity, TAXONOMIC_RANKS, Texts};
use crate::models::saved::Reading;

pub struct SideTables<'a> {
    rows: ByEntity<Option<SideRows<'a>>>,
    taxonomy: Option<Taxonomy>,
}

impl<'a> SideTables<'a> {
    pub fn read(reading: &'a Reading, folder: &Path) -> Result<Self> {
        let rows = ByEntity::try_new(|entity| {
            let Some(table) = &reading.side[entity] else { return Ok(None) };
            let encoding = LegacyEncoding::new(reading.inferred.encoding.as_deref());
            let read =
                |path| SideRows::read(DataFile::new(&folder.join(path), &encoding), entity, table);
            table.path.as_ref().map(read).transpose()
        })?;
        let taxonomy = Some(folder.join(Reading::TAXONOMY)).filter(|file| file.exists());
        Ok(Self { rows, taxonomy: taxonomy.as_deref().map(Taxonomy::read).transpose()? })
    }

    pub fn q_matrix(&self) -> BTreeMap<String, Vec<String>> {
        let entries = self.rows.items.iter().flat_map(|rows| &rows.entries);
        let listed = entries.filter(|(_, entry)| !entry.concepts.is_empty());
        listed.map(|(item, entry)| (item.clone(), entry.concepts.clone())).collect()
    }

    pub fn texts(&self, entity: Entity) -> Texts {
        let entries = self.rows[entity].iter().flat_map(|rows| &rows.entries);
        entries.filter_map(|(name, entry)| Some((name.clone(), entry.text.clone()?))).collect()
    }

    /// The categorical and the numeric attributes.
    pub fn attributes(&self) -> (Vec<Attribute<String>>, Vec<Attribute<f32>>) {
        let (mut tags, mut numbers) = (Vec::new(), Vec::new());
        for (entity, rows) in self.rows.iter() {
            let source = if entity == Entity::Item { Source::Item } else { Source::Members };
            for (name, values) in &rows.attributes {
                let name = name.to_string();
                match values {
                    ColumnValues::Numbers(all) => {
                        numbers.push(Attribute { name, source, values: by_id(rows, |at| all[at]) });
                    }
                    ColumnValues::Categories(names, ids) => {
                        let values = by_id(rows, |at| names.name(ids[at]).into());
                        tags.push(Attribute { name, source, values });
                    }
                }
            }
        }
        if let Some(taxonomy) = &self.taxonomy {
            tags.extend(TAXONOMIC_RANKS.iter().enumerate().map(|(depth, &rank)| {
                let taxa =
                    taxonomy.lineages().map(|(code, taxa)| (code.clone(), taxa[depth].clone()));
                Attribute { name: rank.into(), source: Source::Taxonomy, values: taxa.collect() }
            }));
        }
        (tags, numbers)
    }
}

fn by_id<T>(rows: &SideRows, value: impl Fn(usize) -> T) -> BTreeMap<String, T> {
    rows.entries.iter().map(|(id, entry)| (id.clone(), value(entry.index))).collect()
}
