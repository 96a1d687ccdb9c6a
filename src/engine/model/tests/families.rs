//! A tiny random checkpoint of each family, in safetensors and in GGUF, from `tests/oracles/families.py`.

mod templates;

use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::{Device, Tensor};

use super::*;
use crate::engine::model::format::Format;
use crate::engine::model::location::Location;

#[derive(Deserialize)]
struct Family {
    /// Within the fixtures.
    model: String,
    formats: String,
    system: String,
    user: String,
    /// What follows the prompt.
    answer: String,
    prompt: Vec<u32>,
    /// With the answer as the assistant's turn.
    exchange: Vec<u32>,
    end: u32,
    logprobs: Vec<f64>,
}

fn families() -> Vec<(Model, Family)> {
    let families: Vec<Family> = files::read_json(&fixture("families/expected.json")).unwrap();
    assert_eq!(families.len(), 15);
    families.into_iter().map(|family| (open(&fixture(&family.model)).unwrap(), family)).collect()
}

pub fn agree_with_transformers(placement: &Placement, tolerance: f64) {
    for (model, family) in families().into_iter().filter(|(model, _)| is_implemented(model, placement)) {
        let (prompt, reply) = family.exchange.split_at(family.exchange.len() - family.logprobs.len());
        let [drafted, plain] = [(2, true), (1, false)].map(|(threads, drafting)| {
            let scored = score(&Engine::new(model.load(placement, threads).unwrap(), drafting), prompt, reply);
            scored.picks.iter().map(|pick| f64::from(pick.token.logprob)).collect::<Vec<_>>()
        });
        assert_close(drafted.clone(), &family.logprobs, 1e-3, &family.model);
        assert_close(drafted, &plain, tolerance, &family.model);
    }
}

#[test]
fn each_family_has_its_own_tokens_and_template() {
    for (model, family) in families() {
        let messages =
            [Message { role: "system", content: &family.system }, Message { role: "user", content: &family.user }];
        assert_eq!(model.encode_chat(&messages, "").unwrap(), family.prompt, "{}", family.model);
        assert_eq!(model.encode_chat(&messages, &family.answer).unwrap(), family.exchange, "{}", family.model);
        assert_eq!((model.end_tokens.contains(&family.end), &model.weight_format), (true, &family.formats));

        // Decomposed accents, control tokens and bytes that no token spells all come back as they were.
        let text = " e\u{301} 😊\t<s></s><|im_end|><|eot_id|><|EOT|><think>\r\n";
        let ids = model.vocabulary.encode(text).unwrap();
        assert!(model.vocabulary.control_tokens().iter().all(|(_, id)| !ids.contains(id)), "{}", family.model);
        assert_eq!(model.vocabulary.join(ids), text.as_bytes(), "{}", family.model);
    }
}

#[test]
fn every_manifest_is_compiled_in_and_only_those_that_have_run_are_pinned() {
    for file in fs::read_dir(fixture("../../models")).unwrap() {
        let written: Value = files::read_json(&file.unwrap().path()).unwrap();
        let manifest = crate::engine::model::Manifest::named(written["name"].as_str().unwrap()).unwrap();
        assert_eq!(manifest.pin.is_some(), manifest.name.contains("SmolLM"), "{}", manifest.name);
    }
}

#[test]
fn quantized_weights_are_read_as_candle_reads_them() {
    let values: Vec<f32> = (0..1024).map(|index| ((index * index) as f32).sin() * (1 + index / 40) as f32).collect();
    let tensor = Tensor::from_vec(values, 1024, &Device::Cpu).unwrap();
    for (ours, theirs) in [
        (Format::Q4_0, GgmlDType::Q4_0),
        (Format::Q4_1, GgmlDType::Q4_1),
        (Format::Q5_1, GgmlDType::Q5_1),
        (Format::Q3K, GgmlDType::Q3K),
        (Format::Q5K, GgmlDType::Q5K),
        (Format::Q5_0, GgmlDType::Q5_0),
        (Format::Q8_0, GgmlDType::Q8_0),
        (Format::Q4K, GgmlDType::Q4K),
        (Format::Q6K, GgmlDType::Q6K),
    ] {
        let quantized = QTensor::quantize(&tensor, theirs).unwrap();
        let expected: Vec<f32> = quantized.dequantize(&Device::Cpu).unwrap().to_vec1().unwrap();
        assert_eq!(ours.widen(&quantized.data().unwrap()), expected, "{ours:?}");
    }
}

