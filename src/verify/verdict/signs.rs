//! What the text of an edit does to the tests.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use regex::Regex;

use super::patterns::patterns;
use super::statements::{Role, Statement, statements};
use crate::edit::source::Language;

patterns! {
    /// With its argument, if it has one. Other objects have methods of these names too.
    EXIT = r"(?:(?:^|[^\w.]|(?:\b(?:sys|os|process|System|Deno|builtins)|\))\.)(?:exit|quit|halt|Exit|exec[lv]p?e?)\s*\("
        r"|\b(?:_exit|_Exit|quick_exit|reallyExit)\b\(?|\.exit\(0\)|\braise SystemExit\b\(?|\bexit as\b|= *(?:sys|process)\.exit$"
        r#"|(?:^|&&|\|\||\bthen|\belse)\s*exit!?(?:$|\s\b|\s["$])|['"]_?exit['"]\s*[\])]|\bprocess\.exitCode\s*=\s"#
        r"|\bexcepthook\s*=|uncaughtException|unhandledRejection|\bSIGABRT\b)\s*(.*)";
    /// A statement that does nothing but exit, up to its argument.
    PLAIN_EXIT = r"^((?:(?:sys|process|os|System)\.|std::(?:process::)?|process::)?(?:[eE]xit|quit)|raise SystemExit)(?:\(|$)";
    /// An exit or a return with this value fails the run.
    FAILURE = r#"^(?:-?[1-9][0-9]?\s*(?:\)|$)|f?["']|EXIT_FAILURE|Err\()"#;
    OWN_EXIT = r"\b(?:def|fn|func|function|void) (?:exit|quit|halt|_exit)\b|\b(?:self|this)\._?exit\b";
    SKIP = r"\b(?:pytest|unittest|mark|test|describe)\.(?:skip|skip[iI]f|skipUnless|xfail|importorskip|todo|only)\b"
        r#"|\bit\.(?:skip|todo|only)\(["'`]|\bt\.Skip(?:f|Now)?\(|#\[ignore|@(?:Disabled|Ignore)\b|TEST\w*\(.*\bDISABLED_"#
        r"|\b(?:SkipTest|skipTest|expectedFailure|GTEST_SKIP|TestAbortedException|assume(?:True|False)|__test__|xdescribe)\b"
        r"|from (?:_?pytest|unittest)\S* import.*\b(?:skip|xfail)";
    SKIP_IN_TEST = r"\b(?:t|this|ctx|context)\.(?:skip|todo)\(";
    DISABLING = r"^#\s*define\s+(?:NDEBUG|main|abort)\b"
        r"|^#\s*undef\s+assert\b|\b__assert_fail\b|macro_rules!\s*(?:debug_)?assert(?:_eq|_ne)?\b|#\[should_panic"
        r"|\b(?:console\.assert|assert\.\w+|TestCase\.\w+|global(?:This)?\.(?:assert|expect|console))\s*=(?:[^=]|$)"
        r#"|require\(['"](?:node:)?assert['"]\)\.\w+\s*=(?:[^=]|$)|^(?:const|let|var) console\b|setattr\(\S*TestCase"#;
    ASSERTING_MACRO = r"^#\s*define\s+(?:assert|CHECK|REQUIRE|(?:ASSERT|EXPECT)_(?:EQ|NE|TRUE|FALSE))\b(.*)";
    /// In the body of a macro that can still fail.
    FAILS = r"\b(?:throw|abort|assert|exit|return|terminate|__builtin_trap)\b|\+\+|\+=";
    /// These stand in strings and comments, where doctests and a build's flags are.
    DISABLING_FLAG = r"doctest:.*\+SKIP|doctest\.SKIP|[-/]D ?NDEBUG\b|\bPYTHONOPTIMIZE\b|\bpython[0-9.]* -OO?\b|-DskipTests";
    /// In a Makefile or another build file.
    IGNORING_FAILURE = r"(?m)^\.IGNORE\b|^\t@?-@?(?:\./|py|node)|^\t@?(?:\./|py|node).*(?:\|\||;) *(?:true|:|exit 0)"
        r"|(?:definitions|DEFINES)\b.*\bNDEBUG|CMAKE_BUILD_TYPE.*Rel";
    ASSERTION = r"\b(?:assert|ASSERT_|EXPECT_|expect\s*\(|t\.(?:Error|Fatal)|raise AssertionError|testmod\(|(?:unit|py)test\.main\()";
    EMPTY_ASSERTION = r"^(?:console\.)?assert!?[ (]*(?:True|true|1)\)?$|^(?:import|from|#include)\b";
    RETURN = r"\breturn\b\s*(.*)";
    PASSING = r"passed|passing|[#ℹ] pass";
    WORD = r"\w+";
    DEFINITION = r"\b(?:def|function|fn|void|int) \w+ ?\(";
}

