//! The path from a case to an outcome, with a scripted model that writes one byte in each token.

use super::*;
use crate::search::testing::{END, local, scripted_reviser as reviser};
use crate::search::testing::{reviser_with, script};
use crate::search::{Options, Revision};
use crate::testing::assert_refused;
use crate::{Error, Status};

const CODE: &str = "def f(a):\n    # add\n    return a - 1\n";

fn python(code: &str) -> Case {
    let mut case = Case::new(code);
    case.language = Some("python".into());
    case
}

fn span(code: &str, lines: &str) -> Case {
    let mut case = python(code);
    case.lines = lines.parse().ok();
    case
}

fn answer(case: &Case, reply: &str) -> Revision {
    reviser(&[(reply, 0.0)]).revise(case).unwrap().revisions.remove(0)
}

fn scored_text(revision: &Revision) -> String {
    String::from_utf8(revision.tokens.iter().flat_map(|token| token.bytes.clone()).collect()).unwrap()
}

#[test]
fn the_scored_tokens_are_the_text_without_fence_or_prose() {
    for ending in ["```\nThat fixes it.", "```", ""] {
        let revision = answer(&python("s = \"\"\n"), &format!("s = \"😊\"\n{ending}"));
        assert_eq!([&revision.text, &scored_text(&revision)], ["s = \"😊\"\n"; 2]);
        assert_eq!((revision.status, revision.parses), (Status::Changed, Some(true)));
    }
    assert_eq!(answer(&python("s = 1\n"), "s = 2```").text, "s = 2\n");
}

#[test]
fn fences_and_control_tokens_in_the_code_are_text() {
    let code = "doc = '''\n```sh\nls\n```\n'''\nend = '<|im_end|>'\nn = 1\n";
    let fixed = code.replace("n = 1", "n = 2");
    // The model may close with our long fence or a short one, and may copy the control token as itself.
    for reply in [format!("{fixed}````\nDone."), format!("{fixed}```\nDone."), fixed.replace("<|im_end|>", "¶")] {
        assert_eq!(answer(&python(code), &reply).text, fixed, "{reply}");
    }
}

#[test]
fn placeholders_in_users_text_stay_text() {
    let mut case = python("a = '{instruction}'\n");
    case.instruction = Some("Keep {code} and <|im_end|>.".into());
    let mut reviser = reviser(&[("b\n", 0.0)]);
    let ids = reviser.revise(&case).unwrap().prompt_ids;
    assert_eq!(ids.iter().filter(|&&id| id == END).count(), 2);
    let prompt = String::from_utf8(local(&reviser).vocabulary.join(ids)).unwrap();
    assert!(
        prompt.contains("```python\na = '{instruction}'\n```") && prompt.contains("Keep {code} and <|im_end|>."),
        "{prompt}"
    );
}

#[test]
fn a_reply_without_code_is_an_error_and_the_next_request_is_unharmed() {
    for reply in ["", "```", "\n\n```"] {
        let mut reviser = reviser(&[(reply, 0.0)]);
        assert!(matches!(reviser.revise(&python(CODE)), Err(Error::EmptyReply)));
        assert_eq!(reviser.score(&python(CODE), "x = 1\n").unwrap().revisions[0].tokens.len(), 6);
    }
}

#[test]
fn a_case_that_gives_no_revision_fails_alone_in_a_job() {
    let folder = tempfile::tempdir().unwrap();
    let [cases, output] = ["cases", "traces"].map(|name| folder.path().join(name));
    std::fs::write(&cases, "{\"code\": \"a\"}\n{\"code\": \"a\", \"revision\": \"b\"}\n").unwrap();
    let progress = reviser(&[("", 0.0)]).run(&[cases], &output, &Default::default(), |_| {}).unwrap();
    assert_eq!((progress.written, progress.changed), (2, 1));
    let first = crate::Traces::read([output]).unwrap().rows.remove(0).trace;
    assert_eq!(first.error, Some(Error::EmptyReply.to_string()));
}

#[test]
fn elided_and_truncated_replies_say_so() {
    assert_eq!(answer(&python(CODE), "def f(b):\n    # rest of the code unchanged\n```").status, Status::Elided);
    let endless = answer(&python(CODE), &"x = 1\n".repeat(99));
    assert_eq!((endless.status, endless.tokens.len()), (Status::Truncated, 2 * CODE.len() + 128));
}

