use std::collections::HashMap;
use std::hash::Hash;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use super::map::{self, Density};
use crate::support::files;
use crate::testing::{assert_refused, fixture, rows};
use crate::{Backoff, Calibrator, Cutoffs, FitOptions, Judgement, Method};

/// From `tests/oracles/clusters.py`.
#[derive(Deserialize)]
struct Expected {
    points: Vec<Vec<f32>>,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    density: Density,
    labels: Vec<i32>,
}

fn pairs_alike<T: Hash + Eq>(labels: impl IntoIterator<Item = T>) -> f64 {
    let mut counts = HashMap::<T, f64>::new();
    labels.into_iter().for_each(|label| *counts.entry(label).or_default() += 1.0);
    counts.values().map(|count| count * (count - 1.0) / 2.0).sum()
}

fn adjusted_rand_index(a: &[impl Hash + Eq], b: &[impl Hash + Eq]) -> f64 {
    let in_a = pairs_alike(a);
    let in_b = pairs_alike(b);
    let by_chance = in_a * in_b / pairs_alike(a.iter().map(|_| ()));
    (pairs_alike(a.iter().zip(b)) - by_chance) / ((in_a + in_b) / 2.0 - by_chance)
}

/// Row `i` is of kind `i % kinds`. Kinds lie apart, and `chance` gives a kind's truth at a score.
fn planted(count: usize, kinds: usize, seed: u64, chance: fn(usize, f64) -> f64) -> Vec<Value> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let row = |index: usize| {
        let kind = index % kinds;
        let score = random.random::<f64>();
        let embedding: Vec<f64> = (0..24).map(|axis| 3.0 * f64::from(axis == kind) + random.random::<f64>()).collect();
        json!({ "id": format!("{seed}/{index}"), "score": score, "embedding": embedding, "correct": random.random_bool(chance(kind, score)) })
    };
    (0..count).map(row).collect()
}

/// No one curve serves both: the score means the opposite for the second kind.
fn opposed(kind: usize, score: f64) -> f64 {
    if kind == 0 { score } else { 0.7 * (1.0 - score) }
}

fn fit(training: &[Value], method: Method) -> Calibrator {
    Calibrator::fit(&rows(training), &FitOptions { method, ..FitOptions::default() }).unwrap()
}

fn apply(calibrator: &Calibrator, values: &[Value]) -> Vec<Judgement> {
    calibrator.apply(&rows(values), Cutoffs::default()).unwrap()
}

fn route(judgement: &Judgement) -> &str {
    &judgement.calibrator.as_ref().unwrap().route
}

#[test]
fn clusters_agree_with_scikit_learn() {
    let Expected { points, runs } = files::read_json(&fixture("clusters-expected.json")).unwrap();
    assert_eq!(runs.len(), 6);
    for Run { density, labels } in runs {
        let agreement = adjusted_rand_index(&map::cluster(&points, density), &labels);
        assert!(agreement >= 0.95, "{density:?}: {agreement}");
    }
    let density = Density { min_cluster_size: 50, min_samples: 80 };
    assert_eq!(map::cluster(&points[..3], density), [None; 3]);
    assert_eq!(map::cluster(&vec![vec![f32::NAN]; 99], density), [None; 99]);
}

#[test]
fn auto_finds_kinds_with_their_own_curves_and_new_rows_follow_them() {
    let training = planted(500, 2, 1, opposed);
    let test = planted(400, 2, 2, opposed);
    let calibrator = fit(&training, Method::Auto);
    assert!(calibrator.method() == Method::Local && calibrator.choice().unwrap().starts_with("Chose local."));
    let judged = apply(&calibrator, &test);
    let kinds: Vec<usize> = (0..test.len()).map(|index| index % 2).collect();
    assert!(adjusted_rand_index(&judged.iter().map(route).collect::<Vec<_>>(), &kinds) > 0.95);
    let distance_from_truth = |judged: &[Judgement]| {
        let truths = test.iter().zip(&kinds).map(|(row, &kind)| opposed(kind, row["score"].as_f64().unwrap()));
        judged.iter().zip(truths).map(|(row, truth)| (row.confidence.unwrap().probability() - truth).abs()).sum::<f64>()
    };
    assert!(distance_from_truth(&judged) < distance_from_truth(&apply(&fit(&training, Method::Global), &test)) / 2.0);

    let folder = tempfile::tempdir().unwrap();
    calibrator.save(folder.path().join("saved")).unwrap();
    let loaded = Calibrator::load(folder.path().join("saved")).unwrap();
    assert_eq!(loaded, calibrator);
    assert_eq!(fit(&training, Method::Auto), calibrator, "a fit is repeatable");
    for index in [0, 7, 399] {
        assert_eq!(apply(&loaded, &test[index..=index]), judged[index..=index]);
    }

    let bare = rows([json!({ "score": 0.5, "correct": true })]);
    let compared = Calibrator::compare(&rows(&training), &bare, &FitOptions::default()).unwrap();
    assert!(compared[0].figures.warnings[0].contains("no embedding"));

    let with = |embedding: Value| apply(&calibrator, &[json!({ "score": 0.5, "embedding": embedding })]).remove(0);
    assert!(with((0..24).map(|axis| f64::from(axis == 20)).collect()).warnings[0].contains("unlike any"));
    for judgement in [with(json!([1, 2])), with(Value::Null)] {
        assert!(route(&judgement) == "backoff" && judgement.warnings[0].contains("no embedding"), "{judgement:?}");
    }
}

