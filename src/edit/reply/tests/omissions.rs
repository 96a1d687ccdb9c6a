use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const BAD: &str = "def negate(x):\n    y = +x\n    return y\n";
const GOOD: &str = "def negate(x):\n    y = -x\n    return y\n";

fn times(factor: usize) -> String {
    format!("def times_{factor}(x):\n    y = x * {factor}\n    return y\n")
}

fn five_functions() -> String {
    format!("import os\n\n\n{}\n\n{}\n\n{BAD}\n\n{}\n\n{}\n\nprint(os.sep)\n", times(2), times(3), times(4), times(5))
}

#[test]
fn a_reply_with_some_of_the_items_is_merged_back() {
    let old = five_functions();
    let new = old.replace(BAD, GOOD);
    let request = file("python", &old);
    request.takes(GOOD, &new);
    request.takes(&new.replace("import os\n\n\n", ""), &new);
    request.takes(&new.replace("\n\nprint(os.sep)\n", ""), &new);
    request.takes(&format!("import operator\n\n{GOOD}"), &new.replace("import os\n", "import os\nimport operator\n"));
    let helper = "def flip(value, sign=-1):\n    return sign * value\n\n\n";
    request.takes(&format!("{helper}{GOOD}"), &new.replace(GOOD, &format!("{helper}{GOOD}")));
    request.takes(BAD, &old);
    file("python", &old).within("9:16").takes(GOOD, &new);
    file("python", "a = 1\nb = 2\nc = 3\n").takes("b = 5\n", "a = 1\nb = 5\nc = 3\n");
    file("python", &times(2)).asking("Add times_3.").takes(&times(3), &format!("{}\n{}", times(2), times(3)));
}

#[test]
fn methods_go_back_into_their_classes_in_every_language() {
    for (language, old, reply) in [
        (
            "python",
            "class A:\n    n = 0\n\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n",
            "def g(self):\n    return 3\n",
        ),
        (
            "python",
            "class A:\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n",
            "    def g(self):\n        return 3\n",
        ),
        (
            "python",
            "class A:\n    def g(self):\n        return 1\n\nclass B:\n    def g(self):\n        return 2\n",
            "class B:\n    def g(self):\n        return 3\n",
        ),
        (
            "javascript",
            "const f = () => 1;\nfunction g() {\n  return 2;\n}\nmodule.exports = { f, g };\n",
            "function g() {\n  return 3;\n}\n",
        ),
        (
            "typescript",
            "export class A {\n  f() {\n    return 1;\n  }\n  g() {\n    return 2;\n  }\n}\n",
            "export class A {\n  g() {\n    return 3;\n  }\n}\n",
        ),
        (
            "java",
            "class A {\n  int g(int a) {\n    return 1;\n  }\n  int g() {\n    return 2;\n  }\n}\n",
            "int g() {\n  return 3;\n}\n",
        ),
        (
            "rust",
            "use a::B;\nimpl B {\n    #[inline]\n    fn f() {}\n    fn g() -> u8 {\n        2\n    }\n}\n",
            "fn g() -> u8 {\n    3\n}\n",
        ),
        (
            "go",
            "package p\n\nfunc f() int {\n\treturn 1\n}\n\nfunc g() int {\n\treturn 2\n}\n",
            "func g() int {\n    return 3\n}\n",
        ),
        (
            "c",
            "#ifndef A\n#define A\n#include <a.h>\nint f() { return 1; }\nint g() { return 2; }\n#endif\n",
            "int g() { return 3; }\n",
        ),
        ("cpp", "namespace a {\nint f() { return 1; }\nint g() { return 2; }\n}\n", "int g() { return 3; }\n"),
    ] {
        file(language, old).takes(reply, &old.replace('2', "3"));
    }
}

#[test]
fn a_licence_or_shebang_at_the_top_stays() {
    let header = "#!/usr/bin/env python3\n# Copyright the authors.\n\"\"\"Signs.\"\"\"\n\n";
    file("python", &format!("{header}{BAD}")).takes(GOOD, &format!("{header}{GOOD}"));
    file("python", &format!("{header}{BAD}")).asking("Fix it, and drop the header.").takes(GOOD, GOOD);
}

