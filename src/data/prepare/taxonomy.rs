//! eBird's taxonomy: each species' common name, genus and family.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::data::io::{Cell, ColumnSpec, read_rows};
use crate::data::raw::RawTable;
use crate::dataset::{TAXONOMIC_RANKS, Texts};
use crate::error::require;

struct Taxon {
    common_name: Option<String>,
    ranks: [String; 2],
}

pub struct Taxonomy(HashMap<String, Taxon>);

impl Taxonomy {
    /// Accepts the column names of eBird's downloads, of its API and of auk.
    pub fn read(path: &Path) -> Result<Self> {
        let specs = [
            (vec!["species_code", "speciesCode"], true),
            (vec!["scientific_name", "sci_name", "sciName", "name_scientific"], true),
            (vec!["family", "family_sci_name", "familySciName"], true),
            (vec!["common_name", "primary_com_name", "comName", "name_common"], false),
        ];
        let mut taxa = HashMap::new();
        read_rows(path, &specs.map(|(names, required)| ColumnSpec { names, required }), |row| {
            // "Turdus merula" begins with the genus, and "Turdidae (Thrushes)" with the family.
            let first_word = |column| {
                let name = row.cell(column).name().unwrap_or_default();
                name.split(' ').next().unwrap_or_default().to_owned()
            };
            let taxon = Taxon {
                common_name: row.cell(3).name().ok().map(Into::into),
                ranks: [1, 2].map(first_word),
            };
            taxa.insert(row.read(0, Cell::name)?.into_owned(), taxon);
            Ok(())
        })?;
        require!(!taxa.is_empty(), "{} lists no species", path.display());
        Ok(Self(taxa))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Each species' code, with its genus and its family.
    pub fn lineages(&self) -> impl Iterator<Item = (&String, &[String; 2])> {
        self.0.iter().map(|(code, taxon)| (code, &taxon.ranks))
    }

    /// Tags each row with its species' genus and family.
    pub(super) fn add_genus_and_family(&self, table: &mut RawTable) {
        let mut concepts = table.columns.concept.to_vec();
        let names = table.labels.compact(&mut [&mut concepts]);
        let unknown: Vec<&str> = names.iter().filter(|&name| !self.0.contains_key(name)).collect();
        let example = unknown.first().unwrap_or(&"");
        let text = format!(
            "{{}} [concept is|concepts are] not in the taxonomy, such as `{example}`, and [has|have] no genus or family"
        );
        table.warnings.count(unknown.len(), &text);
        table.layout.has_taxonomy = true;
        for (depth, rank) in TAXONOMIC_RANKS.into_iter().enumerate() {
            let value = |name| self.0.get(name).map_or("", |taxon| &taxon.ranks[depth]);
            let tags: Vec<u32> = names.iter().map(|name| table.tag(rank, value(name))).collect();
            let rows: Vec<u32> = concepts.iter().map(|&concept| tags[concept as usize]).collect();
            table.add_tags(rank, &rows);
        }
    }

    /// Gives each species its common name, unless it has a name already.
    pub(super) fn add_common_names(&self, names: &mut Texts) {
        for (code, Taxon { common_name, .. }) in &self.0 {
            common_name
                .iter()
                .for_each(|name| _ = names.entry(code.clone()).or_insert(name.clone()));
        }
    }
}
