//! Finds in a failing run's output what its confinement denied it, and the flag that would help.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::credentials::Variables;
use super::view::{Access, View};
use crate::verify::pattern;

/// Each costs a look at the disk, and a run may print millions.
const MOST_COMPLAINTS: usize = 200;
/// Cargo names the file this far above the cause.
const LINES_OF_CONTEXT: usize = 4;
const LONG_SOCKET: &str = "AF_UNIX path too long";

static REFUSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)read-only file system|permission denied|\bEROFS\b|\bEACCES\b|AccessDenied"));
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)no such file|\bENOENT\b|not found|cannot find|can't cd|does not exist|directory nonexistent")
});
static OFFLINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)network is unreachable|\bENETUNREACH\b|failure in name resolution|\bEAI_AGAIN\b|could not resolve host",
        r"|UnknownHostException|address family not supported|\bEAFNOSUPPORT\b|--offline was specified|offline mode",
    ))
});
/// These have other causes too.
static UNANSWERED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)connection refused|\bECONNREFUSED\b|\bENOTFOUND\b|name or service not known|(failed to|couldn't) connect",
    )
});
static NO_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '(\w+)"));
static NO_SHADOW_MEMORY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"ReserveShadowMemoryRange failed|Sanitizer failed to allocate 0x[0-9a-f]{10}"));
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[\s(=\[])(?:['"`‘]([^'"`’]+)['"`’]|([^\s:'"`‘(]*/[^\s:'",)]+))"#));

/// Something of our doing that a failing run complained of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    /// The words of the complaint. Empty if the obstacle is the cause whatever else was printed.
    pub words: String,
    pub advice: String,
    /// False where the run might have complained so anywhere.
    pub is_certain: bool,
    /// The file that it did not get to see, if that is the cause.
    pub hidden: Option<PathBuf>,
}

impl Obstacle {
    pub fn certain(words: &str, advice: String) -> Self {
        Self { words: words.into(), advice, is_certain: true, hidden: None }
    }

    /// Whether `code` names the variable or the file that was denied.
    pub fn is_named_in(&self, code: &str) -> bool {
        let variable = self.advice.split("--allow-env ").nth(1).and_then(|rest| rest.split(' ').next());
        let file = self.hidden.as_ref().and_then(|path| path.to_str());
        variable.or(file).is_some_and(|name| code.contains(name))
    }

    pub fn possible(words: &str, advice: String) -> Self {
        Self { is_certain: false, ..Self::certain(words, advice) }
    }
}

/// A line that says that a file is missing, or was refused.
pub struct Complaint<'a> {
    pub words: &'a str,
    pub is_refusal: bool,
    /// What it may be about, the likeliest first.
    pub paths: Vec<PathBuf>,
}

/// `searched` has the folders in which Python looked for modules in vain.
pub fn complaints<'a>(output: &'a str, searched: &[PathBuf]) -> Vec<Complaint<'a>> {
    let lines: Vec<&str> = output.lines().collect();
    let complaint = |index: usize| {
        let line = lines[index];
        let refusal = REFUSED.find(line);
        let words = refusal.or_else(|| MISSING.find(line))?.as_str();
        let above = if line.contains("(os error ") { LINES_OF_CONTEXT } else { 0 };
        let mut context = lines[index.saturating_sub(above)..=index].iter().rev().map(|line| named_paths(line));
        let mut paths = context.find(|paths| !paths.is_empty()).unwrap_or_default();
        // A quoted message is no path.
        paths.retain(|path| !path.contains(words) && (path.contains('/') || !path.contains(' ')));
        Some(Complaint { words, is_refusal: refusal.is_some(), paths: paths.iter().map(PathBuf::from).collect() })
    };
    let imports = NO_MODULE.captures_iter(output).flat_map(|found| {
        let (words, [name]) = found.extract();
        let files = searched.iter().flat_map(move |folder| [folder.join(name), folder.join(format!("{name}.py"))]);
        files.map(move |file| Complaint { words, is_refusal: false, paths: vec![file] })
    });
    (0..lines.len()).filter_map(complaint).chain(imports).take(MOST_COMPLAINTS).collect()
}

pub struct Surroundings<'a> {
    /// `None` without a sandbox.
    pub view: Option<&'a View>,
    pub withheld: &'a Variables,
    pub folder: &'a Path,
    /// The tests' own temporary folder, as they see it.
    pub temporary: &'a Path,
    /// The withheld variables that they looked up.
    pub wanted: &'a [String],
    /// The folders in which Python looked for modules in vain.
    pub searched: &'a [PathBuf],
}

