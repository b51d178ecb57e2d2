//! Runs worker steps as jobs on a Slurm cluster.

mod job;
mod queue;
mod settings;

pub use job::{SlurmJob, output_folder};
pub use queue::SlurmQueue;
pub use settings::Slurm;
