//! The blocks of a reply whose code has fences of its own, as Markdown does.
//!
//! Any fence may then be the code's, so each block ends where its lines come closest to those of the original.

use std::collections::HashMap;
use std::ops::Range;

use super::fences::{self, Block, Fence};
use crate::edit::source::{ALTERED_COPY, filled_lines, likeness};

/// Bounds the search. A document's own fence comes early in any reply.
const MOST_OPENERS: usize = 32;
/// Losing a line of the original is this much less likely than adding one.
const COST_OF_A_LOSS: usize = 4;

struct Found<'a> {
    block: Block<'a>,
    /// With its fences.
    extent: Range<usize>,
    distance: usize,
}

/// In order. All of `text` may be the one block, where it starts as `original` does.
pub fn blocks<'a>(text: &'a str, original: &str) -> Vec<Block<'a>> {
    let fences = fences::fences(text);
    let openers = fences.iter().enumerate().take(MOST_OPENERS);
    let mut found: Vec<Found> =
        openers.map(|(index, opener)| closest(text, opener, &fences[index + 1..], original)).collect();
    if is_alike(filled_lines(text).next(), filled_lines(original).next()) {
        let mut distance = Distance::to(original);
        distance.add(text);
        found.push(Found { block: Block::unfenced(0..text.len()), extent: 0..text.len(), distance: distance.total });
    }
    found.sort_by_key(|one| one.distance);

    let mut taken: Vec<Found> = Vec::new();
    for one in found {
        if taken.iter().all(|other| one.extent.end <= other.extent.start || other.extent.end <= one.extent.start) {
            taken.push(one);
        }
    }
    taken.sort_by_key(|one| one.extent.start);
    taken.into_iter().map(|one| one.block).collect()
}

/// Of the blocks that `opener` may start, the one that is closest to `original`.
fn closest<'a>(text: &str, opener: &Fence<'a>, later: &[Fence], original: &str) -> Found<'a> {
    let own_fences = original.lines().filter(|line| fences::is_fence(line)).count();
    let last_words = |text| filled_lines(text).rfind(|line| !fences::is_fence(line));
    let mut distance = Distance::to(original);
    let mut found = Vec::new();
    let mut read = opener.line.end;
    let mut inner: Option<&Fence> = None;
    for (passed, fence) in later.iter().filter(|fence| !fence.follows_text).enumerate() {
        distance.add(&text[read..fence.line.start]);
        read = fence.line.start;
        let is_bare = fence.label.is_empty();
        if is_bare && fence.indent <= opener.indent && (inner.is_none() || own_fences % 2 == 1) {
            let block = opener.block_closed_by(fence);
            // Past the document's end, a quote of its old lines would only seem to come closer.
            let has_ended =
                passed >= own_fences && is_alike(last_words(&text[block.body.clone()]), last_words(original));
            found.push(Found { block, extent: opener.line.start..fence.line.end, distance: distance.total });
            if has_ended {
                return nearest(found);
            }
        }
        inner = match inner {
            None => Some(fence),
            Some(open) if is_bare && fence.marks.starts_with(open.marks) => None,
            open => open,
        };
    }
    distance.add(&text[read..]);
    found.push(Found {
        block: opener.block(text.len()),
        extent: opener.line.start..text.len(),
        distance: distance.total,
    });
    nearest(found)
}

fn nearest(found: Vec<Found>) -> Found {
    found.into_iter().min_by_key(|one| one.distance).expect("an opener starts at least one block")
}

fn is_alike(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_some_and(|(one, other)| likeness(one, other) >= ALTERED_COPY)
}

/// What it costs to turn the original's lines into those of a text that grows, in any order.
struct Distance<'a> {
    unmatched: HashMap<&'a str, usize>,
    total: usize,
}

impl<'a> Distance<'a> {
    fn to(original: &'a str) -> Self {
        let mut unmatched = HashMap::new();
        let lines = filled_lines(original).filter(|line| !fences::is_fence(line));
        lines.for_each(|line| *unmatched.entry(line.trim()).or_default() += 1);
        Self { total: COST_OF_A_LOSS * unmatched.values().sum::<usize>(), unmatched }
    }

    fn add(&mut self, text: &str) {
        for line in filled_lines(text) {
            match self.unmatched.get_mut(line.trim()).filter(|count| **count > 0) {
                Some(count) => {
                    *count -= 1;
                    self.total -= COST_OF_A_LOSS;
                }
                None => self.total += 1,
            }
        }
    }
}
