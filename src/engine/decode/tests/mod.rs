mod memory;

use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use proptest::prelude::*;

use super::scripted::Scripted;
use super::*;
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;
use crate::testing::{assert_close, seeded};

const END: u32 = 999;

/// Ends at the end token, or at a stop sequence, which is not kept.
struct Stop(Vec<u32>);

impl Ending for Stop {
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        reply.strip_suffix(&[END]).or(reply.strip_suffix(&self.0[..])).map(<[u32]>::len)
    }
}

fn scripted(replies: &[&[u32]]) -> Scripted {
    Scripted::new(replies.iter().map(|reply| (reply.to_vec(), 1.0)).collect(), END)
}

fn engine(replies: &[&[u32]], drafting: bool) -> Engine {
    Engine::new(Box::new(scripted(replies)), drafting)
}

fn write(engine: &Engine, prompt: &[u32], how: Generation) -> (Decoded, Usage) {
    let mut decoder = engine.decoder(Interrupt::default());
    let prompt = decoder.read(prompt).unwrap();
    (decoder.generate(prompt, how).unwrap().0, decoder.usage)
}

fn greedy(engine: &Engine, prompt: &[u32], limit: usize, stop: &[u32]) -> (Decoded, Usage) {
    write(engine, prompt, Generation::greedy(limit, &Stop(stop.into())))
}

#[test]
fn a_stop_inside_an_accepted_draft_cuts_tokens_and_attention_together() {
    let prompt = [500, 501, 1, 2, 3, 4, 5, 6, 7, 8, 500, 501];
    let (stopped, usage) = greedy(&engine(&[&[1, 2, 3, 4, 5, 6, 7, 8]], true), &prompt, 100, &[4, 5]);
    assert_eq!(usage.passes, 2, "one for the prompt, and one that holds the stop");
    assert_eq!(stopped.ids(), [1, 2, 3]);
    assert_eq!(stopped, greedy(&engine(&[&[1, 2, 3]], false), &prompt, 100, &[END]).0);
}

#[test]
fn a_reply_of_exactly_the_limit_is_whole_and_one_more_is_truncated() {
    let engine = engine(&[&[1, 2, 3]], true);
    assert!(!greedy(&engine, &[1, 2, 3], 3, &[END]).0.truncated);
    let (cut, _) = greedy(&engine, &[1, 2, 3], 2, &[END]);
    assert_eq!((cut.ids(), cut.truncated, cut.attention.len()), (vec![1, 2], true, 2));
}

#[test]
fn the_drafter_finds_its_place_again_after_each_kind_of_edit() {
    let source: Vec<u32> = (0..300).collect();
    let edited = [&source[..50], &[700], &source[51..120], &[701, 702], &source[120..200], &source[230..]].concat();
    let engine = engine(&[&edited], true);
    let ending = Stop(vec![END]);
    let from_prompt = greedy(&engine, &[&[500], &source[..], &[500]].concat(), 1000, &[END]);
    let from_prediction =
        write(&engine, &[500], Generation { resembles: &source, ..Generation::greedy(1000, &ending) });
    for (decoded, usage) in [from_prompt, from_prediction] {
        assert!(decoded.ids() == edited && usage.passes < 35, "{usage:?}");
    }
}

#[test]
fn new_code_is_drafted_from_an_earlier_reply_until_it_is_forgotten() {
    let engine = engine(&[&(0..60).collect::<Vec<_>>()], true);
    let passes = |prompt: u32| greedy(&engine, &[prompt], 100, &[END]).1.passes;
    let first = passes(500);
    let second = passes(501);
    engine.forget_prompts();
    assert!(first == 61 && second < 15 && passes(502) == first, "{second}");
}

#[test]
fn drafts_are_long_where_rows_are_cheap_and_short_where_the_match_is_weak() {
    let length = |matched: u32, reading_rows: f64| {
        let prices = draft::Prices { pass: PassCost { reading_rows }, least_chance: 0.0 };
        let history: Vec<u32> = (0..200).chain(0..matched).collect();
        draft::Drafter::new(Vec::new(), &[], 0).draft(&history, 0, prices).len()
    };
    assert!(length(1, 3.0) < 3 && (6..12).contains(&length(20, 3.0)), "{} {}", length(1, 3.0), length(20, 3.0));
    assert!(length(1, 200.0) > 20 && length(20, 200.0) > 80, "{} {}", length(1, 200.0), length(20, 200.0));
}

#[test]
fn the_cost_of_a_pass_is_learned_and_outlasts_a_stall() {
    for reading_rows in [3.0, 12.0, 100.0] {
        let mut pace = Pace::default();
        pace.note(5, std::time::Duration::from_secs(60));
        for rows in [1, 7, 12, 96].repeat(40) {
            pace.note(rows, std::time::Duration::from_secs_f64(PassCost { reading_rows }.of(rows) / 1000.0));
        }
        let learned = pace.pass_cost().reading_rows;
        assert!((learned / reading_rows - 1.0).abs() < 0.05, "{learned}, not {reading_rows}");
    }
}

