//! A request's JSON object, received within limits on size and time, and parsed off the async threads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_stream::StreamExt;

use super::app::App;
use super::connections::Peer;
use super::failure::Failure;
use crate::calibration::trace;
use crate::support::files;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// The bodies that are not parsed yet may take as many bytes as this many of the largest.
const BODIES_AT_ONCE: usize = 16;
const LEAST_INTAKE_BYTES: usize = 16 << 20;

/// One permit for each byte.
pub fn intake(max_body_bytes: usize) -> Arc<Semaphore> {
    let bytes = max_body_bytes.saturating_mul(BODIES_AT_ONCE).clamp(LEAST_INTAKE_BYTES, Semaphore::MAX_PERMITS);
    Arc::new(Semaphore::new(bytes))
}

/// A body as it came.
pub struct Upload {
    pub peer: Peer,
    bytes: Vec<u8>,
    permits: OwnedSemaphorePermit,
}

pub struct Body {
    pub text: String,
    /// Without those that are null. As a tree of values, a list of token ids would take dozens of times its text.
    fields: BTreeMap<String, Box<RawValue>>,
}

impl Upload {
    /// It takes time, so it is not for the async threads.
    pub fn open(self) -> Result<Body, Failure> {
        let text = files::decode_data(&self.bytes).ok_or_else(|| Failure::invalid("the body is not UTF-8 text"))?;
        let malformed =
            |reason| format!("the body is not a JSON object: {}", trace::not_finite(&text).unwrap_or(reason));
        let mut fields: BTreeMap<String, Box<RawValue>> =
            files::parse_json(&text).map_err(malformed).map_err(Failure::invalid)?;
        fields.retain(|_, value| value.get() != "null");
        Ok(Body { text, fields })
    }

    async fn receive(request: Request, app: &App) -> Result<Self, Failure> {
        let take = |bytes: usize| {
            let permits =
                u32::try_from(bytes).ok().and_then(|bytes| app.intake.clone().try_acquire_many_owned(bytes).ok());
            let message = "too many large requests are arriving at once; try again shortly";
            permits.ok_or_else(|| Failure::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", message))
        };
        let peer = request.extensions().get::<Peer>().expect("each request is given its connection").clone();
        let mut upload = Self { peer, bytes: Vec::new(), permits: take(0)? };
        let mut chunks = request.into_body().into_data_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(Failure::invalid)? {
            if upload.bytes.len() + chunk.len() > app.options.max_body_bytes {
                let message = format!("the body is over the limit of {} bytes", app.options.max_body_bytes);
                return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message));
            }
            upload.permits.merge(take(chunk.len())?);
            upload.bytes.extend_from_slice(&chunk);
        }
        Ok(upload)
    }
}

impl FromRequest<Arc<App>> for Upload {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Failure> {
        // A page of another origin can send any other type without asking first.
        let kind = request.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            let message = "send the header `Content-Type: application/json`";
            return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", message));
        }
        let too_slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body came too slowly");
        let time = READ_TIMEOUT.min(app.options.timeout);
        tokio::time::timeout(time, Self::receive(request, app)).await.map_err(too_slow)?
    }
}

impl Body {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        files::parse_json(&self.text).map_err(Failure::invalid)
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// The fields that are set and that none of `known` names, each with its JSON.
    pub fn others<'a>(&'a self, known: &'a [&[&str]]) -> impl Iterator<Item = (&'a str, &'a str)> {
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value.get()));
        fields.filter(|(name, _)| !known.iter().any(|names| names.contains(name)))
    }
}
