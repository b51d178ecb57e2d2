//! Runs worker steps as jobs on a Slurm cluster.

mod commands;
mod job;
mod queue;
mod settings;

pub use job::{SlurmJob, has_jobs, output_folder};
pub use queue::SlurmQueues;
pub use settings::Slurm;
