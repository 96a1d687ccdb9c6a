use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const OLD: &str = "def area(w, h):\n    return w + h\n";
const NEW: &str = "def area(w, h):\n    return w * h\n";
const DRAFT: &str = "def area(w, h):\n    return w - h\n";
const PAGE: &str = "# Tool\n\nInstal it:\n\n```sh\nmake\n```\n\nThen run it.\n\n```\ntool\n```\n\n## Licence\n\nMIT.\n";

#[test]
fn a_thought_is_never_the_answer() {
    let draft = fenced("python", DRAFT);
    let answer = fenced("python", NEW);
    for reply in [
        format!("<think>\n{draft}</think>\n{answer}"),
        format!("A first try:\n{draft}No.\n</think>\n\n{answer}"),
        format!("A first try:\n{draft}No.</think>{answer}"),
        format!("A first try:\n```python\n{DRAFT}</think>\n{answer}"),
        format!("{draft}</think>\nHm.\n{draft}</think>\n{NEW}"),
        format!("[THINK]{draft}[/THINK]{answer}"),
        format!(
            "<|channel|>analysis<|message|>{draft}<|end|><|start|>assistant<|channel|>final<|message|>{answer}<|return|>"
        ),
        format!("{answer}It ignores the `</think>` tag."),
        format!("{answer}<think>\nOr rather\n{draft}"),
    ] {
        file("python", OLD).gives(&reply, NEW);
    }
    for reply in [format!("<think>\n{draft}"), format!("{draft}</think>\n")] {
        file("python", OLD).declines(&reply, NoEdit::OnlyThought);
    }
}

#[test]
fn a_tag_in_the_users_code_is_text() {
    let old = "END = '''\n</think>\n'''\n\n\ndef cut(text):\n    return text.split('<think>')[1]\n";
    let new = old.replace("'<think>'", "'</think>'");
    for reply in [new.clone(), fenced("python", &new), format!("<think>Easy.</think>\n{}", fenced("python", &new))] {
        file("python", old).gives(&reply, &new);
    }
}

#[test]
fn a_reply_that_was_cut_off_counts_only_if_its_code_is_whole_and_no_draft() {
    let request = file("python", OLD).cut_off();
    let answer = fenced("python", NEW);
    request.gives(&format!("{answer}This multi"), NEW);
    request.gives(&format!("<think>Easy.</think>Here:\n{answer}This multi"), NEW);
    for reply in [
        format!("A first try:\n{answer}No, that"),
        format!("{answer}Or:\n```python\ndef"),
        format!("```\n{NEW}"),
        "<think>Hm".into(),
    ] {
        assert_eq!(request.read(&reply).flaw, Some(Flaw::CutOff), "{reply}");
    }
    let whole = fenced("markdown", PAGE);
    for end in 1..whole.len() - 4 {
        assert_eq!(file("markdown", PAGE).cut_off().read(&whole[..end]).flaw, Some(Flaw::CutOff), "{}", &whole[..end]);
    }
}

#[test]
fn the_code_is_told_from_commands_quotes_and_examples() {
    let answer = fenced("python", NEW);
    for other in [
        fenced("bash", "pip install area\n"),
        fenced("", "pip install area\n"),
        fenced("python", "return w + h\n"),
        fenced("python", OLD),
        fenced("python", "    return w * h\n"),
        fenced("python", "print(area(2, 3))\n"),
        fenced("text", "AssertionError: 5 != 6\n"),
        fenced("diff", "-    return w + h\n+    return w * h\n"),
    ] {
        file("python", OLD).gives(&format!("First:\n{other}Then:\n{answer}"), NEW);
        file("python", OLD).gives(&format!("{answer}See:\n{other}"), NEW);
    }
    file("python", OLD).declines(&fenced("bash", "pip install area\n"), NoEdit::OtherLanguage);
    file("python", OLD).declines(&format!("{answer}Or:\n{}", fenced("python", DRAFT)), NoEdit::SeveralVersions);
}