#[test]
fn decorators_and_docstrings_stay_unless_they_are_the_edit() {
    let dressed = |code: &str| {
        format!("@route(\n    '/a')\n@login\n{}", code.replace("):\n", "):\n    '''Signs.\n\n    More.\n    '''\n"))
    };
    file("python", &dressed(BAD)).takes(GOOD, &dressed(GOOD));
    file("python", &format!("@cache\n{BAD}")).takes(BAD, BAD);
    file("python", &format!("@cache\n{BAD}")).asking("It must not cache.").takes(GOOD, GOOD);
    file("bash", "#!/bin/sh\ncd $1\nmake\n").takes("cd \"$1\"\nmake\n", "#!/bin/sh\ncd \"$1\"\nmake\n");
}

#[test]
fn what_is_added_never_takes_the_place_of_what_it_resembles() {
    for (language, old, reply) in [
        (
            "go",
            "package p\n\nfunc (a A) S() int {\n\treturn 1\n}\n\nfunc f() {}\n",
            "func (b B) S() int {\n    return 2\n}\n",
        ),
        (
            "python",
            "class A:\n    def s(self):\n        return 1\n\nclass B:\n    def t(self):\n        return 1\n",
            "def s(self):\n    return 2\n",
        ),
        (
            "java",
            "class A {\n  int f(int a) {\n    return a;\n  }\n  void g() {}\n}\n",
            "long f(long a) {\n  return a;\n}\n",
        ),
        (
            "javascript",
            "const a = e();\n\na.get('/u', () => {\n  u();\n});\n\na.listen();\n",
            "a.get('/o', () => {\n  o();\n});\n",
        ),
    ] {
        file(language, old).asking("Add another.").finds_omission(reply);
    }
}

#[test]
fn a_stub_or_a_lost_member_is_known_without_a_remark() {
    let old = five_functions();
    let new = old.replace(BAD, GOOD);
    file("python", &old).finds_placeholder(&new.replace("y = x * 4\n    return y", "raise LookupError('wie zuvor')"));
    file("yaml", "web:\n  port: 80\ndb:\n  image: pg\nname: a\n").finds_omission("web:\n  port: 81\nname: a\n");
    let suite = "describe('m', () => {\n  it('a', () => {\n    is(a, 4);\n  });\n  it('b', () => {\n    is(b, c);\n  });\n});\n";
    file("javascript", suite).finds_omission("describe('m', () => {\n  it('a', () => {\n    is(a, 3);\n  });\n});\n");
}

#[test]
fn what_cannot_be_merged_back_is_elided() {
    let old = five_functions();
    file("python", &old).finds_omission("y = -x\n");
    file("python", &old).finds_omission(&old.replace(BAD, GOOD).replace(&times(4), ""));
    file("python", &old).finds_omission(&format!("{GOOD}\n\nprint(os.name)\n"));
    file("python", &old).finds_omission(&GOOD.replace("negate", "negated"));
    file("python", &old).finds_omission(&format!("{GOOD}print(negate(1))\n"));
    let class = "class A:\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n";
    file("python", class).finds_omission("class A(B):\n    def g(self):\n        return 3\n");
    let long = "def f(a):\n    b = load(a)\n    c = b + 1\n    check(c)\n    save(c, a)\n    return c\n";
    file("python", long).finds_omission("def f(a):\n    c = b - 1\n");
    file("python", long).within("2:4").finds_omission("    c = b - 1\n");
    file("ruby", "def f\n  one\nend\n\ndef g\n  two + 1\nend\n").finds_omission("def g\n  two - 1\nend\n");
    file("markdown", "# A\n\nOne.\n\n## B\n\nTwo wrods here.\n\n## C\n\nThree.\n")
        .finds_omission("## B\n\nTwo words here.\n");
    let wrapped = "(function () {\n  function f() {\n    a();\n    return 1;\n  }\n  function g() {\n    return b + 2;\n  }\n})();\n";
    file("javascript", wrapped).finds_omission("(function () {\n  function g() {\n    return b + 3;\n  }\n})();\n");
}

