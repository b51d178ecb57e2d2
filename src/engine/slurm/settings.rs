//! The `slurm` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Count;

/// Job options for `--executor slurm`. None is part of a cache key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Slurm {
    /// The partition; the cluster's default unless set.
    pub partition: Option<String>,
    /// A job's time limit, such as `"4:00:00"`. A network that reaches it resumes in a new job.
    pub time: Option<SbatchValue>,
    /// CPUs for a job; `train.threads` unless set.
    pub cpus: Option<Count>,
    /// Memory for a job, such as `"16G"`.
    pub memory: Option<SbatchValue>,
    /// GPUs for a job: a number, or a type and a number such as `"a100:1"`.
    pub gpus: Option<SbatchValue>,
    /// More options for `sbatch`, such as `["--account=lab"]`.
    pub options: Vec<String>,
    /// The maximum number of this cache's jobs that are pending or running at once.
    pub max_jobs: Count,
    /// How many times a job that ends without a result is resubmitted.
    pub retries: u32,
}

impl Default for Slurm {
    fn default() -> Self {
        Self {
            partition: None,
            time: None,
            cpus: None,
            memory: None,
            gpus: None,
            options: Vec::new(),
            max_jobs: Count(32),
            retries: 5,
        }
    }
}

/// A value as `sbatch` takes it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a whole number, or text as sbatch takes it")]
#[schemars(inline)]
pub enum SbatchValue {
    Number(u64),
    Text(String),
}

impl Slurm {
    pub fn wants_gpus(&self) -> bool {
        self.arguments(1)
            .iter()
            .any(|option| option.starts_with("--gpus") || option.contains("gpu:"))
    }

    /// The `sbatch` options for a step with `threads` threads.
    pub(super) fn arguments(&self, threads: usize) -> Vec<String> {
        let text = |value: &Option<SbatchValue>| match value.as_ref()? {
            SbatchValue::Number(number) => Some(number.to_string()),
            SbatchValue::Text(text) => Some(text.clone()),
        };
        let named = [
            ("--partition=", self.partition.clone()),
            ("--time=", text(&self.time)),
            ("--cpus-per-task=", Some(self.cpus.map_or(threads, |cpus| cpus.0).to_string())),
            ("--mem=", text(&self.memory)),
            ("--gres=gpu:", text(&self.gpus).filter(|gpus| gpus != "0")),
        ];
        let named = named.into_iter().filter_map(|(flag, value)| Some(format!("{flag}{}", value?)));
        named.chain(self.options.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_becomes_an_option() {
        let settings = r#"{ "partition": "gpu", "time": 90, "memory": "16G", "gpus": "a100:1",
                            "options": ["--account=lab"] }"#;
        assert_eq!(
            serde_json::from_str::<Slurm>(settings).unwrap().arguments(4).join(" "),
            "--partition=gpu --time=90 --cpus-per-task=4 --mem=16G --gres=gpu:a100:1 --account=lab"
        );
    }
}
