//! Finds in a failing run's output what its confinement denied it, and the flag that would help.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{Access, Variables, View};
use crate::check::pattern;

/// Each costs a look at the disk, and a run may print millions.
const MOST_COMPLAINTS: usize = 200;
/// Cargo names the file this far above the cause.
const LINES_OF_CONTEXT: usize = 4;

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
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[\s(=\[])(?:['"`‘]([^'"`’]+)['"`’]|([^\s:'"`‘(]*/[^\s:'",)]+))"#));

/// Something of our doing that a failing run complained of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    /// The words of the complaint.
    pub words: String,
    pub advice: String,
    /// False where the run might have complained so anywhere.
    pub is_certain: bool,
}

pub struct Surroundings<'a> {
    /// `None` without a sandbox.
    pub view: Option<&'a View>,
    pub withheld: &'a Variables,
    pub folder: &'a Path,
}

impl Surroundings<'_> {
    pub fn obstacles(&self, output: &str) -> Vec<Obstacle> {
        let is_named = |name: &&str| {
            let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
            output.contains(name) && output.split(|letter| !is_part(letter)).any(|word| word == *name)
        };
        let names = self.withheld.keys().filter_map(|name| name.to_str()).filter(is_named);
        let mut found: Vec<Obstacle> = names.map(withheld).collect();
        if let Some(view) = self.view {
            found.extend(network(output).filter(|_| !view.has_network));
            let lines: Vec<&str> = output.lines().collect();
            let complaints =
                (0..lines.len()).filter(|&index| REFUSED.is_match(lines[index]) || MISSING.is_match(lines[index]));
            let context = |index: usize| &lines[index.saturating_sub(LINES_OF_CONTEXT)..=index];
            found.extend(complaints.take(MOST_COMPLAINTS).filter_map(|index| self.file(view, context(index))));
        }
        found
    }

    /// The last of `lines` is a complaint.
    fn file(&self, view: &View, lines: &[&str]) -> Option<Obstacle> {
        let complaint = lines.last()?;
        let refusal = REFUSED.find(complaint);
        let words = refusal.or(MISSING.find(complaint))?.as_str();
        let obstacle = |advice, is_certain| Obstacle { words: words.into(), advice, is_certain };
        let named = lines.iter().rev().map(|line| named_paths(line)).find(|paths| !paths.is_empty());
        let judged = named.iter().flatten().find_map(|path| {
            let whole = self.folder.join(path);
            let (real, exists) = nearest_real(&whole)?;
            let folder = if real.is_dir() { &real } else { real.parent()? };
            let may = |right| rustix::fs::access(&real, right).is_ok();
            let (shown, folder) = (real.display(), folder.display());
            let write = format!("tests may write only to their copy and a temporary folder; --allow-write {folder} lets them write there");
            match view.access(&real) {
                access if access.conceals() && exists && may(rustix::fs::Access::READ_OK) => {
                    let flags = format!("--allow-read {shown} shows it, and --allow-write {folder} lets them change it");
                    Some(obstacle(format!("{shown} is hidden from tests; {flags}"), true))
                }
                Access::Write | Access::Memory => None,
                _ if !may(rustix::fs::Access::WRITE_OK) => None,
                _ if refusal.is_some() => Some(obstacle(write, true)),
                access if access.conceals() && whole.parent().is_some_and(Path::exists) => Some(obstacle(write, false)),
                _ => None,
            }
        });
        let is_read_only = words.to_lowercase().starts_with("read-only") || words == "EROFS";
        let general = "tests may write only to their copy and a temporary folder; --allow-write DIR adds another";
        judged.or(is_read_only.then(|| obstacle(general.into(), false)))
    }
}

/// The words by which `line` says that a file is missing.
pub fn says_missing(line: &str) -> Option<&str> {
    MISSING.find(line).map(|words| words.as_str())
}

/// The last first. A line may start with the program that printed it.
pub fn named_paths(line: &str) -> Vec<&str> {
    let mut paths: Vec<_> = PATH.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2))).collect();
    paths.drain(..usize::from(paths.len() > 1 && paths[0].start() == 0));
    paths.iter().rev().map(|path| path.as_str()).collect()
}

/// The real path of `path`, or else of the nearest folder above it that exists.
fn nearest_real(path: &Path) -> Option<(PathBuf, bool)> {
    path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, above == path)))
}

fn withheld(name: &str) -> Obstacle {
    let advice = format!("{name} looks like a credential, and is withheld from tests; --allow-env {name} passes it on");
    Obstacle { words: name.into(), advice, is_certain: false }
}

fn network(output: &str) -> Option<Obstacle> {
    let certain = OFFLINE.find(output);
    Some(Obstacle {
        words: certain.or(UNANSWERED.find(output))?.as_str().into(),
        advice: "tests reach only the servers that they start themselves; --allow-network lets them reach others"
            .into(),
        is_certain: certain.is_some(),
    })
}
