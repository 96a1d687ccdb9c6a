//! A user's test command, run on a text in place of one file. The file itself is never touched.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::confine::View;
use super::copy::Mirror;
use super::coverage::{Coverage, Tracer};
use super::plugin::Plugin;
use super::process::require_command;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Edit, Evasion, Extent, Runs, Verdict, has_later_step};
use super::{failure, misuse};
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
    whole_baseline: OnceLock<Checked>,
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
            mirror: Mirror::new(&tester.confinement, tester.scratch.root(), &root, within)?,
            tester,
            file: within.into(),
            working_folder: here.strip_prefix(&root).unwrap_or("".as_ref()).into(),
            original: original.into(),
            baseline: OnceLock::new(),
            whole_baseline: OnceLock::new(),
            command: command.into(),
        })
    }

    /// Fails if the command ended as it does where it is wrong itself.
    pub fn require_verdict(&self, checked: &Checked) -> Result<()> {
        let reason = match checked.verdict {
            // Our own confinement is the cause, and `failure::require_fair` says so.
            Verdict::Evaded(Evasion::SkipsTests) if failure::obstacle(checked).is_some() => None,
            Verdict::Evaded(Evasion::SkipsTests) if checked.has_tests() => Some("skips all its tests"),
            Verdict::Evaded(Evasion::SkipsTests) => Some("found no tests"),
            _ => misuse::of_command(checked),
        };
        let Some(reason) = reason else { return Ok(()) };
        let advice: String =
            checked.obstacles.iter().take(1).map(|obstacle| format!("\n{}", obstacle.advice)).collect();
        Err(Error::Check(format!("the test command {reason}: {}\n{}{advice}", self.command, checked.tail())))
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

    fn run(&self, text: &str, plugins: &[&Plugin], extent: Extent) -> Result<Checked> {
        let prepare = |view: &mut View| {
            self.mirror.reset(&self.file, text)?;
            self.mirror.grant(view, self.tester.scratch.root());
            plugins.iter().try_for_each(|plugin| plugin.prepare(view))
        };
        let command = self.mirror.redirected(&self.command);
        let folder = self.mirror.copy.join(&self.working_folder);
        let mut job = Job { variables: self.variables(), ..Job::new(&command, &folder, &prepare) };
        Plugin::load(plugins, &mut job);
        job.set_extent(extent);
        let mut checked = self.tester.run(&job)?;
        if !checked.passed() {
            self.mirror.explain(&mut checked, &folder);
        }
        checked.output = checked.output.replace(&format!("{}/", self.mirror.copy.display()), "");
        Ok(checked)
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.mirror.variables(self.tester.variables());
        let roots = self.import_roots().iter().map(|path| format!("{}\n", path.display())).collect();
        variables.insert("CALIBREV_IMPORT_ROOTS".into(), roots);
        variables.insert("CALIBREV_TESTED_FILE".into(), self.copied_file().display().to_string());
        variables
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
