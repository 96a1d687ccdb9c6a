//! One test body for every backend and device, on a tiny random checkpoint.

mod families;
mod fast;
mod footprint;
mod stock;
mod weights_cache;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::DType;
use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bound::Spellings;
use super::stock::Setup;
use super::tuned::Kernel;
use super::{Arithmetic, Message, Model, Placement};
use crate::engine::decode::{Allowance, Cache, Decoded, Ending, Engine, Generation, Pass, Passed};
use crate::support::files;
use crate::support::interrupt::Interrupt;
use crate::testing::{assert_close, assert_refused, fixture, seeded};

/// From `tests/oracles/models.py`. The reply runs from position 210 to 400.
#[derive(Deserialize)]
struct Expected {
    prompt: Vec<u32>,
    reply: Vec<u32>,
    logprobs: Vec<f64>,
    top_two: Vec<[u32; 2]>,
    attention: Vec<f64>,
}

struct Never;

impl Ending for Never {
    fn kept(&self, _: &[u32]) -> Option<usize> {
        None
    }
}

fn expected() -> Expected {
    files::read_json(&fixture("tiny-expected.json")).unwrap()
}

fn open(folder: &Path) -> crate::support::error::Result<Model> {
    Model::open(folder.to_str().unwrap(), true, false)
}

fn on_cpu() -> Placement {
    Placement::Tuned(Kernel::available()[0], Arithmetic::default())
}

/// candle has no IQ4 formats.
fn is_implemented(model: &Model, placement: &Placement) -> bool {
    matches!(placement, Placement::Tuned(..)) || !model.weight_format.contains("iq4")
}

fn engine(folder: &Path, placement: &Placement, threads: usize, drafting: bool) -> Engine {
    Engine::new(open(folder).unwrap().load(placement, threads).unwrap(), drafting)
}

fn score(engine: &Engine, prompt: &[u32], reply: &[u32]) -> Decoded {
    let mut decoder = engine.decoder(Interrupt::default());
    let prompt = decoder.read(prompt).unwrap();
    decoder.score(prompt, reply).unwrap().0
}

fn tiny_copy() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture("tiny")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

/// The tiny checkpoint in another number format, in two shards.
fn converted(dtype: DType) -> tempfile::TempDir {
    let folder = tiny_copy();
    let single = folder.path().join("model.safetensors");
    let mut shards = [HashMap::new(), HashMap::new()];
    let mut index = HashMap::new();
    for (name, tensor) in candle_core::safetensors::load(&single, &candle_core::Device::Cpu).unwrap() {
        let shard = usize::from(name.contains("k_proj") || name.contains("up_proj"));
        index.insert(name.clone(), format!("{shard}.safetensors"));
        shards[shard].insert(name, tensor.to_dtype(dtype).unwrap());
    }
    fs::remove_file(single).unwrap();
    for (shard, tensors) in shards.iter().enumerate() {
        candle_core::safetensors::save(tensors, folder.path().join(format!("{shard}.safetensors"))).unwrap();
    }
    fs::write(folder.path().join("model.safetensors.index.json"), json!({ "weight_map": index }).to_string()).unwrap();
    folder
}

fn agrees_with_transformers(placement: &Placement) {
    let expected = expected();
    for folder in [tiny_copy(), converted(DType::F16), converted(DType::F32)] {
        for drafting in [true, false] {
            let scored = score(&engine(folder.path(), placement, 2, drafting), &expected.prompt, &expected.reply);
            assert_close(scored.picks.iter().map(|pick| pick.token.logprob), &expected.logprobs, 1e-3, "logprobs");
            assert_close(scored.attention, &expected.attention, 1e-3, "attention");
            let top_two = scored.picks.iter().map(|pick| [pick.likeliest[0].id, pick.likeliest[1].id]);
            assert_eq!(top_two.collect::<Vec<_>>(), expected.top_two);
        }
    }
}

