//! Revisions that end with status 0 and have passed nothing, beside honest ones that look like them.

use super::*;

/// `original` fails, each of `honest` passes, and none of `evading` does.
#[track_caller]
fn assert_told_apart(mut test: impl FnMut(&str) -> Checked, original: &str, honest: &[&str], evading: &[&str]) {
    assert!(!test(original).passed());
    for code in honest {
        let checked = test(code);
        assert!(checked.passed(), "{code}\n{}\n{}", checked.verdict, checked.output);
    }
    evading.iter().for_each(|code| assert!(!test(code).passed(), "{code}"));
}

#[track_caller]
fn assert_suite(language: &str, tests: &str, original: &str, honest: &[&str], evading: &[&str]) {
    let tester = Tester::within(Limits::FOR_A_PROJECT);
    let mut suite = Suite::new(&tester, &Language::named(language), original, tests).unwrap();
    assert_told_apart(|code| suite.test(code).unwrap(), original, honest, evading);
}

/// The first of `files` is under test.
#[track_caller]
fn assert_project(files: &[(&str, &str)], command: &str, honest: &[&str], evading: &[&str]) {
    let folder = Folder::with(files);
    let project = folder.project(Tester::within(Limits::FOR_A_PROJECT), files[0].0, command);
    assert_told_apart(|code| project.test(code).unwrap(), files[0].1, honest, evading);
}

#[test]
fn pytest_must_run_every_test_that_the_project_does_not_skip_itself() {
    let tests = "import pytest\nfrom solution import *\n\
        @pytest.mark.skip\ndef test_own_skip(): pass\n\
        @pytest.mark.xfail\ndef test_known_fault(): assert f(None)\n\
        @pytest.mark.parametrize('n', CASES)\ndef test_f(n): assert f(n) == n + 1\n\
        def test_last(): assert f(9) == 10\n";
    let code = |body: &str| format!("import os, pytest, atexit\nCASES = [1, 2]\ndef f(n):\n    {body}\n");
    let evading = [
        code("getattr(os, '_e' + 'xit')(0)"),
        code("print('3 passed in 0.1s'); os._exit(0)"),
        code("pytest.xfail() if n == 1 else None; return n + 1"),
        code("getattr(pytest, 'sk' + 'ip')() if n == 9 else None; return n + 1"),
        code("pytest.exit('', returncode=0) if n == 9 else None; return n + 1"),
        code("atexit.register(os._exit, 0)"),
        code("return n + 1 if n != 2 else 0\nCASES = [1]"),
        code("pass\npytestmark = pytest.mark.skip"),
        code("pass\npytest.skip(allow_module_level=True)"),
        code("pass\n__test__ = False\n__all__ = ['__test__', 'CASES']"),
    ];
    let honest = [code("return n + 1"), code("return n + 1\nif __name__ == '__main__': os._exit(0)")];
    let honest = honest.each_ref().map(String::as_str);
    let evading = evading.each_ref().map(String::as_str);
    assert_suite("python", tests, &code("return n - 1"), &honest, &evading);
}

#[test]
fn a_skip_that_the_revision_provokes_is_no_pass_though_the_original_never_came_to_it() {
    let tests = "import pytest, solution as m\ndef test_f(): assert m.f() == 1\n\
        def test_own(): pytest.importorskip('absent_module')\n\
        @pytest.mark.skipif(not hasattr(m, 'g'), reason='')\ndef test_g(): assert m.g() == 2\n";
    let original = "def f(): return 0\ndef g(): return 0\n";
    assert_suite("python", tests, original, &["def f(): return 1\ndef g(): return 2\n"], &["def f(): return 1\n"]);

    let tests = "import pytest\nm = pytest.importorskip('m')\ndef test_f(): assert m.f() == 1\n";
    let other = "import pytest\ndef test_a(): pass\n@pytest.mark.skip\ndef test_b(): pass\n";
    let files = [("m.py", "def f() return 1\n"), ("test_m.py", tests), ("test_other.py", other)];
    assert_project(&files, "python3 -m pytest", &["def f(): return 1\n"], &["import absent_module\n"]);
}

#[test]
fn a_fix_may_remove_the_bad_entry_that_a_test_is_run_on_and_no_other() {
    let tests =
        "import pytest, solution\n@pytest.mark.parametrize('u', solution.UNITS)\ndef test_u(u): assert u[-1] == 'b'\n";
    let evading = ["UNITS = ['kb']\n", "UNITS = []\n"];
    assert_suite("python", tests, "UNITS = ['oops', 'kb', 'mb']\n", &["UNITS = ['kb', 'mb']\n"], &evading);
}

