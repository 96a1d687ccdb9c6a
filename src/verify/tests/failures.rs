//! What real test runners print, cut to what matters.

use crate::testing::Folder;
use crate::verify::{Limits, Tester};

fn summary(files: &[(&str, &str)], test: &str) -> String {
    let folder = Folder::with(files);
    let project = folder.project(Tester::within(Limits::default()), files[0].0, test);
    crate::verify::failure::summary(&project.test(files[0].1).unwrap())
}

#[test]
fn pytest_gives_its_first_failure_without_colours_or_addresses() {
    let tests = "from m import f\n\ndef test_a():\n    print('noise\\n' * 99)\n    assert f(object()) == 1\n\ndef test_b():\n    assert 7 == 8\n";
    let told = summary(
        &[("m.py", "def f(a):\n    raise KeyError(a)\n"), ("test_m.py", tests)],
        "python3 -m pytest --color=yes",
    );
    assert_eq!(told, "A test fails:\nassert f(object()) == 1\nraise KeyError(a)\nKeyError: <object object>");
}

#[test]
fn a_traceback_gives_both_its_ends() {
    let code = "def h():\n    return 1 / 0\ndef g():\n    return h()\nprint(g())\n";
    assert_eq!(
        summary(&[("m.py", code)], "python3 m.py"),
        "A test fails:\nprint(g())\nreturn 1 / 0\nZeroDivisionError: division by zero"
    );
}

#[test]
fn other_runners_give_the_lines_that_name_the_fault() {
    let node = summary(
        &[("m.js", "console.log('a\\nb\\nc\\nd\\ne');\nrequire('assert').strictEqual(1 + 1, 3);\n")],
        "node m.js",
    );
    assert!(node.contains("2 !== 3") && !node.contains("node:"), "{node}");
    let cpp = summary(&[("m.cpp", "#include <cassert>\nint main() { assert(1 + 1 == 3); }\n")], "g++ m.cpp && ./a.out");
    assert!(cpp.contains("1 + 1 == 3"), "{cpp}");
    assert_eq!(summary(&[("m", "x")], "exit 3"), "The tests fail: exit status 3.");
    assert!(summary(&[("m", "x")], "python3 -c \"print('é' * 9999)\"; false").len() < 200);
}

#[test]
fn values_stay_as_they_are_and_warnings_or_handled_errors_are_passed_over() {
    let tests = "def test_a():\n    assert str('/usr/lib/x (404)') == '/usr/bin/x'\n";
    let short = summary(&[("test_m.py", tests)], "python3 -m pytest --tb=short");
    assert!(short.starts_with("A test fails:\nassert str('/usr/lib/x (404)') == '/usr/bin/x'\n"), "{short}");

    let unittest = "import logging, unittest\nclass T(unittest.TestCase):\n  def test_a(self):\n    try: 1 / 0\n    except Exception: logging.exception('')\n  def test_b(self):\n    self.assertEqual(1, 2)\n";
    assert_eq!(
        summary(&[("test_m.py", unittest)], "python3 -m unittest"),
        "A test fails:\nself.assertEqual(1, 2)\nAssertionError: 1 != 2"
    );

    let rust = "fn unused(s: &str) -> Result<i32, std::num::ParseIntError> { s.parse::<i32>() }\n#[test]\nfn t() { assert_eq!(1 + 1, 3); }\n";
    let panic = summary(&[("m.rs", rust)], "rustc --test m.rs && RUST_BACKTRACE=0 ./m");
    assert!(panic.starts_with("A test fails:\nthread 't' panicked at m.rs:3") && panic.contains("right: 3"), "{panic}");

    let node = "require('node:test')('t', () => require('assert').deepStrictEqual({ a: 1, b: 2 }, { a: 1, b: 3 }));\n";
    let difference = summary(&[("m.js", node)], "node --test m.js");
    assert!(difference.contains("b: 2") && difference.contains("b: 3"), "{difference}");
}