#[test]
fn a_branch_computes_only_what_follows_its_fork_and_keeps_true_probabilities() {
    let trunk: Vec<u32> = (0..200).collect();
    let other = [&trunk[..197], &[700, 198]].concat();
    let engine = engine(&[&trunk, &other], true);
    let ending = Stop(vec![END]);
    let mut decoder = engine.decoder(Interrupt::default());
    let prompt = decoder.read(&[500, 501]).unwrap();
    let (first, sequence) = decoder.generate(prompt.clone(), Generation::greedy(300, &ending)).unwrap();
    decoder.usage = Usage::default();
    let how = Generation { forced: &other[..198], resembles: &trunk, ..Generation::greedy(300, &ending) };
    let (branch, _) = decoder.generate(sequence, how).unwrap();
    assert_eq!((branch.ids(), decoder.usage.passes, decoder.usage.output_tokens), (other.clone(), 1, 2));
    assert_eq!(branch.picks[197].token, first.picks[197].likeliest[1]);
    assert_eq!(decoder.score(prompt, &[0, 42]).unwrap().0.picks[1].token.logprob, -Scripted::OFF_SCRIPT_MARGIN);
}

#[test]
fn equal_attention_mass_scales_to_zero() {
    assert_eq!(greedy(&engine(&[&[1]], true), &[5], 10, &[END]).0.attention, [0.0]);
}

#[test]
fn samples_follow_the_temperature_and_the_nucleus() {
    let distribution = Distribution::whole([0.1_f32, 0.6, 0.3].map(f32::ln).into(), 0.0);
    for (temperature, top_p, expected) in [
        (1.0, 1.0, [0.1, 0.6, 0.3]),
        (0.5, 1.0, [1.0 / 46.0, 36.0 / 46.0, 9.0 / 46.0]),
        (1.0, 0.8, [0.0, 2.0 / 3.0, 1.0 / 3.0]),
        (2.0, 0.0, [0.0, 1.0, 0.0]),
        (1e-300, 1.0, [0.0, 1.0, 0.0]),
    ] {
        let mut shares = [0.0; 3];
        (0..10_000).for_each(|index| {
            shares[distribution.sample(Sampling { temperature, top_p, seed: 3 }, index).unwrap() as usize] += 1e-4
        });
        assert_close(shares, &expected, 0.015, "shares");
    }
}

#[test]
fn logits_on_a_device_are_fetched_only_when_its_leaders_cannot_answer() {
    let unreachable = Box::new(|| Err(Error::Engine("fetched".into())));
    let reduced = Distribution::reduced(vec![(2, -1.0), (0, -2.0)], 0.0, unreachable);
    assert_eq!(reduced.likeliest(2).unwrap(), [Choice { id: 2, logprob: -1.0 }, reduced.choice(0).unwrap()]);
    assert!(reduced.likeliest(3).is_err() && reduced.choice(1).is_err());
}

#[test]
fn several_prompts_stay_cached_within_the_limit() {
    let engine = engine(&[], true);
    engine.cache_up_to(250);
    let cached = |first: u32| greedy(&engine, &[vec![first; 100], vec![7]].concat(), 5, &[END]).1.cached_tokens;
    assert_eq!([1, 2, 1, 3, 1, 2].map(cached), [0, 0, 100, 0, 100, 0]);
}

#[test]
fn an_interrupted_request_runs_no_further_pass() {
    let engine = engine(&[], true);
    let interrupt = Interrupt::default();
    let mut decoder = engine.decoder(interrupt.clone());
    interrupt.cancel();
    assert!(matches!(decoder.read(&[1; 500]), Err(Error::Interrupted)) && decoder.usage.passes == 0);
}

/// Notes the rows of each pass of each batch.
struct Watched(Scripted, Arc<Mutex<Vec<Vec<usize>>>>, Device);

enum Device {
    Cpu,
    Gpu,
}

impl Forward for Watched {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        self.1.lock().unwrap().push(passes.iter().map(|pass| pass.tokens.len()).collect());
        // Long enough for the other threads to arrive, as a real pass is.
        thread::sleep(std::time::Duration::from_millis(2));
        self.0.forward(passes)
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        self.0.summarise(observations)
    }

    fn is_on_gpu(&self) -> bool {
        matches!(self.2, Device::Gpu)
    }
}

