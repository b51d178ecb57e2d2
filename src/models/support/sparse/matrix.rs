//! A matrix in compressed sparse row form.

#[derive(Default)]
pub struct SparseMatrix {
    /// The column and value of each entry that is not zero.
    entries: Vec<(u32, f32)>,
    /// The exclusive end of each row in `entries`.
    ends: Vec<usize>,
}

impl SparseMatrix {
    /// Appends a row, given as columns and values. Values in the same column add up.
    pub fn push(&mut self, row: impl IntoIterator<Item = (usize, f32)>) {
        let nonzero = row.into_iter().filter(|&(_, value)| value != 0.0);
        self.entries.extend(nonzero.map(|(column, value)| (column as u32, value)));
        self.ends.push(self.entries.len());
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, f64)> + Clone> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| {
            self.entries[start..end].iter().map(|&(column, value)| (column as usize, value.into()))
        })
    }
}

/// The inner product of a sparse row and a dense vector.
pub(super) fn sparse_dot(row: impl Iterator<Item = (usize, f64)>, vector: &[f64]) -> f64 {
    row.map(|(column, value)| value * vector[column]).sum()
}
