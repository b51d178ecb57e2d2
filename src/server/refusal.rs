//! Why a request is not served.

use hyper::StatusCode;

pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    /// `part` names the part of the request that the runtime refused.
    pub fn of(part: impl std::fmt::Display, error: &cb_runtime::Error) -> Self {
        let status = match error {
            cb_runtime::Error::OtherModel => StatusCode::CONFLICT,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, format!("{part}: {error}"))
    }
}
