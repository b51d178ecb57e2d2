//! Bindings to the parts of XGBoost's C API that the tree models use.

use std::ffi::{CStr, c_char, c_int, c_void};

use anyhow::{Result, bail};

pub type XgbHandle = *mut c_void;
pub type CStrPtr = *const c_char;

unsafe extern "C" {
    safe fn XGBGetLastError() -> CStrPtr;
    pub fn XGDMatrixCreateFromMat_omp(
        data: *const f32,
        rows: u64,
        columns: u64,
        missing: f32,
        out: &mut XgbHandle,
        threads: c_int,
    ) -> c_int;
    pub fn XGDMatrixSetFloatInfo(
        matrix: XgbHandle,
        field: CStrPtr,
        values: *const f32,
        len: u64,
    ) -> c_int;
    pub fn XGProxyDMatrixCreate(out: &mut XgbHandle) -> c_int;
    pub fn XGProxyDMatrixSetDataDense(proxy: XgbHandle, array_interface: CStrPtr) -> c_int;
    pub fn XGQuantileDMatrixCreateFromCallback(
        iterator: XgbHandle,
        proxy: XgbHandle,
        reference: XgbHandle,
        reset: unsafe extern "C" fn(XgbHandle),
        next: unsafe extern "C" fn(XgbHandle) -> c_int,
        config: CStrPtr,
        out: &mut XgbHandle,
    ) -> c_int;
    pub fn XGDMatrixFree(matrix: XgbHandle) -> c_int;
    pub fn XGBoosterCreate(cache: *const XgbHandle, len: u64, out: &mut XgbHandle) -> c_int;
    pub fn XGBoosterFree(booster: XgbHandle) -> c_int;
    pub fn XGBoosterSetParam(booster: XgbHandle, name: CStrPtr, value: CStrPtr) -> c_int;
    pub fn XGBoosterUpdateOneIter(booster: XgbHandle, round: c_int, train: XgbHandle) -> c_int;
    pub fn XGBoosterSlice(
        booster: XgbHandle,
        from: c_int,
        to: c_int,
        step: c_int,
        out: &mut XgbHandle,
    ) -> c_int;
    pub fn XGBoosterSaveModel(booster: XgbHandle, path: CStrPtr) -> c_int;
    pub fn XGBoosterSaveModelToBuffer(
        booster: XgbHandle,
        config: CStrPtr,
        len: &mut u64,
        out: &mut *const u8,
    ) -> c_int;
    pub fn XGBoosterLoadModel(booster: XgbHandle, path: CStrPtr) -> c_int;
    pub fn XGBoosterFeatureScore(
        booster: XgbHandle,
        config: CStrPtr,
        count: &mut u64,
        features: &mut *const CStrPtr,
        dimensions: &mut u64,
        shape: &mut *const u64,
        scores: &mut *const f32,
    ) -> c_int;
    pub fn XGBoosterPredictFromDMatrix(
        booster: XgbHandle,
        matrix: XgbHandle,
        config: CStrPtr,
        shape: &mut *const u64,
        dimensions: &mut u64,
        values: &mut *const f32,
    ) -> c_int;
}

pub fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the library keeps this thread's last message as a C string.
    let message = unsafe { CStr::from_ptr(XGBGetLastError()) }.to_string_lossy();
    bail!("XGBoost: {}", message.lines().next().unwrap_or_default())
}
