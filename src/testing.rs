//! What the unit tests share.

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};

#[cfg(feature = "reviser")]
pub use tiny::*;

pub fn fixture(name: &str) -> PathBuf {
    // Cargo runs tests in the package's root. A relative path lets the binary run on another machine too.
    Path::new("tests/fixtures").join(name)
}

/// Property tests draw the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Reads `content` as a file of rows named `rows`.
pub fn read_rows(content: impl AsRef<[u8]>) -> Result<crate::Traces, crate::Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rows"), content).unwrap();
    crate::Traces::read([folder.path().join("rows")])
}

pub fn rows(values: impl IntoIterator<Item = impl std::fmt::Display>) -> crate::Traces {
    read_rows(values.into_iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap()
}

#[track_caller]
pub fn assert_close(actual: impl IntoIterator<Item = impl Into<f64>>, expected: &[f64], tolerance: f64, what: &str) {
    let actual: Vec<f64> = actual.into_iter().map(Into::into).collect();
    assert_eq!(actual.len(), expected.len(), "{what}: lengths");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance, "{what}[{index}]: {actual}, and not {expected}");
    }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, impl ToString>, cause: &str) {
    let message = result.err().unwrap_or_else(|| panic!("expected an error about {cause:?}")).to_string();
    assert!(message.contains(cause), "{message:?} does not mention {cause:?}");
}

/// A scratch project.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

/// The tiny checkpoint, and scripted models that use its tokenizer.
#[cfg(feature = "reviser")]
mod tiny {
    use super::fixture;
    use crate::engine::decode::scripted::Scripted;
    use crate::engine::decode::{Engine, Forward};
    use crate::engine::model::Model;
    use crate::search::{Generator, Options, Reviser};

    /// The tiny checkpoint's end token. Its other tokens are single bytes.
    pub const END: u32 = 258;
    /// Stands for the end token in a script.
    const END_MARK: char = '¶';

    fn tiny_reviser() -> Reviser {
        Reviser::new(Options { model: fixture("tiny").display().to_string(), ..Options::default() }).unwrap()
    }

    pub fn local(reviser: &Reviser) -> &Model {
        let Generator::Local(local) = &reviser.generator else { panic!("it has no model of its own") };
        &local.model
    }

    /// Each reply comes with the margin by which it loses to those before it.
    pub fn script(replies: &[(&str, f32)]) -> Scripted {
        let reviser = tiny_reviser();
        let encode = |text: &str| {
            let parts: Vec<_> =
                text.split(END_MARK).map(|part| local(&reviser).vocabulary.encode(part).unwrap()).collect();
            parts.join(&END)
        };
        Scripted::new(replies.iter().map(|&(text, margin)| (encode(text), margin)).collect(), END)
    }

    /// The tiny checkpoint's tokenizer and template, with `model` in place of its weights.
    pub fn reviser_with(model: impl Forward + 'static) -> Reviser {
        let mut reviser = tiny_reviser();
        if let Generator::Local(local) = &mut reviser.generator {
            local.engine = Engine::new(Box::new(model), true).into();
        }
        reviser
    }

    pub fn scripted_reviser(replies: &[(&str, f32)]) -> Reviser {
        reviser_with(script(replies))
    }
}
