//! Which of two texts is closer to a third by Levenshtein distance, in time that grows with the smaller distance.

use rapidfuzz::distance::levenshtein::{Args, distance_with_args};

/// The most that the length of the differing part times the distance may be. It takes a few seconds.
const MOST_WORK: usize = 40_000_000_000;
/// Up to this cutoff, the band of distances fits one machine word.
const FIRST_CUTOFF: usize = 31;

/// Whether `revision` is strictly closer to `reference` than `input` is. `None` if both are too far from it to tell.
pub fn is_closer(revision: &str, input: &str, reference: &str) -> Option<bool> {
    is_closer_within(revision, input, reference, MOST_WORK)
}

pub(super) fn is_closer_within(revision: &str, input: &str, reference: &str, work: usize) -> Option<bool> {
    if revision == input {
        return Some(false);
    }
    let pairs = [revision, input].map(|text| differing_parts(text, reference));
    let longest = pairs.iter().flatten().map(|part| part.chars().count()).max().unwrap_or(0);
    let furthest = work / longest.max(1);
    let mut cutoff = FIRST_CUTOFF.min(furthest);
    loop {
        let within = Args::default().score_cutoff(cutoff);
        match pairs.map(|[own, wanted]| distance_with_args(own.chars(), wanted.chars(), &within)) {
            [None, None] if cutoff == furthest => return None,
            [None, None] => cutoff = furthest.min(4 * cutoff),
            [after, before] => return Some(after.unwrap_or(usize::MAX) < before.unwrap_or(usize::MAX)),
        }
    }
}

/// Without the start and the end that they share, which add nothing to the distance.
fn differing_parts<'a>(a: &'a str, b: &'a str) -> [&'a str; 2] {
    fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum()
    }
    let start = shared_bytes(a.chars(), b.chars());
    let end = shared_bytes(a[start..].chars().rev(), b[start..].chars().rev());
    [a, b].map(|text| &text[start..text.len() - end])
}
