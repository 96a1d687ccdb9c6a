//! The cache of packed weights changes no result, whatever becomes of it or of the checkpoint.

use std::os::unix::fs::MetadataExt;

use super::*;

fn scored(model: &Path, cache: Option<&Path>, arithmetic: Arithmetic) -> Decoded {
    let Expected { prompt, reply, .. } = expected();
    let placement = Placement::Tuned(Kernel::available()[0], arithmetic);
    let loaded = open(model).unwrap().cached_in(cache.map(Into::into)).load(&placement, 2).unwrap();
    score(&Engine::new(loaded, true), &prompt, &reply)
}

/// Each file's inode, which writing it again would change.
fn inodes(cache: &Path) -> HashMap<std::path::PathBuf, u64> {
    fs::read_dir(cache).unwrap().map(Result::unwrap).map(|file| (file.path(), file.metadata().unwrap().ino())).collect()
}

#[test]
fn weights_are_packed_once_for_each_arithmetic_and_again_if_a_file_is_cut_short() {
    let model = tiny_copy();
    let cache = model.path().join("new/cache");
    for arithmetic in [Arithmetic::Fast, Arithmetic::Exact] {
        let plain = scored(model.path(), None, arithmetic);
        assert!(scored(model.path(), Some(&cache), arithmetic) == plain);
        let written = inodes(&cache);
        assert!(scored(model.path(), Some(&cache), arithmetic) == plain);
        assert!(!written.is_empty() && inodes(&cache) == written);
        written.keys().for_each(|path| fs::write(path, "cut").unwrap());
        assert!(scored(model.path(), Some(&cache), arithmetic) == plain);
    }
}

#[test]
fn a_checkpoint_that_is_edited_in_place_is_packed_again() {
    let model = tiny_copy();
    let cache = tempfile::tempdir().unwrap();
    let before = scored(model.path(), Some(cache.path()), Arithmetic::Fast);
    let path = model.path().join("model.safetensors");
    let mut tensors = candle_core::safetensors::load(&path, &candle_core::Device::Cpu).unwrap();
    // Only the last row changes, which is in no first panel.
    let weights = tensors.get_mut("model.layers.1.mlp.up_proj.weight").unwrap();
    let last = weights.dim(0).unwrap() - 1;
    *weights = weights.narrow(0, 0, last).unwrap().pad_with_zeros(0, 0, 1).unwrap();
    let edited = model.path().join("edited");
    candle_core::safetensors::save(&tensors, &edited).unwrap();
    fs::write(&path, fs::read(&edited).unwrap()).unwrap();

    let after = scored(model.path(), Some(cache.path()), Arithmetic::Fast);
    assert!(after != before && after == scored(model.path(), None, Arithmetic::Fast));
}

#[test]
fn a_checkpoint_that_is_fetched_again_replaces_its_own_copy_and_no_other() {
    let (model, other) = (tiny_copy(), tiny_copy());
    let cache = tempfile::tempdir().unwrap();
    scored(other.path(), Some(cache.path()), Arithmetic::Fast);
    scored(model.path(), Some(cache.path()), Arithmetic::Exact);
    let others = inodes(cache.path());
    scored(model.path(), Some(cache.path()), Arithmetic::Fast);
    let before = inodes(cache.path());
    fs::File::open(model.path().join("model.safetensors")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();

    scored(model.path(), Some(cache.path()), Arithmetic::Fast);
    let after = inodes(cache.path());
    assert!(after.len() == before.len() && after != before && others.keys().all(|path| after.contains_key(path)));
}

#[test]
fn a_cache_that_cannot_be_a_folder_is_refused() {
    let model = open(&fixture("tiny")).unwrap().cached_in(Some(fixture("tiny/config.json")));
    assert_refused(model.load(&on_cpu(), 1), "cannot be the cache of weights");
}