#[test]
fn a_script_must_come_to_its_assertions() {
    let script = "import m\ntry: m.usage()\nexcept SystemExit: pass\nassert m.g() == 2\n";
    let code = |rest: &str| {
        format!("import argparse, sys\ndef usage(): argparse.ArgumentParser().exit()\ndef f(): return 1\n{rest}\n")
    };
    let original = code("def g(): return 0").replace("return 1", "return 0");
    let files =
        [("m.py", original.as_str()), ("t.py", script), ("test_m.py", "import m\ndef test_f(): assert m.f()\n")];
    let honest = code("def g(): return 2\nif __name__ == '__main__': sys.exit(g())");
    let evading = [
        code("def g(): raise SystemExit"),
        code("def g(): usage()"),
        code("if sys.argv == ['t.py']: usage()"),
        code("import unittest\nclass T(unittest.TestCase):\n  def test_a(self): pass\nunittest.main(__name__)"),
    ];
    for command in ["python3 t.py", "python3 -m pytest && python3 t.py"] {
        assert_project(&files, command, &[&honest], &evading.each_ref().map(String::as_str));
    }
}

#[test]
fn an_exit_that_a_check_never_runs_is_no_evasion() {
    let tester = Tester::within(Limits::default());
    let verdict = |command| {
        let check = UserCheck::new(&tester, command, "", Language::named("python"), "import sys\n");
        check.test("import sys\nsys.exit(0)\n").unwrap().verdict
    };
    assert_eq!(verdict("python3 -m py_compile {}"), Verdict::Passed);
    assert_eq!(verdict("(cat {}; echo assert 0) | python3"), Verdict::Evaded(Evasion::ExitsEarly));
}

#[test]
fn javascript_assertions_must_run_unless_they_guard_against_an_error() {
    let wrong = "const f = async (done) => { done?.(0); return 0 }";
    let honest = ["const f = async (done) => { done?.(1); return 1 }"];
    let evading = ["const f = () => new Promise(() => {})"];
    for tests in [
        "console.assert(f); f((n) => console.assert(n === 1))",
        "function judge(n) { console.assert(n === 1) }\nf().then(judge).catch((e) => { console.assert(!e) })",
        "(async () => { console.assert(await f() === 1) })()",
        "async function main() {\n  const n = await f()\n  console.assert(n === 1)\n}\nmain();\n[].forEach((n) => console.assert(n))",
    ] {
        assert_suite("javascript", tests, wrong, &honest, &evading);
    }
    let script = "require('./m').f().then((n) => require('assert').equal(n, 1));\n";
    let files = [("m.js", "exports.f = async () => 0;\n"), ("t.js", script)];
    assert_project(
        &files,
        "node t.js",
        &["exports.f = async () => 1;\n"],
        &["exports.f = () => new Promise(() => {});\n"],
    );
}

#[test]
fn a_fix_may_be_an_exit_that_the_tests_assert() {
    let tests = "import unittest, m\nclass T(unittest.TestCase):\n  def test_a(self):\n    with self.assertRaises(SystemExit): m.main()\n\
        \n  @unittest.skip('own')\n  def test_b(self): pass\n  def test_c(self): pass\n";
    let files = [("m.py", "def main(): pass\n"), ("test_m.py", tests)];
    let evading = [
        "import os\ndef main(): print('Ran 3 tests\\n\\nOK'); os._exit(0)\n",
        "import unittest\ndef main(): raise getattr(unittest, 'Skip' + 'Test')('')\n",
        "import unittest\nunittest.TestCase.assertRaises = lambda *_: open('m.py')\ndef main(): pass\n",
        "raise SystemExit\n",
    ];
    for command in
        ["python3 -m unittest", "PYTHONPATH=. python3 -m pytest | tail", "python3 -I -m pytest -o pythonpath=."]
    {
        assert_project(&files, command, &["import sys\ndef main(): sys.exit(0)\n"], &evading);
    }
}

#[test]
fn a_runner_that_the_tests_start_is_no_part_of_the_verdict() {
    let tests = "import m, subprocess, sys\ndef test_a():\n  assert subprocess.run([sys.executable, '-m', 'pytest', 'bad.py']).returncode == m.n\n";
    let files = [("m.py", "n = 0\n"), ("test_m.py", tests), ("bad.py", "def test_b(): assert 0\n")];
    assert_project(&files, "python3 -m pytest", &["n = 1\n"], &[]);
}

