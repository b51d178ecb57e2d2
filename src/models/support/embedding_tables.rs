//! Reads a saved network's embeddings of concepts and items, by the paths of their tensors.

use anyhow::Result;

use super::weights::Weights;
use crate::models::api::Saved;
use crate::models::parameters::{Parameters, Subject};

/// The path of each table whose rows follow the concepts, and the name of its columns.
const OF_CONCEPTS: [(&str, &str); 5] = [
    ("concepts", "embedding"),
    ("concept", "embedding"),
    ("taxa", "embedding"),
    ("readout.biases", "output_bias"),
    ("readout.weights", "output"),
];
/// Likewise for the tables whose rows follow the embedded items.
const OF_ITEMS: [(&str, &str); 2] = [("rasch.difficulties", "difficulty"), ("items", "embedding")];

/// Adds the network's tables to `parameters`. `items` are the ids of those that have an embedding.
pub fn add_embeddings(parameters: Parameters, saved: &Saved, items: &[u32]) -> Result<Parameters> {
    let tensors = Weights::open(saved.folder)?;
    let names = saved.vocabulary()?;
    let (columns, rows) = side_by_side(&tensors, &OF_CONCEPTS, names.concepts.len());
    let parameters = parameters.with(Subject::Concept, columns, names.concepts.iter().zip(rows));
    let (columns, rows) = side_by_side(&tensors, &OF_ITEMS, items.len());
    let items = items.iter().map(|&item| names.items.get(item as usize));
    Ok(parameters.with(Subject::Item, columns, items.zip(rows)))
}

/// The column names of the `tables` that the network has, and their rows for the first `ids` ids.
fn side_by_side(
    tensors: &Weights,
    tables: &[(&str, &str)],
    ids: usize,
) -> (Vec<String>, Vec<Vec<f64>>) {
    let (mut columns, mut rows) = (Vec::new(), vec![Vec::new(); ids]);
    for (path, name) in tables {
        let Ok(table) = tensors.embedding(path) else { continue };
        let width = table.width.get();
        let column = |index| if width == 1 { name.to_string() } else { format!("{name}_{index}") };
        columns.extend((0..width).map(column));
        // The first row is for unknown ids.
        for (row, values) in rows.iter_mut().zip(table.values.chunks(width).skip(1)) {
            row.extend(values.iter().copied().map(f64::from));
        }
    }
    (columns, rows)
}
