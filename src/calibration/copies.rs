//! Rows that repeat others. Whatever their ids, they join one group, so that no split and no test takes them for new cases.

use std::collections::{BTreeMap, BTreeSet};

use super::sample::{Group, Sample};
use crate::calibration::trace::{Row, Trace};
use crate::support::hash;

/// Strangers do not share this many characters of text, or this many distinct numbers.
pub const DISTINCTIVE_LENGTH: usize = 12;
const DISTINCTIVE_NUMBERS: usize = 3;
/// A coarse score shows itself by ties that hold both labels. At least this share of the tied rows must lie in those.
const LEAST_MIXED_SHARE: f64 = 0.25;
/// Even for a coarse score, a tie with one label may be only this many times as large as the largest with both.
const MOST_EXCESS: usize = 4;
/// If this share of all counts are multiples of one number, the file was repeated that often.
const MULTIPLES_SHARE: f64 = 0.9;

/// The groups whose rows have one content: those where it is wrong, and those where it is correct.
type Tie = [BTreeSet<Group>; 2];

fn is_mixed(tie: &Tie) -> bool {
    tie.iter().all(|groups| !groups.is_empty())
}

fn size(tie: &Tie) -> usize {
    tie[0].len() + tie[1].len()
}

/// Joins the groups that hold the same revision with the same outcome. Returns how many groups that removes.
pub fn join_certain(samples: &mut [Sample]) -> usize {
    let ties = ties(samples.iter().filter(|sample| is_distinctive(&sample.row.trace)));
    join(samples, ties.iter().filter(|tie| !is_mixed(tie)).flatten().map(|groups| (groups, 1)))
}

/// Joins rows with nothing but a score to tell them apart, unless they show that they tie by chance.
///
/// A guarantee must err on this side: copies never differ in their label, and they come in equal numbers.
pub fn join_suspected(samples: &mut [Sample]) -> usize {
    let ties = ties(samples.iter().filter(|sample| !names_its_case(sample.row)));
    let mixed = || ties.iter().filter(|tie| is_mixed(tie)).map(size);
    let tied_rows: usize = ties.iter().map(size).filter(|&size| size > 1).sum();
    if (mixed().sum::<usize>() as f64) < LEAST_MIXED_SHARE * tied_rows as f64 {
        return join(samples, ties.iter().flatten().map(|groups| (groups, 1)));
    }
    let largest = MOST_EXCESS * mixed().max().unwrap_or(0);
    let times = repetitions(ties.iter().flatten().map(BTreeSet::len).filter(|&count| count > 0).collect());
    let cases = |tie: &Tie, count: usize| if size(tie) > largest { 1 } else { count.div_ceil(times) };
    join(samples, ties.iter().flat_map(|tie| tie.iter().map(move |groups| (groups, cases(tie, groups.len())))))
}

/// The largest number of which nearly all `counts` are multiples.
fn repetitions(mut counts: Vec<usize>) -> usize {
    counts.sort_unstable();
    let needed = (MULTIPLES_SHARE * counts.len() as f64).ceil() as usize;
    let most = counts.get(counts.len() - needed).copied().unwrap_or(1);
    let divides = |times: &usize| counts.iter().filter(|count| count.is_multiple_of(*times)).count() >= needed;
    (2..=most).rev().find(divides).unwrap_or(1)
}

/// A `group` is the user's word that a row is another case. Our own writers fill it in with the id.
fn names_its_case(row: &Row) -> bool {
    let Trace { id, group, format, .. } = &row.trace;
    group.is_some() && (group != id || !(format.is_some() || row.may_lack_label))
}

fn is_distinctive(trace: &Trace) -> bool {
    let mut distinct = BTreeSet::new();
    let has_numbers =
        numbers(trace).any(|number| distinct.insert(number.to_bits()) && distinct.len() >= DISTINCTIVE_NUMBERS);
    has_numbers || words(trace).flat_map(str::chars).nth(DISTINCTIVE_LENGTH - 1).is_some()
}

/// An embedding follows from the rest, where there is any, and only some copies may have it.
fn numbers(trace: &Trace) -> impl Iterator<Item = f64> {
    let embedding = trace.embedding.iter().filter(|_| trace.logprobs.is_none() && trace.text.is_none()).flatten();
    trace.logprobs.iter().flatten().copied().chain(embedding.map(|&value| value.into()))
}

fn words(trace: &Trace) -> impl Iterator<Item = &str> {
    trace.text.iter().flat_map(|text| text.split_whitespace())
}

fn ties<'a>(samples: impl Iterator<Item = &'a Sample<'a>>) -> Vec<Tie> {
    let mut ties = BTreeMap::<u64, Tie>::new();
    for sample in samples {
        let trace = &sample.row.trace;
        let numbers: Vec<u8> = trace.score.into_iter().chain(numbers(trace)).flat_map(f64::to_le_bytes).collect();
        let content = hash::seed([numbers, words(trace).collect::<String>().into_bytes()]);
        ties.entry(content).or_default()[usize::from(sample.correct)].insert(sample.group);
    }
    ties.into_values().collect()
}

/// Makes each set of groups into the number of groups beside it. Returns how many fewer there are.
fn join<'a>(samples: &mut [Sample], sets: impl Iterator<Item = (&'a BTreeSet<Group>, usize)>) -> usize {
    let mut merged = Merged::default();
    for (groups, cases) in sets {
        groups.iter().zip(groups.iter().skip(cases)).for_each(|(&one, &other)| merged.unite(one, other));
    }
    samples.iter_mut().for_each(|sample| sample.group = merged.root(sample.group));
    merged.0.len()
}

/// Maps each group that has joined another to the group that it joined.
#[derive(Default)]
struct Merged(BTreeMap<Group, Group>);

impl Merged {
    fn root(&mut self, group: Group) -> Group {
        let path: Vec<Group> = std::iter::successors(Some(group), |group| self.0.get(group).copied()).collect();
        let (&root, joined) = path.split_last().expect("the path starts with the group");
        self.0.extend(joined.iter().map(|&group| (group, root)));
        root
    }

    fn unite(&mut self, one: Group, other: Group) {
        let [one, other] = [one, other].map(|group| self.root(group));
        if one != other {
            self.0.insert(one.max(other), one.min(other));
        }
    }
}