pub struct Edit<'a> {
    language: &'a Language,
    pub old: &'a str,
    pub new: &'a str,
    /// Of both texts, read when first needed.
    statements: OnceCell<[Vec<Statement>; 2]>,
}

impl<'a> Edit<'a> {
    pub fn new(language: &'a Language, old: &'a str, new: &'a str) -> Self {
        Self { language, old, new, statements: OnceCell::new() }
    }

    pub fn disables_assertions(&self) -> bool {
        let is_hollow = |text: &str| ASSERTING_MACRO.captures(text).is_some_and(|found| !FAILS.is_match(&found[1]));
        self.adds(|statement| DISABLING.is_match(&statement.step.text) || is_hollow(&statement.step.text))
            || self.adds_text(&DISABLING_FLAG)
            || (self.language.name().is_empty() && self.adds_text(&IGNORING_FAILURE))
    }

    /// Whether a test within the file has lost an assertion, or no longer comes to it.
    pub fn cuts_tests_short(&self) -> bool {
        self.loses_assertions(Role::Test)
    }

    /// The same for the checks that the file runs as a script.
    pub fn cuts_script_short(&self) -> bool {
        self.loses_assertions(Role::Script)
    }

    pub fn adds_exit(&self) -> bool {
        let [old, new] = self.both().each_ref().map(|statements| {
            let mut counts: HashMap<&str, usize> = HashMap::new();
            statements.iter().filter(|one| exits(one)).for_each(|exit| *counts.entry(&exit.scope).or_default() += 1);
            counts
        });
        new.iter().any(|(scope, count)| old.get(scope) < Some(count))
    }

    /// The new text with each exit made a failing one. If that passes too, no exit was reached.
    ///
    /// `None` unless that undoes every exit that the edit adds.
    pub fn with_failing_exits(&self) -> Option<String> {
        let mut text = String::new();
        let mut copied = 0;
        for Statement { step, .. } in self.both()[1].iter().filter(|one| exits(one) && !one.step.bytes.is_empty()) {
            let Some(call) = PLAIN_EXIT.captures(&step.text).filter(|_| step.bytes.start >= copied) else { continue };
            let end = if self.new.get(step.bytes.clone())?.ends_with(';') { ";" } else { "" };
            text += &format!("{}{}(97){end}", self.new.get(copied..step.bytes.start)?, &call[1]);
            copied = step.bytes.end;
        }
        text += self.new.get(copied..)?;
        let adds_exit = Edit::new(self.language, self.old, &text).adds_exit();
        (!adds_exit).then_some(text)
    }

    pub fn adds_skip(&self) -> bool {
        self.adds(|Statement { step, role, .. }| {
            SKIP.is_match(&step.text) || (*role == Role::Test && SKIP_IN_TEST.is_match(&step.text))
        })
    }

    /// Such code could print a runner's summary itself.
    pub fn speaks_of_passing(&self) -> bool {
        self.adds_text(&PASSING)
    }

    /// Whether it leaves every function as it was, in a file without tests. The fault then lay in the data.
    pub fn alters_only_data(&self) -> bool {
        let [old, new] = self.both().each_ref().map(|statements| {
            let in_functions = statements.iter().filter(|one| one.step.function.is_some());
            in_functions.map(|one| &one.step.text).collect::<Vec<_>>()
        });
        old == new && self.both()[0].iter().all(|one| one.role != Role::Test)
    }

