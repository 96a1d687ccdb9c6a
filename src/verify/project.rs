//! A user's test command, run on a text in place of one file. The file itself is never touched.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use regex::{Captures, Regex};

use super::confine::View;
use super::copy::Mirror;
use super::coverage::{Coverage, Tracer};
use super::plugin::Plugin;
use super::process::require_command;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Edit, Evasion, Verdict};
use crate::edit::source::Language;
use crate::support::error::{Error, Result};

pub struct Project {
    pub tester: Tester,
    mirror: Mirror,
    /// Both within the project.
    file: PathBuf,
    working_folder: PathBuf,
    /// The file's text before any revision.
    original: String,
    /// The original's first run, which the others are set against.
    baseline: OnceLock<Checked>,
    pub command: String,
}

impl Project {
    /// Without a `root`, the project is the file's repository, widened to hold the working folder.
    pub fn new(tester: Tester, file: &Path, original: &str, root: Option<&Path>, command: &str) -> Result<Self> {
        require_command(command)?;
        let canonical = |path: &Path| path.canonicalize().map_err(|error| Error::file(path, error));
        let whole = canonical(file)?;
        let here = canonical(".".as_ref())?;
        let root = root.map_or_else(|| Ok(likely_root(&whole, &here).into()), canonical)?;
        let outside = || Error::file(file, format!("it is not within the project {}", root.display()));
        let within = whole.strip_prefix(&root).ok().filter(|_| root.is_dir()).ok_or_else(outside)?;
        Ok(Self {
            mirror: Mirror::new(&tester, &root, within)?,
            tester,
            file: within.into(),
            working_folder: here.strip_prefix(&root).unwrap_or("".as_ref()).into(),
            original: original.into(),
            baseline: OnceLock::new(),
            command: command.into(),
        })
    }

    /// Fails if the command ended as it does where it is wrong itself.
    pub fn require_verdict(&self, checked: &Checked) -> Result<()> {
        let says = |words: &str| checked.output.contains(words);
        let reason = match checked.verdict {
            Verdict::Failed(Some(126 | 127)) => "the test command was not found or is not executable",
            Verdict::Failed(Some(2)) if says(": can't open file '") || says("No rule to make target") => {
                "the test command names a script or target that does not exist"
            }
            Verdict::Failed(Some(1)) if says(": No module named pytest") => "pytest is not installed for that Python",
            Verdict::Failed(Some(4)) if says("ERROR: file or directory not found") || says("ERROR: usage") => {
                "pytest does not understand the test command"
            }
            Verdict::Failed(Some(5)) if says("no tests ran") || says("deselected") || says("NO TESTS RAN") => {
                "the test command found no tests"
            }
            Verdict::Evaded(Evasion::SkipsTests) if checked.has_tests() => "the test command skips all its tests",
            Verdict::Evaded(Evasion::SkipsTests) => "the test command found no tests",
            _ => return Ok(()),
        };
        let advice: String =
            checked.obstacles.iter().take(1).map(|obstacle| format!("\n{}", obstacle.advice)).collect();
        Err(Error::Check(format!("{reason}: {}\n{}{advice}", self.command, checked.tail())))
    }

    pub fn test(&self, text: &str) -> Result<Checked> {
        self.test_with(text, &[])
    }

    /// Where the tests find the file.
    pub fn copied_file(&self) -> PathBuf {
        self.mirror.copy.join(&self.file)
    }

    /// Where they find another one.
    pub fn copied(&self, path: &Path) -> Result<PathBuf> {
        let whole = path.canonicalize().map_err(|error| Error::file(path, error))?;
        let root = &self.mirror.original;
        let outside = |_| Error::file(path, format!("it is not within the project {}; see --project", root.display()));
        Ok(self.mirror.copy.join(whole.strip_prefix(root).map_err(outside)?))
    }

    /// Tracing slows the tests down, so this run gives no verdict.
    pub fn trace(&self, text: &str) -> Result<Coverage> {
        let tracer = Tracer::new(&self.tester, &self.copied_file())?;
        self.run(text, &[&tracer.plugin])?;
        tracer.read()
    }

    pub fn test_with(&self, text: &str, plugins: &[&Plugin]) -> Result<Checked> {
        let checked = self.run(text, plugins)?;
        if text == self.original {
            self.baseline.get_or_init(|| checked.clone());
        }
        let language = Language::of_file(&self.file).unwrap_or_default();
        let baseline = || self.baseline.get().cloned().map_or_else(|| self.test(&self.original), Ok).map(Some);
        checked.judged(&Edit { language: &language, old: &self.original, new: text }, baseline)
    }