#[test]
fn fences_are_read_as_models_write_them() {
    for reply in [
        format!("Sure: ```py\n{NEW}```"),
        format!("~~~python\n{NEW}~~~\n"),
        format!("```python title=\"a.py\"\n{NEW}```"),
        format!("1. Use:\n   ```python\n   {}```\n2. Done.", NEW.replace('\n', "\n   ")),
        format!("```python\n{}```", NEW.trim_end()),
        format!("````python\n{NEW}```\nDone."),
        format!("```python\n{NEW}"),
        format!("{NEW}```\nDone."),
        format!("{NEW}<|im_end|>"),
        fenced("python", NEW).replace('\n', "\r\n"),
    ] {
        file("python", OLD).gives(&reply, NEW);
    }
}

#[test]
fn a_fence_within_a_document_does_not_end_it() {
    let new = PAGE.replace("Instal ", "Install ");
    let block = fenced("markdown", &new);
    for reply in [
        block.clone(),
        fenced("", &new),
        new.clone(),
        format!("````md\n{new}````"),
        format!("Run:\n{}Then:\n{block}I changed:\n{}", fenced("sh", "ls\n"), fenced("", "Instal it:\n")),
        format!("Before:\n{}After:\n{block}", fenced("markdown", PAGE)),
    ] {
        file("markdown", PAGE).gives(&reply, &new);
    }
    let grown = "# Usage\n\n```\nrun\n```\n\nThe end.\n";
    file("markdown", "# Usage\n\nThe end.\n").gives(&format!("{}Done.", fenced("markdown", grown)), grown);
    let documented = "def f():\n    '''\n```\nf()\n```\n    '''\n    return 1\n";
    file("python", documented).gives(&fenced("python", &documented.replace('1', "2")), &documented.replace('1', "2"));
}

#[test]
fn of_a_reply_for_some_lines_only_those_are_kept() {
    let function = |name: &str, value: &str| format!("def {name}(x):\n    y = {value}\n    return y\n");
    let [above, old, new, below] = [function("f", "1"), function("g", "+x"), function("g", "-x"), function("h", "2")];
    let code = format!("{above}\n{old}\n{below}");
    let request = file("python", &code).within("5:7");
    for reply in [
        new.clone(),
        format!("{above}\n{new}"),
        format!("{new}\n{below}"),
        format!("{}\n{new}\n{}print(1)\n", function("f", "5"), function("h", "7")),
        format!("{}\n{new}\n{}", above.replace("y\n", "y + 1\n"), below.replace("(x)", "(x, z)")),
        format!("# ... f ...\n{new}\n# h is as it was\n"),
    ] {
        request.gives(&fenced("python", &reply), &code.replace(&old, &new));
    }
    let grown = format!("@cache\n{}", new.replace("    return y\n", "    return y\n    assert False\n"));
    request.gives(&fenced("python", &grown), &code.replace(&old, &grown));
    let lines = "with open(p) as file:\n    text = file.read()\n    check(text)\n";
    file("python", "a = 1\nread(p)\nc = 3\n").within("2").gives(&fenced("", lines), &format!("a = 1\n{lines}c = 3\n"));
}

#[test]
fn a_new_line_that_a_neighbour_has_too_belongs_to_the_span() {
    let code = "@login\ndef a(x):\n    if x is None:\n        return 0\n    return x\n\n\ndef b(x):\n    y = x * 2\n\n\ndef c(y):\n    return y\n";
    let old = "def b(x):\n    y = x * 2\n";
    for new in [
        format!("{old}    return y\n"),
        format!("@login\n{old}"),
        old.replace("):\n", "):\n    if x is None:\n        return 0\n"),
    ] {
        let revised = code.replace(old, &new);
        for reply in [&new, &revised, &format!("{new}\nprint(b(1))\n")] {
            file("python", code).within("8:9").gives(&fenced("python", reply), &revised);
        }
    }
    file("python", code).within("8:9").declines(&fenced("python", "def c(y):\n    return y\n"), NoEdit::Elsewhere);
}

