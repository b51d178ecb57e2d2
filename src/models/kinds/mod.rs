//! One file for each `model.kind`, by family.
//!
//! To add a kind:
//!
//! 1. Write `FAMILY/NAME.rs`, with a settings struct that derives `Serialize`, `Deserialize` and
//!    `JsonSchema` with `deny_unknown_fields`, and `register!("name" => Settings)`. Its doc
//!    comments become the reference.
//! 2. Implement `Model`, as `concept_mean.rs` does. A network that gives a logit at each step
//!    implements `SequenceModel` and `SequenceNetwork` instead, as `dkt.rs` does, and a linear
//!    model over items and counts implements `HistoryEncoder`, as `best_lr.rs` does.
//! 3. Declare it in the family's `mod.rs`, store a sample as `tests/stored/README.md` says, and give
//!    it a floor in `tests/cli/real_data.rs`. The registry's test then fits, audits and reloads it.
//!
//! A split may hold candidates: questions without an answer, on which no other row depends. A
//! predictor that reads `History::steps` sets `Needs::candidates`, and any other gets each candidate
//! at the end of a copy of its history. A recurrent network returns `Candidates::ShareWindow`.
//!
//! A network reads a `SequenceBatch`, whose columns are built on first use, so a new column changes
//! no model. Another kind that reads `Question::members` sets `Needs::members`. `warm_start.rs`
//! lists the tables whose rows follow names.

mod baselines;
mod classical;
pub mod external;
pub mod language;
mod sequence;
mod tabular;