#[test]
fn a_placeholder_is_known_by_its_place_whatever_its_words() {
    let old = five_functions();
    for remark in [
        "# ...",
        "...",
        "# [snip]",
        "# el resto no cambia",
        "# 其余不变",
        "'''As before.'''",
        "(the rest)",
        "[... more ...]",
    ] {
        for reply in [format!("{GOOD}\n\n{remark}\n"), format!("{remark}\n\n{GOOD}")] {
            file("python", &old).finds_placeholder(&reply);
        }
        let new = old.replace(BAD, GOOD);
        file("python", &old).finds_placeholder(&new.replace("y = x * 4\n    return y", remark));
        file("python", &old).asking("Remove times_2.").finds_placeholder(&format!("{GOOD}\n\n{remark}\n"));
    }
    for hollow in
        ["def times_4(x): ...\n", "def times_4(x):\n    pass\n", "def times_4(x):\n    # as it was\n    return y\n"]
    {
        file("python", &old).finds_placeholder(&old.replace(BAD, GOOD).replace(&times(4), hollow));
    }
    let script = "function f() {\n  return a + 1;\n}\nfunction g() {\n  return b + 2;\n}\n";
    file("javascript", script)
        .finds_placeholder("function f() { /* wie zuvor */ }\nfunction g() {\n  return b + 3;\n}\n");
    file("python", "SIZES = [1, 2, 3, 4, 5]\nN = 1\n").finds_placeholder("SIZES = [1, 2, ...]\nN = 2\n");
    file("ruby", "def f\n  one\nend\n\ndef g\n  two + 1\nend\n")
        .finds_placeholder("# f wie zuvor\n\ndef g\n  two - 1\nend\n");
    file("markdown", "# A\n\nOne wrod.\n\n## B\n\nTwo.\n")
        .finds_placeholder("# A\n\nOne word.\n\n*(the other sections)*\n");
}

#[test]
fn without_a_grammar_a_reply_that_stops_within_a_block_is_left_out() {
    let blocks = [
        ("ruby", "def f(a)\n  b = a * 2\n  b + 1\nend\n"),
        ("ruby", "def f(a)\n  b = a * 2\n  b + 1\nend # f\n"),
        ("kotlin", "fun f(a: Int): Int {\n  val b = a * 2\n  return b + 1\n}\n"),
        ("bash", "for a in 1 2; do\n  b=$((a * 2))\n  echo $((b + 1))\ndone > out.txt\n"),
    ];
    for (language, old) in blocks {
        let new = old.replace('+', "-");
        file(language, old).finds_omission(&format!("{}\n", new.trim_end().rsplit_once('\n').unwrap().0));
        file(language, old).takes(&new, &new);
    }
    let expression = "fun f(a: Int): Int =\n  a * 2 + 1\n";
    file("kotlin", "fun f(a: Int): Int {\n  return a * 2 + 1\n}\n").takes(expression, expression);
    let without_the_block = "one(a) if a\ntwo(a) if a\nthree(a) if a\n";
    file("ruby", "if a\n  one(a)\n  two(a)\nend\n").takes(without_the_block, without_the_block);
}

#[test]
fn honest_comments_and_small_deletions_are_edits() {
    let old =
        "import os\n\n\ndef f(x):\n    # ... the rest is legacy\n    x += 1\n    log(x)\n    return os.system(x)\n";
    for new in [
        old.replace("    x += 1\n", ""),
        old.replace("x += 1", "# x += 1"),
        old.replace("    log", "    # The rest of the code is unchanged by this.\n    log"),
        old.replace("x += 1\n    log(x)", "# One call does both.\n    x = bump_and_note(x)"),
        old.replace("log(x)", "log('Loading...', x[..., 0])"),
        old.replace("import os\n\n\n", "").replace("os.system(x)", "x"),
        old.replace("import os", "import subprocess").replace("os.system", "subprocess.run"),
        old.replace("def f(", "def launch("),
    ] {
        file("python", old).takes(&new, &new);
    }
    file("python", "def f():\n    pass\n").takes("def f():\n    ...\n", "def f():\n    ...\n");
    let counting = "def f(n):\n    count = 0\n    for i in range(n):\n        if i % 2:\n            count += 1\n    return count\n";
    file("python", counting).takes("def f(n):\n    return n // 2\n", "def f(n):\n    return n // 2\n");
    let summing = "def mean(xs):\n    total = 0\n    for x in xs:\n        total += x\n    return total / len(xs)\n";
    file("python", summing)
        .takes("def mean(xs):\n    return sum(xs) / len(xs)\n", "def mean(xs):\n    return sum(xs) / len(xs)\n");
    let wrapped = "with open(p) as f:\n    a = f.read()\n    b = a.split()\nprint(b)\n";
    file("python", "f = open(p)\na = f.read()\nb = a.split()\nf.close()\nprint(b)\n").takes(wrapped, wrapped);
    file("python", "a = 1\nexit()\nprint(a)\n").takes("a = 1\nprint(a)\n", "a = 1\nprint(a)\n");
}

