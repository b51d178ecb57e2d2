//! Gives a stub of `build/stubs.s` the address of its function, at its first call.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use super::library::{LOADED_BINDINGS, LOADED_XGBOOST};

#[repr(C)]
struct Slot {
    /// Where the stub jumps to.
    target: AtomicPtr<c_void>,
    name: *const c_char,
    is_xgboost: bool,
}

#[unsafe(no_mangle)]
extern "C" fn cb_bind(slot: &Slot) -> *mut c_void {
    let library = if slot.is_xgboost { *LOADED_XGBOOST } else { *LOADED_BINDINGS };
    // SAFETY: the name is a C string, and only the symbol's address is read.
    let found = unsafe { library.get(CStr::from_ptr(slot.name).to_bytes_with_nul()) };
    let function = *found.expect("the stubs were made from this library");
    slot.target.store(function, Ordering::Release);
    function
}
