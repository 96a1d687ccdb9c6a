//! Tests of model-written code are confined, and run in a copy that behaves as the project does.
//!
//! Every secret here is made up, and lies in a home folder of the test's own.

use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::stand_in::{StandIn, reply};
use crate::workspace::{Printed, Workspace};

const BUGGY: &str = "def f(a):\n    return a - 1\n";
const FIXED: &str = "def f(a):\n    return a + 1\n";
const PASSES: &str = "grep -q + m.py";
/// As a container's or Ubuntu's, this namespace allows no further one.
const WITHOUT_NAMESPACES: &str = "echo 0 > /proc/sys/user/max_user_namespaces";

/// The project lies in the home folder, beside a login and a toolchain.
fn workspace() -> Workspace {
    let mut workspace = Workspace::new("their-model");
    for folder in ["home/.aws", "home/.cargo/registry", "home/project", "home/tools/bin", "home/tools/lib"] {
        fs::create_dir_all(workspace.path(folder)).unwrap();
    }
    for file in [".aws/credentials", ".cargo/credentials.toml", ".netrc", "notes"] {
        workspace.write(&format!("home/{file}"), "made-up");
    }
    workspace.write("home/.cargo/registry/crate", "public");
    workspace.write("home/tools/lib/part", "public");
    workspace.write("home/project/m.py", BUGGY);
    workspace.set("HOME", workspace.path("home").display());
    workspace.set("PATH", format!("{}:{}", workspace.path("home/tools/bin").display(), env::var("PATH").unwrap()));
    workspace.set("REAL_HOME", workspace.path("home").display());
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(vec![reply(FIXED)]).url);
    workspace
}

fn repair(workspace: &Workspace, test: &str, flags: &str) -> Command {
    let mut command = workspace.command(&format!("repair m.py {flags}"));
    command.args(["--test", test]).current_dir(workspace.path("home/project"));
    command
}

/// `inner`, after `setup`, in the namespaces that `unshare` makes with `flags`. `None` where it makes none.
pub fn unshared(flags: &str, setup: &str, inner: &Command) -> Option<Command> {
    let is_offered = Command::new("unshare").args([flags, "true"]).output().is_ok_and(|done| done.status.success());
    let mut command = Command::new("unshare");
    command
        .args([flags, "sh", "-ec", &format!("{setup}\nexec \"$@\""), "sh"])
        .arg(inner.get_program())
        .args(inner.get_args());
    command
        .current_dir(inner.get_current_dir()?)
        .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    is_offered.then_some(command)
}

/// What it printed with the kernel's best means, and with Landlock alone.
#[track_caller]
fn both_ways(status: i32, command: Command) -> Vec<Printed> {
    let ways = unshared("-Ur", WITHOUT_NAMESPACES, &command).into_iter().chain([command]);
    ways.map(|mut way| Printed::with_status(status, way.output().unwrap())).collect()
}

#[test]
fn tests_see_the_toolchains_and_ordinary_variables_and_no_credentials() {
    let mut workspace = workspace();
    for (name, value) in
        [("A_TOKEN", "made-up"), ("DATABASE_URL", "db://me:made-up@example.invalid"), ("MODE", "plain")]
    {
        workspace.set(name, value);
    }
    let test = format!(
        r#"cat ~/.cargo/registry/crate "$REAL_HOME/tools/lib/part" && [ "$MODE" = plain ] && touch ~/own &&
           ! (env; grep -Rs made- ~ "$REAL_HOME"; cat /proc/$PPID/environ) 2>/dev/null | grep -a 'made[-]up' && {PASSES}"#
    );
    both_ways(0, repair(&workspace, &test, ""));
    // Even where the home folder is taken for the project.
    fs::rename(workspace.path("home/notes"), workspace.path("home/credentials.json")).unwrap();
    let test = "! grep -Rs 'made[-]up' .. && cat ~/.cargo/registry/crate && grep -q + m.py";
    both_ways(0, repair(&workspace, test, "--project .."));
}