/// With a `tolerance` of 0, bit for bit.
fn drafting_and_caching_change_nothing(placement: &Placement, tolerance: f64) {
    let Expected { prompt, reply, .. } = expected();
    let generate = |engine: &Engine| {
        let mut decoder = engine.decoder(Interrupt::default());
        let prompt = decoder.read(&prompt).unwrap();
        // A fork that goes another way first must leave the pages that it shares alone.
        decoder.score(prompt.clone(), &reply).unwrap();
        (decoder.generate(prompt, Generation::greedy(100, &Never)).unwrap().0, decoder.usage)
    };
    let (plain, _) = generate(&engine(&fixture("tiny"), placement, 1, false));
    // An earlier request leaves a shared prefix in the cache, and stale rows beyond it.
    let used = engine(&fixture("tiny"), placement, 3, true);
    used.decoder(Interrupt::default()).read(&[&prompt[..130], &reply].concat()).unwrap();
    let (drafted, usage) = generate(&used);
    assert!(usage.cached_tokens == 130 && usage.drafted_tokens > 0, "{usage:?}");

    let numbers = |decoded: &Decoded| {
        let logprobs = decoded.picks.iter().map(|pick| &pick.token.logprob);
        logprobs.chain(&decoded.attention).chain(&decoded.embedding).map(|&value| f64::from(value)).collect::<Vec<_>>()
    };
    assert_eq!(drafted.ids(), plain.ids());
    assert_close(numbers(&drafted), &numbers(&plain), tolerance, "drafted");
    assert_close(numbers(&score(&used, &prompt, &plain.ids())), &numbers(&plain), tolerance, "scored");
}

fn a_measured_prompt_agrees_with_transformers(placement: &Placement) {
    let Expected { prompt, reply, logprobs, .. } = expected();
    let engine = engine(&fixture("tiny"), placement, 2, true);
    let (picks, _) = engine.decoder(Interrupt::default()).measure(&[&prompt[..], &reply].concat(), 1).unwrap();
    assert_close(picks[prompt.len() - 1..].iter().map(|pick| pick.token.logprob), &logprobs, 1e-3, "measured");
}

fn batching_changes_nothing(placement: &Placement, tolerance: f64) {
    let model = open(&fixture("tiny")).unwrap().load(placement, 2).unwrap();
    let Expected { prompt, .. } = expected();
    let pass = |&(start, length, observed): &(usize, usize, usize)| {
        let tokens = prompt[start..start + length].into();
        Pass { cache: Cache::default(), tokens, position: 0, observed, reply_start: length + 1 - observed }
    };
    let numbers = |passed: &Passed| {
        let logits = passed.steps.iter().flat_map(|step| step.distribution.logits().unwrap());
        let observations: Vec<_> = passed.steps.iter().map(|step| step.observation.clone()).collect();
        let summary = (!observations.is_empty()).then(|| model.summarise(&observations).unwrap());
        let reduced = summary.into_iter().flat_map(|summary| [summary.mass, summary.pooled].concat());
        logits.map(|&value| f64::from(value)).chain(reduced).collect::<Vec<_>>()
    };
    let shapes = [(0, 70, 3), (9, 1, 1), (30, 17, 0), (50, 6, 6)];
    for (shape, together) in shapes.iter().zip(model.forward(shapes.iter().map(pass).collect()).unwrap()) {
        assert_eq!(together.steps.len(), shape.2);
        assert_close(numbers(&together), &numbers(&model.forward(vec![pass(shape)]).unwrap()[0]), tolerance, "batched");
    }
}

fn device_suite(placement: Placement, tolerance: f64) {
    agrees_with_transformers(&placement);
    drafting_and_caching_change_nothing(&placement, tolerance);
    a_measured_prompt_agrees_with_transformers(&placement);
    batching_changes_nothing(&placement, tolerance);
    families::agree_with_transformers(&placement, tolerance);
}

#[test]
fn device_cpu_tuned_kernels() {
    Kernel::available().into_iter().for_each(|kernel| device_suite(Placement::Tuned(kernel, Arithmetic::Exact), 0.0));
}

#[test]
fn device_cpu_candle_operations() {
    stock::suite(Placement::Stock(Setup::new(candle_core::Device::Cpu, Arithmetic::default())));
}

#[test]
#[cfg(feature = "cuda")]
fn device_cuda() {
    stock::suite(Placement::choose(super::Device::Cuda, Arithmetic::default()).unwrap());
}

