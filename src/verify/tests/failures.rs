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

const STACK: &str = "class Stack(list):\n    def push(self, item):\n        pass\n\ndef check(value):\n    return 0\n";

fn told_of(tests: &str, runner: &str) -> String {
    let tests = format!("import pytest, unittest\nfrom m import *\n\n{tests}");
    let told = summary(&[("m.py", STACK), ("test_m.py", &tests)], &format!("python3 -m {runner}"));
    told.strip_prefix("A test fails:\n").unwrap().into()
}

#[test]
fn a_failing_line_comes_with_the_statements_that_lead_up_to_it() {
    let tests = "@pytest.mark.parametrize('item', [7])\ndef test_a(item):\n    'Doc.'\n    other = Stack()\n    stack = Stack()\n\n    \
                 assert not stack\n    stack.push(item)\n    assert len(stack) == 1\n    stack.clear()\n";
    for runner in ["pytest", "pytest --tb=short"] {
        assert_eq!(
            told_of(tests, runner),
            "# with item = 7\nstack = Stack()\nstack.push(item)\nassert len(stack) == 1\nassert 0 == 1"
        );
    }
    let long = format!("def test_a():\n    stack = Stack()\n{}    assert stack\n", "    stack.push(1)\n".repeat(99));
    assert!(told_of(&long, "pytest").lines().count() < 20);
}

#[test]
fn the_call_that_should_have_raised_is_told() {
    let told = told_of("def test_a():\n    with pytest.raises(ValueError):\n        check(16)\n", "pytest");
    assert!(told.starts_with("with pytest.raises(ValueError):\n    check(16)\nFailed: DID NOT RAISE"), "{told}");
    let unittest = "class T(unittest.TestCase):\n  def test_a(self):\n    text = '''a\n\nb'''\n    with self.assertRaises(KeyError):\n      check(text)\n";
    assert_eq!(
        told_of(unittest, "unittest"),
        "text = '''a\nb'''\nwith self.assertRaises(KeyError):\n  check(text)\nAssertionError: KeyError not raised"
    );
}

#[test]
fn a_line_that_names_the_call_stays_alone() {
    let tests =
        "def test_a():\n    unused = 1\n    assert check(1) == 0\n    for n in [2]:\n        assert check(n) == 1\n";
    assert_eq!(told_of(tests, "pytest"), "assert check(n) == 1\nassert 0 == 1");
}

#[test]
fn the_source_is_that_of_the_failure_which_is_reported_first() {
    let test = |name: &str, value: &str| format!("  def {name}(self):\n    n = {value}\n    self.assertTrue(n + 0)\n");
    let tests = format!("class T(unittest.TestCase):\n{}{}", test("test_a", "0"), test("test_b", "None"));
    assert!(told_of(&tests, "unittest").starts_with("n = None\nself.assertTrue(n + 0)\nTypeError"));
    assert!(told_of(&tests, "pytest").starts_with("n = 0\nself.assertTrue(n + 0)\nAssertionError"));
}

#[test]
fn jest_gives_the_statement_and_the_values_that_differ() {
    let report = "FAIL ./cart.test.js\n  ✓ is as expected\n  ✕ sums\n\n  ● Console\n\n    console.log\n      hello\n\n  ● cart › sums\n\n    \
                  expect(received).toEqual(expected) // deep equality\n\n    - Expected  - 1\n    + Received  + 1\n\n      Object {\n        \
                  \"count\": 2,\n    -   \"total\": 5,\n    +   \"total\": 6,\n      }\n\n      4 | test('sums', () => {\n    \
                  > 5 |   expect(cart([2, 3])).toEqual({ count: 2, total: 5 });\n        |                        ^\n\n      \
                  at Object.toEqual (cart.test.js:5:24)\n\n  ● later\n\n    Expected: 1\n";
    assert_eq!(
        summary(&[("report", report)], "cat report; false"),
        "A test fails:\nexpect(cart([2, 3])).toEqual({ count: 2, total: 5 });\nexpect(received).toEqual(expected) // deep equality\n\
         - Expected  - 1\n+ Received  + 1\n-   \"total\": 5,\n+   \"total\": 6,"
    );
}
