//! Reads eBird's taxonomy, and tags each row with its species' genus and family.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::file::{Cell, Wanted, read_rows};
use super::sheet::Sheet;

const RANKS: [&str; 2] = ["genus", "family"];

pub fn add_ranks(path: &Path, sheet: &mut Sheet) -> Result<()> {
    let taxa = read(path)?;
    let mut concepts = sheet.columns.concept.to_vec();
    let names = sheet.labels.compact(&mut [&mut concepts]);
    sheet.warnings.count(
        names.iter().filter(|&name| !taxa.contains_key(name)).count(),
        "{} concepts are not in the taxonomy, and have no genus or family",
    );
    for (depth, rank) in RANKS.into_iter().enumerate() {
        let value = |name| taxa.get(name).map_or("", |ranks| &ranks[depth]);
        let tags: Vec<u32> = names.iter().map(|name| sheet.tag(rank, value(name))).collect();
        let rows: Vec<u32> = concepts.iter().map(|&concept| tags[concept as usize]).collect();
        sheet.add_tags(rank, &rows);
    }
    Ok(())
}

/// Each species code's genus and family.
fn read(path: &Path) -> Result<HashMap<String, [String; 2]>> {
    let wanted = [
        vec!["species_code", "speciesCode"],
        vec!["scientific_name", "sci_name", "sciName"],
        vec!["family", "family_sci_name", "familySciName"],
    ];
    let mut taxa = HashMap::new();
    read_rows(path, &wanted.map(|names| Wanted { names, required: true }), |row| {
        // "Turdus merula" begins with the genus, and "Turdidae (Thrushes)" with the family.
        let first_word = |column| {
            let name = row.cell(column).name().unwrap_or_default();
            name.split(' ').next().unwrap_or_default().to_owned()
        };
        taxa.insert(row.read(0, Cell::name)?.into_owned(), [1, 2].map(first_word));
        Ok(())
    })?;
    Ok(taxa)
}