#[test]
fn a_gguf_file_that_cannot_run_is_refused_with_its_cause() {
    let whole = fs::read(fixture("families/qwen2.gguf")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let replaced = |old: &str, new: &str| {
        regex::bytes::Regex::new(&regex::escape(old)).unwrap().replace_all(&whole, new.as_bytes()).into_owned()
    };
    for (bytes, cause) in [
        (b"{}".to_vec(), "not a GGUF file"),
        (whole[..100].to_vec(), "damaged or their download was cut off"),
        (whole[..whole.len() - 99].to_vec(), "does not fit in the file"),
        ([b"GGUF\x04", &whole[5..]].concat(), "version of GGUF is not implemented"),
        (
            b"GGUF\x03\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x11\0\0\0\0\0\0\0general.alignment\x04\0\0\0\0\0\0\0"
                .into(),
            "alignment is 0",
        ),
        (replaced("ggml.merges", "ggml.others"), "lacks `tokenizer.ggml.merges`"),
        (replaced("qwen2", "mamba"), "`mamba` model family"),
        (replaced("gpt2", "bert"), "`bert`, is not implemented"),
        (replaced("tokenizer.ggml.pre", "tokenizer.ggml.xyz"), "way to split text, `default`"),
        (replaced("chat_template", "talk_template"), "no chat template"),
        (replaced("attn_v.bias", "ffn_up.bias"), "ffn_up.bias` is not implemented"),
    ] {
        fs::write(file.path(), bytes).unwrap();
        assert_refused(open(file.path()), cause);
    }
    for name in
        ["owner/missing.gguf", "./owner/name/missing.gguf", "owner/name/../missing.gguf", "src/engine/missing.gguf"]
    {
        assert_refused(open(name.as_ref()), "no such file; one on the hub is named OWNER/NAME/FILE.gguf");
    }
    assert_refused(open("owner/name/folder/missing.gguf".as_ref()), "folder/missing.gguf is not in the cache");
}

#[test]
fn a_format_that_is_not_implemented_is_refused_with_a_remedy() {
    let mut bytes = fs::read(fixture("families/qwen2.gguf")).unwrap();
    // Its name is followed by the number of its dimensions and their two lengths.
    let kind = regex::bytes::Regex::new("token_embd.weight").unwrap().find(&bytes).unwrap().end() + 4 + 2 * 8;
    let file = tempfile::NamedTempFile::new().unwrap();
    for (number, name) in [(10, "Q2_K"), (21, "IQ3"), (200, "type 200")] {
        bytes[kind] = number;
        fs::write(file.path(), &bytes).unwrap();
        assert_refused(open(file.path()), &format!("{name} weights are not implemented; take a file in Q4_K_M"));
    }
}

#[test]
fn a_split_model_opens_by_any_part_and_needs_them_all() {
    let names = ["split-00001-of-00002.gguf", "split-00002-of-00002.gguf"];
    let [first, second] = names.map(|name| fixture("families").join(name));
    assert_eq!(open(&first).unwrap().revision, open(&second).unwrap().revision);
    let folder = tempfile::tempdir().unwrap();
    for (name, cause) in [
        ("alone.gguf", "one part of 2, whose names must end in -00001-of-00002.gguf"),
        (names[0], "split-00002-of-00002.gguf: this part of the model is missing"),
        (names[1], "another part than its name says"),
    ] {
        fs::copy(&first, folder.path().join(name)).unwrap();
        assert_refused(open(&folder.path().join(name)), cause);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_damaged_gguf_header_gives_no_panic(changes in prop::collection::vec((0..9000_usize, any::<u8>()), 1..3)) {
        let mut bytes = fs::read(fixture("families/smollm3.gguf")).unwrap();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), bytes).unwrap();
        if let Err(error) = open(file.path()) {
            prop_assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
        }
    }
}

#[test]
#[ignore = "needs the real SmolLM3-3B, 6.2 GB"]
fn the_real_smollm3_agrees_with_transformers() {
    /// From `tests/oracles/smollm3.py`.
    #[derive(Deserialize)]
    struct Real {
        system: String,
        user: String,
        opening: String,
        prompt: Vec<u32>,
        reply: Vec<u32>,
        logprobs: Vec<f64>,
    }
    let real: Real = files::read_json(&fixture("smollm3-expected.json")).unwrap();
    let name = "HuggingFaceTB/SmolLM3-3B";
    let model = Model::open(name, false, false).unwrap();
    let messages = [Message { role: "system", content: &real.system }, Message { role: "user", content: &real.user }];
    assert_eq!(model.encode_chat(&messages, &real.opening).unwrap(), real.prompt);

    let config = Location::resolve(name, true, false).unwrap().require("config.json").unwrap();
    assert_eq!(open(config.parent().unwrap()).unwrap().name, name, "its fingerprint tells a copy in a folder");

    let engine =
        Engine::new(model.load(&Placement::Tuned(Kernel::available()[0], Arithmetic::Exact), 0).unwrap(), true);
    let scored = score(&engine, &real.prompt, &real.reply);
    assert_close(scored.picks.iter().map(|pick| pick.token.logprob), &real.logprobs, 1e-3, name);
}

#[test]
fn weights_that_outgrow_the_memory_are_refused() {
    use crate::engine::model::memory::Headroom;
    // 259 × 44 twice, and in each of three layers (128 + 64 + 64 + 128 + 3 × 71) × 44.
    assert_eq!(open(&fixture("tiny")).unwrap().checkpoint.memory(|_| 16.0).unwrap(), 2 * 44 * (2 * 259 + 3 * 597));
    let headroom = Headroom { bytes: 4_000_000_000, limit: "the box" };
    assert_refused(
        headroom.require(5_500_000_000, "less"),
        "need 5.50 GB of memory, and the box leaves 4.00 GB; use less",
    );
    assert!(headroom.require(headroom.bytes, "less").is_ok() && headroom.budget(5_500_000_000).is_none());
    let placement = on_cpu();
    let starved = open(&fixture("tiny")).unwrap().placed(&placement, Some(1)).unwrap();
    assert_refused(starved.load(&placement, 1), "--max-memory leaves 0.00 GB");
}

#[test]
fn a_request_that_outgrows_the_memory_is_refused_and_the_token_limit_stays() {
    let mut model = open(&fixture("tiny")).unwrap().placed(&on_cpu(), None).unwrap();
    assert!(model.allowance.bytes < usize::MAX && model.room(200, 100).unwrap() == 824);
    model.allowance.bytes = model.allowance.footprint.working(200, 100);
    assert_eq!((model.room(200, 1).unwrap(), model.token_limit(200)), (100, 1024));
    assert_refused(model.room(200, 101), "a prompt of 200 tokens with a reply of 101 needs");
}
