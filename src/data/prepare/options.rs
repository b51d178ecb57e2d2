//! The settings of data preparation.

use serde::{Deserialize, Serialize};

use super::side::SideTable;
use crate::config::Limit;
use crate::data::formats::{Format, Mapping};
use crate::data::options::{Inferable, MultiConcept, Splitting};
use crate::dataset::ByEntity;

/// Everything that determines the splits, apart from the files' content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrepareOptions {
    pub format: Format,
    /// Empty for a format that accepts no mapping.
    pub columns: Mapping,
    pub settings: Inferable,
    pub side: ByEntity<Option<SideTable>>,
    pub multi_concept: MultiConcept,
    pub split: Splitting,
    /// The seconds at which validation and test begin.
    pub cutoffs: Option<[f64; 2]>,
    pub rotate: bool,
    /// The validation fold or, with `rotate`, the test fold.
    pub fold: Option<u16>,
    pub folds: Option<usize>,
    pub max_learners: Limit,
    pub train_learners: Limit,
    pub draw: u32,
    pub refit: Option<Refit>,
    /// Whether to put every row in the test split.
    pub test_only: bool,
    /// A saved model looks for no leak, and repeats the repairs of its training data.
    pub finds_leaks: bool,
}

/// The training rows of a model that is not to be scored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refit {
    AllRows,
    AllButValidation,
}
