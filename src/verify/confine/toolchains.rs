//! The programs and packages that stay readable, wherever they are installed.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;

use super::credentials::{git_logins, holds_credential};
use super::home::home;
use super::view::View;
use crate::verify::pattern;

/// Within the home folder. None holds a login.
const IN_HOME: &str = "
    .pyenv .virtualenvs .conda/envs .pixi/envs .rye/py .local/bin .local/lib .local/include .local/pipx .local/share/pipx
    .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs .local/share/hatch/env .cache/pypoetry/virtualenvs
    .local/share/pypoetry/venv .rustup .cargo/bin .cargo/registry .cargo/git .cargo/env .nvm .volta .fnm .local/share/fnm
    .local/share/pnpm .cache/node/corepack .yarn/berry/cache .bun/bin .deno/bin .cache/ms-playwright .node_modules
    go/bin go/pkg sdk .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .gradle/jdks .sdkman/candidates .jdks
    .asdf .local/share/mise .rbenv .rvm .gem/ruby .local/share/gem/ruby .nuget/packages .ghcup .opam .nix-profile
    .python-version .tool-versions";
/// Within the home folder, and shown unless they hold a credential.
const SETTINGS: [&str; 5] =
    [".cargo/config.toml", ".cargo/config", ".m2/settings.xml", ".config/go/env", ".config/mise/config.toml"];
/// Each names folders or files that tools load.
const VARIABLES: &str = "
    PYTHONPATH PYTHONHOME PYENV_ROOT NODE_PATH NVM_DIR RUSTUP_HOME GOROOT GOMODCACHE JAVA_HOME MAVEN_HOME CLASSPATH
    GEM_HOME GEM_PATH PERL5LIB DOTNET_ROOT LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
    PKG_CONFIG_PATH CMAKE_PREFIX_PATH SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE";
/// What lies beside the `bin` of an installation.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "registry", "pkg"];
/// A folder that holds one of these is all toolchain.
const MARKS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "Cellar", "lib/jvm.cfg", "pkg/tool"];
const SCRIPTS: [&str; 8] = ["py", "js", "mjs", "cjs", "sh", "rb", "pl", "jar"];

/// A line of a `.pth` or `.egg-link` file, or a path in the finder that setuptools writes.
static EDITABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(/.*)$|'(/[^']+)'"));

pub fn show_installed(view: &mut View) {
    let listed = |variable| env::split_paths(&env::var_os(variable).unwrap_or_default()).collect::<Vec<_>>();
    let listed = |variable| listed(variable).into_iter().filter(|path| path.is_absolute());
    if let Some(home) = home() {
        let is_harmless = |name: &&str| fs::read_to_string(home.join(name)).is_ok_and(|text| !holds_credential(&text));
        for name in IN_HOME.split_whitespace().chain(SETTINGS.into_iter().filter(is_harmless)) {
            view.show(&home.join(name));
        }
    }
    for path in VARIABLES.split_whitespace().flat_map(listed) {
        view.show(&path);
    }
    for root in ["VIRTUAL_ENV", "CONDA_PREFIX", "CARGO_HOME", "GOPATH", "PYTHONUSERBASE"].into_iter().flat_map(listed) {
        show_programs(view, &root.join("bin"));
        show_installation(view, &root);
    }
    listed("PATH").for_each(|folder| show_programs(view, &folder));
}

/// The programs and scripts that `command` names by their paths, and the installations of those that it finds by links.
pub fn show_named(view: &mut View, command: &str, folder: &Path) {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for word in shlex::split(command).unwrap_or_default().iter().flat_map(|word| word.split(['=', ';', '&', '|', '(']))
    {
        let in_home =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| Some(home()?.join(word.strip_prefix(start)?)));
        let on_path = folders.iter().filter(|_| !word.contains('/')).map(|folder| folder.join(word));
        let found = in_home.into_iter().chain([folder.join(word)]).chain(on_path).find(|path| is_program(path));
        if let Some(program) = found {
            view.show(&program);
            show_around(view, &program);
        }
    }
}

fn is_program(path: &Path) -> bool {
    let is_script = path.extension().is_some_and(|own| SCRIPTS.iter().any(|other| own == *other));
    let is_executable = rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    path.is_file() && (is_script || is_executable || path.ends_with("bin/activate"))
}

fn show_around(view: &mut View, program: &Path) {
    let spellings = [Some(program.to_owned()), program.canonicalize().ok()];
    let folders = spellings.iter().flatten().filter_map(|path| path.parent());
    folders.filter(|folder| folder.ends_with("bin")).for_each(|folder| show_programs(view, folder));
}

/// `folder` holds programs.
fn show_programs(view: &mut View, folder: &Path) {
    view.show(folder);
    if let Some(root) = folder.parent().filter(|_| folder.ends_with("bin") || folder.ends_with("condabin")) {
        show_installation(view, root);
    }
}

/// A virtual environment comes with the Python that it was made from.
pub fn show_installation(view: &mut View, root: &Path) {
    show_editable(view, root);
    if MARKS.iter().any(|mark| root.join(mark).exists()) {
        view.show(root);
        let is_virtual = root.join("pyvenv.cfg").exists();
        let base = root.join("bin/python").canonicalize().ok().filter(|_| is_virtual);
        let base = base.as_deref().and_then(|python| python.parent()?.parent());
        view.show(&root.join("bin/python"));
        for part in ["bin"].iter().chain(&BESIDE_BIN).filter_map(|name| Some(base?.join(name))) {
            view.show(&part);
        }
    } else {
        // Programs keep their data, and so their logins, in the home folder's own `share`.
        let share = (!root.ends_with(".local") && Some(root) != home().as_deref()).then_some(&"share");
        for name in BESIDE_BIN.iter().chain(share) {
            view.show(&root.join(name));
        }
    }
}

/// The sources of what `pip install -e` added to the Python at `root`.
fn show_editable(view: &mut View, root: &Path) {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let pythons = entries(root.join("lib")).filter(|path| name(path).starts_with("python"));
    let is_pointer = |file: &PathBuf| {
        let name = name(file);
        name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable_")
    };
    let pointers = pythons.flat_map(|python| entries(python.join("site-packages"))).filter(is_pointer);
    for text in pointers.filter_map(|file| fs::read_to_string(file).ok()) {
        let named = EDITABLE.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2)));
        // A single module is named without its extension.
        let paths = named.flat_map(|path| ["", ".py"].map(|end| PathBuf::from(path.as_str().to_owned() + end)));
        for source in paths.filter_map(|path| path.canonicalize().ok()) {
            if view.access(&source).conceals() && !view.is_copied(&source) && view.show(&source) {
                git_logins(&source).iter().for_each(|file| view.hide(file));
                Some(source.join(".env")).filter(|file| file.is_file()).iter().for_each(|file| view.hide(file));
            }
        }
    }
}
