//! Training, saving and loading XGBoost models.

use std::ffi::{CStr, CString, c_int};
use std::path::Path;
use std::{ptr, slice};

use anyhow::{Context, Result};
use cb_runtime::kinds::trees::Trees;
use cb_runtime::kinds::{Exported, OnlineModel};

use super::ffi::{
    XGBoosterCreate, XGBoosterFeatureScore, XGBoosterFree, XGBoosterLoadModel,
    XGBoosterPredictFromDMatrix, XGBoosterSaveModel, XGBoosterSaveModelToBuffer, XGBoosterSetParam,
    XGBoosterSlice, XGBoosterUpdateOneIter, XgbHandle, check,
};
use super::flatten::flatten;
use super::matrix::{BINS, DMatrix};
use crate::dataset::Prediction;
use crate::models::api::{Fit, Predictor, Saved, predictor};
use crate::models::parameters::{Parameters, Subject};
use crate::models::support::tabular::{FeatureSpec, FeatureTable};
use crate::native::XGBOOST;

const FILE: &str = "trees.ubj";

fn c_path(folder: &Path) -> Result<CString> {
    CString::new(folder.join(FILE).into_os_string().into_encoded_bytes())
        .context("the path contains a NUL byte")
}

/// An XGBoost model.
pub struct Booster(XgbHandle);

impl Booster {
    /// The library caches its predictions for `cached`, and adds only each new tree to them.
    fn empty(cached: &[&DMatrix]) -> Result<Self> {
        let handles: Vec<XgbHandle> = cached.iter().map(|rows| rows.handle).collect();
        let mut booster = ptr::null_mut();
        // SAFETY: the handles are live, and the library holds them by shared pointer.
        check(unsafe { XGBoosterCreate(handles.as_ptr(), handles.len() as u64, &mut booster) })?;
        Ok(Self(booster))
    }

    /// Reads the trees that [`Booster::save`] wrote.
    pub fn open(folder: &Path, threads: usize) -> Result<Self> {
        let (mut booster, path) = (Self::empty(&[])?, c_path(folder)?);
        // SAFETY: the handle is live, and the path outlasts the call.
        check(unsafe { XGBoosterLoadModel(booster.0, path.as_ptr()) })?;
        booster.set("nthread", &threads)?;
        Ok(booster)
    }

    pub fn new(
        fit: &Fit,
        cached: &[&DMatrix],
        parameters: &[(&str, &dyn ToString)],
    ) -> Result<Self> {
        fit.monitor.log(format!("XGBoost {}", XGBOOST.id));
        let mut booster = Self::empty(cached)?;
        booster.set("seed", &fit.seed)?;
        booster.set("max_bin", &BINS)?;
        booster.set("nthread", &fit.settings.threads.0)?;
        parameters.iter().try_for_each(|(name, value)| booster.set(name, *value))?;
        Ok(booster)
    }

    fn set(&mut self, name: &str, value: &dyn ToString) -> Result<()> {
        let (name, value) = (CString::new(name)?, CString::new(value.to_string())?);
        // SAFETY: the handle is live, and both strings outlast the call.
        check(unsafe { XGBoosterSetParam(self.0, name.as_ptr(), value.as_ptr()) })
    }

    pub fn update(&mut self, round: usize, train: &DMatrix) -> Result<()> {
        // SAFETY: both handles are live.
        check(unsafe { XGBoosterUpdateOneIter(self.0, round as c_int, train.handle) })
    }