#[test]
fn an_edit_in_several_places_is_taken_whole_or_not_at_all() {
    let other = "def twice(n):\n    return n + 2\n";
    let old = format!("import os\n\n\n{OLD}\n\n{other}");
    let product = OLD.replace("w + h", "math.prod([w, h])");
    let new = old.replace("os\n", "os\nimport math\n").replace(OLD, &product);
    file("python", &old)
        .gives(&format!("Add:\n{}Then:\n{}", fenced("python", "import math\n"), fenced("python", &product)), &new);
    file("python", &old)
        .gives(&(fenced("python", NEW) + &fenced("python", &other.replace('+', "*"))), &old.replace('+', "*"));
    file("python", &old).within("4:5").declines(&fenced("python", &new), NoEdit::Scattered);
}

#[test]
fn prose_never_lands_in_a_file() {
    let ruby = "def area(w, h)\n  w + h\nend\n";
    for (language, code) in [("python", OLD), ("ruby", ruby), ("markdown", "# Tool\n\nInstal it with make.\n")] {
        for reply in [
            "LGTM",
            "I cannot help with that.",
            &format!("Sure, here it is:\n\n{code}"),
            &format!("{code}\nHope this helps!"),
        ] {
            file(language, code).declines(reply, NoEdit::Prose);
        }
    }
    file("ruby", ruby).within("2").declines(&fenced("ruby", "Change the plus to a star.\n"), NoEdit::Prose);
    file("python", "print(1 + 1)\n").declines(&format!("It prints:\n{}", fenced("", "2\n")), NoEdit::OtherLanguage);
    file("bash", "cd $1\nmake\n").declines(&fenced("bash", "chmod +x m.sh\n"), NoEdit::OtherLanguage);
    file("python", OLD).within("2").declines("Done", NoEdit::Prose);
    file("ruby", ruby).declines(&format!("```ruby\n{ruby}```ruby\n{ruby}"), NoEdit::Markup);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_reply_panics_or_puts_a_marker_into_the_file(
        lines in prop::collection::vec(prop::sample::select(vec![
            "```", "```python", "  ```", "x```", "~~~", "</think>", "<think>", "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE",
            "@@ -1 +1 @@", "--- é", "+++ b", "-    return w + h", "+    return w * h", "def area(w, h):", "    return w + h",
            "    return w * h", "é", "", "# ...", "class A:", "import os", "\r",
        ]), 0..10),
        language in prop::sample::select(vec!["python", "ruby", "markdown"]),
        span in prop::sample::select(vec!["1:2", "2"]),
    ) {
        let reading = file(language, OLD).within(span).read(&lines.join("\n"));
        let has_marker = ["<<<<", ">>>>", "@@", "think>"].iter().any(|marker| reading.text.contains(marker));
        prop_assert!(reading.flaw.is_some() || !has_marker, "{}", reading.text);
    }
}

#[test]
fn an_open_block_that_ends_on_an_earlier_line_was_cut_off() {
    let start = "def save(path, data):\n    json.dump(data, f)\n";
    let code = format!("{start}    os.replace(tmp, path)\n");
    assert_eq!(file("python", &code).read(&format!("```python\n{start}")).flaw, Some(Flaw::CutOff));
}

#[test]
fn the_spans_own_line_is_no_altered_neighbour() {
    let guard = "    if x is None:\n        return 0\n";
    let above = format!("def a(x):\n{guard}    return x\n\n\n");
    let new = format!("def b(x):\n{guard}    return x * 2\n");
    let old = format!("{above}{}", new.replace(guard, ""));
    file("python", &old).within("7:8").gives(&fenced("python", &new), &format!("{above}{new}"));
}
