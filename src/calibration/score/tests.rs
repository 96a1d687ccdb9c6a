use std::collections::HashMap;

use proptest::prelude::*;
use serde::Deserialize;

use super::*;
use crate::support::files;
use crate::testing::{assert_close, fixture, seeded};

/// From `tests/oracles/scores.py`: ties, flat curves, and one or two tokens among them.
#[derive(Deserialize)]
struct Expected {
    logprobs: Vec<f64>,
    attention: Vec<f64>,
    scores: HashMap<String, f64>,
}

#[test]
fn all_six_agree_with_kneed() {
    let rows: Vec<Expected> = files::read_json(&fixture("scores-expected.json")).unwrap();
    assert!(rows.len() > 100);
    for (index, row) in rows.into_iter().enumerate() {
        let scores =
            Scores::of(&Trace { logprobs: Some(row.logprobs), attention: Some(row.attention), ..Trace::default() });
        assert_eq!(scores.0.len(), 6);
        for (name, value) in scores.0 {
            assert_close([value], &[row.scores[&name.to_string()]], 1e-9, &format!("row {index}, {name}"));
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_weakest_tokens_bound_the_averages(logprobs in prop::collection::vec(-12.0..=0.0_f64, 1..60)) {
        let scores = Scores::of(&Trace { logprobs: Some(logprobs), ..Trace::default() });
        let [min, lowest_k, mean, likelihood] = [Score::Min, Score::LowestK, Score::Mean, Score::Likelihood].map(|name| scores.get(name).unwrap());
        for middle in [lowest_k, likelihood] {
            prop_assert!(min <= middle + 1e-12 && middle <= mean + 1e-12);
        }
        prop_assert_eq!(scores.get(Score::Attention), None);
    }
}
