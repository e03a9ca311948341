//! Errors as `application/problem+json` (RFC 9457).

use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    pub status: u16,
    pub title: String,
    /// What went wrong, and what to do about it.
    pub detail: String,
    /// A word for programs to act on, where the status alone does not say enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The field or header at fault, such as `messages[3].to`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// In seconds.
    #[serde(skip)]
    retry_after: Option<u32>,
}

impl Problem {
    pub const CONTENT_TYPE: &str = "application/problem+json";

    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default().into();
        let (status, detail) = (status.as_u16(), detail.to_string());
        Self { status, title, detail, code: None, field: None, retry_after: None }
    }

    pub fn code(self, code: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    pub fn field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Adds `Retry-After`, rounded up to a second.
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some((wait.as_secs_f64().ceil() as u32).max(1)), ..self }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, Self::CONTENT_TYPE)], Json(&self)).into_response();
        let headers = response.headers_mut();
        headers.extend(self.retry_after.map(|wait| (header::RETRY_AFTER, wait.into())));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