#[test]
fn without_clusters_local_is_the_global_fit_and_says_so() {
    let with_embedding = |embedding: Value| {
        let mut values = planted(150, 1, 3, opposed);
        values.iter_mut().for_each(|row| row["embedding"] = embedding.clone());
        values
    };
    for (training, cause) in [
        (planted(300, 1, 3, opposed), "clusters"),
        (planted(60, 2, 3, opposed), "two clusters need 100 rows"),
        (with_embedding(json!([1, 2])), "the same embedding"),
        (with_embedding(json!([0, 0])), "the same embedding"),
    ] {
        let local = fit(&training, Method::Local);
        let warning =
            local.cross_validation().warnings.iter().find(|warning| warning.contains("backs off to the global fit"));
        assert!(warning.is_some_and(|warning| warning.contains(cause)), "{}", local.description());
        for (local, global) in apply(&local, &training).iter().zip(apply(&fit(&training, Method::Global), &training)) {
            assert_eq!((local.confidence, route(local)), (global.confidence, "backoff"));
        }
    }
}

#[test]
fn auto_keeps_the_simplest_method_where_the_others_gain_nothing() {
    let calibrator = fit(&planted(400, 2, 4, |_, score| 1.0 / (1.0 + (2.0 - 4.0 * score).exp())), Method::Auto);
    assert_eq!(calibrator.method(), Method::Global, "{:?}", calibrator.choice());
}

#[test]
fn a_cluster_with_one_label_backs_off_and_says_so() {
    let training = planted(450, 3, 5, |kind, score| if kind == 2 { 0.0 } else { opposed(kind, score) });
    let global = apply(&fit(&training, Method::Global), &training[2..3]).remove(0).confidence.unwrap().probability();
    for (backoff, expected) in [(Backoff::Global, global), (Backoff::Raw, training[2]["score"].as_f64().unwrap())] {
        let options =
            FitOptions { method: Method::Local, backoff, paper: backoff == Backoff::Raw, ..FitOptions::default() };
        let calibrator = Calibrator::fit(&rows(&training), &options).unwrap();
        assert!(calibrator.description().contains("1 with one label"), "{}", calibrator.description());
        let judgement = apply(&calibrator, &training[2..3]).remove(0);
        assert_eq!((route(&judgement), judgement.confidence.unwrap().probability()), ("backoff", expected));
    }
}

/// linfa's positive class differs between these clusters, since one is mostly right and the other mostly wrong.
#[test]
fn separable_clusters_of_twin_rows_fit_with_either_label() {
    let row = |index: usize, flip: bool| {
        let kind = index % 2;
        let score = (index / 2 % 10) as f64 / 10.0;
        json!({ "score": score, "embedding": [kind, 1 - kind], "correct": (score > [0.15, 0.75][kind]) != flip })
    };
    let [plain, flipped] = [false, true].map(|flip| {
        let training: Vec<Value> = (0..400).map(|index| row(index, flip)).collect();
        apply(&fit(&training, Method::Local), &training[10..12])
            .iter()
            .map(|row| row.confidence.unwrap().probability())
            .collect::<Vec<_>>()
    });
    assert!(plain[0] > 0.8 && plain[1] < 0.2, "{plain:?}");
    crate::testing::assert_close(flipped.iter().map(|p| 1.0 - p), &plain, 1e-3, "flipped");
}

#[test]
fn rows_that_cannot_be_clustered_are_named() {
    let local = |edit: fn(&mut Value), backoff| {
        let mut training = planted(120, 2, 6, opposed);
        edit(&mut training[4]);
        Calibrator::fit(&rows(&training), &FitOptions { method: Method::Local, backoff, ..FitOptions::default() })
    };
    assert_refused(
        local(|row| row["embedding"] = Value::Null, Backoff::Global),
        "line 5: a local calibrator needs `embedding`",
    );
    assert_refused(
        local(|row| row["embedding"] = json!([1]), Backoff::Global),
        "line 5: field `embedding`: 1 numbers, and the first row has 24",
    );
    assert_refused(local(|row| row["score"] = json!(7), Backoff::Raw), "line 5: the score 7 is no probability");
}
