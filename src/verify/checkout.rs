//! A private copy of a project, in which some files have other texts, and in which users' commands run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::confine::{Confinement, View};
use super::copy::Mirror;
use super::history::History;
use super::plugin::Plugin;
use super::process::{Limits, require_command};
use super::root::Root;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Evasion, Extent, Verdict};
use super::{failure, misuse};
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;

/// Where and how a project's commands run. Start from `ProjectOptions::default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProjectOptions {
    /// The folder to copy. By default the working folder's repository, or else the working folder.
    pub folder: Option<PathBuf>,
    /// For each run.
    pub limits: Limits,
    /// What a run may see and change.
    pub confinement: Confinement,
    /// Once it is cancelled, a run is killed, and gives no verdict.
    pub interrupt: Interrupt,
}

impl ProjectOptions {
    pub(crate) fn tester(&self) -> Result<Tester> {
        Ok(Tester::new(self.limits, &self.confinement)?.stopped_by(&self.interrupt))
    }
}

impl Default for ProjectOptions {
    fn default() -> Self {
        Self {
            folder: None,
            limits: Limits::FOR_A_PROJECT,
            confinement: Confinement::default(),
            interrupt: Interrupt::default(),
        }
    }
}

/// Its files are named by their paths within the project. Clones share one copy, and take turns.
#[derive(Clone)]
pub struct Checkout {
    pub tester: Arc<Tester>,
    pub root: Root,
    pub(super) mirror: Arc<Mirror>,
    /// Those that any run may change.
    editable: Vec<PathBuf>,
    /// `None` for a file that is removed.
    changes: BTreeMap<PathBuf, Option<String>>,
    /// Whether a file may be executed, where that is set.
    modes: BTreeMap<PathBuf, bool>,
    /// It makes pytest and unittest leave some tests out.
    ignoring: Option<Arc<Plugin>>,
    /// For each run. The tester's, unless it is lowered.
    pub time_limit: Duration,
}

impl Checkout {
    pub fn open(options: &ProjectOptions) -> Result<Self> {
        let root = Root::of_working_folder(options.folder.as_deref())?;
        Self::new(options.tester()?.into(), root, Vec::new())
    }

    pub(super) fn new(tester: Arc<Tester>, root: Root, editable: Vec<PathBuf>) -> Result<Self> {
        let mirror = Mirror::new(&tester.confinement, tester.scratch.root(), &root.path, &editable)?;
        Ok(Self::of_mirror(tester, root, mirror, editable))
    }

    /// The project as it was at a commit. It spoils the `tester`'s earlier checkouts.
    pub fn at_commit(tester: Arc<Tester>, history: &History, commit: &str, editable: Vec<PathBuf>) -> Result<Self> {
        let folder = tester.scratch.fill("commit", &[])?;
        let tree = tester.scratch.fill("commit/tree", &[])?;
        history.export(commit, &tree, &folder.join("index"))?;
        let mirror = Mirror::new(&tester.confinement, tester.scratch.root(), &history.root.path, &editable)?;
        Ok(Self::of_mirror(tester, history.root.clone(), mirror.overlaid(&tree)?, editable))
    }

    fn of_mirror(tester: Arc<Tester>, root: Root, mirror: Mirror, editable: Vec<PathBuf>) -> Self {
        let time_limit = tester.limits.time;
        Self {
            tester,
            root,
            mirror: mirror.into(),
            editable,
            changes: BTreeMap::new(),
            modes: BTreeMap::new(),
            ignoring: None,
            time_limit,
        }
    }

    /// Leaves out the tests that [`Checked::faults`] names. It spoils any clone that leaves out others.
    pub fn ignoring(mut self, faults: &[String]) -> Result<Self> {
        let mut plugin =
            Plugin::for_witness(&self.tester, "ignoring", &[("names", &serde_json::json!(faults).to_string())])?;
        plugin.set("CALIBREV_IGNORED", plugin.path("names").display());
        self.ignoring = (!faults.is_empty()).then(|| plugin.into());
        Ok(self)
    }

