//! A user's test command, run on a text in place of one file. The file itself is never touched.

use std::env;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use super::coverage::{Coverage, Tracer};
use super::mirror::Mirror;
use super::process::{self, Checked, Job, Limits, Verdict};
use super::{Plugin, check_error, require_command};
use crate::error::{Error, Result};

pub struct Project {
    mirror: Mirror,
    /// Both within the project.
    file: PathBuf,
    working_folder: PathBuf,
    pub command: String,
    pub limits: Limits,
}

impl Project {
    /// Without a `root`, the project is the file's repository, widened to hold the working folder.
    pub fn new(file: &Path, root: Option<&Path>, command: &str, limits: Limits) -> Result<Self> {
        require_command(command)?;
        let canonical = |path: &Path| path.canonicalize().map_err(|error| Error::file(path, error));
        let (whole, here) = (canonical(file)?, canonical(".".as_ref())?);
        let root = root.map_or_else(|| Ok(likely_root(&whole, &here).into()), canonical)?;
        let outside = || Error::file(file, format!("it is not within the project {}", root.display()));
        let within = whole.strip_prefix(&root).ok().filter(|_| root.is_dir()).ok_or_else(outside)?;
        let working_folder = here.strip_prefix(&root).unwrap_or("".as_ref()).into();
        let mirror = Mirror::new(&root, within)?;
        Ok(Self { mirror, file: within.into(), working_folder, command: command.into(), limits })
    }

    /// The first run. It fails where the command cannot judge any text.
    pub fn test_original(&self, text: &str) -> Result<Checked> {
        self.test(text).and_then(|checked| self.require_verdict(&checked).map(|()| checked))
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
            _ => return Ok(()),
        };
        Err(check_error(format!("{reason}: {}\n{}", self.command, checked.tail())))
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
        let (whole, root) = (path.canonicalize().map_err(|error| Error::file(path, error))?, &self.mirror.original);
        let outside = |_| Error::file(path, format!("it is not within the project {}; see --project", root.display()));
        Ok(self.mirror.copy.join(whole.strip_prefix(root).map_err(outside)?))
    }

    /// Tracing slows the tests down, so this run gives no verdict.
    pub fn trace(&self, text: &str) -> Result<Coverage> {
        let tracer = Tracer::new(&self.copied_file())?;
        self.test_with(text, &[&tracer.plugin])?;
        tracer.read()
    }

    pub fn test_with(&self, text: &str, plugins: &[&Plugin]) -> Result<Checked> {
        self.mirror.reset(&self.file, text)?;
        let folder = self.mirror.copy.join(&self.working_folder);
        let job = Job {
            command: &self.redirected(&self.command),
            folder: &folder,
            variables: &[self.variables(), Plugin::variables(plugins, self.python_path())].concat(),
        };
        let checked = process::run(job, self.limits)?;
        Ok(Checked { output: checked.output.replace(&format!("{}/", self.mirror.copy.display()), ""), ..checked })
    }

    /// Search paths that lead into the project must lead into the copy.
    fn variables(&self) -> Vec<(String, String)> {
        let own = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let paths = own.filter(|(name, _)| name.ends_with("PATH"));
        let mut variables: Vec<_> = paths.map(|(name, value)| (name, self.redirected(&value))).collect();
        variables.extend(self.python_path().map(|path| ("PYTHONPATH".into(), path)));
        variables.push(("PYTHONDONTWRITEBYTECODE".into(), "1".into()));
        // A shared one would be left with a candidate's build, newer than the user's own source.
        if env::var_os("CARGO_TARGET_DIR").is_some() {
            variables.push(("CARGO_TARGET_DIR".into(), self.mirror.beside("target").display().to_string()));
        }
        variables
    }

    /// An installed package, editable or not, would otherwise be imported in place of the copy.
    fn python_path(&self) -> Option<String> {
        let is_package = |folder: &&Path| self.mirror.original.join(folder).join("__init__.py").exists();
        let outermost = self.file.ancestors().skip(1).take_while(is_package).last();
        let source_folder = self.file.starts_with("src").then(|| self.mirror.copy.join("src"));
        let import_root = outermost.and_then(|package| Some(self.mirror.copy.join(package).parent()?.to_owned()));
        let ours = import_root.or(source_folder).filter(|_| self.file.extension().is_some_and(|own| own == "py"));
        let theirs = env::var("PYTHONPATH").ok().map(|path| self.redirected(&path));
        ours.map(|path| path.display().to_string()).into_iter().chain(theirs).reduce(|a, b| format!("{a}:{b}"))
    }

    /// `text`, with each absolute path into the project leading into the copy.
    fn redirected(&self, text: &str) -> String {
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
