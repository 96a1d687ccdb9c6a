//! A user's own command that judges the revisions of a case.

use std::cell::OnceCell;
use std::path::Path;
use std::{env, fs};

use super::confine::{self, Access, Obstacle, View};
use super::copy::Mirror;
use super::misuse;
use super::scratch::setup_error;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Edit, Extent, Runs, has_later_step};
use crate::edit::source::Language;
use crate::support::error::{Error, Result};

const FOLDER: &str = "case";
/// Each is mounted by itself.
const MOST_ENTRIES: usize = 200;

/// It runs in a copy of the current folder, with `{}` standing for a file that holds the revision.
pub struct UserCheck<'a> {
    tester: &'a Tester,
    command: &'a str,
    id: &'a str,
    language: Language,
    original: &'a str,
    on_original: OnceCell<Checked>,
    on_whole_original: OnceCell<Checked>,
}

impl<'a> UserCheck<'a> {
    pub fn new(tester: &'a Tester, command: &'a str, id: &'a str, language: Language, original: &'a str) -> Self {
        Self {
            tester,
            command,
            id,
            language,
            original,
            on_original: OnceCell::new(),
            on_whole_original: OnceCell::new(),
        }
    }

    /// Fails if the command is wrong itself.
    pub fn test(&self, revision: &str) -> Result<Checked> {
        let checked = self.run(revision, Extent::AsAsked)?;
        if let Some(reason) = misuse::of_command(&checked)
            && misuse::of_command(&self.test_original()?) == Some(reason)
        {
            let advice: String = checked.obstacles.iter().take(1).map(|found| format!("\n{}", found.advice)).collect();
            return Err(Error::Check(format!("the command {reason}: {}{advice}", self.command)));
        }
        let edit = Edit::new(&self.language, self.original, revision);
        checked.judged(&edit, &mut &*self)
    }

    pub fn test_original(&self) -> Result<Checked> {
        (&mut &*self).of_original(Extent::AsAsked)
    }

    /// Past the first failure, where the runner would stop at it.
    pub fn test_original_wholly(&self) -> Result<Checked> {
        (&mut &*self).of_original(Extent::Whole)
    }

    fn run(&self, text: &str, extent: Extent) -> Result<Checked> {
        let here = env::current_dir().map_err(|error| setup_error("cannot find the working folder", error))?;
        let mirror = self.mirror(&here);
        let mut checked = self.run_in(mirror, &here, text, extent)?;
        if !checked.passed() && mirror.is_some_and(|mirror| mirror.gap(&checked, &mirror.copy).is_some()) {
            checked = self.run_in(None, &here, text, extent)?;
        }
        if !checked.passed() {
            checked.obstacles.extend(misuse::faulty_file(&checked, self.command, &here));
            checked.obstacles.extend(misuse::missing_dependency(&checked));
        }
        Ok(checked)
    }

    /// `None` where the command must run in the folder itself.
    fn mirror(&self, here: &Path) -> Option<&Mirror> {
        let Tester { confinement, scratch, working_copy, .. } = self.tester;
        // Such a folder holds projects, and is none.
        let is_shared = here.components().count() <= 1
            || ["/tmp", "/var/tmp", "/home"].iter().any(|shared| here == Path::new(shared))
            || confine::home().is_some_and(|home| home.starts_with(here));
        if is_shared || confinement.allows_writing(here) || self.command.contains("../") {
            return None;
        }
        working_copy.get_or_init(|| Mirror::of_small(confinement, scratch.root(), here)).as_ref()
    }

    fn run_in(&self, mirror: Option<&Mirror>, here: &Path, text: &str, extent: Extent) -> Result<Checked> {
        let names = ["solution", "original"].map(|stem| format!("{stem}.{}", self.language.extension()));
        let prepare = |view: &mut View| {
            let files = [(names[0].as_str(), text), (&names[1], self.original)];
            view.set(&self.tester.scratch.fill(FOLDER, &files)?, Access::Write);
            match mirror {
                Some(mirror) => mirror.renew().map(|()| mirror.grant(view, self.tester.scratch.root()))?,
                None => show_working_folder(view, here),
            }
            Ok(())
        };
        let folder = self.tester.scratch.root().join(FOLDER);
        let [revision, original] = names.each_ref().map(|name| folder.join(name).display().to_string());
        let quoted = shlex::try_quote(&revision).map_err(|error| Error::Check(error.to_string()))?;
        let redirected = |text: &str| mirror.map_or_else(|| text.into(), |mirror| mirror.redirected(text));
        let command = redirected(self.command).replace("{}", &quoted);
        let mut job = Job::new(&command, mirror.map_or(here, |mirror| &mirror.copy), &prepare);
        job.set_extent(extent);
        job.variables.extend(mirror.into_iter().flat_map(|mirror| mirror.variables(self.tester.variables())));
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
        let mut checked = self.tester.run(&job)?;
        let is_read_only = mirror.is_none() && !self.tester.confinement.allows_writing(here);
        if is_read_only && checked.output.contains("Read-only file system") && !checked.passed() {
            let advice = "the check can only read this working folder; run it from a small one, or use --allow-write .";
            checked.obstacles.insert(0, Obstacle::certain("Read-only file system", advice.into()));
        }
        Ok(checked)
    }
}

impl Runs for &UserCheck<'_> {
    fn of_original(&mut self, extent: Extent) -> Result<Checked> {
        let known = if extent == Extent::Whole { &self.on_whole_original } else { &self.on_original };
        let checked = known.get().cloned().map_or_else(|| self.run(self.original, extent), Ok)?;
        Ok(known.get_or_init(|| checked).clone())
    }

    fn of_text(&mut self, text: &str) -> Result<Checked> {
        self.run(text, Extent::AsAsked)
    }

    /// The command may be slow, so the original is run only where there are tests to compare.
    fn is_worth_comparing(&self, checked: &Checked) -> bool {
        checked.has_tests()
    }

    fn has_later_step(&self) -> bool {
        has_later_step(self.command)
    }
}

/// Of the home folder, or another that is hidden, only the source files are shown.
fn show_working_folder(view: &mut View, here: &Path) {
    if !view.show(here) {
        // Within another hidden folder, it exists only if something is shown in it.
        view.link(here.join(".calibrev"), "/dev/null".into());
        let entries = fs::read_dir(here).into_iter().flatten().flatten();
        let files =
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())).map(|entry| entry.path());
        let is_source = |file: &Path| {
            file.ends_with("Makefile") || Language::of_file(file).is_some_and(|language| !language.may_be_prose())
        };
        for file in files.filter(|file| is_source(file) && !confine::is_personal(file)).take(MOST_ENTRIES) {
            view.show(&file);
        }
    }
}
