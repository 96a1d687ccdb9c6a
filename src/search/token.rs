//! The tokens that a revision's scores come from.

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

/// One scored token.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Token {
    /// `u32::MAX`, or null in JSON, from an upstream server.
    #[serde(serialize_with = "known_id")]
    #[schema(value_type = Option<u32>)]
    pub id: u32,
    /// Lossy where the token is part of a character; `bytes` is exact.
    pub text: String,
    /// The tokens' bytes join into the revised lines.
    #[schema(value_type = Vec<u32>)]
    pub bytes: Vec<u8>,
    /// The natural logarithm of the model's own probability, over its whole vocabulary.
    pub logprob: f64,
    /// Attention mass by rollout, from 0 to 1 within the revision. NaN, or null in JSON, from an upstream server.
    #[schema(value_type = Option<f64>)]
    pub attention: f64,
    /// The line of the revised file on which the token starts, from 1.
    pub line: usize,
    /// The likeliest other token at this place.
    pub rival: String,
    /// NaN, or null in JSON, where an upstream server names no rival.
    #[schema(value_type = Option<f64>)]
    pub rival_logprob: f64,
}

impl Token {
    pub(super) const UNKNOWN_ID: u32 = u32::MAX;
}

fn known_id<S: Serializer>(id: &u32, output: S) -> Result<S::Ok, S::Error> {
    Some(id).filter(|&&id| id != Token::UNKNOWN_ID).serialize(output)
}

/// The f64 that an f32 prints as. It reads back as the same f32, keeps files short, and makes a score
/// computed now equal to one computed from the saved trace.
pub fn as_printed(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}
