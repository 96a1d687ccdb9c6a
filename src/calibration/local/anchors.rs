//! The stored embeddings of training rows, and the search for a row's nearest ones by cosine.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wide::{i16x16, i32x8};

pub const NEIGHBOURS: usize = 15;

#[derive(Debug, Clone, Copy)]
pub struct Neighbour {
    pub anchor: usize,
    /// 1 − cosine
    pub distance: f32,
}

/// A row as the anchors see it.
pub struct Sighting {
    /// Centred, and at unit length.
    pub vector: Vec<f32>,
    /// Nearest first.
    pub neighbours: Vec<Neighbour>,
}

/// A centred embedding in 8 bits a number: a quarter of the size, and exact dot products on any machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Direction {
    /// Held in 16 bits, which every CPU multiplies and adds in one instruction.
    values: Vec<i16>,
    length: f32,
}

impl Direction {
    fn new(values: Vec<i16>) -> Self {
        Self { length: (dot(&values, &values) as f32).sqrt().max(1.0), values }
    }

    fn to_unit(&self) -> Vec<f32> {
        self.values.iter().map(|&value| f32::from(value) / self.length).collect()
    }

    fn of(embedding: &[f32], center: &[f32]) -> Self {
        let centred: Vec<f32> = unit(embedding).zip(center).map(|(value, mean)| value - mean).collect();
        let largest = centred.iter().fold(1e-6, |largest, value| value.abs().max(largest));
        Self::new(centred.iter().map(|value| (127.0 * value / largest).round() as i16).collect())
    }
}

impl TryFrom<String> for Direction {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self::new(STANDARD.decode(text)?.into_iter().map(|byte| byte.cast_signed().into()).collect()))
    }
}

impl From<Direction> for String {
    fn from(direction: Direction) -> Self {
        STANDARD.encode(direction.values.iter().map(|&value| value as u8).collect::<Vec<_>>())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchors {
    /// Removed first: a generator's states all point much the same way.
    center: Vec<f32>,
    directions: Vec<Direction>,
}

impl Anchors {
    pub fn new(embeddings: &[&[f32]]) -> Self {
        let mut center = vec![0.0; embeddings[0].len()];
        for embedding in embeddings {
            center.iter_mut().zip(unit(embedding)).for_each(|(mean, value)| *mean += value / embeddings.len() as f32);
        }
        Self { directions: embeddings.iter().map(|embedding| Direction::of(embedding, &center)).collect(), center }
    }

    pub fn count(&self) -> usize {
        self.directions.len()
    }

    pub fn dimensions(&self) -> usize {
        self.center.len()
    }

    /// Centred, and at unit length.
    pub fn vectors(&self) -> Vec<Vec<f32>> {
        self.directions.iter().map(Direction::to_unit).collect()
    }

    /// At least one anchor must be eligible.
    pub fn sight(&self, embedding: &[f32], is_eligible: impl Fn(usize) -> bool) -> Sighting {
        let direction = Direction::of(embedding, &self.center);
        Sighting { vector: direction.to_unit(), neighbours: self.nearest(&direction, is_eligible) }
    }

    /// Each anchor's neighbours among the others.
    pub fn graph(&self) -> Vec<Vec<Neighbour>> {
        self.directions
            .par_iter()
            .enumerate()
            .map(|(own, direction)| self.nearest(direction, |other| other != own))
            .collect()
    }

    pub fn is_sound(&self) -> bool {
        self.count() > 1 && self.directions.iter().all(|direction| direction.values.len() == self.dimensions())
    }

    fn nearest(&self, direction: &Direction, is_eligible: impl Fn(usize) -> bool) -> Vec<Neighbour> {
        let mut nearest: Vec<Neighbour> = Vec::with_capacity(NEIGHBOURS + 1);
        for (anchor, other) in self.directions.iter().enumerate().filter(|(anchor, _)| is_eligible(*anchor)) {
            let distance = 1.0 - dot(&direction.values, &other.values) as f32 / (direction.length * other.length);
            if nearest.get(NEIGHBOURS - 1).is_none_or(|furthest| distance < furthest.distance) {
                nearest.insert(
                    nearest.partition_point(|known| known.distance <= distance),
                    Neighbour { anchor, distance },
                );
                nearest.truncate(NEIGHBOURS);
            }
        }
        nearest
    }
}

fn dot(a: &[i16], b: &[i16]) -> i32 {
    let (a_chunks, a_rest) = a.as_chunks::<16>();
    let (b_chunks, b_rest) = b.as_chunks::<16>();
    let lanes = a_chunks.iter().zip(b_chunks).fold(i32x8::ZERO, |sum, (&a, &b)| sum + i16x16::from(a).dot(b.into()));
    a_rest.iter().zip(b_rest).fold(lanes.reduce_add(), |sum, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)))
}

fn unit(embedding: &[f32]) -> impl Iterator<Item = f32> {
    let length = embedding.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    embedding.iter().map(move |&value| (f64::from(value) / length) as f32)
}
