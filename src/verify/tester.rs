//! Runs test commands one at a time: confined, limited, and watched by our witness.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, OnceLock};

use regex::Regex;

use super::confine::{self, Access, Confinement, SHORT_TEMPORARY, Surroundings, Variables, View};
use super::copy::Mirror;
use super::kernel::Means;
use super::pattern;
use super::process::{self, End, Ended, Launch, Limits};
use super::scratch::{Scratch, make_private, setup_error};
use super::shortage::{self, Room};
use super::verdict::{Checked, Evasion, Extent, Verdict};
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;

const WITNESS: [(&str, &str); 5] = [
    ("calibrev_notes.py", include_str!("witness/calibrev_notes.py")),
    ("calibrev_source.py", include_str!("witness/calibrev_source.py")),
    ("unreached.js", include_str!("witness/unreached.js")),
    ("sitecustomize.py", include_str!("witness/sitecustomize.py")),
    ("calibrev_outcomes.py", include_str!("witness/calibrev_outcomes.py")),
];
/// Enough for a million tests.
const LONGEST_LOG: u64 = 512 << 20;

static SETS_PYTHON_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(^|[\s;&|('"])PYTHONPATH="#));

pub struct Tester {
    pub limits: Limits,
    pub confinement: Confinement,
    pub interrupt: Interrupt,
    pub(super) scratch: Scratch,
    /// `None` without a sandbox.
    means: Option<Means>,
    view: View,
    variables: Variables,
    withheld: Variables,
    /// Of the working folder, for checks. It is made for the first, and `None` if it would be too large.
    pub(super) working_copy: OnceLock<Option<Mirror>>,
    /// Every run has the same home, since build tools remember its path.
    turn: Mutex<()>,
}

pub(super) struct Job<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    /// Beside the user's own, or in their place.
    pub variables: BTreeMap<String, String>,
    /// Folders that every Python searches first.
    pub python_path: Vec<PathBuf>,
    /// Puts the files in place, and grants access to them. It is called again if the run is repeated.
    pub prepare: &'a dyn Fn(&mut View) -> Result<()>,
}

impl<'a> Job<'a> {
    pub fn new(command: &'a str, folder: &'a Path, prepare: &'a dyn Fn(&mut View) -> Result<()>) -> Self {
        Self { command, folder, variables: BTreeMap::new(), python_path: Vec::new(), prepare }
    }

    pub fn set_extent(&mut self, extent: Extent) {
        self.variables.extend((extent == Extent::Whole).then(|| ("CALIBREV_WHOLE_RUN".into(), "1".into())));
    }
}

impl Tester {
    /// Fails where the kernel cannot confine tests, unless the user does without.
    pub fn new(limits: Limits, confinement: &Confinement) -> Result<Self> {
        Self::with_any_of(Means::ALL, limits, confinement)
    }

    pub fn stopped_by(self, interrupt: &Interrupt) -> Self {
        Self { interrupt: interrupt.clone(), ..self }
    }

    pub(super) fn with_any_of(offered: &[Means], limits: Limits, confinement: &Confinement) -> Result<Self> {
        confinement.validate()?;
        let scratch = Scratch::new()?;
        let (mut variables, withheld) = confinement.variables();
        let mut view = confinement.view(&withheld);
        view.hide(scratch.root());
        let names: String = withheld.keys().map(|name| format!("{}\n", name.display())).collect();
        view.set(&scratch.fill("witness", &[&WITNESS[..], &[("withheld", &names)]].concat())?, Access::Read);
        // A shared one would be left with a candidate's build, newer than the user's own source.
        let kept = scratch.fill("kept", &[])?;
        variables.entry("CARGO_TARGET_DIR".into()).and_modify(|shared| *shared = kept.join("target").into());
        variables.extend((!confinement.no_sandbox).then(|| ("GOCACHE".into(), kept.join("go").into())));
        view.set(&kept, Access::Write);
        let confinement = confinement.clone();
        let mut tester = Self {
            limits,
            confinement,
            interrupt: Interrupt::default(),
            scratch,
            means: None,
            view,
            variables,
            withheld,
            working_copy: OnceLock::new(),
            turn: Mutex::new(()),
        };
        if !tester.confinement.no_sandbox {
            tester.choose_means(offered)?;
        }
        Ok(tester)
    }

    fn choose_means(&mut self, offered: &[Means]) -> Result<()> {
        let mut reasons = String::new();
        for &means in offered {
            self.means = Some(means);
            let job = Job::new("exit 0", "/".as_ref(), &|_| Ok(()));
            let view = self.set_up(&job)?;
            let reason = match self.start(&job, &view, Limits::default()) {
                Ok(Ended { end: End::Exited(Some(0)), .. }) => return Ok(()),
                Ok(ended) if shortage::is_starved(&ended.output) => return Err(starved()),
                Ok(ended) => ended.output.trim().into(),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(starved()),
                Err(error) => error.to_string(),
            };
            reasons += &format!("\n  {means:?}: {reason}");
        }
        Err(Error::Check(format!(
            "this system offers no way to confine model-written code; --no-sandbox runs it with your own rights{reasons}"
        )))
    }

    /// Those of the user's that tests get.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()))
    }

    pub(super) fn run(&self, job: &Job) -> Result<Checked> {
        self.run_within(job, self.limits)
    }

    pub(super) fn run_within(&self, job: &Job, limits: Limits) -> Result<Checked> {
        let _turn = self.turn.lock().expect("no holder panics");
        let is_suspect = |checked: &Checked| !checked.passed() && shortage::is_claimed(&checked.output);
        let first = self.run_once(job, limits)?;
        // The shortage may be over by now.
        let checked = if is_suspect(&first) { self.run_once(job, limits)? } else { first };
        if is_suspect(&checked) && shortage::is_starved(&checked.output) {
            let forking = Job::new(shortage::FORKING, "/".as_ref(), &|_| Ok(()));
            let ended = self.start(&forking, &self.set_up(&forking)?, Limits::default());
            ended.ok().filter(|ended| ended.end == End::Exited(Some(0))).ok_or_else(starved)?;
        }
        Ok(checked)
    }

    fn run_once(&self, job: &Job, limits: Limits) -> Result<Checked> {
        let view = self.set_up(job)?;
        let room = Room::at(self.scratch.root());
        let ended = self.start(job, &view, limits).map_err(|error| setup_error("cannot start the tests", error))?;
        // A run that was cut short would pass for a failure.
        self.interrupt.check()?;
        let mut checked = Checked::new(ended, &read_log(&self.own("outcomes"))?);
        let surroundings = Surroundings {
            view: self.means.map(|_| &view),
            withheld: &self.withheld,
            folder: job.folder,
            temporary: &self.temporary(&view),
            wanted: &checked.notes.wanted,
            searched: &checked.notes.searched,
        };
        let ran_too_little = [Verdict::Passed, Verdict::Evaded(Evasion::SkipsTests)].contains(&checked.verdict);
        if ran_too_little && checked.has_skips() {
            checked.obstacles = surroundings.causes_of_skips(&checked.output);
            if !checked.obstacles.is_empty() {
                checked.verdict = Verdict::Evaded(Evasion::SkipsTests);
            }
        } else if !checked.passed() {
            shortage::require_space(self.scratch.root(), room, &checked.output, limits.memory_bytes)?;
            checked.obstacles = surroundings.obstacles(&checked.output);
        }
        Ok(checked)
    }

    fn set_up(&self, job: &Job) -> Result<View> {
        let mut view = self.view.clone();
        self.scratch.fill("run", &[("outcomes", "")])?;
        (job.prepare)(&mut view)?;
        let make_folders = |view: &mut View| {
            ["home", "tmp", "root-tmp", "var-tmp"].iter().try_for_each(|name| make_private(&self.own(name)))?;
            make_private(&self.own("root-tmp").join(SHORT_TEMPORARY))?;
            ["home", "tmp", "outcomes"].iter().for_each(|name| view.set(&self.own(name), Access::Write));
            view.set("/tmp".as_ref(), Access::Replaced(self.own("root-tmp")));
            view.set("/var/tmp".as_ref(), Access::Replaced(self.own("var-tmp")));
            self.confinement.complete(view, job.command, job.folder);
            confine::furnish(&self.own("home"), view)
        };
        make_folders(&mut view).map_err(|error| setup_error("cannot make the tests' folders", error))?;
        Ok(view)
    }

    fn start(&self, job: &Job, view: &View, limits: Limits) -> io::Result<Ended> {
        let mut variables = self.variables.clone();
        variables.extend(job.variables.iter().map(|(name, value)| (name.into(), value.into())));
        let witness = self.scratch.root().join("witness");
        let ours: Vec<OsString> = job.python_path.iter().chain([&witness]).map(OsString::from).collect();
        let theirs = variables.get(&OsString::from("PYTHONPATH")).filter(|path| !path.is_empty());
        let python_path = [&ours[..], theirs.cloned().as_slice()].concat().join(":".as_ref());
        let mut node_options = variables.get(&OsString::from("NODE_OPTIONS")).cloned().unwrap_or_default();
        node_options.push(format!(" --require {:?}", witness.join("unreached.js")));
        let mut set = |name: &str, value: OsString| variables.insert(name.into(), value);
        set("NODE_OPTIONS", node_options);
        set("PYTHONPATH", python_path);
        set("CALIBREV_PYTHONPATH", ours.join(":".as_ref()));
        set("CALIBREV_OUTCOMES", self.own("outcomes").into());
        set("PYTHONDONTWRITEBYTECODE", "1".into());
        set("PWD", job.folder.into());
        for name in ["TMPDIR", "TMP", "TEMP"] {
            set(name, self.temporary(view).into());
        }
        if self.means.is_some() {
            set("HOME", self.own("home").into());
        }
        variables.remove(&OsString::from("CALIBREV_RUNNER"));
        let command = SETS_PYTHON_PATH.replace_all(job.command, "${0}$$CALIBREV_PYTHONPATH:");
        let start = |launch: Launch| match self.means {
            Some(means) => means.start(launch, view),
            None => launch.unconfined(),
        };
        process::run(&command, job.folder, variables, limits, &self.interrupt, start)
    }

    /// The tests' temporary folder, as they see it.
    fn temporary(&self, view: &View) -> PathBuf {
        let shared = Path::new("/tmp");
        let is_own = self.means.is_some_and(Means::has_mounts) && matches!(view.access(shared), Access::Replaced(_));
        if is_own { shared.join(SHORT_TEMPORARY) } else { self.own("tmp") }
    }

    /// Something that lasts for one run.
    fn own(&self, name: &str) -> PathBuf {
        self.scratch.root().join("run").join(name)
    }
}

/// For a file that tests may write.
pub(super) fn read_log(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LONGEST_LOG).read_to_end(&mut bytes));
    // Tests that take our right to read it have only spoiled their own evidence.
    match read {
        Err(error) if fs::metadata(path).is_ok() && error.kind() != io::ErrorKind::PermissionDenied => {
            Err(setup_error("cannot read the tests' log", error))
        }
        _ => Ok(String::from_utf8_lossy(&bytes).into()),
    }
}

fn starved() -> Error {
    Error::Temporary(
        "cannot run the checks: this machine starts no more processes; end some, or raise its limit".into(),
    )
}