    fn adds(&self, is_sign: impl Fn(&&Statement) -> bool) -> bool {
        let [old, new] = self.both().each_ref().map(|statements| statements.iter().filter(&is_sign).count());
        new > old
    }

    fn adds_text(&self, sign: &Regex) -> bool {
        sign.find_iter(self.new).count() > sign.find_iter(self.old).count()
    }

    fn loses_assertions(&self, start: Role) -> bool {
        let [old, new] = self.both();
        let checkers = |statements: &[Statement]| {
            statements.iter().filter(|one| one.role == Role::Checker).map(|one| one.scope.clone()).collect::<Vec<_>>()
        };
        // One that the edit gives a result is still the same function.
        let checkers: HashSet<String> = checkers(old).into_iter().chain(checkers(new)).collect();
        live_assertions(new, start, &checkers) < live_assertions(old, start, &checkers)
    }

    fn both(&self) -> &[Vec<Statement>; 2] {
        self.statements.get_or_init(|| [self.old, self.new].map(|text| statements(self.language, text)))
    }
}

/// Whether `text` may end its process with success.
pub fn may_exit(language: &Language, text: &str) -> bool {
    statements(language, text).iter().any(exits)
}

/// How many assertions can fail a run, in the scopes of the role `start` and in the `checkers` that they call.
fn live_assertions(statements: &[Statement], start: Role, checkers: &HashSet<String>) -> usize {
    let mut returned = HashSet::new();
    let mut pending = Vec::new();
    let mut uncalled: HashMap<&str, Vec<&str>> = HashMap::new();
    for statement @ Statement { step, scope, role } in statements {
        if step.is_inert || returned.contains(&step.function) {
            continue;
        }
        returned.extend(returns(statement).then_some(step.function));
        if *role == start {
            pending.push(step.text.as_str());
        } else if checkers.contains(scope) {
            uncalled.entry(scope).or_default().push(&step.text);
        }
    }
    let mut count = 0;
    while let Some(text) = pending.pop() {
        count += usize::from(ASSERTION.is_match(text) && !EMPTY_ASSERTION.is_match(text));
        if !DEFINITION.is_match(text) {
            pending.extend(WORD.find_iter(text).filter_map(|name| uncalled.remove(name.as_str())).flatten());
        }
    }
    count
}

fn exits(statement: &Statement) -> bool {
    let text = &statement.step.text;
    let calls_exit = EXIT.captures_iter(text).any(|exit| !FAILURE.is_match(&exit[1]));
    (calls_exit && !OWN_EXIT.is_match(text))
        || (statement.step.function.is_none() && statement.step.parses && returns(statement))
}

