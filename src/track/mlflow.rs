//! A minimal client for MLflow's REST API.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::log::{StringMap, TrackedRun, TrackedStatus};
use super::settings::Destination;
use crate::remote::{client_builder, env_var};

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

pub struct MlflowClient {
    http: Client,
    destination: Destination,
}

impl MlflowClient {
    pub fn new(destination: Destination, timeout: Duration) -> Result<Self> {
        Ok(Self { http: client_builder(timeout).build()?, destination })
    }

    /// Builds an authenticated request. Credentials in the URL take precedence, then a username and
    /// password, then a token.
    fn request(&self, method: Method, route: &str) -> Result<RequestBuilder> {
        let mut url: Url = self.destination.0.clone();
        let (path, query) =
            route.split_once('?').map_or((route, None), |(path, query)| (path, Some(query)));
        url.set_path(&format!("{}/api/2.0/{path}", url.path().trim_end_matches('/')));
        url.set_query(query);
        let has_credentials = !url.username().is_empty();
        let request = self.http.request(method, url);
        let [user, password, token] = ["USERNAME", "PASSWORD", "TOKEN"]
            .map(|name| env_var(&format!("MLFLOW_TRACKING_{name}")));
        Ok(match (user.zip(password), token) {
            _ if has_credentials => request,
            (Some((user, password)), _) => request.basic_auth(user, Some(password)),
            (None, Some(token)) => request.bearer_auth(token),
            (None, None) => request,
        })
    }

    /// The body of the response; null if what was asked for does not exist.
    fn send(&self, request: RequestBuilder) -> Result<Value> {
        let response = request.send().map_err(reqwest::Error::without_url)?;
        let (status, text) = (response.status(), response.text()?);
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        match status {
            StatusCode::UNAUTHORIZED => bail!(
                "the server requires MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
            ),
            _ if status.is_success() && body.is_object() => Ok(body),
            _ if status.is_success() && text.is_empty() => Ok(json!({})),
            _ if body["error_code"] == "RESOURCE_DOES_NOT_EXIST" => Ok(Value::Null),
            _ => bail!(
                "the server answered {status}: {:.200}",
                body["message"].as_str().unwrap_or(&text).trim()
            ),
        }
    }

    fn post(&self, route: &str, body: Value) -> Result<Value> {
        let request = self.request(Method::POST, &format!("mlflow/{route}"))?;
        let response =
            self.send(request.header(CONTENT_TYPE, "application/json").body(body.to_string()))?;
        ensure!(!response.is_null(), "a run or an experiment was deleted from the server");
        Ok(response)
    }

    /// The id of the named experiment, which is created if it does not exist.
    pub fn experiment(&self, name: &str) -> Result<String> {
        // Each data set of a benchmark has its own sender, and only one may create the experiment.
        static CREATION: Mutex<()> = Mutex::new(());
        let _guard = CREATION.lock().unwrap();
        let mut query = self.destination.0.clone();
        query.query_pairs_mut().clear().append_pair("experiment_name", name);
        let route = format!("mlflow/experiments/get-by-name?{}", query.query().unwrap_or_default());
        let found = match self.send(self.request(Method::GET, &route)?)? {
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
        &self,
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
            self.post("runs/log-batch", batch)?;
        }
    }

    pub fn set_status(&self, remote: &RemoteRun, run: &TrackedRun) -> Result<()> {
        let end = (run.status != TrackedStatus::Running).then_some(run.changed);
        let update = json!({ "run_id": remote.id, "status": run.status, "end_time": end });
        self.post("runs/update", update).map(drop)
    }

    /// Uploads an artifact. Returns false if the server does not proxy its artifact store, such as
    /// S3.
    pub fn upload(&self, run: &RemoteRun, name: &str, content: Vec<u8>) -> Result<bool> {
        let Some(uri) =
            Url::parse(&run.artifact_uri).ok().filter(|uri| uri.scheme() == "mlflow-artifacts")
        else {
            return Ok(false);
        };
        let route = format!("mlflow-artifacts/artifacts{}/{name}", uri.path());
        self.send(self.request(Method::PUT, &route)?.body(content)).map(|_| true)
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