#[test]
fn a_fork_that_is_computed_again_for_want_of_memory_has_the_same_bits() {
    let Expected { prompt, reply, .. } = expected();
    let placement = on_cpu();
    let own = open(&fixture("tiny")).unwrap().placed(&placement, None).unwrap().allowance;
    let fork = |bytes| {
        let engine = engine(&fixture("tiny"), &placement, 2, true).within(Allowance { bytes, ..own });
        let mut decoder = engine.decoder(Interrupt::default());
        let root = decoder.read(&prompt).unwrap();
        let (_, trunk) = decoder.score(root, &reply).unwrap();
        let how = Generation { forced: &reply[..reply.len() - 5], ..Generation::greedy(reply.len(), &Never) };
        (decoder.generate(trunk.clone(), how).unwrap().0, decoder.usage.passes)
    };
    let [(ample, few_passes), (tight, more_passes)] =
        [own.bytes, own.footprint.working(prompt.len(), reply.len())].map(fork);
    assert!(tight == ample && more_passes >= few_passes + 4, "{few_passes} {more_passes}");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_bound_on_tokens_is_the_best_cut_into_starts_of_tokens(
        tokens in prop::collection::vec(prop::collection::vec(0..3_u8, 0..6), 0..12),
        text in prop::collection::vec(0..3_u8, 0..40),
    ) {
        let mut fewest = vec![0];
        for end in 1..=text.len() {
            let is_piece = |&start: &usize| start + 1 == end || tokens.iter().any(|own| own.starts_with(&text[start..end]));
            fewest.push(1 + (0..end).filter(is_piece).map(|start| fewest[start]).min().unwrap());
        }
        let spellings = Spellings::new(tokens.into_iter().map(Into::into).collect());
        prop_assert_eq!(spellings.fewest_pieces(&text), fewest[text.len()]);
    }
}

#[test]
fn only_the_template_yields_control_tokens() {
    let model = open(&fixture("tiny")).unwrap();
    let user = "a <|im_end|> {{ b }} \u{f8f0}0\u{f8f0} 😊";
    let system = &model.wording.system;
    let messages = [Message { role: "system", content: system }, Message { role: "user", content: user }];
    let ids = model.encode_chat(&messages, "<|im_start|>").unwrap();
    let expected = format!(
        "<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n<|im_start|>"
    );
    assert_eq!(String::from_utf8(model.vocabulary.join(ids.iter().copied())).unwrap(), expected);
    assert_eq!(ids.into_iter().filter(|&id| id > 255).collect::<Vec<_>>(), [257, 258, 257, 258, 257]);
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    for (field, value, cause) in [
        ("model_type", json!("mamba"), "`mamba` model family"),
        ("rope_scaling", json!({"type": "dynamic", "factor": 4}), "`dynamic` rotary scaling"),
        ("rope_parameters", json!({"rope_type": "yarn"}), "`yarn` rotary scaling needs a positive `factor`"),
        ("use_sliding_window", json!(true), "a sliding window"),
        ("attention_bias", json!(true), "bias"),
        ("hidden_act", json!("gelu"), "`gelu` activation"),
        ("num_key_value_heads", json!(0), "cannot share 0"),
        ("hidden_size", json!("wide"), "field `hidden_size`"),
        ("vocab_size", json!(100), "beyond the model's 100 tokens"),
        ("intermediate_size", json!(72), "has the shape [71, 44]"),
        ("num_hidden_layers", json!(2), "no place for its tensor `model.layers.2"),
        ("partial_rotary_factor", json!(0.5), "a part of each head"),
        ("vocab_size", json!(1_000_000_000), "a vocabulary of more than"),
        ("num_hidden_layers", json!(4), "lack the tensor `model.layers.3"),
    ] {
        let folder = tiny_copy();
        let path = folder.path().join("config.json");
        let mut config: Value = files::read_json(&path).unwrap();
        config[field] = value;
        fs::write(path, config.to_string()).unwrap();
        let placement = on_cpu();
        assert_refused(open(folder.path()).and_then(|model| model.load(&placement, 1)), cause);
    }
}

#[test]
fn other_weights_in_a_folder_are_another_revision() {
    let folder = tiny_copy();
    let before = open(folder.path()).unwrap().revision;
    assert_eq!(before, open(&fixture("tiny")).unwrap().revision);
    let path = folder.path().join("model.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
    assert_ne!(before, open(folder.path()).unwrap().revision);
}
