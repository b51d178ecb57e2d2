//! XGBoost's data matrix.

use std::ffi::{CStr, CString, c_int};
use std::ptr;

use anyhow::Result;
use serde_json::json;

use super::ffi::{
    XGDMatrixCreateFromMat_omp, XGDMatrixFree, XGDMatrixSetFloatInfo, XGProxyDMatrixCreate,
    XGProxyDMatrixSetDataDense, XGQuantileDMatrixCreateFromCallback, XgbHandle, check,
};
use crate::models::support::tabular::FeatureTable;

/// The logits that the trees are added to.
const BASE_MARGIN: &CStr = c"base_margin";

/// The number of values that a split chooses among. With 64, a node's histograms fit in the cache.
pub(super) const BINS: usize = 64;

/// The memory of a fit in bytes: the bin indices by row and by column, and each row's gradients.
pub fn memory(rows: usize, inputs: usize) -> usize {
    rows * (4 * inputs + 64)
}

/// Rows of inputs, copied into the library.
pub struct DMatrix {
    pub(super) handle: XgbHandle,
    pub(super) len: usize,
}

impl DMatrix {
    pub(super) fn new(table: &FeatureTable, rows: &[usize]) -> Result<Self> {
        let (values, mut handle) = (table.gather(rows), ptr::null_mut());
        let (height, width) = (rows.len() as u64, table.width() as u64);
        // SAFETY: `values` holds `height * width` floats, which the call copies.
        check(unsafe {
            XGDMatrixCreateFromMat_omp(values.as_ptr(), height, width, f32::NAN, &mut handle, 0)
        })?;
        let matrix = Self { handle, len: rows.len() };
        table.offsets(&values).map_or(Ok(()), |offsets| matrix.set(BASE_MARGIN, &offsets))?;
        Ok(matrix)
    }

    /// Sets a field that has one value for each row.
    fn set(&self, field: &CStr, values: &[f32]) -> Result<()> {
        // SAFETY: the handle is live, and the values are copied.
        check(unsafe {
            XGDMatrixSetFloatInfo(self.handle, field.as_ptr(), values.as_ptr(), values.len() as u64)
        })
    }

    /// Labelled rows for training, quantized to one byte per value. They are passed in chunks, so
    /// the floats are never all in memory. With a `reference`, its bin edges are used.
    pub fn quantized(
        table: &FeatureTable,
        rows: &[usize],
        reference: Option<&Self>,
    ) -> Result<Self> {
        let reference = reference.map_or(ptr::null_mut(), |rows| rows.handle);
        let (mut proxy, mut handle) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: it only writes the new handle.
        check(unsafe { XGProxyDMatrixCreate(&mut proxy) })?;
        let proxy = Self { handle: proxy, len: 0 };
        let mut iterator = ChunkIterator {
            table,
            rows,
            proxy: &proxy,
            next_row: 0,
            values: Vec::new(),
            result: Ok(()),
        };
        let config =
            CString::new(format!(r#"{{"missing": NaN, "nthread": 0, "max_bin": {BINS}}}"#))?;
        // SAFETY: the handles are live. The library passes `iterator` back to its two callbacks only,
        // from this thread and before it returns.
        let status = unsafe {
            XGQuantileDMatrixCreateFromCallback(
                (&raw mut iterator).cast(),
                proxy.handle,
                reference,
                ChunkIterator::reset,
                ChunkIterator::next,
                config.as_ptr(),
                &mut handle,
            )
        };
        let quantized = check(status).map(|()| Self { handle, len: rows.len() });
        iterator.result.and(quantized)
    }
}

/// The data iterator through which XGBoost reads the rows, in several passes.
struct ChunkIterator<'a> {
    table: &'a FeatureTable<'a>,
    rows: &'a [usize],
    proxy: &'a DMatrix,
    next_row: usize,
    /// The chunk that the proxy points to.
    values: Vec<f32>,
    result: Result<()>,
}

impl ChunkIterator<'_> {
    const VALUES_PER_CHUNK: usize = 1 << 25;

    unsafe extern "C" fn reset(iterator: XgbHandle) {
        // SAFETY: it is the `ChunkIterator` that `DMatrix::quantized` passed in, and nothing else is using it.
        unsafe { &mut *iterator.cast::<Self>() }.next_row = 0;
    }

    /// Returns 1 if the proxy has another chunk, and 0 at the end.
    unsafe extern "C" fn next(iterator: XgbHandle) -> c_int {
        // SAFETY: as in `reset`.
        let iterator = unsafe { &mut *iterator.cast::<Self>() };
        let has_more = iterator.next_row < iterator.rows.len() && iterator.result.is_ok();
        if has_more {
            iterator.result = iterator.advance();
        }
        (has_more && iterator.result.is_ok()).into()
    }

    fn advance(&mut self) -> Result<()> {
        let (width, rest) = (self.table.width(), &self.rows[self.next_row..]);
        let rows = &rest[..rest.len().min(Self::VALUES_PER_CHUNK / width)];
        self.next_row += rows.len();
        self.values = self.table.gather(rows);
        let address = self.values.as_ptr().expose_provenance();
        let array = json!({ "data": [address, true], "shape": [rows.len(), width], "typestr": "<f4", "version": 3 });
        let array = CString::new(array.to_string())?;
        // SAFETY: the proxy is live, and `values` stays until the next chunk.
        check(unsafe { XGProxyDMatrixSetDataDense(self.proxy.handle, array.as_ptr()) })?;
        self.proxy.set(c"label", &self.table.labels(rows))?;
        let offsets = self.table.offsets(&self.values);
        offsets.map_or(Ok(()), |offsets| self.proxy.set(BASE_MARGIN, &offsets))
    }
}

impl Drop for DMatrix {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and not used again.
        unsafe { XGDMatrixFree(self.handle) };
    }
}
