//! The few calls into XGBoost's C library that the tree models need.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::{ptr, slice};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::tabular::{Inputs, Table};
use crate::dataset::Prediction;
use crate::models::api::{Fit, ModelInput, Saved};

const FILE: &str = "trees.ubj";

type Handle = *mut c_void;
type Text = *const c_char;

unsafe extern "C" {
    safe fn XGBGetLastError() -> Text;
    fn XGBoostVersion(major: &mut c_int, minor: &mut c_int, patch: &mut c_int);
    fn XGDMatrixCreateFromMat_omp(
        data: *const f32,
        rows: u64,
        columns: u64,
        missing: f32,
        out: &mut Handle,
        threads: c_int,
    ) -> c_int;
    fn XGDMatrixSetFloatInfo(matrix: Handle, field: Text, values: *const f32, len: u64) -> c_int;
    fn XGProxyDMatrixCreate(out: &mut Handle) -> c_int;
    fn XGProxyDMatrixSetDataDense(proxy: Handle, array_interface: Text) -> c_int;
    fn XGQuantileDMatrixCreateFromCallback(
        feed: Handle,
        proxy: Handle,
        like: Handle,
        rewind: unsafe extern "C" fn(Handle),
        next: unsafe extern "C" fn(Handle) -> c_int,
        config: Text,
        out: &mut Handle,
    ) -> c_int;
    fn XGDMatrixFree(matrix: Handle) -> c_int;
    fn XGBoosterCreate(cache: *const Handle, len: u64, out: &mut Handle) -> c_int;
    fn XGBoosterFree(booster: Handle) -> c_int;
    fn XGBoosterSetParam(booster: Handle, name: Text, value: Text) -> c_int;
    fn XGBoosterUpdateOneIter(booster: Handle, round: c_int, train: Handle) -> c_int;
    fn XGBoosterSlice(
        booster: Handle,
        from: c_int,
        to: c_int,
        step: c_int,
        out: &mut Handle,
    ) -> c_int;
    fn XGBoosterSaveModel(booster: Handle, path: Text) -> c_int;
    fn XGBoosterLoadModel(booster: Handle, path: Text) -> c_int;
    fn XGBoosterPredictFromDMatrix(
        booster: Handle,
        matrix: Handle,
        config: Text,
        shape: &mut *const u64,
        dimensions: &mut u64,
        values: &mut *const f32,
    ) -> c_int;
}

fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the library keeps this thread's last message as a C string.
    let message = unsafe { CStr::from_ptr(XGBGetLastError()) }.to_string_lossy();
    bail!("XGBoost: {}", message.lines().next().unwrap_or_default())
}

fn version() -> String {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: it only writes the three integers.
    unsafe { XGBoostVersion(&mut major, &mut minor, &mut patch) };
    format!("{major}.{minor}.{patch}")
}

fn c_path(folder: &Path) -> Result<CString> {
    CString::new(folder.join(FILE).into_os_string().into_encoded_bytes()).context("bad path")
}

/// Rows of inputs, copied into the library.
pub struct Rows {
    handle: Handle,
    len: usize,
}

impl Rows {
    fn new(table: &Table, rows: &[usize]) -> Result<Self> {
        let (values, mut handle) = (table.gather(rows), ptr::null_mut());
        let (height, width) = (rows.len() as u64, table.width() as u64);
        // SAFETY: `values` holds `height * width` floats, which the call copies.
        check(unsafe {
            XGDMatrixCreateFromMat_omp(values.as_ptr(), height, width, f32::NAN, &mut handle, 0)
        })?;
        Ok(Self { handle, len: rows.len() })
    }

    /// Labelled rows for training, at a byte a value. They are fed in pieces, so that no copy of
    /// their floats is ever whole. With `like`, they get its bins.
    pub fn binned(table: &Table, rows: &[usize], like: Option<&Self>) -> Result<Self> {
        let (mut proxy, mut handle) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: it only writes the new handle.
        check(unsafe { XGProxyDMatrixCreate(&mut proxy) })?;
        let proxy = Self { handle: proxy, len: 0 };
        let mut feed =
            Feed { table, rows, proxy: proxy.handle, done: 0, values: Vec::new(), outcome: Ok(()) };
        let (like, config) = (
            like.map_or(ptr::null_mut(), |rows| rows.handle),
            cr#"{"missing": NaN, "nthread": 0}"#,
        );
        // SAFETY: the handles are live. The library passes `feed` back to its two callbacks only,
        // from this thread and before it returns.
        let status = unsafe {
            XGQuantileDMatrixCreateFromCallback(
                (&raw mut feed).cast(),
                proxy.handle,
                like,
                Feed::rewind,
                Feed::next,
                config.as_ptr(),
                &mut handle,
            )
        };
        let binned = check(status).map(|()| Self { handle, len: rows.len() });
        feed.outcome.and(binned)
    }
}

/// The state of the library's passes over the rows.
struct Feed<'a> {
    table: &'a Table<'a>,
    rows: &'a [usize],
    proxy: Handle,
    done: usize,
    /// The piece that the proxy points to.
    values: Vec<f32>,
    outcome: Result<()>,
}

