use super::*;

const TEXT: &str = "Here:\n```python\ns = \"é✓\"\n```\n";
const CODE: std::ops::Range<usize> = 16..28;

/// The indices of the scored tokens, and the text that they cover.
fn scored(text: &str, tokens: &[&str]) -> Option<(Vec<usize>, String)> {
    let tokens: Vec<&[u8]> = tokens.iter().map(|token| token.as_bytes()).collect();
    let start = text.len() - TEXT.len();
    let code = start + CODE.start..start + CODE.end;
    let placed = Message { text, is_cut_off: false, is_parted_from_thought: false }.tokens_of(&tokens, &[code])?;
    let covered = placed.iter().flat_map(|(_, bytes)| text.as_bytes()[bytes.clone()].to_vec()).collect();
    Some((placed.into_iter().map(|(index, _)| index).collect(), String::from_utf8(covered).unwrap()))
}

#[test]
fn tokens_are_laid_over_the_text_however_a_server_spells_them() {
    for [space, first, second] in [
        [" =", "é", "✓"],
        [" =", "", ""],
        [" =", "\u{fffd}", "\u{fffd}"],
        [" =", "<0xC3>", "<0xA9>"],
        [" =", r"bytes:\xc3", r"\xa9"],
        ["=", "é", "✓"],
        ["Ġ=", "Ã©", "âľĵ"],
    ] {
        let tokens =
            ["Here:\n", "```python", "\n", "s", space, " \"", first, second, "\"", "\n", "```", "\n", "<|im_end|>"];
        assert_eq!(scored(TEXT, &tokens), Some(((3..10).collect(), TEXT[CODE].into())), "{tokens:?}");
    }
}

#[test]
fn the_tokens_of_a_thought_are_not_scored() {
    let expected = Some((vec![3], TEXT[CODE].into()));
    let answer = [&TEXT[..CODE.start], &TEXT[CODE], &TEXT[CODE.end..]];
    assert_eq!(scored(TEXT, &[&[TEXT, "</think>"], &answer[..]].concat()), expected);
    assert_eq!(scored(&format!("<think>{TEXT}</think>{TEXT}"), &[&[TEXT, ""], &answer[..]].concat()), expected);
}

#[test]
fn tokens_that_spell_something_else_give_no_scores() {
    assert_eq!(scored(TEXT, &["Here:\n```python\n", "t = \"é✓\"\n", "```\n"]), None);
    assert_eq!(scored(TEXT, &["token_id:1", "token_id:2"]), None);
    assert_eq!(scored(TEXT, &[]), None);
}

#[test]
fn each_line_of_a_merged_reply_knows_its_line_in_the_file() {
    let reply = fenced("python", "def g():\n    return 3\n");
    let reading = file("python", "def f():\n    return 1\n\ndef g():\n    return 2\n").read(&reply);
    assert_eq!(["def", "3"].map(|word| reading.line_at(reply.find(word).unwrap())), [4, 5]);
}