impl Surroundings<'_> {
    /// The withheld variables that a run looked up or spoke of.
    pub fn missed_variables(&self, output: &str) -> Vec<&str> {
        let is_named = |name: &&str| {
            let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
            output.contains(name) && output.split(|letter| !is_part(letter)).any(|word| word == *name)
        };
        let names = self.withheld.keys().filter_map(|name| name.to_str());
        names.filter(|name| self.wanted.iter().any(|wanted| wanted == name) || is_named(name)).collect()
    }

    /// For a run that passed but for its skipped tests.
    pub fn causes_of_skips(&self, output: &str) -> Vec<Obstacle> {
        let advice = |name| {
            format!(
                "tests were skipped while {name} was withheld as a credential; \
                 --allow-env {name} passes it on, or unset it to do without those tests"
            )
        };
        self.missed_variables(output).into_iter().map(|name| Obstacle::certain("", advice(name))).collect()
    }

    pub fn obstacles(&self, output: &str) -> Vec<Obstacle> {
        let mut found: Vec<Obstacle> = self.missed_variables(output).into_iter().map(withheld).collect();
        if NO_SHADOW_MEMORY.is_match(output) {
            let advice = "a sanitizer reserves terabytes that it never uses; --memory-limit 1000000000 lets it start";
            found.push(Obstacle::certain("", advice.into()));
        }
        if output.contains(LONG_SOCKET) {
            let advice = "a socket's path is too long within the tests' temporary folder; set TMPDIR to a shorter one";
            found.push(Obstacle::possible(LONG_SOCKET, advice.into()));
        }
        if let Some(view) = self.view {
            found.extend(network(output).filter(|_| !view.has_network));
            let complaints = complaints(output, self.searched);
            found.extend(complaints.iter().filter_map(|complaint| self.file(view, complaint)));
        }
        found
    }

    fn file(&self, view: &View, &Complaint { words, is_refusal, ref paths }: &Complaint) -> Option<Obstacle> {
        let writing = |folder: &Path| {
            format!(
                "tests may write only to their copy and a temporary folder; --allow-write {} adds one",
                folder.display()
            )
        };
        let judged = paths.iter().find_map(|path| {
            let whole = Some(self.folder.join(path)).filter(|whole| !whole.starts_with(self.temporary))?;
            let (real, exists) = nearest_real(&whole)?;
            // A virtual environment's Python is only a link, and needs all that lies around it.
            let environment = whole.ancestors().find(|above| exists && above.join("pyvenv.cfg").exists());
            let environment = environment.and_then(|root| root.canonicalize().ok());
            let real = environment.filter(|root| view.access(root).conceals()).unwrap_or(real);
            let folder = if real.is_dir() { &real } else { real.parent()? };
            let may = |right| rustix::fs::access(&real, right).is_ok();
            let access = view.access(&real);
            if access.conceals() && exists && may(rustix::fs::Access::READ_OK) {
                let file = real.display();
                let folder = folder.display();
                let advice = format!("{file} is hidden from tests; --allow-read {file} shows it, and --allow-write {folder} lets them change it");
                Some(Obstacle { hidden: Some(real), ..Obstacle::certain(words, advice) })
            } else if matches!(access, Access::Write | Access::Memory) || !may(rustix::fs::Access::WRITE_OK) {
                None
            } else if is_refusal {
                Some(Obstacle::certain(words, writing(folder)))
            } else {
                let is_written = !NO_MODULE.is_match(words);
                let misses_folder = is_written && access.conceals() && whole.parent().is_some_and(Path::exists);
                misses_folder.then(|| Obstacle::possible(words, writing(folder)))
            }
        });
        let is_read_only = words.to_lowercase().starts_with("read-only") || words == "EROFS";
        judged.or_else(|| is_read_only.then(|| Obstacle::possible(words, writing("DIR".as_ref()))))
    }
}

/// The last first. A line may start with the program that printed it.
fn named_paths(line: &str) -> Vec<&str> {
    let mut paths: Vec<_> = PATH.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2))).collect();
    let says_more = paths.len() > 1 || line.matches(": ").count() > 1;
    paths.drain(..usize::from(says_more && paths.first().is_some_and(|first| first.start() == 0)));
    paths.iter().rev().map(|path| path.as_str()).collect()
}

/// The real path of `path`, or else of the nearest folder above it that exists.
fn nearest_real(path: &Path) -> Option<(PathBuf, bool)> {
    path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, above == path)))
}

fn withheld(name: &str) -> Obstacle {
    let advice = format!("{name} looks like a credential, and is withheld from tests; --allow-env {name} passes it on");
    Obstacle::possible(name, advice)
}

fn network(output: &str) -> Option<Obstacle> {
    let advice =
        || "tests reach only the servers that they start themselves; --allow-network lets them reach others".into();
    let certain = OFFLINE.find(output).map(|words| Obstacle::certain(words.as_str(), advice()));
    certain.or_else(|| Some(Obstacle::possible(UNANSWERED.find(output)?.as_str(), advice())))
}
