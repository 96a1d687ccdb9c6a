//! Replies that delete the whole span, and those that only seem to.

use super::*;

const CODE: &str = "def a(x):\n    x += 1\n    print(x)\n    return x\n\n\ndef old(x):\n    y = x * 2\n    return y\n\n\ndef c(x):\n    return -x\n";
const OLD: &str = "def old(x):\n    y = x * 2\n    return y\n\n\n";

#[test]
fn a_reply_that_joins_the_neighbours_deletes_the_span() {
    let without = CODE.replace("    print(x)\n", "");
    let request = file("python", CODE).within("3");
    request.gives(&fenced("python", &without), &without);
    request.gives(&fenced("python", "def a(x):\n    x += 1\n    return x\n"), &without);
    request.gives("<<<<<<< SEARCH\n    print(x)\n=======\n>>>>>>> REPLACE\n", &without);
    let reading = request.read(&fenced("python", &without));
    assert_eq!((reading.written.len(), reading.answered.as_str()), (2, "    x += 1\n    print(x)\n    return x\n"));
}

#[test]
fn a_function_goes_only_by_name_and_takes_its_blank_lines_along() {
    let without = CODE.replace(OLD, "");
    let request = || file("python", CODE).within("7:9");
    request().asking("Remove `old`.").gives(&fenced("python", &without), &without);
    let unasked = request().read(&fenced("python", &without));
    assert!(unasked.flaw.is_some() || unasked.text == CODE, "{}", unasked.text);
    let shorter = CODE.replace("\n\ndef c(x):\n    return -x\n", "");
    file("python", CODE).within("12:13").asking("Delete `c`.").gives(&fenced("python", &shorter), &shorter);
}

#[test]
fn a_line_that_moved_out_of_the_span_is_not_lost() {
    let moved = CODE.replace("    x += 1\n    print(x)\n", "    print(x)\n    x += 1\n");
    let reading = file("python", CODE).within("3").read(&fenced("python", &moved));
    assert!(reading.text.contains("print(x)"), "{}", reading.text);
}

#[test]
fn an_empty_reply_deletes_only_what_the_instruction_asks_for() {
    let request = |instruction| file("python", CODE).within("7:9").asking(instruction);
    request("Remove `old`.").takes("", &CODE.replace(OLD, ""));
    for instruction in ["Fix the bug.", "Replace `old` with a lambda.", "Remove the overflow.", "Do not remove `old`."]
    {
        assert_eq!(request(instruction).read_code(""), Err(Flaw::NoEdit(NoEdit::Empty)), "{instruction}");
    }
    request("Remove `old`.").declines("", NoEdit::Empty);
    assert_eq!(file("python", OLD).asking("Remove `old`.").read_code(""), Err(Flaw::NoEdit(NoEdit::Empty)));
}
