use proptest::prelude::*;

use super::*;
use crate::testing::{assert_refused, seeded};

fn rewrite(saved: &str, edit: impl Fn(String) -> String) -> String {
    let source = Source::new(saved);
    let lines = source.code_lines(None).unwrap();
    source.splice(lines.clone(), &edit(source.clean(lines)))
}

#[test]
fn an_edit_follows_the_files_conventions() {
    let edit = |clean: String| {
        assert_eq!(clean, "if a:\n    b\n    c\n");
        "if a:\n    if x:\n        b\n    c\nd\n".into()
    };
    for (saved, expected) in [
        ("if a:\r\n    b\r\n    c\r\n", "if a:\r\n    if x:\r\n        b\r\n    c\r\nd\r\n"),
        ("\u{feff}if a:\n    b\n    c", "\u{feff}if a:\n    if x:\n        b\n    c\nd"),
        ("if a:\n\tb\n\tc\n", "if a:\n\tif x:\n\t\tb\n\tc\nd\n"),
        ("if a:\r    b\r    c\r", "if a:\r    if x:\r        b\r    c\rd\r"),
        ("\n \nif a:\n    b\n    c\r\n\n", "\n \nif a:\n    if x:\n        b\n    c\r\nd\n\n"),
    ] {
        assert_eq!(rewrite(saved, edit), expected);
    }
}

#[test]
fn mixed_indentation_is_shown_as_it_is() {
    assert_eq!(Source::new("a:\n\tb\n    c\n").clean_whole(), "a:\n\tb\n    c\n");
}

#[test]
fn bad_spans_are_refused() {
    for text in ["0:3", "4:2", "a:b", "1:2:3", ""] {
        assert_refused(text.parse::<LineSpan>(), "not a span");
    }
    let source = Source::new("a\n\nb\n");
    assert_eq!(source.code_lines("2:3".parse().ok()).unwrap(), 2..3);
    assert_refused(source.code_lines("2:4".parse().ok()), "the file has 3");
    assert_refused(source.code_lines("2".parse().ok()), "lines 2:2 are empty");
}

