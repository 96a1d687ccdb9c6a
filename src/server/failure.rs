//! Errors in OpenAI's shape. One `match` turns the library's into statuses.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::support::error::Error;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: Detail,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Detail {
    /// It may quote the request, so it is never logged.
    pub message: String,
    r#type: &'static str,
    param: Option<String>,
    pub code: &'static str,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        let r#type = match status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            _ if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        Self { status, error: Detail { message: message.to_string(), r#type, param: None, code } }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn parameter(name: &str, reason: impl ToString) -> Self {
        let mut failure = Self::invalid(format!("`{name}` {}", reason.to_string()));
        failure.error.param = Some(name.into());
        failure
    }

    pub fn crashed() -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal_error",
            "the server failed while working on this request",
        )
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, code) = match error {
            Error::Input(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Error::TooLong { needed, limit } => {
                let message = format!(
                    "this needs at least {needed} tokens for the prompt and the reply, and the limit is {limit}; \
                     pick a part of the code with `lines`, or on OpenAI's routes send less or lower `max_tokens`"
                );
                return Self::new(StatusCode::BAD_REQUEST, "context_length_exceeded", message);
            }
            Error::Mismatch { .. } => (StatusCode::BAD_REQUEST, "calibrator_mismatch"),
            Error::EmptyReply => (StatusCode::UNPROCESSABLE_ENTITY, "empty_reply"),
            Error::Interrupted => (StatusCode::GATEWAY_TIMEOUT, "timeout"),
            Error::Upstream { .. } | Error::Unavailable { .. } => (StatusCode::BAD_GATEWAY, "upstream_error"),
            Error::Temporary(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Error::File { .. } | Error::Engine(_) => {
                tracing::error!(%error, "internal error");
                (StatusCode::INTERNAL_SERVER_ERROR, "internal_error")
            }
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "internal_error"),
        };
        Self::new(status, code, error)
    }
}

/// Tells the log which error a response is.
#[derive(Clone, Copy)]
pub struct Code(pub &'static str);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Extension(Code(self.error.code)), Json(&self)).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            // Basic makes a browser ask for the key.
            StatusCode::UNAUTHORIZED => {
                (header::WWW_AUTHENTICATE, r#"Basic realm="calibrev", Bearer realm="calibrev""#)
            }
            // OpenAI's clients would repeat it, only to time out again.
            StatusCode::GATEWAY_TIMEOUT => (header::HeaderName::from_static("x-should-retry"), "false"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
