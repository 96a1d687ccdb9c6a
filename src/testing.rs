//! What the unit tests share.

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};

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
