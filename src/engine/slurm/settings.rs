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
    /// Whether an option or one of `sbatch`'s variables asks for a GPU.
    pub fn wants_gpus(&self) -> bool {
        let counts = [
            ("gpus", Some("-G")),
            ("gpus-per-node", None),
            ("gpus-per-task", None),
            ("gpus-per-socket", None),
        ];
        let is_some = |request: &str| request.rsplit([':', '=']).next() != Some("0");
        let names_gpus = |list: String| {
            list.split(',').any(|request| {
                request.trim_start_matches("gres/").starts_with("gpu") && is_some(request)
            })
        };
        counts
            .into_iter()
            .filter_map(|(long, short)| self.option(long, short))
            .any(|count| is_some(&count))
            || ["gres", "tres-per-task"]
                .into_iter()
                .filter_map(|long| self.option(long, None))
                .any(names_gpus)
    }

    /// The clusters that jobs are sent to, unless that is the local one.
    pub fn clusters(&self) -> Option<String> {
        self.option("clusters", Some("-M")).or_else(|| self.option("cluster", None))
    }

    /// An option's value as `sbatch` finds it: the last on the command line, or else its variable.
    fn option(&self, long: &str, short: Option<&str>) -> Option<String> {
        let (arguments, flag) = (self.arguments(1), format!("--{long}"));
        let value = |(index, word): (usize, &String)| {
            if *word == flag || Some(word.as_str()) == short {
                return arguments.get(index + 1).cloned();
            }
            let attached =
                word.strip_prefix(&format!("{flag}=")).or_else(|| word.strip_prefix(short?));
            attached.map(|value| value.trim().to_owned())
        };
        let variable = format!("SBATCH_{}", long.to_uppercase().replace('-', "_"));
        arguments
            .iter()
            .enumerate()
            .rev()
            .find_map(value)
            .or_else(|| std::env::var(variable).ok())
            .filter(|value| !value.is_empty())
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
    fn every_way_to_ask_for_a_gpu_is_recognised() {
        let wants = |options: &str| {
            Slurm { options: options.split(' ').map(Into::into).collect(), ..Slurm::default() }
                .wants_gpus()
        };
        for options in ["-G 1", "-G2", "--gres=gpu", "--gres tmp:1,gpu:a100:2", "--gpus-per-node=1"]
        {
            assert!(wants(options), "{options}");
        }
        for options in ["--partition=gpu", "--gpus=0", "--gres=gpu:0", "--comment=gpu:no"] {
            assert!(!wants(options), "{options}");
        }
    }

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