    fn run(&self, text: &str, plugins: &[&Plugin]) -> Result<Checked> {
        let prepare = |view: &mut View| {
            self.mirror.reset(&self.file, text)?;
            self.mirror.grant(view, self.tester.scratch.root());
            plugins.iter().try_for_each(|plugin| plugin.prepare(view))
        };
        let command = self.redirected(&self.command);
        let folder = self.mirror.copy.join(&self.working_folder);
        let mut job = Job { variables: self.variables(), ..Job::new(&command, &folder, &prepare) };
        Plugin::load(plugins, &mut job);
        let mut checked = self.tester.run(&job)?;
        if !checked.passed() {
            self.mirror.explain(&checked.output, &folder, &mut checked.obstacles);
        }
        checked.output = checked.output.replace(&format!("{}/", self.mirror.copy.display()), "");
        Ok(checked)
    }

    /// Paths that lead into the project must lead into the copy.
    fn variables(&self) -> BTreeMap<String, String> {
        let own = self.tester.variables().map(|(name, value)| (name.to_owned(), self.redirected(value)));
        let lines = |paths: &[PathBuf]| paths.iter().map(|path| format!("{}\n", path.display())).collect();
        let for_python = [
            ("CALIBREV_TESTED_FILE", self.copied_file().display().to_string()),
            ("CALIBREV_COPIED_FROM", self.mirror.original.display().to_string()),
            ("CALIBREV_COPIED_TO", self.mirror.copy.display().to_string()),
            (
                "CALIBREV_LINKED",
                lines(&self.mirror.linked.iter().filter(|path| self.holds(path)).cloned().collect::<Vec<_>>()),
            ),
            ("CALIBREV_IMPORT_ROOTS", lines(&self.import_roots())),
        ];
        own.chain(for_python.map(|(name, value)| (name.into(), value))).collect()
    }

    fn holds(&self, folder: &Path) -> bool {
        folder.starts_with(&self.mirror.original) && folder.is_dir()
    }

    /// An installed release of the file's package would otherwise be imported in place of the copy.
    fn import_roots(&self) -> Vec<PathBuf> {
        let is_package = |folder: &&Path| self.mirror.original.join(folder).join("__init__.py").exists();
        let outermost = self.file.ancestors().skip(1).take_while(is_package).last();
        let source_folder = Some(Path::new("src")).filter(|src| self.file.starts_with(src) && !is_package(src));
        let above_package = outermost.and_then(|package| Some(self.mirror.copy.join(package).parent()?.to_owned()));
        let roots = source_folder.map(|src| self.mirror.copy.join(src)).into_iter().chain(above_package);
        roots.filter(|_| self.file.extension().is_some_and(|own| own == "py")).collect()
    }

    /// `text`, with each absolute path into the project leading into the copy.
    fn redirected(&self, text: &str) -> String {
        let start = self.mirror.original.to_string_lossy();
        let is_ours = Path::new(text).starts_with(self.tester.scratch.root());
        if is_ours || !text.contains(start.split(' ').next().unwrap_or_default()) {
            return text.into();
        }
        // In a command, a space may be quoted or escaped.
        [" ", "\\ "].into_iter().fold(text.into(), |text: String, space| {
            let [original, copy] =
                [&self.mirror.original, &self.mirror.copy].map(|path| path.to_string_lossy().replace(' ', space));
            let path = Regex::new(&format!(r#"(^|[\s"'=:]){}($|[\s"'/:;&|)])"#, regex::escape(&original)));
            let moved = |found: &Captures| format!("{}{copy}{}", &found[1], &found[2]);
            path.expect("the path is escaped").replace_all(&text, moved).into()
        })
    }
}

fn likely_root<'a>(file: &'a Path, here: &Path) -> &'a Path {
    let folders = || file.ancestors().skip(1);
    // Such a folder holds projects, and is none.
    let is_shared = |folder: &Path| folder.components().count() <= 2 || Some(folder) == env::home_dir().as_deref();
    let repository = folders().find(|folder| folder.join(".git").exists() && !is_shared(folder));
    let common =
        folders().find(|folder| here.starts_with(folder)).filter(|folder| *folder == here || !is_shared(folder));
    let outermost = repository.into_iter().chain(common).min_by_key(|folder| folder.components().count());
    outermost.or(file.parent()).unwrap_or(file)
}
