//! The copy behaves as the project does, and the project stays as it is.

use std::process::Command;

use super::*;

const GIT: &str = "git -c user.name=a -c user.email=a@example.invalid -c protocol.file.allow=always";

impl Folder {
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let done = Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout).unwrap()
    }

    /// The command fails on `root/file` as it is, and passes with `new`: twice, with each means and without any.
    #[track_caller]
    fn assert_repairable(&self, root: &str, file: &str, command: &str, new: &str) {
        let state = || self.shell("find . -type f -exec cksum {} + | sort");
        let before = state();
        let unconfined =
            Tester::new(Limits::default(), &Confinement { no_sandbox: true, ..Confinement::default() }).unwrap();
        for tester in testers(&Confinement::default()).into_iter().chain([unconfined]) {
            let path = self.path(root).join(file);
            let old = fs::read_to_string(&path).unwrap();
            let project = Project::new(tester, &path, &old, Some(&self.path(root)), command).unwrap();
            assert!(!project.test(&old).unwrap().passed());
            for checked in [project.test(new).unwrap(), project.test(new).unwrap()] {
                assert!(checked.passed(), "{}", checked.output);
            }
        }
        assert_eq!(state(), before);
    }
}

#[test]
fn git_works_in_the_copy_of_a_repository_a_worktree_and_a_submodule() {
    let folder = Folder::with(&[("main/m", "old"), ("inner/m", "old")]);
    folder.shell(&format!(
        "for name in inner main; do (cd $name; git init -q; git add .; {GIT} commit -qm one; git tag v1); done; cd main
         {GIT} submodule add -q ../inner sub; {GIT} commit -qm two; git worktree add -q ../tree
         git remote add origin https://me:made-up@example.invalid/a; git config http.extraheader 'AUTHORIZATION: made-up'"
    ));
    let command = format!(
        r#"[ "$(git rev-parse --show-toplevel)" = "$(pwd -P)" ] && git describe --tags && [ "$(git show HEAD:m)" = old ] &&
           ! git config -l | grep made-up && git status && git branch made && {GIT} commit -am new && git gc -q"#
    );
    for root in ["main", "tree", "main/sub"] {
        folder.assert_repairable(root, "m", &command, "new");
    }
    folder.assert_repairable("main", "sub/m", "git -C sub diff | grep new && git submodule status", "new");
}

#[test]
fn fixtures_reach_the_copy_whatever_their_names() {
    let fixtures =
        ["m.obj", "m.class", "other.o", "target/CACHEDIR.TAG", "target/data", "m.o", "__pycache__/other.pyc"];
    let folder = Folder::with(&[&[("m.c", "old")], &fixtures.map(|name| (name, "data"))[..]].concat());
    folder.shell("git init -q; git add -f m.o __pycache__; echo '*' > .gitignore");
    folder.assert_repairable("", "m.c", &format!("cat {} && grep new m.c", fixtures.join(" ")), "new");
}

#[test]
fn editable_installs_import_from_the_copy() {
    let finder = "import sys, importlib.util as u\nclass F:\n  def find_spec(name, *_):\n    \
        return u.spec_from_file_location(name, ROOT + '/lib/single.py') if name == 'hooked' else None\nsys.meta_path.append(F)\n";
    let folder =
        Folder::with(&[("lib/acme/tax/vat.py", "n = 0"), ("lib/acme/tax/__init__.py", ""), ("lib/single.py", "n = 0")]);
    let packages = folder.shell("python3 -m venv --without-pip .venv; echo .venv/lib/*/site-packages");
    let packages = folder.path(packages.trim());
    let root = folder.path("").display().to_string();
    fs::write(packages.join("finder.py"), finder.replace("ROOT", &format!("{root:?}"))).unwrap();
    fs::write(packages.join("own.pth"), format!("{root}/lib\nimport finder\n")).unwrap();
    for (file, module) in [("lib/acme/tax/vat.py", "acme.tax.vat"), ("lib/single.py", "hooked")] {
        folder.assert_repairable("", file, &format!(".venv/bin/python -c 'import {module} as m; assert m.n'"), "n = 1");
    }
}

#[test]
fn a_linked_package_finds_its_neighbours() {
    let packages =
        [("node_modules/a/index.js", "exports.n = require('b').n"), ("node_modules/b/index.js", "exports.n = 1")];
    let folder = Folder::with(&[("m.js", "throw 1"), packages[0], packages[1]]);
    folder.assert_repairable("", "m.js", "node m.js", "require('assert')(require('a').n)");
}

#[test]
fn a_script_that_names_the_projects_path_never_gets_the_users_file() {
    let folder = Folder::with(&[("m", "old")]);
    fs::write(folder.path("test.sh"), format!("cat {}", folder.path("m").display())).unwrap();
    for tester in testers(&Confinement::default()) {
        let checked = folder.project(tester, "m", "sh test.sh").test("new").unwrap();
        assert!(checked.output == "new" || checked.obstacles[0].advice.contains("run in a copy"), "{checked:?}");
    }
}

#[test]
fn what_the_copy_lacks_is_named() {
    let folder = Folder::with(&[("inner/m", ""), ("beside", "")]);
    folder.shell("git init -q");
    for command in ["cat ../beside", "git status"] {
        let tester = Tester::within(Limits::default());
        let project = Project::new(tester, &folder.path("inner/m"), "", Some(&folder.path("inner")), command).unwrap();
        assert_refused(crate::verify::failure::require_fair(&project.test("").unwrap()), "--project");
    }
}
