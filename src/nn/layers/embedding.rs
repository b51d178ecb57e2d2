//! An embedding table with a row for padding and unknown ids.

use cb_runtime::layers::embedding_row;
use tch::Tensor;
use tch::nn::{Init, Path};

use crate::nn::kernels::is_fused;
use crate::nn::ops::lookup;

/// One vector per id. Row 0 is for padding and for ids that were not seen in training.
pub struct Embedding(pub(super) Tensor);

impl Embedding {
    /// The initial values are normal with standard deviation `std_dev`; row 0 starts at zero.
    pub fn new(path: Path, ids: usize, width: i64, std_dev: f64) -> Self {
        let init = if std_dev > 0.0 {
            Init::Randn { mean: 0.0, stdev: std_dev }
        } else {
            Init::Const(0.0)
        };
        let table = path.var("weight", &[ids as i64 + 1, width], init);
        let _ = table.detach().get(0).zero_();
        Self(table)
    }

    /// The row of an id, given the number of ids seen in training.
    pub fn row(id: u32, known: usize) -> i64 {
        embedding_row(id, known) as i64
    }

    /// [...] -> [..., width]
    pub fn get(&self, rows: &Tensor) -> Tensor {
        // A dense gradient costs as much as the whole table.
        if is_fused(&self.0) && self.0.size()[0] > 2 * rows.numel() as i64 {
            Tensor::embedding(&self.0, rows, -1, false, true)
        } else {
            lookup(&self.0, rows)
        }
    }
}