impl Feed<'_> {
    const VALUES_A_PIECE: usize = 1 << 25;

    unsafe extern "C" fn rewind(feed: Handle) {
        // SAFETY: it is the `Feed` that `Rows::binned` lent, and nothing else is using it.
        unsafe { &mut *feed.cast::<Self>() }.done = 0;
    }

    /// Returns 1 if the proxy has another piece, and 0 at the end.
    unsafe extern "C" fn next(feed: Handle) -> c_int {
        // SAFETY: as in `rewind`.
        let feed = unsafe { &mut *feed.cast::<Self>() };
        let has_more = feed.done < feed.rows.len() && feed.outcome.is_ok();
        if has_more {
            feed.outcome = feed.advance();
        }
        (has_more && feed.outcome.is_ok()).into()
    }

    fn advance(&mut self) -> Result<()> {
        let (width, rest) = (self.table.width(), &self.rows[self.done..]);
        let rows = &rest[..rest.len().min(Self::VALUES_A_PIECE / width)];
        self.done += rows.len();
        self.values = self.table.gather(rows);
        let labels = self.table.outcomes(rows);
        let address = self.values.as_ptr().expose_provenance();
        let array = json!({ "data": [address, true], "shape": [rows.len(), width], "typestr": "<f4", "version": 3 });
        let array = CString::new(array.to_string())?;
        // SAFETY: the proxy is live, `values` stays until the next piece, and the labels are copied.
        unsafe {
            check(XGProxyDMatrixSetDataDense(self.proxy, array.as_ptr()))?;
            check(XGDMatrixSetFloatInfo(
                self.proxy,
                c"label".as_ptr(),
                labels.as_ptr(),
                labels.len() as u64,
            ))
        }
    }
}

/// The bytes that training holds: each value's bin by row and by column, and each row's gradients.
pub fn memory(rows: usize, inputs: usize) -> usize {
    rows * (4 * inputs + 64)
}

impl Drop for Rows {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and not used again.
        unsafe { XGDMatrixFree(self.handle) };
    }
}

pub struct Booster(Handle);

impl Booster {
    /// The library remembers its predictions for `cached`, and adds only each new tree to them.
    fn empty(cached: &[&Rows]) -> Result<Self> {
        let handles: Vec<Handle> = cached.iter().map(|rows| rows.handle).collect();
        let mut booster = ptr::null_mut();
        // SAFETY: the handles are live, and the library holds them by shared pointer.
        check(unsafe { XGBoosterCreate(handles.as_ptr(), handles.len() as u64, &mut booster) })?;
        Ok(Self(booster))
    }

    pub fn new(fit: &Fit, cached: &[&Rows], parameters: &[(&str, &dyn ToString)]) -> Result<Self> {
        fit.trainer.monitor.log(format!("XGBoost {}", version()));
        let mut booster = Self::empty(cached)?;
        booster.set("seed", &fit.trainer.seed)?;
        booster.set("nthread", &fit.trainer.settings.threads.0)?;
        parameters.iter().try_for_each(|(name, value)| booster.set(name, *value))?;
        Ok(booster)
    }

    fn set(&mut self, name: &str, value: &dyn ToString) -> Result<()> {
        let (name, value) = (CString::new(name)?, CString::new(value.to_string())?);
        // SAFETY: the handle is live, and both strings outlast the call.
        check(unsafe { XGBoosterSetParam(self.0, name.as_ptr(), value.as_ptr()) })
    }

    pub fn grow(&mut self, round: usize, train: &Rows) -> Result<()> {
        // SAFETY: both handles are live.
        check(unsafe { XGBoosterUpdateOneIter(self.0, round as c_int, train.handle) })
    }

    pub fn probabilities(&self, rows: &Rows) -> Result<Vec<f32>> {
        let config = cr#"{"type": 0, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false}"#;
        let (mut shape, mut dimensions, mut values) = (ptr::null(), 0, ptr::null());
        // SAFETY: both handles are live. A model with one output gives a float a row, which
        // stays valid until this thread's next call.
        let values = unsafe {
            check(XGBoosterPredictFromDMatrix(
                self.0,
                rows.handle,
                config.as_ptr(),
                &mut shape,
                &mut dimensions,
                &mut values,
            ))?;
            slice::from_raw_parts(values, rows.len)
        };
        Ok(values.iter().map(|p| p.clamp(0.0, 1.0)).collect())
    }

    /// Saves the trees of the first `rounds` rounds.
    pub fn save(&self, rounds: usize, folder: &Path) -> Result<()> {
        let mut handle = ptr::null_mut();
        // SAFETY: the handle is live.
        check(unsafe { XGBoosterSlice(self.0, 0, rounds as c_int, 1, &mut handle) })?;
        let (kept, path) = (Self(handle), c_path(folder)?);
        // SAFETY: the slice is live, and the path outlasts the call.
        check(unsafe { XGBoosterSaveModel(kept.0, path.as_ptr()) })
    }
}

impl Drop for Booster {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and not used again.
        unsafe { XGBoosterFree(self.0) };
    }
}

/// Applies saved trees.
pub fn predict(saved: &Saved, data: &ModelInput) -> Result<Prediction> {
    let (mut booster, path) = (Booster::empty(&[])?, c_path(saved.folder)?);
    // SAFETY: the handle is live, and the path outlasts the call.
    check(unsafe { XGBoosterLoadModel(booster.0, path.as_ptr()) })?;
    booster.set("nthread", &saved.runtime.threads)?;
    let inputs = Inputs::load(saved.folder)?;
    let table = inputs.of(data)?;
    Ok(Prediction::binary(table.predict(|rows| booster.probabilities(&Rows::new(&table, rows)?))?))
}
