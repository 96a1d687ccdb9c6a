//! The suspect span and its placebo.

use std::collections::BTreeSet;

use proptest::prelude::*;

use crate::edit::source::{Language, LineSpan};
use crate::tasks::repair::spectrum::Spans;
use crate::testing::seeded;
use crate::verify::{Coverage, Limits, Suite, TestRun, Tester};

fn run(name: &str, passed: bool, lines: impl Into<BTreeSet<usize>>) -> TestRun {
    TestRun { name: name.into(), passed, lines: lines.into() }
}

#[test]
fn only_code_counts_as_executable_and_a_test_that_never_ends_fails() {
    let code =
        "def f(a):\n    '''One.\n\n    Two.'''\n    # note\n    b = a\n\n    while b:\n        pass\n    return b\n";
    let tests = "import pytest\nfrom solution import f\ndef test_a():\n    f(0)\ndef test_b():\n    pytest.skip()\ndef test_c():\n    f(1)\n";
    let limits = Limits { time: std::time::Duration::from_secs(5), ..Limits::default() };
    let coverage =
        Suite::new(&Tester::within(limits), &Language::named("python"), code, tests).unwrap().trace().unwrap();
    assert_eq!(coverage.in_functions, [6, 8, 9, 10].into());
    assert_eq!(coverage.tests, [run("tests.py::test_a", true, [6, 8, 10]), run("tests.py::test_c", false, [6, 8, 9])]);
}

#[test]
fn the_suspect_runs_from_the_first_tied_line_to_the_last() {
    let tests = vec![run("", false, [1, 3, 4, 6]), run("", true, [1, 4])];
    let suspect = |lines: usize| {
        Spans::by_coverage(
            &Coverage { in_functions: (1..=lines).collect(), unexecuted: None, tests: tests.clone() },
            None,
            0,
        )
    };
    assert_eq!(suspect(8).unwrap().suspect.to_string(), "3:6");
    assert_eq!((suspect(8).unwrap().placebo, suspect(7)), (None, None));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_placebo_is_executable_equally_long_and_disjoint(
        executable in prop::collection::btree_set(1..40_usize, 2..30),
        runs in prop::collection::vec((any::<bool>(), prop::collection::btree_set(1..40_usize, 0..12)), 1..6),
        seed: u64,
    ) {
        let tests = runs.into_iter().map(|(passed, lines)| run("", passed, lines)).collect();
        let coverage = Coverage { in_functions: executable.clone(), unexecuted: None, tests };
        let found = Spans::by_coverage(&coverage, None, seed);
        prop_assume!(found.is_some_and(|found| found.placebo.is_some()));
        let suspect = found.unwrap().suspect;
        let placebo = found.unwrap().placebo.unwrap();
        let code = |span: LineSpan| executable.range(span.numbers()).copied().collect::<BTreeSet<_>>();
        for span in [suspect, placebo] {
            prop_assert!(executable.contains(span.numbers().start()) && executable.contains(span.numbers().end()));
        }
        prop_assert_eq!(code(suspect).len(), code(placebo).len());
        prop_assert!(2 * code(suspect).len() <= executable.len());
        prop_assert!(placebo.numbers().all(|line| !suspect.numbers().contains(&line)));
        prop_assert_eq!(Spans::by_coverage(&coverage, None, seed), found);
    }
}