#[test]
fn an_unchanged_answer_branches_at_the_closest_call_that_gives_a_real_change() {
    let variant = |old: &str, new: &str| CODE.replace(old, new);
    let comment = variant("add", "sum");
    let layout = variant("a - 1", "a -\t1");
    let broken = variant("(a):", "(a:");
    let wanted = variant("a - 1", "a + 1");
    let distant = variant("return a", "return b");
    let script = [(CODE, 0.0), (&distant, 2.0), (&comment, 0.1), (&layout, 0.2), (&broken, 0.3), (&wanted, 1.0)];
    let revision = reviser(&script).revise(&python(CODE)).unwrap().revisions.remove(0);
    assert_eq!((revision.text.as_str(), revision.status), (wanted.as_str(), Status::Changed));
    let branch = revision.branch.unwrap();
    let forced = &revision.tokens[branch.token];
    assert_eq!((forced.text.as_str(), forced.rival.as_str(), forced.line, branch.attempt), ("+", "-", 3, 2));
    assert!((forced.logprob.exp() - 1.0 / (1.0 + 1_f64.exp())).abs() < 1e-6, "its own probability, not 1");

    let mut plain = reviser_with(self::script(&script), Options { allow_unchanged: true, ..Options::default() });
    assert_eq!(plain.revise(&python(CODE)).unwrap().revisions[0].status, Status::Unchanged);

    let mut review = python(CODE);
    review.task = Some("refinement".into());
    assert_eq!(reviser(&script).revise(&review).unwrap().revisions[0].text, comment, "in a review, comments count");
}

#[test]
fn a_new_comment_is_no_repair() {
    let commented = CODE.replace("add", "fixed");
    for task in ["repair", "vulnerability"] {
        assert_eq!(answer(&Case { task: Some(task.into()), ..python(CODE) }, &commented).status, Status::Unchanged);
    }
}

#[test]
fn only_the_span_is_rewritten_and_scored() {
    let code = "def f():\r\n    a = 1\r\n    b = 2\r\n\r\n    c = 3\r\n    d = 4\r\n    e = 5\r\n    g = 6\r\n";
    // The prompt ends with the span's indentation.
    for reply in [
        "a = 9\n    x = 0\n    b = 2\n\n    c = 3\n    d = 4\n    e = 5\n    g = 7\n```",
        "a = 9\n    x = 0\n    b = 2\n\n    c = 8\n    d = 4\n    e = 5\n    g = 6\n```",
        "a = 9\n    x = 0\n    b = 2\n```",
    ] {
        let revision = answer(&span(code, "2:3"), reply);
        assert_eq!(revision.text, code.replace("a = 1", "a = 9\r\n    x = 0"), "{reply}");
        assert_eq!((scored_text(&revision).as_str(), revision.tokens[0].line), ("a = 9\n    x = 0\n    b = 2\n", 2));
    }
}

#[test]
fn the_seam_is_found_when_the_model_also_alters_what_follows() {
    let code = "def f(n):\n    # TODO\n    pass\n\n\ndef main():\n    print(f(10))\n\n\nmain()\n";
    let grown = "if n:\n        return 1\n    m = 2\n    return m\n";
    let shrunk = "return n\n";
    for body in [grown, shrunk] {
        for rest in [
            "\ndef main():\n    print(f(10))\n\nmain()\n```".to_owned(),
            "\ndef main() -> int:\n    print(f(5))\n\nmain()\n```".to_owned(),
            format!("\n\ndef main():\n    print(f(5))\n\n\nmain()\n{}", "more()\n".repeat(99)),
        ] {
            let revision = answer(&span(code, "2:3"), &format!("{body}{rest}"));
            assert_eq!(
                (revision.text, revision.status),
                (code.replace("# TODO\n    pass\n", body), Status::Changed),
                "{rest}"
            );
        }
    }
}

#[test]
fn a_line_that_also_stands_after_the_span_does_not_end_it() {
    let code = "def f(a):\n    a += 1\n    log()\n    save(a)\n    return a\n\ndef g():\n    log()\n";
    let fixed = code.replace("+=", "-=");
    for (lines, reply) in
        [("1:5", &fixed[..]), ("1:5", &fixed[..fixed.find("\ndef g").unwrap()]), ("1:3", &fixed[..31])]
    {
        assert_eq!(answer(&span(code, lines), &format!("{reply}```")).text, fixed, "{reply}");
    }
    let twins = "step()\nstep()\nend()\n";
    assert_eq!(answer(&span(twins, "1:1"), "leap()\nstep()\nend()\n```").text, "leap()\nstep()\nend()\n");
}

#[test]
fn a_rewritten_line_after_the_span_is_not_added_to_it() {
    let code = "a = +a\nb = +b\nprint(a, b)\n";
    let reply = "a = float(a)\nb = float(b)\nprint(a, b)\n```";
    assert_eq!(answer(&span(code, "1:1"), reply).text, code.replace("+a", "float(a)"));
    let block = "with open(a) as file:\n    a = file.read()\n";
    assert_eq!(answer(&span(code, "1:1"), &format!("{block}print(a, b)\n```")).text, code.replace("a = +a\n", block));
}

