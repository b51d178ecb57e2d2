//! Chooses between a fused kernel and its reference implementation.

use std::cell::Cell;

use tch::{Device, Tensor};

thread_local! {
    static USES_REFERENCES: Cell<bool> = const { Cell::new(false) };
}

/// Whether the fused kernels apply to tensors on this one's device.
pub fn is_fused(tensor: &Tensor) -> bool {
    tensor.device() == Device::Cpu && !USES_REFERENCES.get()
}

/// Runs `action` as a GPU would: with the reference implementations, even on the CPU.
pub fn with_references<T>(action: impl FnOnce() -> T) -> T {
    let before = USES_REFERENCES.replace(true);
    let result = action();
    USES_REFERENCES.set(before);
    result
}