#[test]
fn only_comments_and_layout_leave_a_program_the_same() {
    let is_same = |language: &str, old: &str, new: &str| {
        let [old, new] = [old, new].map(|text| Syntax::parse(&Language::named(language), text).unwrap());
        old.program().is_some() && old.program() == new.program()
    };
    assert!(is_same(
        "python",
        "def f(a):\n    return a+1\n",
        "def f( a ):\n  \"\"\"Doc.\"\"\"\n\n  return a + 1  # why\n"
    ));
    assert!(!is_same("python", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"));
    assert!(!is_same("python", "s = 'a\\nb'\n", "s = 'a\\nc'\n"));
    assert!(!is_same("python", "s = 'a b'\n", "s = 'a  b'\n"));
    assert!(!is_same("python", "def f(:\n", "def f(:\n"));
    assert!(!is_same("go", "//go:build linux\npackage p\n", "//go:build darwin\npackage p\n"));
    for (language, code) in [
        ("js", "let a = b < 1;"),
        ("TypeScript", "let a: boolean = b < 1;"),
        ("c", "int a = b < 1;"),
        ("C++", "auto a = b < 1;"),
        ("go", "package p\nvar a = b < 1"),
        ("java", "class A { boolean a = b < 1; }"),
        ("rust", "const A: bool = B < 1;"),
    ] {
        assert!(is_same(language, &format!("{code}\n"), &format!("/* why */\n{code} // how\n")), "{language}");
        assert!(!is_same(language, &format!("{code}\n"), &format!("{code}\n").replace('<', "<=")), "{language}");
    }
}

#[test]
fn python_must_be_indented_as_python_asks() {
    let parses = |code| Syntax::parse(&Language::named("python"), code).unwrap().parses;
    for code in [
        "if a:\n\n\nb()\n",
        "def f():\n    # later\n",
        "if a:\n    b()\n      c()\n",
        "if a:\n    b()\n  c()\n",
        "  a()\n",
    ] {
        assert!(!parses(code), "{code:?}");
    }
    for code in [
        "if a: b(); c()\nd()\n",
        "if a:\n    b(\n  1); c()\n # note\n    d()\nelse:\n\te()\n",
        "@d\nclass A:\n    'doc'\n    x = 1 + \\\n  2\n",
        "match a:\n    case 1:\n        b()\n",
    ] {
        assert!(parses(code), "{code:?}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_copy_keeps_every_byte(saved in "\u{feff}?([ \t]{0,5}[a😊]{0,2}(\n|\r\n|\r)){0,6}x(\n|\r\n)?") {
        prop_assert_eq!(rewrite(&saved, |clean| clean), saved);
    }

    #[test]
    fn an_edit_touches_only_its_own_line(lines in prop::collection::vec("(\t| |    ){0,2}[a-c]( |\t)?(\n|\r\n)", 1..8), pick in 0..8_usize) {
        let saved = lines.concat();
        let pick = pick % lines.len();
        let edited = Source::new(&saved).splice(pick..pick + 1, "new\n");
        let middle = edited.strip_prefix(&lines[..pick].concat()).and_then(|rest| rest.strip_suffix(&lines[pick + 1..].concat()));
        prop_assert_eq!(middle.map(str::trim_end), Some("new"));
    }
}

#[test]
fn functions_are_found_by_name_in_every_language() {
    for (language, code, name, lines, body) in [
        (
            "python",
            "\u{feff}x = 1\r\n@cache\r\ndef f(a):\r\n\t'doc'\r\n\tb = a\r\n\treturn b\r\n\r\ny = 2\r\n",
            "f",
            1..6,
            Some(4..6),
        ),
        ("python", "class A:\n  def f(s): return 1\nclass B:\n  def f(s):\n    return 2\n", "A.f", 1..2, None),
        ("python", "class A:\n  def f(s): pass\ndef f():\n  pass\n", "f", 2..4, Some(3..4)),
        ("javascript", "let a;\nconst f = (x) => {\n  return x;\n};\n", "f", 1..4, Some(2..3)),
        ("javascript", "A.prototype.f = function () {\n  g();\n};\n", "f", 0..3, Some(1..2)),
        ("javascript", "x = { f: () => {} };\nclass A { f() {} }\n", "f", 1..2, None),
        ("javascript", "a.f = function f() {};\n", "f", 0..1, None),
        ("javascript", "x = {\n  n: 1,\n  f: () => {},\n};\n", "f", 2..3, None),
        ("javascript", "class A {\n  f = () => {};\n}\n", "A.f", 1..2, None),
        ("typescript", "class A {\n  @bound\n  f() {}\n}\n", "f", 1..3, None),
        ("hxx", "int x;\ntemplate <class T>\nvoid f() {}\n", "f", 1..3, None),
        ("rust", "impl<'a> B for &'a A<T> {\n  #[a]\n  #[b]\n  fn f() {}\n}\n", "A::f", 1..4, None),
        ("typescript", "class A {\n  f(): number {\n    return 1; }\n}\n", "f", 1..3, None),
        ("c", "int f(void);\nchar *f(void)\n{\n  return 0;\n}\n", "f", 1..5, Some(3..4)),
        ("cpp", "int &A::f() {\n  return x;\n}\n", "A::f", 0..3, Some(1..2)),
        ("go", "package p\nfunc (a *A) F() int {\n\treturn 1\n}\n", "F", 1..4, Some(2..3)),
        ("java", "class A {\n  int f() {\n    return 1;\n  }\n}\n", "A.f", 1..4, Some(2..3)),
        ("rust", "impl<T> A<T> {\n  fn f() {\n    g();\n  }\n}\n", "A::f", 1..4, Some(2..3)),
    ] {
        let found = Function::find(&Language::named(language), code, name).unwrap();
        assert_eq!((found.lines, found.body), (lines, body), "{code}");
    }
    let find = |name| {
        Function::find(&Language::named("python"), "class A:\n  def f(s): pass\nclass B:\n  def f(s): pass\n", name)
    };
    crate::testing::assert_refused(find("f"), "`A.f` (2:2), `B.f` (4:4)");
    crate::testing::assert_refused(find("g"), "no function `g`");
}

#[test]
fn a_long_run_of_comments_reads_as_a_short_one_does() {
    let python = Language::named("python");
    let with_run = |lines: usize| {
        let run = "    # x = \"\"\"old\"\"\"\n\n".repeat(lines);
        format!("def f():\n    a = 1\n{run}    return a\ns = '''\n{run}# end'''\n{run}")
    };
    let long = with_run(500);
    let syntax = Syntax::parse(&python, &long).unwrap();
    let comments: Vec<bool> = long.match_indices("old").map(|(at, _)| syntax.is_comment(at)).collect();
    assert_eq!(comments, [true, false, true].map(|is_comment| [is_comment; 500]).concat());
    assert_eq!(Function::find(&python, &long, "f").unwrap().lines, 0..1003);
    let other_comment = Syntax::parse(&python, &long.replacen("old", "new", 400)).unwrap();
    let other_string = Syntax::parse(&python, &long.replacen("old", "new", 900)).unwrap();
    assert!(syntax.program() == other_comment.program() && syntax.program() != other_string.program());
}

#[test]
fn json_must_parse() {
    let parses = |text| Syntax::parse(&Language::named("json"), text).unwrap().parses;
    assert_eq!([r#"{"a": 1}"#, r#"{"a": 1,}"#, "{} // fixed"].map(parses), [true, false, false]);
}

#[test]
fn a_parse_can_be_stopped() {
    let code = "a = 1\n".repeat(1000);
    let parse = |is_stopped: bool| Syntax::parse_until(&Language::named("python"), &code, &|| is_stopped).is_some();
    assert_eq!([parse(false), parse(true)], [true, false]);
}

#[test]
fn functions_are_found_as_people_spell_them() {
    let go = "package box\nfunc (s *Stack[K, V]) Len() int { return 0 }\nfunc (Queue) Len() int { return 0 }\nvar hook = func() {}\n";
    let cpp = "namespace cal::old {\nstruct Day {\n  bool operator<(Day o) { return 1; }\n  bool operator <=(Day o) { return 1; }\n  \
               int operator()(int) { return 1; }\n  operator bool() const { return 1; }\n  ~Day() {}\n};\n}\n\
               template <class T> T &Box<std::vector<T>>::get() { return x; }\nOut &operator<<(Out &o, Day d) { return o; }\n\
               Day::operator const char *() { return 0; }\nint &Row::operator[](int) { return x; }\nvoid operators() {}\n";
    let tsx = "const A = memo(() => <b />);\nconst B = React.memo(forwardRef<P>(function B() {}), same);\n\
               const c = (async () => {}) satisfies Handler;\nexport default memo(function D() {});\n\
               function E() {\n  const f = useCallback(() => {}, []);\n  const g = memo(function g() {});\n  const h = rows.map(() => 1);\n}\n\
               Stack.prototype.pop = function () {};\n";
    for (language, code, names, line) in [
        ("go", go, &["Stack.Len", "(*Stack).Len", "(s *Stack[K, V]) Len", "box.(*Stack[...]).Len"][..], 2),
        ("go", go, &["Queue.Len", "box.Queue.Len"], 3),
        ("go", go, &["hook"], 4),
        ("cpp", cpp, &["operator<", "Day::operator <", "cal::old::Day::operator<"], 3),
        ("h", cpp, &["operator<="], 4),
        ("cpp", cpp, &["Day::operator()"], 5),
        ("cpp", cpp, &["Day::operator bool"], 6),
        ("cpp", cpp, &["~Day", "Day::~Day()"], 7),
        ("cpp", cpp, &["get", "Box::get", "Box<T>::get"], 10),
        ("cpp", cpp, &["operator<<", "::operator<<"], 11),
        ("cpp", cpp, &["Day::operator const char*"], 12),
        ("cpp", cpp, &["Row::operator[]"], 13),
        ("cpp", cpp, &["operators"], 14),
        ("tsx", tsx, &["A"], 1),
        ("tsx", tsx, &["B"], 2),
        ("tsx", tsx, &["c"], 3),
        ("tsx", tsx, &["D"], 4),
        ("tsx", tsx, &["f", "E.f"], 6),
        ("tsx", tsx, &["g"], 7),
        ("tsx", tsx, &["Stack.pop", "Stack.prototype.pop"], 10),
    ] {
        for name in names {
            let found = Function::find(&Language::named(language), code, name).map_err(|error| error.to_string());
            assert_eq!(found.map(|function| function.lines), Ok(line - 1..line), "{name}");
        }
    }
    assert_refused(Function::find(&Language::named("go"), go, "Len"), "`Stack.Len` (2:2), `Queue.Len` (3:3)");
    assert_refused(Function::find(&Language::named("go"), go, "Heap.Len"), "no function");
    assert_refused(Function::find(&Language::named("tsx"), tsx, "h"), "no function");
}
