//! A user's test command, run on a text in place of one file. The file itself is never touched.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::checkout::{self, Checkout};
use super::coverage::{Coverage, Tracer};
use super::plugin::Plugin;
use super::process::require_command;
use super::root::Root;
use super::tester::Tester;
use super::verdict::{Checked, Edit, Extent, Runs, has_later_step};
use crate::edit::source::Language;
use crate::support::error::{Error, Result};

#[derive(Clone)]
pub struct Project {
    pub checkout: Checkout,
    /// Within the project.
    pub file: PathBuf,
    /// The file's text before any revision.
    pub(super) original: String,
    /// The original's first run, which the others are set against.
    baseline: OnceLock<Checked>,
    whole_baseline: OnceLock<Checked>,
    pub command: String,
}

impl Project {
    /// Without a `root`, the project is the file's repository, widened to hold the working folder.
    pub fn new(tester: Tester, file: &Path, original: &str, root: Option<&Path>, command: &str) -> Result<Self> {
        require_command(command)?;
        let (root, within) = Root::of_file(file, root)?;
        let checkout = Checkout::new(tester.into(), root, vec![within.clone()])?;
        Ok(Self::within(&checkout, &within, original, command))
    }

    /// `file` is one that the checkout is editing.
    pub fn within(checkout: &Checkout, file: &Path, original: &str, command: &str) -> Self {
        Self {
            checkout: checkout.clone(),
            file: file.into(),
            original: original.into(),
            baseline: OnceLock::new(),
            whole_baseline: OnceLock::new(),
            command: command.into(),
        }
    }

    /// Fails if the command ended as it does where it is wrong itself.
    pub fn require_verdict(&self, checked: &Checked) -> Result<()> {
        checkout::require_verdict(&self.command, checked)
    }

    pub fn test(&self, text: &str) -> Result<Checked> {
        self.test_with(text, &[])
    }

    /// Where the tests find the file.
    pub fn copied_file(&self) -> PathBuf {
        self.checkout.mirror.copy.join(&self.file)
    }

    /// Where they find another one.
    pub fn copied(&self, path: &Path) -> Result<PathBuf> {
        let whole = path.canonicalize().map_err(|error| Error::file(path, error))?;
        let root = &self.checkout.root.path;
        let outside = |_| Error::file(path, format!("it is not within the project {}; see --project", root.display()));
        Ok(self.checkout.mirror.copy.join(whole.strip_prefix(root).map_err(outside)?))
    }

    /// Tracing slows the tests down, so this run gives no verdict.
    pub fn trace(&self, text: &str) -> Result<Coverage> {
        let tracer = Tracer::new(&self.checkout.tester, &self.copied_file())?;
        self.run(text, &[&tracer.plugin], Extent::AsAsked)?;
        tracer.read()
    }

    pub fn test_with(&self, text: &str, plugins: &[&Plugin]) -> Result<Checked> {
        let checked = self.run(text, plugins, Extent::AsAsked)?;
        if text == self.original {
            self.baseline.get_or_init(|| checked.clone());
        }
        let language = Language::of_file(&self.file).unwrap_or_default();
        checked.judged(&Edit::new(&language, &self.original, text), &mut &*self)
    }

    pub(super) fn run(&self, text: &str, plugins: &[&Plugin], extent: Extent) -> Result<Checked> {
        self.checkout.with(&self.file, Some(text)).run(&self.command, plugins, extent, Some(&self.file))
    }
}

impl Runs for &Project {
    fn of_original(&mut self, extent: Extent) -> Result<Checked> {
        let known = if extent == Extent::Whole { &self.whole_baseline } else { &self.baseline };
        let checked = known.get().cloned().map_or_else(|| self.run(&self.original, &[], extent), Ok)?;
        Ok(known.get_or_init(|| checked).clone())
    }

    fn of_text(&mut self, text: &str) -> Result<Checked> {
        self.run(text, &[], Extent::AsAsked)
    }

    fn has_later_step(&self) -> bool {
        has_later_step(&self.command)
    }
}
