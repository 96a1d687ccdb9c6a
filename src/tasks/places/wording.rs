//! How alike texts are in their words, where a rare word counts for more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::verify::pattern;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}"));
/// Cutting a word here joins most of its inflections.
const STEM: usize = 6;

/// For each of the `texts`, the cosine between its words and those of the `query`, from 0 to 1.
pub fn likeness_to(query: &str, texts: &[String]) -> Vec<f64> {
    let texts: Vec<BTreeSet<String>> = texts.iter().map(|text| stems(text)).collect();
    let mut counts: BTreeMap<&str, f64> = BTreeMap::new();
    texts.iter().flatten().for_each(|stem| *counts.entry(stem).or_default() += 1.0);
    let weight =
        |stem: &String| counts.get(&**stem).map_or(0.0, |count| (1.0 + texts.len() as f64 / count).ln().powi(2));
    let query = stems(query);
    let query_weight: f64 = query.iter().map(weight).sum();
    let cosine = |text: &BTreeSet<String>| {
        let shared: f64 = text.intersection(&query).map(weight).sum();
        if shared > 0.0 { shared / (query_weight * text.iter().map(weight).sum::<f64>()).sqrt() } else { 0.0 }
    };
    texts.iter().map(cosine).collect()
}

/// A name such as `parseDates` or `parse_dates` has two.
fn stems(text: &str) -> BTreeSet<String> {
    let stem = |word: &str| word.to_lowercase().trim_end_matches('s').chars().take(STEM).collect();
    WORD.find_iter(text).map(|word| stem(word.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_word_counts_for_more_however_it_is_spelled() {
        let texts = ["parse_dates", "parse_name", "parse_time", "other"].map(String::from);
        let [dates, name, _, other] = likeness_to("testParseDate", &texts)[..] else { panic!() };
        assert!((dates - 1.0).abs() < 1e-12 && 0.0 < name && name < 0.5 && other == 0.0, "{dates} {name}");
    }
}