#[test]
fn on_a_gpu_long_prompts_are_read_together_in_whole_passes() {
    let batches = Arc::default();
    let shared = Engine::new(Box::new(Watched(scripted(&[]), Arc::clone(&batches), Device::Gpu)), true);
    shared.share().unwrap();
    let start = Barrier::new(3);
    let read = |token: u32| {
        start.wait();
        shared.decoder(Interrupt::default()).read(&[token; 50 * forward::MAX_PASS_ROWS + 1]).unwrap();
    };
    thread::scope(|scope| drop([500, 501, 502].map(|token| scope.spawn(move || read(token)))));
    let batches = batches.lock().unwrap();
    assert_eq!(batches.concat(), [forward::MAX_PASS_ROWS; 150]);
    assert!(batches.iter().any(|rows| rows.len() == 3), "{batches:?}");
}

#[test]
fn a_shared_engine_reports_a_fault_in_the_models_own_words() {
    struct Faulty;
    impl Forward for Faulty {
        fn forward(&self, _: Vec<Pass>) -> Result<Vec<Passed>> {
            Err(Error::Engine("out of memory".into()))
        }

        fn summarise(&self, _: &[Observation]) -> Result<Summary> {
            unreachable!("no pass succeeds")
        }
    }
    let shared = Engine::new(Box::new(Faulty), true);
    shared.share().unwrap();
    let error = shared.decoder(Interrupt::default()).read(&[1, 2]).err().unwrap();
    assert_eq!(error.to_string(), "the engine failed: out of memory");
}

#[test]
fn concurrent_requests_share_passes_beside_a_long_prompt_and_get_their_own_answers() {
    let reply = (0..150).collect::<Vec<u32>>();
    let batches = Arc::default();
    let shared = Engine::new(Box::new(Watched(scripted(&[&reply]), Arc::clone(&batches), Device::Cpu)), true);
    shared.share().unwrap();
    let alone = engine(&[&reply], true);
    let start = Barrier::new(4);
    thread::scope(|scope| {
        for prompt in [vec![500], vec![501], vec![502, 503], vec![504; 2000]] {
            let shared = &shared;
            let alone = &alone;
            let start = &start;
            scope.spawn(move || {
                start.wait();
                assert_eq!(greedy(shared, &prompt, 200, &[END]).0, greedy(alone, &prompt, 200, &[END]).0);
            });
        }
    });
    let batches = batches.lock().unwrap();
    let is_mixed = |rows: &&Vec<usize>| rows.len() == 4 && rows.iter().max() == Some(&24);
    assert!(batches.iter().filter(is_mixed).count() > 10, "{batches:?}");
}

#[test]
fn a_relay_reads_each_prompt_from_the_last_and_writes_together() {
    let reply = (0..40).collect::<Vec<u32>>();
    let batches = Arc::default();
    let shared = Engine::new(Box::new(Watched(scripted(&[&reply]), Arc::clone(&batches), Device::Cpu)), false);
    shared.share().unwrap();
    let all_have_read = Barrier::new(3);
    let answers = relay([101, 201, 301].into_iter(), |length, baton| {
        let mut decoder = shared.decoder(Interrupt::default());
        let sequence = decoder.read(&vec![500; length]).unwrap();
        drop(baton);
        all_have_read.wait();
        let (decoded, _) = decoder.generate(sequence, Generation::greedy(30, &Stop(vec![END]))).unwrap();
        assert_eq!(decoded.ids(), reply[..30]);
        decoder.usage.cached_tokens
    });
    assert_eq!(answers, [0, 100, 200]);
    assert!(batches.lock().unwrap().contains(&vec![1, 1, 1]));
}

proptest! {
    #![proptest_config(seeded(200))]

    /// A small alphabet makes drafts match, miss and mislead.
    #[test]
    fn drafts_caches_and_forks_change_nothing(
        [earlier, prompt, reply, other] in prop::array::uniform4(prop::collection::vec(0..4_u32, 1..120)),
        stop in prop::collection::vec(0..4_u32, 3..6),
        (limit, forced, seed) in (1..150_usize, 0..120_usize, prop::option::of(0..99_u64)),
    ) {
        let plain = engine(&[&reply, &other], false);
        let used = engine(&[&reply, &other], true);
        let ending = Stop(stop.clone());
        greedy(&used, &earlier, limit, &stop);
        let sampling = seed.map(|seed| Sampling { temperature: 1.5, top_p: 0.9, seed });
        let how = Generation { forced: &other[..forced.min(other.len())], sampling, ..Generation::greedy(limit, &ending) };
        let (expected, _) = write(&plain, &prompt, how);

        let mut decoder = used.decoder(Interrupt::default());
        let root = decoder.read(&prompt).unwrap();
        let (_, trunk) = decoder.generate(root.clone(), Generation::greedy(limit, &ending)).unwrap();
        prop_assert_eq!(&decoder.generate(trunk, Generation { resembles: &earlier, ..how }).unwrap().0, &expected);
        if !expected.picks.is_empty() {
            let (rescored, _) = decoder.score(root, &expected.ids()).unwrap();
            prop_assert_eq!(Decoded { truncated: expected.truncated, ..rescored }, expected);
        }
    }
}
