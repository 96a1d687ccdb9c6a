//! A user's own command that judges the revisions of a case.

use std::cell::OnceCell;
use std::path::Path;
use std::{env, fs};

use super::confine::{self, Access, View};
use super::scratch::setup_error;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Edit, Verdict};
use crate::edit::source::Language;
use crate::support::error::{Error, Result};

const FOLDER: &str = "case";
/// Each is mounted by itself.
const MOST_ENTRIES: usize = 200;

/// It runs in the current folder, which it can only read, with `{}` standing for a file that holds the revision.
pub struct UserCheck<'a> {
    tester: &'a Tester,
    command: &'a str,
    id: &'a str,
    language: Language,
    original: &'a str,
    on_original: OnceCell<Checked>,
}

impl<'a> UserCheck<'a> {
    pub fn new(tester: &'a Tester, command: &'a str, id: &'a str, language: Language, original: &'a str) -> Self {
        Self { tester, command, id, language, original, on_original: OnceCell::new() }
    }

    pub fn test(&self, revision: &str) -> Result<Checked> {
        let checked = self.run(revision)?;
        // The command may be slow, so the original is run only where there are tests to compare.
        let has_tests = checked.has_tests();
        let edit = Edit { language: &self.language, old: self.original, new: revision };
        checked.judged(&edit, || has_tests.then(|| self.test_original()).transpose())
    }

    pub fn test_original(&self) -> Result<Checked> {
        let checked = self.on_original.get().cloned().map_or_else(|| self.run(self.original), Ok)?;
        Ok(self.on_original.get_or_init(|| checked).clone())
    }

    fn run(&self, text: &str) -> Result<Checked> {
        let names = ["solution", "original"].map(|stem| format!("{stem}.{}", self.language.extension()));
        let here = env::current_dir().map_err(|error| setup_error("cannot find the working folder", error))?;
        let prepare = |view: &mut View| {
            view.set(
                &self.tester.scratch.fill(FOLDER, &[(&names[0], text), (&names[1], self.original)])?,
                Access::Write,
            );
            show_working_folder(view, &here);
            Ok(())
        };
        let folder = self.tester.scratch.root().join(FOLDER);
        let [revision, original] = names.each_ref().map(|name| folder.join(name).display().to_string());
        let quoted = shlex::try_quote(&revision).map_err(|error| Error::Check(error.to_string()))?;
        let command = self.command.replace("{}", &quoted);
        let mut job = Job::new(&command, &here, &prepare);
        // Users' text travels only in files and variables, never in the command line.
        let variables = [
            ("CALIBREV_REVISION", &*revision),
            ("CALIBREV_TESTED_FILE", &revision),
            ("CALIBREV_ORIGINAL", &original),
            ("CALIBREV_CASE_ID", self.id),
        ];
        job.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
        // These tools fail where they cannot keep a cache in the working folder.
        let caches = ["RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "COVERAGE_FILE"];
        job.variables.extend(caches.map(|name| (name.into(), folder.join(name).display().to_string())));
        let checked = self.tester.run(&job)?;
        if matches!(checked.verdict, Verdict::Failed(Some(126 | 127))) {
            let advice: String = checked.obstacles.iter().take(1).map(|found| format!("\n{}", found.advice)).collect();
            return Err(Error::Check(format!("the command was not found or is not executable: {command}{advice}")));
        }
        Ok(checked)
    }
}

/// Of the home folder, or another that is hidden, only the plain files are shown.
fn show_working_folder(view: &mut View, here: &Path) {
    if !view.show(here) {
        let entries = fs::read_dir(here).into_iter().flatten().flatten();
        let files =
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())).map(|entry| entry.path());
        for file in files.filter(|file| !confine::is_personal(file)).take(MOST_ENTRIES) {
            view.show(&file);
        }
    }
}
