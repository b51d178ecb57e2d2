//! A minimal client for MLflow's REST API.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, Refusal};
use super::log::{StringMap, TrackedRun, TrackedStatus};
use super::settings::Destination;

/// The tags that link a run on the server to its id in a log, and to that log's parent run.
const ID_TAG: &str = "cb.id";
const GROUP_TAG: &str = "cb.group";

/// The state of one run on the server.
#[derive(Default)]
pub struct RemoteRun {
    pub id: String,
    artifact_uri: String,
    pub status: Option<TrackedStatus>,
    pub params: BTreeSet<String>,
    pub tags: StringMap,
    /// Each metric's last step and value.
    pub metrics: BTreeMap<String, (usize, f64)>,
}

impl RemoteRun {
    fn new(run: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let list = |name: &str| run["data"][name].as_array().into_iter().flatten();
        let last = |metric: &Value| {
            (metric["step"].as_u64().unwrap_or(0) as usize, metric["value"].as_f64().unwrap_or(0.0))
        };
        Self {
            id: text(&run["info"]["run_id"]),
            artifact_uri: text(&run["info"]["artifact_uri"]),
            status: TrackedStatus::deserialize(&run["info"]["status"]).ok(),
            params: list("params").map(|param| text(&param["key"])).collect(),
            tags: list("tags").map(|tag| (text(&tag["key"]), text(&tag["value"]))).collect(),
            metrics: list("metrics").map(|metric| (text(&metric["key"]), last(metric))).collect(),
        }
    }
}

/// Sanitises a name for use as an MLflow key.
pub fn key(name: &str) -> String {
    let allowed = |c: char| if c.is_alphanumeric() || " _-.:".contains(c) { c } else { '_' };
    let part = |part: &str| match part {
        "" | "." | ".." => "_".to_owned(),
        part => part.chars().map(allowed).collect(),
    };
    let key = name.split('/').map(part).collect::<Vec<_>>().join("/").replace("..", "_.");
    key.chars().take(250).collect::<String>().trim_end_matches('/').to_owned()
}

/// Cuts a param or a tag to what a current server stores.
pub fn shorten(value: &str) -> String {
    format!("{value:.6000}")
}

pub struct MlflowClient {
    connection: Connection,
    /// What the server would not take, and why.
    pub refusals: BTreeSet<String>,
}

impl MlflowClient {
    pub fn new(destination: Destination) -> Result<Self> {
        Ok(Self { connection: Connection::new(destination)?, refusals: BTreeSet::new() })
    }

    /// Notes a refusal of `subject`, which must not keep the rest from being sent.
    fn tolerate_refusal(&mut self, subject: &str, outcome: Result<Value>) -> Result<()> {
        match outcome {
            Err(error) if error.is::<Refusal>() => {
                _ = self.refusals.insert(format!("{subject} is left out: {error}"))
            }
            outcome => _ = outcome?,
        }
        Ok(())
    }

    fn post(&self, route: &str, body: Value) -> Result<Value> {
        let request = self.connection.request(Method::POST, &format!("mlflow/{route}"))?;
        let response = self
            .connection
            .send(request.header(CONTENT_TYPE, "application/json").body(body.to_string()))?;
        ensure!(!response.is_null(), "a run or an experiment was deleted from the server");
        Ok(response)
    }

