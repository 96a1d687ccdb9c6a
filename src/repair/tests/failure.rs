//! What real test runners print, cut to what matters.

use super::*;

fn summary(files: &[(&str, &str)], test: &str) -> String {
    let folder = Folder::with(files);
    let project = Project::new(&folder.path(files[0].0), Some(&folder.path("")), test, Limits::default()).unwrap();
    crate::repair::failure::summary(&project.test(files[0].1).unwrap())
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
    assert!(node.contains("2 !== 3") && !node.contains(" at "), "{node}");
    let cpp = summary(&[("m.cpp", "#include <cassert>\nint main() { assert(1 + 1 == 3); }\n")], "g++ m.cpp && ./a.out");
    assert!(cpp.contains("1 + 1 == 3"), "{cpp}");
    assert_eq!(summary(&[("m", "x")], "exit 3"), "The tests fail: exit status 3.");
    assert!(summary(&[("m", "x")], "python3 -c \"print('é' * 9999)\"; false").len() < 200);
}
