//! A results folder, which changes as a whole and only in the files that `cb` wrote.

mod ledger;
mod output_folder;
mod unrecorded;

pub use ledger::is_incomplete;
pub use output_folder::OutputFolder;