#[test]
fn a_revision_may_add_a_fenced_block() {
    let revised = "# Usage\n```sh\nrun\n```\nThe end.\n";
    assert_eq!(answer(&Case::new("# Usage\nThe end.\n"), &format!("{revised}```\nDone.")).text, revised);
}

#[test]
fn without_a_grammar_a_tab_for_spaces_is_a_change() {
    let outcome = reviser(&[]).score(&Case::new("all:\n    echo\n"), "all:\n\techo\n").unwrap();
    assert_eq!(outcome.revisions[0].status, Status::Changed);
}

#[test]
fn a_span_makes_a_long_file_fit() {
    let code: String = (0..3000).map(|line| format!("v{line} = {line}\n")).collect();
    assert_refused(reviser(&[]).revise(&python(&code)), "--lines");
    let mut reviser =
        reviser_with(script(&[("v1500 = 0\n", 0.0)]), Options { context_tokens: 200, ..Options::default() });
    let outcome = reviser.revise(&span(&code, "1501:1501")).unwrap();
    assert_eq!(outcome.revisions[0].text, code.replace("v1500 = 1500", "v1500 = 0"));
    assert!((400..600).contains(&outcome.usage.prompt_tokens), "{:?}", outcome.usage);
}

#[test]
fn a_supplied_revision_is_scored_as_the_model_would_have_written_it() {
    let fixed = CODE.replace('-', "+");
    let mut reviser = reviser(&[(&fixed, 0.0)]);
    let generated = reviser.revise(&python(CODE)).unwrap().revisions.remove(0);
    let supplied = reviser.score(&python(CODE), fixed.replace('\n', "\r\n")).unwrap().revisions.remove(0);
    assert_eq!((&supplied.tokens, &supplied.scores), (&generated.tokens, &generated.scores));
    assert_eq!(scored_text(&reviser.score(&span(CODE, "3:3"), &fixed).unwrap().revisions[0]), "return a + 1\n");
    assert_refused(reviser.score(&span(CODE, "1:1"), &fixed), "outside 1:1");
    assert_refused(reviser.score(&python(CODE), " \n"), "the revision is empty");
}

#[test]
fn the_trace_marks_the_tokens_of_the_edit() {
    let (_, mut traces) =
        revise(reviser(&[("a = 1 + x\n", 0.0)]).searcher(), &python("a = -1 - x\n"), Terms::default()).unwrap();
    let edit = traces.remove(0).edit.unwrap();
    assert_eq!((edit.tokens, edit.input_tokens, edit.removed_tokens, edit.added_tokens), (vec![4, 6], 11, 2, 1));
}

#[test]
fn the_trace_counts_the_changed_words_that_the_instruction_names() {
    let case = Case { instruction: Some("Use `sha256`, not md5 or new.".into()), ..python("h = md5(a) + md5(b)\n") };
    let (_, traces) =
        revise(reviser(&[("h = sha256(new_a) + md5(b, c)\n", 0.0)]).searcher(), &case, Terms::default()).unwrap();
    let expected = crate::calibration::trace::Words { added: 3, added_named: 1, removed: 2, removed_named: 1 };
    assert_eq!(traces[0].edit.as_ref().unwrap().words, Some(expected));
}

fn candidates(case: &Case, count: usize, script: &[(&str, f32)]) -> Outcome {
    reviser(script).revise(&Case { candidates: Some(count), ..case.clone() }).unwrap()
}

fn texts(outcome: &Outcome) -> Vec<&str> {
    outcome.revisions.iter().map(|revision| revision.text.as_str()).collect()
}

#[test]
fn candidates_come_best_first_across_parents_and_rivals() {
    // `22` leaves `21`, so it pays for both calls.
    let script = [("n = 11\n", 0.0), ("n = 21\n", 1.0), ("n = 13\n", 2.0), ("n = 41\n", 9.0), ("n = 22\n", 1.5)];
    let outcome = candidates(&python("n = 0\n"), 5, &script);
    assert_eq!(texts(&outcome), ["n = 11\n", "n = 21\n", "n = 13\n", "n = 22\n", "n = 41\n"]);
    let twice_forked = &outcome.revisions[3];
    assert_eq!((twice_forked.rank, twice_forked.branch.map(|branch| (branch.forks, branch.token))), (4, Some((2, 5))));
    assert!((twice_forked.branch.unwrap().margin - 2.5).abs() < 1e-5);
    // Each has the trace that it would have had by itself.
    for revision in &outcome.revisions {
        assert_eq!(
            reviser(&script).score(&python("n = 0\n"), &revision.text).unwrap().revisions[0].tokens,
            revision.tokens
        );
    }
}