#[test]
fn a_test_that_fails_for_being_confined_names_the_flag_that_helps() {
    let mut workspace = workspace();
    workspace.set("A_TOKEN", "made-up");
    let home = workspace.path("home").canonicalize().unwrap();
    for (need, status, flag) in [
        (r#"cat "$REAL_HOME/notes""#, 2, format!("--allow-read {}/notes", home.display())),
        (r#"touch "$REAL_HOME/tools/lib/new""#, 2, format!("--allow-write {}/tools/lib", home.display())),
        (r#": "${A_TOKEN?}""#, 1, "--allow-env A_TOKEN".into()),
    ] {
        let test = format!("{need} && {PASSES}");
        for printed in both_ways(status, repair(&workspace, &test, "--write")) {
            assert!(printed.stderr.contains(&flag), "{}", printed.stderr);
        }
        assert!(!workspace.path("home/tools/lib/new").exists() || need.contains("TOKEN"));
        both_ways(0, repair(&workspace, &test, &flag));
    }
    assert_eq!(workspace.read("home/project/m.py"), BUGGY);
    both_ways(2, repair(&workspace, PASSES, "--allow-write absent"));
}

/// `run` on one case, from `folder`.
fn check(workspace: &Workspace, folder: &str, check: &str) -> Command {
    workspace.write(&format!("{folder}/cases.jsonl"), json!({ "code": BUGGY, "language": "python" }).to_string());
    fs::remove_file(workspace.path(&format!("{folder}/out.jsonl"))).ok();
    let mut command = workspace.command("run cases.jsonl -o out.jsonl --json");
    command.args(["--check", check]).current_dir(workspace.path(folder));
    command
}

#[track_caller]
fn assert_check_passes(workspace: &Workspace, folder: &str, script: &str) {
    for has_namespaces in [true, false] {
        let command = check(workspace, folder, script);
        let command = if has_namespaces { Some(command) } else { unshared("-Ur", WITHOUT_NAMESPACES, &command) };
        let Some(mut command) = command else { continue };
        let printed = Printed::with_status(0, command.output().unwrap());
        let done: Value = serde_json::from_str(&printed.stdout).unwrap();
        assert_eq!(done["checks_passed"], 1, "{script}\n{}", printed.stderr);
    }
}

#[test]
fn a_check_writes_to_a_copy_of_the_working_folder_and_sees_no_logins() {
    let workspace = workspace();
    fs::create_dir(workspace.path("home/project/.git")).unwrap();
    workspace.write("home/project/.git/HEAD", "ref: refs/heads/main\n");
    workspace.write("home/project/.git/config", "[remote \"o\"]\nurl = https://me:made-up@example.invalid/x\n");
    assert_check_passes(&workspace, "home", "! grep -s made-up notes");
    workspace.write("home/check.sh", "grep -q + \"$1\"");
    assert_check_passes(&workspace, "home/project", &format!("cp {{}} m.py && touch log && {PASSES}"));
    assert_eq!(workspace.read("home/project/m.py"), BUGGY);
    assert!(!workspace.path("home/project/log").exists());
    assert_check_passes(&workspace, "home/project", "! grep -s made-up .git/config");
    assert_check_passes(&workspace, "home/project", "! grep -s made-up .git/config && sh ../check.sh {}");
    assert_check_passes(&workspace, "home", "! grep -s made-up notes && sh check.sh {}");

    let mut in_place = check(&workspace, "home/project", "touch log");
    Printed::with_status(0, in_place.args(["--allow-write", "."]).output().unwrap());
    assert!(workspace.path("home/project/log").exists());
    let from_home = check(&workspace, "home", "touch ./log").output().unwrap();
    assert!(Printed::with_status(2, from_home).stderr.contains("--allow-write"));
}

#[test]
fn a_check_that_is_wrong_itself_gives_no_label() {
    let workspace = workspace();
    workspace.write("home/project/needy.py", "import absent_module\n");
    workspace.write("home/project/broken.py", "def f(:\n");
    for (script, status, words) in [
        ("python3 chek.py {}", 2, "chek.py"),
        ("sh chek.sh {}", 2, "does not exist"),
        ("python3 -m absent_module {}", 2, "not installed"),
        ("python3 needy.py {}", 0, "absent_module"),
        ("python3 broken.py {}", 0, "syntax error"),
    ] {
        let printed = Printed::with_status(status, check(&workspace, "home/project", script).output().unwrap());
        assert!(printed.stderr.contains(words), "{}", printed.stderr);
        assert!(workspace.rows("home/project/out.jsonl").iter().all(|row| row["labels"]["checks_passed"].is_null()));
    }
}

#[test]
fn what_a_project_takes_from_beside_it_works_or_names_its_flag() {
    let workspace = workspace();
    for folder in ["home/library", "home/node_modules/part"] {
        fs::create_dir_all(workspace.path(folder)).unwrap();
    }
    workspace.write("home/library/sibling.py", "");
    workspace.write("home/library/.env", "made-up");
    workspace.write("home/node_modules/part/index.js", "");
    let install =
        "python3 -m venv --without-pip env && realpath library > \"$(echo env/lib/*/site-packages)/sibling.pth\"";
    assert!(Command::new("sh").args(["-c", install]).current_dir(workspace.path("home")).status().unwrap().success());
    let python = workspace.path("home/env/bin/python").display().to_string();
    workspace.write("home/project/Makefile", format!("test:\n\t@{python} -c 'import sibling'\n"));
    let repairing = |need: &str, flags| repair(&workspace, &format!("{need} && {PASSES}"), flags);

    both_ways(0, repairing(&format!("{python} -c 'import sibling' && ! grep -s made $REAL_HOME/library/.env"), ""));
    both_ways(0, repairing("node -e \"require('part')\"", ""));
    both_ways(0, repairing("make", "--allow-read ../env"));
    for (need, words) in [
        ("python3 -c \"import sys; sys.path.append('../library'); import sibling\"", "--project"),
        ("../env/bin/python -V", "env/bin/python: it lies outside"),
        ("make", "home/env shows it"),
    ] {
        let printed = Printed::with_status(2, repairing(need, "").output().unwrap());
        assert!(printed.stderr.contains(words), "{}", printed.stderr);
    }
}

#[test]
fn a_sanitizer_starts_with_the_limit_that_is_named() {
    let workspace = workspace();
    workspace.write("home/project/t.cpp", "int main() {}\n");
    let test = format!("g++ -fsanitize=address t.cpp && ./a.out && {PASSES}");
    let flag = "--memory-limit 1000000000";
    assert!(Printed::with_status(2, repair(&workspace, &test, "").output().unwrap()).stderr.contains(flag));
    Printed::with_status(0, repair(&workspace, &test, flag).output().unwrap());
}

#[test]
fn without_any_means_it_refuses_and_names_the_flag() {
    let workspace = workspace();
    // A process can be under sixteen of Landlock's rulesets at most. These only forbid making block devices.
    let exhaust = "import ctypes, os, struct, sys\ncall = ctypes.CDLL(None).syscall\nctypes.CDLL(None).prctl(38, 1, 0, 0, 0)\n\
        while call(446, call(444, struct.pack('Q', 1 << 11), 8, 0), 0) == 0: pass\nos.execv(sys.argv[1], sys.argv[1:])";
    workspace.write("exhaust.py", exhaust);
    let setup = format!("{WITHOUT_NAMESPACES}; set -- python3 {} \"$@\"", workspace.path("exhaust.py").display());
    let run = |flags| {
        unshared("-Ur", &setup, &repair(&workspace, PASSES, flags)).map(|mut command| command.output().unwrap())
    };
    let Some(refused) = run("") else { return };
    assert!(Printed::with_status(2, refused).stderr.contains("--no-sandbox"));
    Printed::with_status(0, run("--no-sandbox").unwrap());
}

#[test]
fn as_the_first_process_it_leaves_no_zombies() {
    let workspace = workspace();
    workspace.write("cases.jsonl", format!("{}\n", json!({ "code": BUGGY })).repeat(3));
    let line = "run cases.jsonl -o out.jsonl --no-sandbox --check '! grep -s ^State:.Z /proc/[0-9]*/status' --json";
    let Some(mut command) = unshared("-Urpfm", "mount -t proc proc /proc", &workspace.command(line)) else { return };
    let done: Value = serde_json::from_str(&Printed::with_status(0, command.output().unwrap()).stdout).unwrap();
    assert_eq!(done["checks_passed"], 3);
}