    /// For runs that may change these files. Builds that the copy keeps are not lost.
    pub fn editing<'a>(self, files: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let files: BTreeSet<PathBuf> = files.into_iter().map(Path::to_owned).collect();
        Self::new(self.tester, self.root, files.into_iter().collect())
    }

    /// With another text for one of the editable files, or without that file.
    pub fn with(&self, file: &Path, text: Option<&str>) -> Self {
        let mut changed = self.clone();
        changed.changes.insert(file.into(), text.map(String::from));
        changed
    }

    /// For one of the editable files.
    pub fn set_executable(&mut self, file: &Path, is_executable: bool) {
        self.modes.insert(file.into(), is_executable);
    }

    /// Those that the copy holds: no links, installed packages or caches.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.mirror.files()
    }

    pub fn holds(&self, file: &Path) -> bool {
        self.mirror.holds_file(file)
    }

    /// Those that the last run changed or removed. It knows only of files that are not editable.
    pub fn altered_files(&self) -> impl Iterator<Item = &Path> {
        self.files().filter(|file| self.mirror.is_altered(file))
    }

    /// `text`, with paths into the copy made relative.
    pub fn without_copy(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.mirror.copy.display()), "")
    }

    /// The file that a run means by `path`, which may be relative to the folder that it ran in.
    pub fn file_named(&self, path: &Path) -> Option<PathBuf> {
        let in_copy = path.strip_prefix(&self.mirror.copy).map(|within| self.root.path.join(within));
        let whole = in_copy.unwrap_or_else(|_| self.root.path.join(self.root.working_folder()).join(path));
        self.root.within(&whole).filter(|file| self.holds(file))
    }

    /// Fails where the command or its confinement, and not the code, decides how it ends.
    pub fn test(&self, command: &str) -> Result<Checked> {
        require_command(command)?;
        let checked = self.run(command, &[], Extent::AsAsked, None)?;
        require_verdict(command, &checked)?;
        failure::require_fair(&checked)?;
        Ok(checked)
    }

    /// Past the first failure, even where the command says to stop there.
    pub fn test_wholly(&self, command: &str) -> Result<Checked> {
        self.run(command, &[], Extent::Whole, None)
    }

    /// The witness watches how the tests use the `tested` file.
    pub(super) fn run(
        &self,
        command: &str,
        plugins: &[&Plugin],
        extent: Extent,
        tested: Option<&Path>,
    ) -> Result<Checked> {
        let plugins: Vec<&Plugin> = plugins.iter().copied().chain(self.ignoring.as_deref()).collect();
        let prepare = |view: &mut View| {
            self.mirror.reset(&self.editable, &self.changes, &self.modes)?;
            self.mirror.grant(view, self.tester.scratch.root());
            plugins.iter().try_for_each(|plugin| plugin.prepare(view))
        };
        let command = self.mirror.redirected(command);
        let folder = self.mirror.copy.join(self.root.working_folder());
        let mut job = Job { variables: self.variables(tested), ..Job::new(&command, &folder, &prepare) };
        Plugin::load(&plugins, &mut job);
        job.set_extent(extent);
        let mut checked = self.tester.run_within(&job, Limits { time: self.time_limit, ..self.tester.limits })?;
        if !checked.passed() {
            self.mirror.explain(&mut checked, &folder);
        }
        checked.output = self.without_copy(&checked.output);
        Ok(checked)
    }

    fn variables(&self, tested: Option<&Path>) -> BTreeMap<String, String> {
        let mut variables = self.mirror.variables(self.tester.variables());
        let roots = self.import_roots().iter().map(|path| format!("{}\n", path.display())).collect();
        variables.insert("CALIBREV_IMPORT_ROOTS".into(), roots);
        let tested = tested.map(|file| self.mirror.copy.join(file).display().to_string());
        variables.extend(tested.map(|file| ("CALIBREV_TESTED_FILE".into(), file)));
        variables
    }

    /// An installed release of a package would otherwise be imported in place of the copy.
    fn import_roots(&self) -> BTreeSet<PathBuf> {
        let is_at_top = |file: &&Path| file.strip_prefix("src").unwrap_or(file).components().count() <= 2;
        let files: Vec<&Path> = match self.editable[..] {
            [] => self.files().filter(is_at_top).collect(),
            _ => self.editable.iter().map(PathBuf::as_path).collect(),
        };
        let modules = files.into_iter().filter(|file| file.extension().is_some_and(|own| own == "py"));
        modules.flat_map(|module| self.import_roots_of(module)).collect()
    }

    fn import_roots_of(&self, module: &Path) -> Vec<PathBuf> {
        let is_package = |folder: &&Path| self.mirror.has_entry(&folder.join("__init__.py"));
        let outermost = module.ancestors().skip(1).take_while(is_package).last();
        let source_folder = Some(Path::new("src")).filter(|src| module.starts_with(src) && !is_package(src));
        let above_package = outermost.and_then(|package| Some(self.mirror.copy.join(package).parent()?.to_owned()));
        source_folder.map(|src| self.mirror.copy.join(src)).into_iter().chain(above_package).collect()
    }
}

/// Fails if the command ended as it does where it is wrong itself.
pub(super) fn require_verdict(command: &str, checked: &Checked) -> Result<()> {
    let reason = match checked.verdict {
        // Our own confinement is the cause, and `failure::require_fair` says so.
        Verdict::Evaded(Evasion::SkipsTests) if failure::obstacle(checked).is_some() => None,
        Verdict::Evaded(Evasion::SkipsTests) if checked.has_tests() => Some("skips all its tests"),
        Verdict::Evaded(Evasion::SkipsTests) => Some("found no tests"),
        _ => misuse::of_command(checked),
    };
    let Some(reason) = reason else { return Ok(()) };
    let advice: String = checked.obstacles.iter().take(1).map(|obstacle| format!("\n{}", obstacle.advice)).collect();
    Err(Error::Check(format!("the test command {reason}: {command}\n{}{advice}", checked.tail())))
}
