//! The `tracking` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::remote::env_var;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tracking {
    pub mlflow: Mlflow,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
pub struct Mlflow {
    /// The server's address; `MLFLOW_TRACKING_URI` unless set.
    #[schemars(with = "Option<String>")]
    pub uri: Option<Destination>,
    /// The experiment's name on the server; `MLFLOW_EXPERIMENT_NAME` or `MLFLOW_EXPERIMENT_ID` unless
    /// set, or else its name in `cb`.
    pub experiment: Option<String>,
}

/// A server's address. A password in it is used, but never shown or stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Destination(pub(super) Url);

impl Destination {
    /// Parses `MLFLOW_TRACKING_URI`, if it is set.
    pub fn from_environment() -> Option<Result<Self, String>> {
        let parsed = env_var("MLFLOW_TRACKING_URI").map(Self::try_from)?;
        Some(parsed.map_err(|problem| format!("MLFLOW_TRACKING_URI: {problem}")))
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| {
            // Another database's address may hold a password.
            let is_local = ["sqlite:", "file:"].iter().any(|scheme| text.starts_with(scheme)) || !text.contains(':');
            let store = shlex::try_quote(text.trim()).ok().filter(|_| is_local).unwrap_or("STORE".into());
            format!(
                "expected the http or https address of an MLflow server. To serve this store, run \
                 `mlflow server --backend-store-uri {store} --port 5000`, and use http://127.0.0.1:5000"
            )
        })
    }
}

impl std::fmt::Display for Destination {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{}{}",
            self.0.origin().ascii_serialization(),
            self.0.path().trim_end_matches('/')
        )
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}
