//! What the backend on candle's operations must do on any device, beyond the suite of all backends.

use half::f16;
use proptest::test_runner::TestRunner;

use super::*;
use crate::engine::decode::Forward;

/// How far `Fast` may move a log-probability of the fixtures, on average and at most, where it rounds to bf16.
const BF16_TOLERANCES: [f64; 2] = [0.06, 0.3];
/// The same with any other weights, where it rounds to f16, which has three more bits.
const F16_TOLERANCES: [f64; 2] = [0.01, 0.04];
/// Small enough that the tiny models' sequences and matrices have many parts.
const SMALL_PAGE_POSITIONS: usize = 16;
const SMALL_SLICE_WEIGHTS: usize = 2000;

pub fn suite(placement: Placement) {
    let Placement::Stock(usual) = placement else { panic!("{placement:?} is another backend") };
    let small = Setup { page_positions: SMALL_PAGE_POSITIONS, slice_weights: SMALL_SLICE_WEIGHTS, ..usual.clone() };
    let under = |arithmetic, setup: &Setup| Placement::Stock(Setup { arithmetic, ..setup.clone() });
    any_history_agrees_with_a_fresh_pass_on_the_cpu(&under(Arithmetic::Exact, &small));
    for setup in [&usual, &small] {
        device_suite(under(Arithmetic::Exact, setup), 1e-3);
        fast_stays_near_transformers(&under(Arithmetic::Fast, setup));
        logits_keep_32_bits(&under(Arithmetic::Fast, setup));
    }
}

/// The cache after `tokens`, and the logits of each.
fn run(model: &dyn Forward, cache: Cache, position: usize, tokens: &[u32]) -> (Cache, Vec<Vec<f64>>) {
    let pass = Pass { cache, tokens: tokens.into(), position, observed: tokens.len(), reply_start: 1 };
    let Passed { cache, steps } = model.forward(vec![pass]).unwrap().remove(0);
    let logits = steps.iter().map(|step| step.distribution.logits().unwrap().iter().copied().map(f64::from).collect());
    (cache, logits.collect())
}

#[derive(Debug, Clone)]
struct Change {
    sequence: prop::sample::Index,
    /// Otherwise the sequence itself is changed, and so may write in place.
    forks: bool,
    rolls_back: usize,
    /// As a cached prefix is.
    is_shortened: bool,
    tokens: Vec<u32>,
}

fn change() -> impl Strategy<Value = Change> {
    let rolls_back = prop_oneof![Just(0), 0..3 * SMALL_PAGE_POSITIONS];
    let tokens = prop_oneof![1..3_usize, 1..3 * SMALL_PAGE_POSITIONS];
    let tokens = tokens.prop_flat_map(|count| prop::collection::vec(0..259_u32, count));
    (any::<prop::sample::Index>(), any::<bool>(), rolls_back, any::<bool>(), tokens).prop_map(
        |(sequence, forks, rolls_back, is_shortened, tokens)| Change {
            sequence,
            forks,
            rolls_back,
            is_shortened,
            tokens,
        },
    )
}

fn any_history_agrees_with_a_fresh_pass_on_the_cpu(placement: &Placement) {
    let model = open(&fixture("tiny")).unwrap().load(placement, 1).unwrap();
    let on_cpu = Placement::Stock(Setup::new(candle_core::Device::Cpu, Arithmetic::Exact));
    let reference = open(&fixture("tiny")).unwrap().load(&on_cpu, 1).unwrap();
    let extend = |(cache, mut ids): (Cache, Vec<u32>), tokens: &[u32]| {
        let (cache, logits) = run(&*model, cache, ids.len(), tokens);
        ids.extend(tokens);
        let (_, fresh) = run(&*reference, Cache::default(), 0, &ids);
        assert_close(logits.concat(), &fresh[ids.len() - tokens.len()..].concat(), 1e-3, "logits");
        (cache, ids)
    };
    let check = |changes: Vec<Change>| {
        let mut sequences = vec![(Cache::default(), Vec::new())];
        for Change { sequence, forks, rolls_back, is_shortened, tokens } in changes {
            let index = sequence.index(sequences.len());
            let (mut cache, mut ids) = if forks { sequences[index].clone() } else { sequences.remove(index) };
            ids.truncate(ids.len().saturating_sub(rolls_back));
            if is_shortened {
                cache = model.shorten(cache, ids.len());
            }
            sequences.push(extend((cache, ids), &tokens));
        }
        // One more token shows whether a relative has written over what a sequence holds.
        sequences.into_iter().for_each(|sequence| drop(extend(sequence, &[7])));
        Ok(())
    };
    TestRunner::new(seeded(24)).run(&prop::collection::vec(change(), 4..14), check).unwrap();
}

fn fast_stays_near_transformers(placement: &Placement) {
    let tolerances =
        |model: &Model| if model.weight_format.contains("bf16") { BF16_TOLERANCES } else { F16_TOLERANCES };
    fast::stays_near_transformers(placement, tolerances);
}

/// A logit that had passed through either 16-bit format would be an f16.
fn logits_keep_32_bits(placement: &Placement) {
    // The second has its head tied to its embeddings.
    for name in ["tiny", "families/qwen3"] {
        let model = open(&fixture(name)).unwrap().load(placement, 1).unwrap();
        let logits = run(&*model, Cache::default(), 0, &[5, 6, 7]).1.concat();
        let short = logits.iter().filter(|&&logit| f16::from_f64(logit).to_f64() == logit).count();
        assert!(short < logits.len() / 100, "{name}: {short} of {} logits fit in 16 bits", logits.len());
    }
}
