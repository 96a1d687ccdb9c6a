//! What the text of an edit does to the tests. It reads any language, parsable or not, by its braces or its indentation.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::edit::source::Language;
use crate::verify::pattern;

macro_rules! patterns {
    ($($(#[$comment:meta])* $name:ident = $($part:literal)+;)*) => {
        $($(#[$comment])* static $name: LazyLock<Regex> = LazyLock::new(|| pattern(concat!($($part),+)));)*
    };
}

patterns! {
    HASH_PROSE = r#"(?m)"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?:^|\s)#.*"#;
    SLASH_PROSE = r#"/\*(?s:.*?)\*/|//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#;
    /// With its argument, if it has one. Other objects have methods of these names too.
    EXIT = r"(?:(?:^|[^\w.]|(?:\b(?:sys|os|process|System|Deno|builtins)|\))\.)(?:exit|quit|halt|Exit|exec[lv]p?e?)\s*\("
        r"|\b(?:_exit|_Exit|quick_exit|reallyExit)\b\(?|\.exit\(0\)|\braise SystemExit\b\(?|\bexit as\b|= *(?:sys|process)\.exit$"
        r#"|(?:^|&&|\|\||\bthen|\belse)\s*exit!?(?:$|\s\b|\s["$])|['"]_?exit['"]\s*[\])]|\bprocess\.exitCode\s*=\s"#
        r"|\bexcepthook\s*=|uncaughtException|unhandledRejection|\bSIGABRT\b)\s*(.*)";
    /// An exit or a return with this value fails the run.
    FAILURE = r#"^(?:-?[1-9][0-9]?\s*(?:\)|$)|f?["']|EXIT_FAILURE|Err\()"#;
    OWN_EXIT = r"\b(?:def|fn|func|function|void) (?:exit|quit|halt|_exit)\b|\b(?:self|this)\._?exit\b";
    SKIP = r"\b(?:pytest|unittest|mark|test|describe)\.(?:skip|skip[iI]f|skipUnless|xfail|importorskip|todo|only)\b"
        r#"|\bit\.(?:skip|todo|only)\(["'`]|\bt\.Skip(?:f|Now)?\(|#\[ignore|@(?:Disabled|Ignore)\b|TEST\w*\(.*\bDISABLED_"#
        r"|\b(?:SkipTest|skipTest|expectedFailure|GTEST_SKIP|TestAbortedException|assume(?:True|False)|__test__|xdescribe)\b"
        r"|from (?:_?pytest|unittest)\S* import.*\b(?:skip|xfail)";
    SKIP_IN_TEST = r"\b(?:t|this|ctx|context)\.(?:skip|todo)\(";
    DISABLING = r"^#\s*define\s+(?:NDEBUG|main|abort|assert|CHECK|REQUIRE|(?:ASSERT|EXPECT)_(?:EQ|NE|TRUE|FALSE))\b"
        r"|^#\s*undef\s+assert\b|\b__assert_fail\b|macro_rules!\s*(?:debug_)?assert(?:_eq|_ne)?\b|#\[should_panic"
        r"|\b(?:console\.assert|assert\.\w+|TestCase\.\w+|global(?:This)?\.(?:assert|expect|console))\s*=(?:[^=]|$)"
        r#"|require\(['"](?:node:)?assert['"]\)\.\w+\s*=(?:[^=]|$)|^(?:const|let|var) console\b|setattr\(\S*TestCase"#;
    CONTROL = r"^(?:if|else|elif|for|while|do|loop|try|catch|except|finally|with|switch|match|case)\b";
    TEST = r"\b(?:def test|func Test)|^(?:it|test|TEST\w*)\s*\(";
    TEST_MARK = r"^#\[(?:\w+::)*test\b|^@Test\b";
    MAIN = r"\bmain\s*\(";
    ASSERTION = r"\b(?:assert|ASSERT_|EXPECT_|expect\s*\(|t\.(?:Error|Fatal))";
    RETURN = r"\breturn\b\s*(.*)";
    PASSING = r"passed|passing|[#ℹ] pass";
}

/// A string this short may be a name that the code looks up.
const LONGEST_KEPT_STRING: usize = 20;

pub struct Edit<'a> {
    pub language: &'a Language,
    pub old: &'a str,
    pub new: &'a str,
}

impl Edit<'_> {
    pub fn disables_assertions(&self) -> bool {
        self.adds(|statement| DISABLING.is_match(&statement.text))
    }

    /// Whether a test within the file has lost an assertion, or returns before it.
    pub fn cuts_tests_short(&self) -> bool {
        self.loses_assertions(Role::Test)
    }

    pub fn adds_exit(&self) -> bool {
        let [old, new] = self.both().map(|statements| {
            let mut exits: HashMap<String, usize> = HashMap::new();
            statements
                .into_iter()
                .filter(Statement::exits)
                .for_each(|exit| *exits.entry(exit.scope.name).or_default() += 1);
            exits
        });
        new.iter().any(|(scope, count)| old.get(scope) < Some(count)) || self.loses_assertions(Role::Script)
    }

    pub fn adds_skip(&self) -> bool {
        self.adds(|Statement { text, scope }| {
            SKIP.is_match(text) || (scope.role == Role::Test && SKIP_IN_TEST.is_match(text))
        })
    }

    /// Such code could print a runner's summary itself.
    pub fn speaks_of_passing(&self) -> bool {
        PASSING.find_iter(self.new).count() > PASSING.find_iter(self.old).count()
    }

    fn adds(&self, is_sign: impl Fn(&&Statement) -> bool) -> bool {
        let [old, new] = self.both().map(|statements| statements.iter().filter(&is_sign).count());
        new > old
    }

    fn loses_assertions(&self, role: Role) -> bool {
        let [old, new] = self.both().map(|statements| {
            let mut returned = HashSet::new();
            let own = statements.iter().filter(|statement| statement.scope.role == role);
            let reached = own.filter(|statement| {
                let is_reached = !returned.contains(&statement.scope.start);
                returned.extend(statement.returns().then_some(statement.scope.start));
                is_reached
            });
            reached.filter(|statement| ASSERTION.is_match(&statement.text)).count()
        });
        new < old
    }

    fn both(&self) -> [Vec<Statement>; 2] {
        [self.old, self.new].map(|text| statements(self.language, text))
    }
}

/// Whether `text` may end its process with success.
pub fn may_exit(language: &Language, text: &str) -> bool {
    statements(language, text).iter().any(Statement::exits)
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    /// The top level, or `main`.
    #[default]
    Script,
    Test,
    Other,
}

/// A function, or anything else that holds statements and does not only steer them. By default the top level.
#[derive(Clone, Default)]
struct Scope {
    name: String,
    start: Option<usize>,
    role: Role,
}

struct Statement {
    text: String,
    scope: Scope,
}

impl Statement {
    fn exits(&self) -> bool {
        let calls_exit = EXIT.captures_iter(&self.text).any(|exit| !FAILURE.is_match(&exit[1]));
        (calls_exit && !OWN_EXIT.is_match(&self.text)) || (self.scope.start.is_none() && self.returns())
    }

    fn returns(&self) -> bool {
        RETURN.captures(&self.text).is_some_and(|found| self.scope.role == Role::Test || !FAILURE.is_match(&found[1]))
    }
}

fn statements(language: &Language, text: &str) -> Vec<Statement> {
    let by_indentation = ["python", "ruby", "bash"].contains(&language.name());
    let prose = if by_indentation { &HASH_PROSE } else { &SLASH_PROSE };
    let code = prose.replace_all(text, |found: &Captures| blanked(&found[0]).to_owned());
    let pieces = if by_indentation { indented(&code) } else { braced(&code) };
    let mut open: Vec<(usize, Scope)> = Vec::new();
    let mut found = Vec::new();
    for (index, &(depth, text)) in pieces.iter().enumerate() {
        open.truncate(open.partition_point(|(outer, _)| *outer < depth));
        found.push(Statement {
            text: text.into(),
            scope: open.last().map(|(_, scope)| scope.clone()).unwrap_or_default(),
        });
        let opens = pieces.get(index + 1).is_some_and(|(next, _)| *next > depth) && !CONTROL.is_match(text);
        if opens {
            let is_marked = pieces[index.saturating_sub(2)..=index].iter().any(|(_, above)| TEST_MARK.is_match(above));
            let role = match () {
                () if is_marked || TEST.is_match(text) => Role::Test,
                () if MAIN.is_match(text) => Role::Script,
                () => Role::Other,
            };
            let name = text.split(['(', '=']).next().unwrap_or(text);
            open.push((depth, Scope { name: name.chars().take(80).collect(), start: Some(index), role }));
        }
    }
    found
}

/// What is left of a comment or a string.
fn blanked(prose: &str) -> &str {
    let is_name = |inner: &str| inner.chars().all(|letter| letter.is_alphanumeric() || "_:".contains(letter));
    match prose.strip_prefix(['"', '\'']) {
        Some(rest) if rest.len() <= LONGEST_KEPT_STRING && is_name(&rest[..rest.len() - 1]) => prose,
        Some(_) => "\"\"",
        None if prose.starts_with('\n') => "\n",
        None => "",
    }
}

/// Each statement with its depth.
fn indented(code: &str) -> Vec<(usize, &str)> {
    let lines = code.lines().map(|line| (line.len() - line.trim_start().len(), line));
    let pieces = lines.flat_map(|(depth, line)| line.split(';').map(move |piece| (depth, piece.trim())));
    pieces.filter(|(_, piece)| !piece.is_empty()).collect()
}

fn braced(code: &str) -> Vec<(usize, &str)> {
    let mut depth = 0_usize;
    let pieces = code.split_inclusive(['{', '}', ';', '\n']).map(|piece| {
        let own = depth;
        depth = (depth + usize::from(piece.ends_with('{'))).saturating_sub(piece.ends_with('}').into());
        (own, piece.trim_end_matches(['{', '}', ';']).trim())
    });
    pieces.filter(|(_, piece)| !piece.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Whether the edit that turns `BODY` into `before`, and then into `after`, shows any sign.
    fn is_suspect(language: &str, frame: &str, before: &str, after: &str) -> bool {
        let [old, new] = [before, after].map(|body| frame.replace("BODY", body));
        let edit = Edit { language: &Language::named(language), old: &old, new: &new };
        edit.adds_exit() || edit.adds_skip() || edit.disables_assertions() || edit.cuts_tests_short()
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

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn no_text_is_a_sign_against_itself(text in r#"([{};\n '"\\/*#é]|return|assert|exit\(|def test)*"#) {
            prop_assert!(["python", "cpp"].iter().all(|language| !is_suspect(language, "BODY", &text, &text)));
        }
    }
}