    /// The id of the named experiment, which is created if it does not exist.
    pub fn experiment(&self, name: &str) -> Result<String> {
        // Each data set of a benchmark has its own sender, and only one may create the experiment.
        static CREATION: Mutex<()> = Mutex::new(());
        let _guard = CREATION.lock().unwrap();
        let route = format!(
            "mlflow/experiments/get-by-name?experiment_name={}",
            String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes()))
        );
        let found = match self.connection.send(self.connection.request(Method::GET, &route)?)? {
            Value::Null => self.post("experiments/create", json!({ "name": name }))?,
            found => found["experiment"].clone(),
        };
        ensure!(
            found["lifecycle_stage"] != "deleted",
            "the experiment `{name}` was deleted on the server; restore it, or set tracking.mlflow.experiment"
        );
        Ok(found["experiment_id"]
            .as_str()
            .context("the server returned no experiment id")?
            .to_owned())
    }

    /// The runs of one log, by their ids in it.
    pub fn runs(&self, experiment: &str, group: &str) -> Result<HashMap<String, RemoteRun>> {
        let filter = format!("tags.`{GROUP_TAG}` = '{group}'");
        let mut search =
            json!({ "experiment_ids": [experiment], "filter": filter, "max_results": 500 });
        let mut runs = HashMap::new();
        loop {
            let page = self.post("runs/search", search.clone())?;
            let found = page["runs"].as_array().into_iter().flatten().map(RemoteRun::new);
            runs.extend(
                found.filter_map(|remote| Some((remote.tags.get(ID_TAG)?.clone(), remote))),
            );
            match page["next_page_token"].as_str() {
                Some(token) if !token.is_empty() => search["page_token"] = token.into(),
                _ => return Ok(runs),
            }
        }
    }

    pub fn create(&self, experiment: &str, group: &str, run: &TrackedRun) -> Result<RemoteRun> {
        let tags = [(ID_TAG, run.id.as_str()), (GROUP_TAG, group)];
        let tags = tags.map(|(key, value)| json!({ "key": key, "value": value }));
        let run = json!({
            "experiment_id": experiment, "run_name": run.name, "start_time": run.started, "tags": tags,
        });
        Ok(RemoteRun::new(&self.post("runs/create", run)?["run"]))
    }

    /// Adds params, tags and metrics, in batches within the server's limits.
    pub fn log(
        &mut self,
        run: &RemoteRun,
        params: &[Value],
        tags: &[Value],
        metrics: &[Value],
    ) -> Result<()> {
        let (mut params, mut tags, mut metrics) =
            (params.chunks(100), tags.chunks(100), metrics.chunks(800));
        loop {
            let parts = [params.next(), tags.next(), metrics.next()].map(Option::unwrap_or_default);
            let [params, tags, metrics] = parts;
            if parts.iter().all(|part| part.is_empty()) {
                return Ok(());
            }
            let batch =
                json!({ "run_id": run.id, "params": params, "tags": tags, "metrics": metrics });
            match self.post("runs/log-batch", batch) {
                // One value fails its whole batch.
                Err(error) if error.is::<Refusal>() => {
                    for (field, entries) in ["params", "tags", "metrics"].into_iter().zip(parts) {
                        for same_key in entries.chunk_by(|a, b| a["key"] == b["key"]) {
                            let outcome = self.post(
                                "runs/log-batch",
                                json!({ "run_id": run.id, field: same_key }),
                            );
                            self.tolerate_refusal(&same_key[0]["key"].to_string(), outcome)?;
                        }
                    }
                }
                outcome => _ = outcome?,
            }
        }
    }

    /// Names the run's data set, by which the server's pages can filter and group runs.
    pub fn log_dataset(&mut self, run: &RemoteRun, name: &str, digest: &str) -> Result<()> {
        let dataset = json!({ "name": name, "digest": digest, "source_type": "code", "source": r#"{"tags": {}}"# });
        let outcome = self.post(
            "runs/log-inputs",
            json!({ "run_id": run.id, "datasets": [{ "dataset": dataset }] }),
        );
        self.tolerate_refusal("the data set", outcome)
    }

    pub fn set_status(&self, remote: &RemoteRun, run: &TrackedRun) -> Result<()> {
        let end = (run.status != TrackedStatus::Running).then_some(run.changed);
        let update = json!({ "run_id": remote.id, "status": run.status, "end_time": end });
        self.post("runs/update", update).map(drop)
    }

    /// Uploads an artifact. That needs a server that proxies its artifact store.
    pub fn upload(&mut self, run: &RemoteRun, name: &str, content: Vec<u8>) -> Result<()> {
        let Some(uri) =
            Url::parse(&run.artifact_uri).ok().filter(|uri| uri.scheme() == "mlflow-artifacts")
        else {
            self.refusals
                .insert("the server accepts no uploads, so the report was not sent".into());
            return Ok(());
        };
        let route = format!("mlflow-artifacts/artifacts{}/{name}", uri.path());
        let outcome =
            self.connection.send(self.connection.request(Method::PUT, &route)?.body(content));
        self.tolerate_refusal(name, outcome)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_are_sanitised() {
        assert_eq!(super::key("dkt/model.params.a[0]=ü"), "dkt/model.params.a_0__ü");
        assert_eq!(super::key("/../a//"), "_/_/a/_/_");
    }
}