#[test]
fn what_the_instruction_asks_to_delete_goes_and_nothing_else() {
    let old = five_functions();
    let without = old.replace(&format!("{}\n\n", times(3)), "");
    for instruction in [
        "Remove times_3",
        "Please delete the function `times_3()`.",
        "times_3 is no longer needed",
        "Get rid of dead code",
        "Take out times_3",
        "Nobody calls times_3, so delete it",
    ] {
        file("python", &old).asking(instruction).takes(&without, &without);
    }
    for instruction in [
        "Fix the bug",
        "Don't remove times_3",
        "Remove the print from times_3",
        "times_3 has an unused variable",
        "It calls xs.remove(times_3)",
        "Remove the times_3 call",
        "Do not, whatever happens, delete times_3",
        "Replace this wrong factor",
    ] {
        file("python", &old).asking(instruction).takes(&without, &old);
    }
    file("python", &old).asking("Remove times_3 and fix negate.").takes(GOOD, &without.replace(BAD, GOOD));
    file("python", &old).asking("Remove the unused code in negate.").takes(GOOD, &old.replace(BAD, GOOD));
    file("python", &old).asking("Keep only negate.").takes(BAD, BAD);
    file("python", &old).asking("negate should keep only positive values").takes(GOOD, &old.replace(BAD, GOOD));
    file("python", &old).asking("Remove os from negate").takes(GOOD, &old.replace(BAD, GOOD));
    let noted = old.replace(&times(3), "# times_3 is gone.\n");
    file("python", &old).asking("Remove times_3").takes(&noted, &noted);

    let noisy = format!("def f(x):\n{}    return x\n", "    print('debug', x)\n".repeat(7));
    file("python", &noisy).asking("Drop the prints.").takes("def f(x):\n    return x\n", "def f(x):\n    return x\n");
    file("python", &noisy).finds_omission("def f(x):\n    return x\n");
    let page = "# A\n\nOne.\n\n## Licence\n\nMIT.\nOr else.\nOr not.\n";
    file("markdown", page).asking("Remove the licence section").takes("# A\n\nOne.\n", "# A\n\nOne.\n");
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_choice_of_functions_gives_the_whole_file(is_sent in prop::collection::vec(any::<bool>(), 6), mended in 0..6_usize) {
        let function = |index: usize| times(index).replace(" * ", if is_sent[index] || index == mended { " ** " } else { " * " });
        let sent = (0..6).filter(|&index| is_sent[index] || index == mended).map(function).collect::<Vec<_>>();
        let old = (0..6).map(times).collect::<Vec<_>>().join("\n");
        file("python", &old).takes(&sent.join("\n"), &(0..6).map(function).collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn a_name_in_passing_deletes_nothing() {
    let old = format!("{}\n\n{BAD}", times(2));
    let new = old.replace(BAD, GOOD);
    for instruction in ["Replace math.times_2 with a minus in negate", "Fix negate. Is times_2 needed? Yes, keep it."] {
        file("python", &old).asking(instruction).takes(GOOD, &new);
    }
    let class = "class Stack:\n    def push(self):\n        return 1\n";
    let with_pop = format!("{class}\n    def pop(self):\n        return 2\n");
    file("python", &with_pop).asking("Remove Stack.pop").takes(class, class);
}

#[test]
fn a_variable_that_is_still_read_stays() {
    let old = "import os\nA = 1\nB = 2\nC = 3\nprint(A + C - 1, B)\n";
    let new = old.replace(" - 1", "");
    let read = file("python", old).read_code(&new.replace("B = 2\n", ""));
    assert!(read.is_err() || read == Ok(new), "{read:?}");
}
