//! What tests may see and change. `kernel` enforces it.

mod credentials;
mod denials;
mod home;
mod toolchains;
mod view;

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub use credentials::{Variables, holds_credential};
pub use denials::{Obstacle, Surroundings, complaints};
pub use home::{home, is_personal};
pub use toolchains::show_installation;
pub use view::{Access, SHORT_TEMPORARY, View};

use crate::support::error::{Error, Result};

/// Other people's homes, mounted secrets, the sockets of services and agents, and what only root may read.
const PRIVATE: [&str; 9] = [
    "/home",
    "/root",
    "/run",
    "/var/run",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/ssh",
    "/etc/ssl/private",
];
const DEVICES: [&str; 8] = ["null", "zero", "full", "random", "urandom", "tty", "dri", "kfd"];
/// These would lead git to the user's own repository.
const GIT_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG"];

/// How far the confinement of tests and checks is loosened. Start from `Confinement::default()`, which loosens nothing.
///
/// By default they write only to their copy and to temporary folders, reach no network beyond loopback, and see
/// neither credentials in variables nor more of the home folder than its toolchains.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Confinement {
    /// Give them the user's own rights. Variables with credentials are still withheld.
    pub no_sandbox: bool,
    /// Folders or files that they may change.
    pub allow_write: Vec<PathBuf>,
    /// Hidden folders or files that they may read.
    pub allow_read: Vec<PathBuf>,
    /// Let them reach whatever this machine reaches.
    pub allow_network: bool,
    /// The names of variables that they get although these look like credentials.
    pub allow_env: Vec<String>,
}

impl Confinement {
    pub(super) fn validate(&self) -> Result<()> {
        let missing = |path: &PathBuf, error| Error::file(path, format!("tests cannot be given access to it: {error}"));
        let mut paths = self.allow_write.iter().chain(&self.allow_read);
        paths.try_for_each(|path| path.metadata().map(drop).map_err(|error| missing(path, error)))
    }

    /// Whether the user lets tests change the real `folder`, or anything in it.
    pub(super) fn allows_writing(&self, folder: &Path) -> bool {
        let mut allowed = self.allow_write.iter().filter_map(|path| path.canonicalize().ok());
        self.no_sandbox || allowed.any(|path| folder.starts_with(&path) || path.starts_with(folder))
    }

    /// Ours that tests get, and those that are withheld.
    pub(super) fn variables(&self) -> (Variables, Variables) {
        let (mut passed, withheld) = credentials::sift(env::vars_os().collect(), &self.allow_env);
        passed.retain(|name, _| !GIT_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start)));
        if !self.no_sandbox {
            // Without them, tools use the tests' own home.
            passed.retain(|name, _| {
                !name.to_string_lossy().starts_with("XDG_") || name.to_string_lossy().ends_with("_DIRS")
            });
            passed.remove(&OsString::from("GOCACHE"));
            // `uv run` would reinstall the project in the user's virtual environment.
            passed.insert("UV_NO_SYNC".into(), "1".into());
            passed.extend((!self.allow_network).then(|| ("CARGO_NET_OFFLINE".into(), "true".into())));
        }
        (passed, withheld)
    }

    /// The machine as any test sees it.
    pub(super) fn view(&self, withheld: &Variables) -> View {
        let mut view = View::new(self.allow_network);
        PRIVATE.iter().for_each(|path| view.hide(path.as_ref()));
        home().iter().chain(&credentials::files(withheld)).for_each(|path| view.hide(path));
        let entries = env::home_dir().filter(|_| home().is_none()).and_then(|shared| fs::read_dir(shared).ok());
        let entries = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| is_personal(path)).for_each(|path| view.hide(&path));
        env::current_dir().iter().flat_map(|here| credentials::git_logins(here)).for_each(|path| view.hide(&path));
        listening_sockets().iter().for_each(|path| view.hide(path));
        ["/tmp", "/var/tmp"].iter().for_each(|path| view.hide(path.as_ref()));
        view.set("/dev/shm".as_ref(), Access::Memory);
        let is_offered = |name: &str| DEVICES.contains(&name) || name.starts_with("nvidia");
        let devices = fs::read_dir("/dev").into_iter().flatten().flatten();
        for device in devices.filter(|device| is_offered(&device.file_name().to_string_lossy())) {
            view.set(&device.path(), Access::Device);
        }
        view.show("/etc/resolv.conf".as_ref());
        toolchains::show_installed(&mut view);
        view
    }

    /// Adds the programs that `command` names, and last of all what the user allows.
    pub(super) fn complete(&self, view: &mut View, command: &str, folder: &Path) {
        toolchains::show_named(view, command, folder);
        for path in &self.allow_read {
            view.set(path, Access::Read);
            if path.join("pyvenv.cfg").exists() {
                show_installation(view, path);
            }
        }
        self.allow_write.iter().for_each(|path| view.set(path, Access::Write));
    }
}

/// Gives the tests' own home a link to all that they see of the user's, since tools look for themselves there.
pub fn furnish(own: &Path, view: &View) -> io::Result<()> {
    let Some(home) = home() else { return Ok(()) };
    let mut linked: Option<&Path> = None;
    for (path, ..) in view.rules().filter(|(_, access, _)| !access.conceals()) {
        let within = path.strip_prefix(&home).ok().filter(|within| within.parent().is_some() && !own.starts_with(path));
        if let Some(within) = within.filter(|_| !linked.is_some_and(|above| path.starts_with(above))) {
            fs::create_dir_all(own.join(within).parent().unwrap_or(own))?;
            symlink(path, own.join(within))?;
            linked = Some(path);
        }
    }
    let identity = own.join(".gitconfig");
    if identity.is_symlink() { Ok(()) } else { fs::write(identity, git_identity(&home)) }
}

/// Tests that commit need a name.
fn git_identity(home: &Path) -> String {
    let files =
        [".config/git/config", ".gitconfig"].map(|name| fs::read_to_string(home.join(name)).unwrap_or_default());
    let mut section = "";
    let mut kept = String::new();
    for line in files.iter().flat_map(|text| text.lines()).map(str::trim) {
        let key = line.split('=').next().unwrap_or_default().trim().to_lowercase();
        match (section, key.as_str()) {
            _ if line.starts_with('[') => section = line,
            ("[user]", "name" | "email") | ("[init]", "defaultbranch") => kept += &format!("{section}\n{line}\n"),
            _ => {}
        }
    }
    kept
}

/// A service such as Docker's does for its clients what they may not do themselves.
fn listening_sockets() -> Vec<PathBuf> {
    let table = fs::read_to_string("/proc/net/unix").unwrap_or_default();
    table.lines().filter_map(|line| Some(line[line.find(" /")? + 1..].into())).collect()
}
