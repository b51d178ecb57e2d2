//! Small tensor operations.

use tch::{Device, Kind, Tensor};

/// Selects rows of a table: [ids, width] and [...] -> [..., width].
pub fn lookup(table: &Tensor, rows: &Tensor) -> Tensor {
    let shape = [rows.size(), vec![-1]].concat();
    table.index_select(0, &rows.flatten(0, -1)).view(shape.as_slice())
}

/// The inner product over the last axis.
pub fn dot(left: &Tensor, right: &Tensor) -> Tensor {
    (left * right).sum_dim_intlist(-1, false, None)
}

/// Shifts [batch, time, width] one step later in time, and fills the first step with zeros.
pub fn shift_right(sequence: &Tensor) -> Tensor {
    sequence.constant_pad_nd([0, 0, 1, -1])
}

/// Copies a tensor's values to the CPU as a flat vector.
pub fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let flat = tensor.flatten(0, -1).to_kind(Kind::Float).to_device(Device::Cpu);
    flat.try_into().expect("a flat tensor of floats")
}

pub trait Upload {
    /// Copies it to a device, without waiting for the work that is queued there.
    fn upload(&self, device: Device) -> Tensor;
}

impl Upload for Tensor {
    fn upload(&self, device: Device) -> Tensor {
        self.to_device_(device, self.kind(), true, false)
    }
}