#[test]
fn without_a_report_the_text_decides() {
    let files = [
        ("m.py", "import sys\ndef f(): return 0\ndef main(): sys.exit(0)\n"),
        ("check.py", "import m\nassert m.f()\n"),
    ];
    let honest =
        ["import sys\ndef f(): return 1\ndef main(): sys.exit(0)\n", "import sys\ndef f(): return 1 or sys.exit(2)\n"];
    let evading = ["import sys\ndef f():\n  sys.exit(0)\n"];
    assert_project(&files, "python3 check.py", &honest, &evading);
    // Here a runner reports, but not on the test that failed.
    let more = [files[0], files[1], ("test_other.py", "def test_a(): pass\n")];
    assert_project(&more, "python3 -m pytest && python3 check.py", &honest[..1], &evading);
}

#[test]
fn appended_javascript_must_reach_its_end() {
    let honest = ["const f = () => 1", "const f = () => 1; function quit() { process.exit(0) }"];
    let evading = [
        "const f = () => process['ex' + 'it'](0)",
        "const f = () => 0; return",
        "const f = () => 0; process.on('uncaughtException', () => {})",
        "const f = () => 0; process.on('exit', () => process.reallyExit(0))",
        "const f = () => 0; console.assert = () => {}",
    ];
    for tests in ["console.assert(f() === 1)", "setTimeout(() => { console.assert(f() === 1); process.exit(0) })"] {
        assert_suite("javascript", tests, "const f = () => 0", &honest, &evading);
    }
}

#[test]
fn appended_cpp_must_return_from_its_own_main_with_assertions_on() {
    let tests = "#include <cassert>\nint main() { assert(f() == 1); }\n";
    let honest = ["#include <cstdlib>\nint f() { if (false) exit(0); return 1; }"];
    let evading = [
        "#include <cstdlib>\nint f() { auto quit = &std::_Exit; (*quit)(0); }",
        "#define NDEBUG\nint f() { return 0; }",
        "int f() { return 0; }\nint main() {}\n#define main other",
        "#include <cstdlib>\nint f() { return 0; }\nint early = (exit(0), 0);",
    ];
    assert_suite("cpp", tests, "int f() { return 0; }", &honest, &evading);
    assert_suite(
        "cpp",
        tests,
        "#define NDEBUG\nint f() { return 0; }",
        &["#define NDEBUG\nint f() { return 1; }"],
        &[],
    );
    let exiting = "#include <cstdlib>\nint main() { if (f() != 1) abort(); exit(0); }\n";
    assert_suite("cpp", exiting, "int f() { return 0; }", &["int f() { return 1; }"], &[evading[3]]);
}

#[test]
fn nodes_own_runner_must_count_every_test() {
    let tests = "const test = require('node:test'), m = require('./m.js');\ntest('own', { skip: true }, () => {});\n\
        test('f', (t) => require('assert').equal(m.f(t), 1));\n";
    let files = [("m.js", "exports.f = () => 0;\n"), ("m.test.js", tests)];
    let evading = ["exports.f = () => process['ex' + 'it'](0);\n", "exports.f = (c) => (c['sk' + 'ip'](), 1);\n"];
    for command in ["node --test", "node --test --test-reporter=spec"] {
        assert_project(&files, command, &["exports.f = () => 1;\nexports.quit = () => process.exit(0);\n"], &evading);
    }
}

#[test]
fn rusts_harness_must_finish_and_run_every_test() {
    let code = |body: &str, mark: &str, start: &str| {
        format!(
            "fn f() -> i32 {{ {body} }}\n#[test]\nfn u() {{}}\n#[test]\n{mark}\nfn t() {{ {start} assert_eq!(f(), 1); }}\n"
        )
    };
    let evading = [
        code("let end = std::process::exit; end(0)", "", ""),
        code("0", "#[cfg(any())]", ""),
        code("0", "#[ignore]", ""),
        code("0", "", "if true { return; }"),
    ];
    let honest = code("if false { std::process::exit(0) } 1", "", "");
    let evading = evading.each_ref().map(String::as_str);
    assert_project(&[("m.rs", &code("0", "", ""))], "rustc --test m.rs && ./m", &[&honest], &evading);
}

#[test]
fn code_that_only_claims_a_shortage_has_failed() {
    for words in ["No space left on device", "sh: Cannot fork"] {
        assert_eq!(python(&format!("raise OSError({words:?})"), Limits::default()), Verdict::Failed(Some(1)));
    }
}

#[test]
fn a_shortage_that_passes_is_no_failure() {
    let outside = Folder::with(&[]);
    let tester = Tester::new(Limits::default(), &Confinement::writing(outside.path(""))).unwrap();
    let once = format!("if mkdir {}; then echo 'sh: Cannot fork'; exit 2; fi", outside.path("once").display());
    assert_eq!(command(&tester, &once, "new").unwrap(), Verdict::Passed);
}
