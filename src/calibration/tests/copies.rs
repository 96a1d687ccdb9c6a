use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

fn certify(values: impl IntoIterator<Item = Value>) -> (bool, String) {
    let options = FitOptions { method: Method::Global, precision: Some(0.9), ..FitOptions::default() };
    let calibrator = Calibrator::fit(&rows(values), &options).unwrap();
    (calibrator.certificate().unwrap().threshold.is_some(), calibrator.cross_validation().warnings.join("\n"))
}

/// Separate cases whose scores take `levels` values. The upper half is nearly always right.
fn cases(count: usize, levels: u32) -> Vec<Value> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let case = |_| {
        let score = f64::from(random.random_range(0..levels)) / f64::from(levels);
        json!({ "score": score, "correct": random.random_bool(if score < 0.5 { 0.4 } else { 0.99 }) })
    };
    (0..count).map(case).collect()
}

/// Each row gets an id of its own in each of `fields`.
fn named(mut values: Vec<Value>, fields: &[&str]) -> Vec<Value> {
    for (index, row) in values.iter_mut().enumerate() {
        fields.iter().for_each(|field| row[field] = format!("r{index}").into());
    }
    values
}

fn copied(values: &[Value], times: impl Fn(usize) -> usize) -> Vec<Value> {
    let mut copies: Vec<_> =
        values.iter().enumerate().flat_map(|(index, row)| vec![row.clone(); times(index)]).collect();
    copies.shuffle(&mut ChaCha8Rng::seed_from_u64(2));
    copies
}

#[test]
fn copies_earn_no_certificate_whatever_their_ids_order_and_numbers() {
    for (levels, is_even) in [(10, true), (100, true), (100, false), (999_983, true), (999_983, false)] {
        let copies = copied(&cases(40, levels), |index| if is_even { 40 } else { 20 + index });
        for fields in [&[][..], &["id"]] {
            assert!(!certify(named(copies.clone(), fields)).0, "{levels} levels, {fields:?}");
        }
        let mut imported = named(copies, &["id", "group"]);
        imported.iter_mut().for_each(|row| [row["format"], row["imported"]] = [json!(1), json!(true)]);
        let (is_certified, warnings) = certify(imported);
        assert!(!is_certified && warnings.contains("look like copies"), "{levels} levels: {warnings}");
    }
}

#[test]
fn one_row_many_times_does_not_carry_the_others() {
    let spike = vec![json!({ "score": 0.9995, "correct": true }); 500];
    assert!(!certify(named([cases(60, 100), spike].concat(), &["id"])).0);
}

#[test]
fn separate_cases_with_a_coarse_score_still_earn_one() {
    for levels in [4, 10, 100, 1000] {
        for fields in [&[][..], &["id"]] {
            assert!(certify(named(cases(1600, levels), fields)).0, "{levels} levels, {fields:?}");
        }
    }
    let flawless = (0..400).map(|index| json!({ "score": index % 4, "correct": index % 4 > 1 })).collect();
    assert!(certify(named(flawless, &["group"])).0);
}

#[test]
fn one_revision_under_many_groups_is_one_case_in_every_figure() {
    let revision = |index: u32| json!({ "logprobs": [-0.01, -0.2, -1.0 - f64::from(index)], "correct": index < 8 });
    let copies = named(copied(&(0..16).map(revision).collect::<Vec<_>>(), |_| 40), &["id", "group"]);
    assert!(!certify(copies.clone()).0);
    let calibrator = fit(&rows(&copies), false).unwrap();
    assert_eq!(calibrator.cross_validation().groups, 16);
    assert!(calibrator.evaluate(&rows(&copies[..9])).unwrap().warnings.join("\n").contains("9 of 9 rows overlap"));
}
