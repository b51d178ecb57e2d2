//! Requests to an MLflow server, set up by the variables that its Python client reads.

use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::{Certificate, Identity, Method, StatusCode, Url};
use serde_json::{Value, json};

use super::settings::Destination;
use crate::remote::{client_builder, env_flag, env_var};

const TIMEOUT_SECONDS: u64 = 120;

/// The server will not take this request, however often it is sent.
#[derive(Debug)]
pub struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub struct Connection {
    http: Client,
    destination: Destination,
}

/// Parses the PEM file that a variable names, if it is set.
fn read_pem<T>(variable: &str, parse: impl Fn(&[u8]) -> reqwest::Result<T>) -> Result<Option<T>> {
    let read = |path: String| anyhow::Ok(parse(&fs::read(&path)?)?);
    env_var(variable)
        .map(read)
        .transpose()
        .with_context(|| format!("cannot read the file in {variable}"))
}

/// Python's client accepts a CA's own certificate from a server, and rustls does not.
fn explain_certificate(error: reqwest::Error) -> anyhow::Error {
    let error = anyhow::Error::from(error.without_url());
    match format!("{error:#}").contains("CaUsedAsEndEntity") {
        true => anyhow!(
            "the server's certificate is marked as a CA's, as `openssl req -x509` does by default; \
             make it with `-addext basicConstraints=CA:FALSE`, or skip verification with \
             MLFLOW_TRACKING_INSECURE_TLS=true"
        ),
        false => error,
    }
}

impl Connection {
    pub fn new(destination: Destination) -> Result<Self> {
        let timeout = env_var("MLFLOW_HTTP_REQUEST_TIMEOUT").and_then(|text| text.parse().ok());
        let mut builder = client_builder(Duration::from_secs(timeout.unwrap_or(TIMEOUT_SECONDS)))
            .tls_danger_accept_invalid_certs(env_flag("MLFLOW_TRACKING_INSECURE_TLS"));
        if let Some(roots) =
            read_pem("MLFLOW_TRACKING_SERVER_CERT_PATH", Certificate::from_pem_bundle)?
        {
            builder = builder.tls_certs_only(roots);
        }
        if let Some(identity) = read_pem("MLFLOW_TRACKING_CLIENT_CERT_PATH", Identity::from_pem)? {
            builder = builder.identity(identity);
        }
        Ok(Self { http: builder.build()?, destination })
    }

    /// Builds an authenticated request. Credentials in the URL take precedence, then a username and
    /// password, then a token.
    pub fn request(&self, method: Method, route: &str) -> Result<RequestBuilder> {
        let mut url: Url = self.destination.0.clone();
        let (path, query) =
            route.split_once('?').map_or((route, None), |(path, query)| (path, Some(query)));
        url.set_path(&format!("{}/api/2.0/{path}", url.path().trim_end_matches('/')));
        url.set_query(query);
        let has_credentials = !url.username().is_empty();
        let mut request = self.http.request(method, url);
        if let Some(workspace) = env_var("MLFLOW_WORKSPACE") {
            request = request.header("X-MLFLOW-WORKSPACE", workspace.trim());
        }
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
    pub fn send(&self, request: RequestBuilder) -> Result<Value> {
        let response = request.send().map_err(explain_certificate)?;
        let (status, text) = (response.status(), response.text()?);
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        match status {
            StatusCode::UNAUTHORIZED => bail!(
                "the server requires MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
            ),
            _ if status.is_success() && body.is_object() => Ok(body),
            _ if status.is_success() && text.is_empty() => Ok(json!({})),
            _ if body["error_code"] == "RESOURCE_DOES_NOT_EXIST" => Ok(Value::Null),
            _ => {
                let reason = body["message"].as_str().unwrap_or(&text).trim();
                let message = format!("the server answered {status}: {reason:.200}");
                match status.as_u16() {
                    400 | 404 | 413 | 422 => bail!(Refusal(message)),
                    _ => bail!(message),
                }
            }
        }
    }
}