    pub fn probabilities(&self, rows: &DMatrix) -> Result<Vec<f32>> {
        let config = cr#"{"type": 0, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false}"#;
        let (mut shape, mut dimensions, mut values) = (ptr::null(), 0, ptr::null());
        // SAFETY: both handles are live. A model with one output gives one float per row, which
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

    /// The probability of a correct answer for each row of the table.
    pub fn predict(&self, table: &FeatureTable) -> Result<Vec<f32>> {
        table.predict(|rows| self.probabilities(&DMatrix::new(table, rows)?))
    }

    /// The same trees, for the runtime.
    pub fn to_trees(&self, spec: &FeatureSpec) -> Result<Trees> {
        let (config, mut length, mut start) = (cr#"{"format": "json"}"#, 0, ptr::null());
        // SAFETY: the handle is live. The buffer stays valid until this thread's next call.
        let json = unsafe {
            check(XGBoosterSaveModelToBuffer(self.0, config.as_ptr(), &mut length, &mut start))?;
            slice::from_raw_parts(start, length as usize)
        };
        flatten(json, spec.offset)
    }

    /// Each input's share of the total gain of the splits, the largest first.
    pub fn importances(&self, spec: &FeatureSpec) -> Result<Parameters> {
        let (names, mut gains) = (spec.names(), vec![0.0; spec.width()]);
        self.input_scores("total_gain")?.into_iter().for_each(|(input, gain)| gains[input] = gain);
        let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let shares = gains.iter().map(|gain| [gain / total]);
        let mut rows = Vec::from_iter(names.iter().map(String::as_str).zip(shares));
        rows.sort_by(|(_, [a]), (_, [b])| b.total_cmp(a));
        Ok(Parameters::default().with(Subject::Feature, ["importance"], rows))
    }

    /// XGBoost's importance of this type, for each input that any split is on.
    fn input_scores(&self, importance: &str) -> Result<Vec<(usize, f64)>> {
        let config =
            CString::new(format!(r#"{{"importance_type": "{importance}", "feature_map": ""}}"#))?;
        let (mut count, mut names, mut scores) = (0, ptr::null(), ptr::null());
        // SAFETY: the handle is live, and the config outlasts the call.
        check(unsafe {
            XGBoosterFeatureScore(
                self.0,
                config.as_ptr(),
                &mut count,
                &mut names,
                &mut 0,
                &mut ptr::null(),
                &mut scores,
            )
        })?;
        let score = |index| {
            // SAFETY: both arrays have `count` entries, and stay valid until this thread's next call.
            let (name, score) = unsafe { (CStr::from_ptr(*names.add(index)), *scores.add(index)) };
            Ok((name.to_str()?.trim_start_matches('f').parse()?, score.into()))
        };
        (0..count as usize).map(score).collect()
    }

    /// Saves the first `rounds` rounds. Their thresholds and leaves count as parameters.
    pub fn save(&self, rounds: usize, trees_per_round: usize, fit: &Fit) -> Result<()> {
        let mut handle = ptr::null_mut();
        // SAFETY: the handle is live.
        check(unsafe { XGBoosterSlice(self.0, 0, rounds as c_int, 1, &mut handle) })?;
        let (sliced, path) = (Self(handle), c_path(fit.folder)?);
        let splits: f64 = sliced.input_scores("weight")?.iter().map(|(_, count)| count).sum();
        fit.record.borrow_mut().add_parameters(2 * splits as usize + rounds * trees_per_round);
        // SAFETY: the slice is live, and the path outlasts the call.
        check(unsafe { XGBoosterSaveModel(sliced.0, path.as_ptr()) })
    }
}

impl Drop for Booster {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and not used again.
        unsafe { XGBoosterFree(self.0) };
    }
}

/// Loads saved trees.
pub fn load(saved: &Saved) -> Result<Box<dyn Predictor>> {
    let booster = Booster::open(saved.folder, saved.runtime.threads)?;
    let spec = FeatureSpec::load(saved.folder)?;
    Ok(predictor(move |data| Ok(Prediction::binary(booster.predict(&spec.table(data)?)?))))
}

pub fn export(saved: &Saved) -> Result<Exported> {
    Ok(Booster::open(saved.folder, 1)?.to_trees(&FeatureSpec::load(saved.folder)?)?.export())
}

pub fn importances(saved: &Saved) -> Result<Parameters> {
    Booster::open(saved.folder, 1)?.importances(&FeatureSpec::load(saved.folder)?)
}
