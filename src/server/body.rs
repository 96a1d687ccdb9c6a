//! A request's JSON object, read within limits on size and time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::App;
use super::failure::Failure;
use crate::{files, trace};

const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Body {
    pub text: String,
    pub fields: Map<String, Value>,
}

impl Body {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        files::parse_json(&self.text).map_err(Failure::invalid)
    }

    /// The fields that are set, and that none of `known` names.
    pub fn others<'a>(&'a self, known: &'a [&[&str]]) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value));
        fields.filter(|(name, value)| !value.is_null() && !known.iter().any(|names| names.contains(name)))
    }
}

impl FromRequest<Arc<App>> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Failure> {
        // A page of another origin can send any other type without asking first.
        let kind = request.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            let message = "send the header `Content-Type: application/json`";
            return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", message));
        }
        let bytes = match tokio::time::timeout(READ_TIMEOUT.min(app.options.timeout), Bytes::from_request(request, app))
            .await
        {
            Ok(Ok(bytes)) => bytes,
            Ok(Err(rejection)) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                let message = format!("the body is over the limit of {} bytes", app.options.max_body_bytes);
                return Err(Failure::new(rejection.status(), "body_too_large", message));
            }
            Ok(Err(rejection)) => return Err(Failure::invalid(rejection)),
            Err(_) => return Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body came too slowly")),
        };
        let text = files::decode_data(&bytes).ok_or_else(|| Failure::invalid("the body is not UTF-8 text"))?;
        let malformed =
            |reason| format!("the body is not a JSON object: {}", trace::not_finite(&text).unwrap_or(reason));
        Ok(Self { fields: files::parse_json(&text).map_err(malformed).map_err(Failure::invalid)?, text })
    }
}