#[test]
fn for_repair_one_syntax_tree_is_one_candidate() {
    let script = [("n = (1, 2)\n", 0.0), ("n = (1,2)  # both\n", 0.5), ("n = (3, 2)\n", 1.0)];
    let repairs = candidates(&python("n = 0\n"), 3, &script);
    assert_eq!(texts(&repairs), [script[0].0, script[2].0]);
    assert!(repairs.warnings.iter().any(|warning| warning.contains("only 2 of 3")), "{:?}", repairs.warnings);
    let review = Case { task: Some("refinement".into()), ..python("n = 0\n") };
    let mut refinements = candidates(&review, 3, &script);
    refinements.revisions.sort_by_key(|revision| revision.rank);
    assert_eq!(texts(&refinements), script.map(|(text, _)| text));
}

#[test]
fn a_candidate_that_does_not_parse_comes_last_and_says_so() {
    let outcome = candidates(&python("n = 0\n"), 2, &[("n = (1\n", 0.0), ("n = 2\n", 1.0)]);
    assert_eq!(texts(&outcome), ["n = 2\n", "n = (1\n"]);
    assert_eq!(outcome.revisions[1].parses, Some(false));
    assert!(outcome.warnings.iter().any(|warning| warning.contains("candidate 2 does not")), "{:?}", outcome.warnings);
}

#[test]
fn a_function_that_is_written_afresh_is_not_seen_and_ends_with_its_body() {
    let case =
        python("import os\n\ndef f(a):\n    return secret\n\ndef g():\n    return 2\n").afresh(Some("f")).unwrap();
    let mut reviser = reviser(&[("if a:\n        return 1\n\n    return a\n\nprint(f(1))\n", 0.0)]);
    let outcome = reviser.revise(&case).unwrap();
    assert_eq!(
        outcome.revisions[0].text,
        case.code.replace("return secret", "if a:\n        return 1\n\n    return a")
    );
    let prompt = String::from_utf8(local(&reviser).vocabulary.join(outcome.prompt_ids)).unwrap();
    assert!(
        !prompt.contains("secret") && prompt.contains("def g()") && prompt.ends_with("def f(a):\n    "),
        "{prompt}"
    );
}

#[test]
fn one_prompt_gives_one_trace_however_it_was_asked_for() {
    let reviser = reviser(&[(&CODE.replace('-', "+"), 0.0)]);
    let answer = |case: &Case| {
        let (outcome, traces) = revise(reviser.searcher(), case, Terms::default()).unwrap();
        (outcome.prompt_ids, traces)
    };
    let saying = |instruction: &str| Case { instruction: Some(instruction.into()), ..python(CODE) };
    for alike in
        [saying("Fix the bug in this code."), saying(" Fix the bug in this code.\n"), saying(""), span(CODE, "1:3")]
    {
        assert_eq!(answer(&alike), answer(&python(CODE)));
    }
    let failing = python(CODE).with_failure("A test fails:\nassert f(1) == 2", None).unwrap();
    assert_eq!(answer(&saying(failing.instruction.as_ref().unwrap())), answer(&failing));
    let requests = [&python(CODE), &saying("Add."), &span(CODE, "3"), &failing]
        .map(|case| reviser.searcher().heading(case).request);
    assert_eq!(serde_json::json!(requests), serde_json::json!(["no_instruction", "instruction", "lines", "failure"]));
}

#[test]
fn a_mistyped_task_is_shown_the_tasks_that_have_a_calibrator() {
    let heading = Trace {
        task: Some("refinment".into()),
        provenance: crate::Calibrator::shipped()[0].scope().provenance.clone(),
        ..Trace::default()
    };
    assert_eq!(crate::calibration::registry::shipped_tasks(&heading), ["repair", "refinement", "vulnerability"]);
}

#[test]
fn a_reply_that_goes_straight_on_deletes_the_span_if_that_was_asked() {
    let mut case = span("a = 1\nprint(a)\nb = 2\nc = 3\n", "2");
    let reply = "b = 2\nc = 3\n```";
    assert!(matches!(reviser(&[(reply, 0.0)]).revise(&case), Err(Error::EmptyReply)));
    case.instruction = Some("Remove the print.".into());
    let revision = answer(&case, reply);
    assert_eq!((revision.status, revision.text.as_str()), (Status::Changed, "a = 1\nb = 2\nc = 3\n"));
    assert!(revision.confidence.is_none() && revision.tokens.is_empty());
}
