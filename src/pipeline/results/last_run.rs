//! What each run was last made from, so that `cb check` can say why it will run again.

use std::collections::BTreeMap;
use std::path::{self, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::engine::Engine;
use crate::experiment::{Config, Experiment, Plan, Run};
use crate::models::Installation;
use crate::report::diff::changed_settings;
use crate::steps::fit::FitModel;
use crate::{files, json};

/// The folder in the cache.
const FOLDER: &str = "runs-v1";

#[derive(Serialize, Deserialize)]
pub struct LastRun {
    settings: Map<String, Value>,
    /// The hash of each of the user's files that it read, by its path from the experiment's folder.
    files: BTreeMap<String, String>,
    code: Vec<String>,
    python: Value,
}

impl LastRun {
    fn file(engine: &Engine, experiment: &Experiment, run: &Run) -> Result<PathBuf> {
        let identity = format!("{:?}", (path::absolute(&experiment.outline.file)?, &run.label));
        Ok(engine.cache().join(FOLDER).join(format!("{}.json", blake3::hash(identity.as_bytes()))))
    }

    fn of(run: &Run, config: &Config, files: BTreeMap<String, String>) -> Self {
        let mut settings = config.settings();
        if let Plan::Sweep(sweep) = &run.plan {
            settings.retain(|key, _| !sweep.initial_trials[0].params.contains_key(key));
            settings.extend(
                sweep
                    .space()
                    .into_iter()
                    .map(|(key, values)| (format!("the search for {key}"), values)),
            );
            settings.insert("the number of trials".into(), sweep.max_trials.into());
        }
        settings.extend(run.refit.then(|| ("refit".into(), true.into())));
        let python: Option<Installation> =
            config.host.python().and_then(|python| python.installation().ok());
        let code = FitModel::code_for(&config.model).into_iter().map(Into::into).collect();
        Self { settings, files, code, python: json!(python) }
    }

    pub fn record(
        engine: &Engine,
        experiment: &Experiment,
        run: &Run,
        files: BTreeMap<String, String>,
    ) -> Result<()> {
        let Some(config) = run.configs().next() else { return Ok(()) };
        files::write(
            &Self::file(engine, experiment, run)?,
            serde_json::to_vec(&Self::of(run, config, files))?,
        )
    }

    /// What has changed since the run last finished with this cache. Empty if it never has.
    pub fn changes(engine: &Engine, experiment: &Experiment, run: &Run) -> Result<Vec<String>> {
        let last = json::read::<Self>(&Self::file(engine, experiment, run)?).ok();
        let Some((last, config)) = last.zip(run.configs().next()) else { return Ok(Vec::new()) };
        let now = Self::of(run, config, BTreeMap::new());
        let mut changes = changed_settings(&last.settings, &now.settings);
        for (name, hash) in &last.files {
            if engine
                .input(&experiment.outline.folder.join(name))
                .is_ok_and(|file| file.hash() != *hash)
            {
                changes.push(format!("{name} has changed"));
            }
        }
        if last.settings.get("model.kind") == now.settings.get("model.kind") {
            changes.extend(
                (last.code != now.code)
                    .then(|| "cb's code for this kind, or a library, has changed".into()),
            );
            changes.extend(
                (last.python != now.python).then(|| "Python or PyTorch has changed".into()),
            );
        }
        if changes.is_empty() {
            let own_code = if config.needs.runs_user_code() {
                "a package or a variable that its code reads has changed, "
            } else {
                ""
            };
            changes.push(format!("its settings and files are as they were: {own_code}a data file is new, or the cache was emptied"));
        }
        Ok(changes)
    }
}
