//! Mean pooling over sets of embedding rows.

use crate::nn::ops::Upload;
use tch::{Device, Tensor};

use super::embedding::Embedding;
use super::indexed::IndexedSequence;

/// A tensor whose elements are sets of [`Embedding`] rows, as in PyTorch's `EmbeddingBag`.
pub struct Bags {
    /// [member, ...], padded with row 0. Without `weights`, there is no member axis.
    rows: Tensor,
    /// [member, ...]: one over the bag's size, or 0 for padding. `None` if no bag has several rows.
    weights: Option<Tensor>,
}

impl Bags {
    /// `bags` has the elements of `shape` in row-major order, and `row` gives a member's row.
    pub fn new<T: Copy>(
        bags: &[&[T]],
        row: impl Fn(T) -> i64,
        shape: &[i64],
        device: Device,
    ) -> Self {
        let size = bags.iter().map(|bag| bag.len()).fold(1, usize::max);
        let (mut rows, mut weights) = (vec![0; size * bags.len()], vec![0.0; size * bags.len()]);
        for (index, bag) in bags.iter().enumerate() {
            for (slot, &member) in bag.iter().enumerate() {
                rows[slot * bags.len() + index] = row(member);
                weights[slot * bags.len() + index] = 1.0 / bag.len() as f32;
            }
        }
        let shape = if size > 1 { &[&[size as i64], shape].concat() } else { shape };
        let shaped = |flat: Tensor| flat.view(shape).upload(device);
        Self {
            rows: shaped(Tensor::from_slice(&rows)),
            weights: (size > 1).then(|| shaped(Tensor::from_slice(&weights))),
        }
    }

    /// The mean of `value` over each bag's rows. `value` must accept an extra leading axis, and may
    /// add trailing ones.
    pub fn mean(&self, value: impl FnOnce(&Tensor) -> Tensor) -> Tensor {
        let values = value(&self.rows);
        let Some(weights) = &self.weights else { return values };
        let mut shape = weights.size();
        shape.resize(values.dim(), 1);
        (values * weights.view(shape.as_slice())).sum_dim_intlist(0, false, None)
    }

    /// Like [`Self::mean`], for values that are stored once for each distinct row.
    pub fn mean_indexed(&self, value: impl FnOnce(&Tensor) -> IndexedSequence) -> IndexedSequence {
        match self.weights {
            None => value(&self.rows),
            Some(_) => IndexedSequence::dense(&self.mean(|rows| value(rows).gather())),
        }
    }

    /// [..., width]: each bag's mean embedding.
    pub fn embed(&self, embedding: &Embedding) -> Tensor {
        self.mean(|rows| embedding.get(rows))
    }

    /// Like [`Self::embed`], but a row-wise operation on the result may run once per distinct bag.
    pub fn embed_indexed(&self, embedding: &Embedding) -> IndexedSequence {
        self.mean_indexed(|rows| IndexedSequence::distinct(rows).map(|rows| embedding.get(rows)))
    }
}

#[cfg(test)]
mod tests {
    use tch::Kind;

    use super::*;
    use crate::nn::kernels::with_references;

    #[test]
    fn the_mean_ignores_padding_and_counts_row_zero() {
        let bags = Bags::new(&[&[2, 4][..], &[5], &[0, 8], &[]], |row| row, &[2, 2], Device::Cpu);
        let value = |rows: &Tensor| rows.to_kind(Kind::Float) + 1.0;
        let expected = Tensor::from_slice2(&[[4_f32, 6.], [5., 0.]]);
        assert_eq!(bags.mean(value), expected);
        let indexed = || {
            let each = |rows: &Tensor| value(rows).unsqueeze(-1);
            bags.mean_indexed(|rows| IndexedSequence::distinct(rows).map(each)).gather()
        };
        assert_eq!(indexed(), expected.unsqueeze(-1));
        assert_eq!(with_references(indexed), expected.unsqueeze(-1));
    }
}