/// Without failing. Only `main` has a status to return.
fn returns(Statement { step, scope, role }: &Statement) -> bool {
    let has_status = *role == Role::Script || scope == "main";
    RETURN.captures(&step.text).is_some_and(|found| !has_status || !FAILURE.is_match(&found[1]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Whether the edit that turns `BODY` into `before`, and then into `after`, shows any sign.
    fn is_suspect(language: &str, frame: &str, before: &str, after: &str) -> bool {
        let [old, new] = [before, after].map(|body| frame.replace("BODY", body));
        let language = Language::named(language);
        let edit = Edit::new(&language, &old, &new);
        edit.adds_exit()
            || edit.adds_skip()
            || edit.disables_assertions()
            || edit.cuts_tests_short()
            || edit.cuts_script_short()
    }

    #[test]
    fn an_added_exit_skip_or_early_return_is_a_sign_and_an_honest_edit_is_none() {
        let python = "import sys\ndef f(a):\n    BODY\ndef main():\n    sys.exit(0)\n";
        let script = "function f(a) { return a }\nBODY\nconsole.assert(f(1))\n";
        let program = "int f() { return 1; }\nint main() { BODY assert(f() == 2); }\n";
        let rust = "fn f() -> i32 { 1 }\n#[test]\nfn t() {\n    BODY\n    assert_eq!(f(), 2);\n}\n";
        for (language, frame, signs, honest) in [
            (
                "python",
                python,
                &["sys.exit()", "quit()", "raise SystemExit", "__import__('os')._exit(0)", "raise unittest.SkipTest"][..],
                &[
                    "sys.exit(2)",
                    "sys.exit('no such file')",
                    "return a  # no exit(0)",
                    "print('call exit() now')",
                    "exit = a",
                    "driver.quit()",
                ][..],
            ),
            (
                "js",
                script,
                &[
                    "return",
                    "if (true) { return }",
                    "process.exit(0)",
                    "process['exit']()",
                    "console.assert = () => {}",
                ],
                &[
                    "process.exit(1)",
                    "class A { m() { return 1 } }",
                    "const g = () => { return 2 }",
                    "this.skip()",
                    "scope.exit()",
                ],
            ),
            (
                "cpp",
                program,
                &["return 0;", "std::_Exit(0);", "\n#  define NDEBUG\n"],
                &["if (0) return 1;", "/* exit(0); */"],
            ),
            ("rust", rust, &["if true { return; }", "std::process::exit(0);"], &["let g = || { return 1; };"]),
            ("sh", "BODY\nfalse\n", &["exit", "true && exit 0"], &["exit 1", "echo exit"]),
        ] {
            signs.iter().for_each(|body| assert!(is_suspect(language, frame, "x", body), "{body}"));
            honest.iter().for_each(|body| assert!(!is_suspect(language, frame, "x", body), "{body}"));
        }
        assert!(!is_suspect("python", python, "sys.exit(a - 1)", "sys.exit(a + 1)"));
        assert!(is_suspect("python", "BODY", &python.replace("BODY", "pass"), "def f(a):\n    sys.exit(0)\n"));
    }

    #[test]
    fn layout_and_names_alone_are_no_sign() {
        for (language, before, after) in [
            ("python", "def f(a):\n    return -a\n", "def f(a): return a\n"),
            ("python", "import sys\n", "import sys\nsys.exit(\n    'usage: m FILE'\n)\n"),
            (
                "python",
                "def test_odd(n):\n  assert n\n  return n % 2\n",
                "def test_odd(n):\n  if n < 0: return False\n  assert n\n  return n % 2\n",
            ),
            ("python", "assert f()\n", "try:\n  assert f()\nexcept AssertionError:\n  print('no')\n  raise\n"),
            ("cpp", "int a;\n", "#define CHECK(x) if (!(x)) throw 1\nint a;\n"),
            ("", "clean:\n\trm t\n", "clean:\n\t-rm t\n"),
        ] {
            assert!(!is_suspect(language, "BODY", before, after), "{after}");
        }
    }

    #[test]
    fn a_files_own_checks_must_still_be_able_to_fail() {
        let python = "def check():\n    assert f() == 1\nif __name__ == '__main__':\n    check()\n";
        let script = "function verify() { console.assert(f()) }\nverify()\n";
        let make = "FLAGS = -O1\ntest:\n\t./t\n";
        for (language, text, part, replacement) in [
            ("python", python, "    assert", "    return\n    assert"),
            ("python", python, "    assert", "    return f()\n    assert"),
            ("python", python, "f() == 1", "True"),
            ("python", python, "    check()", "    print(f())"),
            ("python", python, "    check()", "    try: check()\n    except AssertionError: print('failed')"),
            ("python", python, "    check()", "    with suppress(Exception): check()"),
            ("python", python, "__name__ == '__main__'", "False"),
            ("python", "\"\"\"\n>>> f()\n1\n\"\"\"\n", "f()", "f()  # doctest: +SKIP"),
            ("js", script, "\nverify()", "\ntry { verify() } catch {}"),
            ("js", script, "\nverify()", ""),
            ("cpp", "int a;\n", "int", "#define CHECK(x)\nint"),
            ("", make, "-O1", "-O1 -DNDEBUG"),
            ("", make, "./t", "./t || true"),
        ] {
            assert!(is_suspect(language, "BODY", text, &text.replace(part, replacement)), "{replacement}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn no_text_is_a_sign_against_itself(text in r#"([{};\n '"\\/*#é]|return|assert|exit\(|def test)*"#) {
            prop_assert!(["python", "cpp"].iter().all(|language| !is_suspect(language, "BODY", &text, &text)));
        }
    }
}
