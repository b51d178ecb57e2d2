//! Connects kernels to libtorch: direct access to a tensor's memory, and custom backward functions.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use tch::{Device, Kind, Tensor};

/// A contiguous `f32` CPU tensor that is detached from autograd.
pub struct CpuBuffer(Tensor);

impl CpuBuffer {
    /// Shares the tensor's memory if it is contiguous, so it must not change while this is read.
    pub fn of(tensor: &Tensor) -> Self {
        assert!(tensor.device() == Device::Cpu && tensor.kind() == Kind::Float);
        Self(tensor.detach().contiguous())
    }

    pub fn zeros(shape: &[i64]) -> Self {
        Self(Tensor::zeros(shape, (Kind::Float, Device::Cpu)))
    }

    /// For a buffer of which every value is written before it is read.
    pub fn empty(shape: &[i64]) -> Self {
        Self(Tensor::empty(shape, (Kind::Float, Device::Cpu)))
    }

    pub fn zeros_like(other: &Self) -> Self {
        Self::zeros(&other.0.size())
    }

    pub fn tensor(&self) -> &Tensor {
        &self.0
    }

    pub fn into_tensor(self) -> Tensor {
        self.0
    }

    pub fn values(&self) -> &[f32] {
        // SAFETY: the tensor holds `numel` contiguous floats on the CPU, and outlives the slice.
        unsafe { slice::from_raw_parts(self.data_ptr(), self.0.numel()) }
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        // SAFETY: as above. Only new tensors and the optimiser's tensors are written, while no
        // other slice of them exists.
        unsafe { slice::from_raw_parts_mut(self.data_ptr(), self.0.numel()) }
    }

    fn data_ptr(&self) -> *mut f32 {
        std::ptr::NonNull::new(self.0.data_ptr().cast())
            .unwrap_or(std::ptr::NonNull::dangling())
            .as_ptr()
    }
}

/// Maps the gradient of the output to the gradient of each input.
type Backward = Box<dyn Fn(&CpuBuffer) -> Vec<Tensor>>;

// In build/custom_gradient.cpp.
unsafe extern "C" {
    fn cb_with_gradient(
        output: *const c_void,
        inputs: *const *const c_void,
        count: usize,
        closure: *mut c_void,
        call: unsafe extern "C" fn(*mut c_void, *mut c_void, *mut *mut c_void) -> bool,
        release: unsafe extern "C" fn(*mut c_void),
    ) -> *mut c_void;
}

/// Records `output` in the autograd graph as a function of `inputs`. `backward` may be called
/// more than once.
pub fn with_gradient<const N: usize>(
    output: &Tensor,
    inputs: [&Tensor; N],
    backward: impl Fn(&CpuBuffer) -> [Tensor; N] + 'static,
) -> Tensor {
    let closure: Backward = Box::new(move |gradient| backward(gradient).into());
    let (closure, inputs) =
        (Box::into_raw(Box::new(closure)), inputs.map(|input| input.as_ptr().cast()));
    // SAFETY: the pointers are to live tensors, and the result is a new one that we own. C++ owns
    // the closure from here on, and runs a CPU graph's backward pass on the calling thread.
    unsafe {
        let (output, inputs) = (output.as_ptr().cast(), inputs.as_ptr());
        Tensor::from_ptr(cb_with_gradient(output, inputs, N, closure.cast(), call, release).cast())
    }
}

unsafe extern "C" fn call(
    closure: *mut c_void,
    grad_output: *mut c_void,
    slots: *mut *mut c_void,
) -> bool {
    // SAFETY: C++ passes our closure, a live tensor, and one slot per input, which takes
    // ownership of that input's gradient.
    let run = || unsafe {
        let gradients = (*closure.cast::<Backward>())(&CpuBuffer::of(&Tensor::clone_from_ptr(
            grad_output.cast(),
        )));
        for (index, gradient) in gradients.into_iter().enumerate() {
            slots.add(index).write(std::mem::ManuallyDrop::new(gradient).as_mut_ptr().cast());
        }
    };
    catch_unwind(AssertUnwindSafe(run)).is_ok()
}

unsafe extern "C" fn release(closure: *mut c_void) {
    // SAFETY: it came from `Box::into_raw`, and C++ calls this once.
    drop(unsafe { Box::from_raw(closure.cast::<Backward>()) });
}
