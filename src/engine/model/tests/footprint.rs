//! The memory check of the backend on candle's operations, against the bytes that it really allocates on the CPU.

use std::alloc::{GlobalAlloc, Layout, System};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, thread};

use candle_core::{Device, Tensor};

use super::*;
use crate::engine::decode::{Footprint, Forecast};

/// Set in the process that measures.
const ALONE: &str = "CALIBREV_TEST_ALONE";
/// What a model holds beside its matrices: its threads' pool, its norms and its tensors' shapes.
const SMALL_PARTS_BYTES: usize = 128 << 10;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator as it came.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The result of `work`, and the most bytes that it held at once.
fn with_peak<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let result = work();
    (result, PEAK.load(Relaxed) - before)
}

/// A model and a request. In each, one term of the footprint outweighs the others.
#[derive(Debug, Clone, Copy)]
struct Shape {
    layers: usize,
    hidden: usize,
    inner: usize,
    vocab: usize,
    heads: usize,
    head_size: usize,
    prompt: usize,
    reply: usize,
    forks: usize,
    slice_weights: usize,
}

const SMALL: Shape = Shape {
    layers: 2,
    hidden: 32,
    inner: 32,
    vocab: 260,
    heads: 1,
    head_size: 16,
    prompt: 100,
    reply: 100,
    forks: 0,
    slice_weights: 1 << 16,
};

const SHAPES: [(&str, Shape); 9] = [
    ("logits", Shape { vocab: 16384, ..SMALL }),
    ("gates", Shape { inner: 8192, ..SMALL }),
    ("residual", Shape { hidden: 4096, ..SMALL }),
    ("heads", Shape { heads: 8, head_size: 256, layers: 1, ..SMALL }),
    ("scores", Shape { heads: 16, prompt: 1400, layers: 1, ..SMALL }),
    ("cache", Shape { layers: 12, head_size: 256, prompt: 450, ..SMALL }),
    ("forks", Shape { layers: 12, head_size: 256, prompt: 1000, reply: 30, forks: 3, ..SMALL }),
    ("rollout", Shape { layers: 12, prompt: 10, reply: 900, ..SMALL }),
    ("widening", Shape { layers: 1, hidden: 2048, inner: 4096, prompt: 4, reply: 4, slice_weights: 1 << 23, ..SMALL }),
];

/// The weights' values do not matter.
fn checkpoint(Shape { layers, hidden, inner, vocab, heads, head_size, .. }: Shape, dtype: DType) -> tempfile::TempDir {
    let folder = tiny_copy();
    let config = json!({
        "model_type": "llama", "num_hidden_layers": layers, "hidden_size": hidden, "intermediate_size": inner,
        "vocab_size": vocab, "num_attention_heads": heads, "head_dim": head_size, "max_position_embeddings": 4096,
        "tie_word_embeddings": true, "eos_token_id": 258,
    });
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    let width = heads * head_size;
    let mut shapes = vec![("embed_tokens".to_owned(), vec![vocab, hidden]), ("norm".into(), vec![hidden])];
    let modules = [
        ("input_layernorm", vec![hidden]),
        ("self_attn.q_proj", vec![width, hidden]),
        ("self_attn.k_proj", vec![width, hidden]),
        ("self_attn.v_proj", vec![width, hidden]),
        ("self_attn.o_proj", vec![hidden, width]),
        ("post_attention_layernorm", vec![hidden]),
        ("mlp.gate_proj", vec![inner, hidden]),
        ("mlp.up_proj", vec![inner, hidden]),
        ("mlp.down_proj", vec![hidden, inner]),
    ];
    for layer in 0..layers {
        shapes.extend(modules.iter().map(|(name, shape)| (format!("layers.{layer}.{name}"), shape.clone())));
    }
    let ones = |(name, shape)| (format!("model.{name}.weight"), Tensor::ones(shape, dtype, &Device::Cpu).unwrap());
    let tensors: HashMap<String, Tensor> = shapes.into_iter().map(ones).collect();
    candle_core::safetensors::save(&tensors, folder.path().join("model.safetensors")).unwrap();
    folder
}

/// Returns the bytes that the budget charged.
fn request(engine: &Engine, Shape { prompt, reply, forks, .. }: Shape) -> usize {
    let mut decoder = engine.decoder(Interrupt::default()).expecting(Forecast { reply_tokens: reply, forks: false });
    let root = decoder.read(&vec![1; prompt]).unwrap();
    // Cached prompts live in the part of the budget that no request has.
    engine.forget_prompts();
    let (_, trunk) = decoder.score(root, &vec![2; reply]).unwrap();
    for _ in 0..forks {
        decoder.score(trunk.clone(), &vec![3; reply]).unwrap();
    }
    engine.memory().taken
}

fn the_check_covers_a_request(name: &str, shape: Shape, dtype: DType, arithmetic: Arithmetic) {
    let folder = checkpoint(shape, dtype);
    let setup = Setup { slice_weights: shape.slice_weights, ..Setup::new(Device::Cpu, arithmetic) };
    let placement = Placement::Stock(setup.clone());
    let model = open(folder.path()).unwrap().placed(&placement, None).unwrap();
    let model_bytes = setup.model_bytes(&model.checkpoint).unwrap() as usize;

    let before = LIVE.load(Relaxed);
    let (loaded, loading) = with_peak(|| model.load(&placement, 1).unwrap());
    let held = LIVE.load(Relaxed) - before;
    let engine = Engine::new(loaded, true).within(model.allowance);
    // The CPU's product keeps a buffer for each thread, whose size depends on the processor.
    request(&engine, Shape { prompt: 20, reply: 2, forks: 0, ..shape });
    engine.forget_prompts();
    let (charged, working) = with_peak(|| request(&engine, shape));

    let stack = Footprint::default().working(0, 0);
    let allowed = model_bytes + SMALL_PARTS_BYTES + charged - stack;
    let peak = loading.max(held + working);
    let figures = format!("{name}, {dtype:?}, {arithmetic:?}: {peak} bytes of {allowed}");
    println!("{figures}");
    assert!(allowed / 3 <= peak && peak <= allowed, "{figures}");
}

fn weights_keep_their_size(name: &str) {
    let model = open(&fixture(name)).unwrap();
    let setup = Setup::new(Device::Cpu, Arithmetic::Fast);
    let counted = Setup { slice_weights: 0, ..setup.clone() }.model_bytes(&model.checkpoint).unwrap() as usize;
    let before = LIVE.load(Relaxed);
    let _loaded = model.load(&Placement::Stock(setup), 1).unwrap();
    let held = LIVE.load(Relaxed) - before;
    println!("{name}: {held} bytes for {counted}");
    assert!(counted <= held && held <= counted + SMALL_PARTS_BYTES, "{name}: {held} bytes for {counted}");
}

#[test]
fn device_cpu_allocates_no_more_than_the_memory_check_allows() {
    // Other tests would be counted too, so this one runs again in a process of its own.
    if env::var_os(ALONE).is_none() {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
        let output = again.env(ALONE, "1").env("RAYON_NUM_THREADS", "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        println!("{report}");
        assert!(report.contains("ok. 1 passed"), "{}", String::from_utf8_lossy(&output.stderr));
        return;
    }
    weights_keep_their_size("families/k-quants.gguf");
    for (name, shape) in SHAPES {
        the_check_covers_a_request(name, shape, DType::BF16, Arithmetic::Exact);
        the_check_covers_a_request(name, shape, DType::BF16, Arithmetic::Fast);
        the_check_covers_a_request(name, shape, DType::F16, Arithmetic::Fast);
    }
}
