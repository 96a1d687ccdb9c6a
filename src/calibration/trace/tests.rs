use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::{assert_refused, fixture, read_rows, seeded};

fn essentials(content: impl AsRef<[u8]>) -> Vec<(Option<f64>, Option<bool>, Option<String>)> {
    read_rows(content)
        .unwrap()
        .rows
        .into_iter()
        .map(|row| (row.trace.score, row.trace.correct, row.trace.group))
        .collect()
}

#[test]
fn rows_read_the_same_however_they_were_saved() {
    let expected = [(Some(0.5), Some(true), Some("7".into())), (Some(-1.25), Some(false), Some("b".into()))];
    let table = "score,correct,group\n0.5,true,7\n-1.25,false,b\n";
    for saved in [
        "{\"score\":0.5,\"correct\":true,\"group\":\"7\"}\n{\"score\":-1.25,\"correct\":false,\"group\":\"b\"}\n",
        "\u{feff}\r\n{\"score\":0.5,\"correct\":1,\"group\":7}\r\n \r\n{\"score\":-1.25,\"correct\":0,\"group\":\"b\",\"x\":[]}",
        table,
        "\u{feff}Score;Correct;Group\r\n0,5;TRUE;7\r\n;;\r\n-1,25;FALSE;b\r\n",
        "Patches, by score\n\ngroup\tnote\tSCORE\tcorrect\n7\t\"a\tb\nc\"\t0.5\tyes\nb\t\t-1.25\tno",
        "# score,correct,group\n5.000e-01,1.000e+00,7\n-1.250e+00,0.000e+00,b\n# the end\n",
        "# Sorted by patch\n# score correct group\n5.000e-01 1.000e+00 7\n-1.250e+00 -0.000e+00 b\n",
        "# score, correct, group\n   0.50    1.00  7\n  -1.25    0.00  b\n",
        "# score correct group\n0.5,1,7\n-1.25,0,b\n",
        "#,score,correct,group\n# 1,0.5,1,7\n# 2,-1.25,0,b\n",
        ",score,correct,group\n0,0.5,True,7\n1,-1.25,False,b\n",
        " score correct group\n0 0.5 1.0 7\n1 -1.25 0.0 b\n",
        "Each score of the week\nscore correct group\n0.5 1 7\n-1.25 0 b\n",
        "score;correct;group\n0,5;1,0;7\n-1,25;0,0;b\n",
        "\"score\" , \"correct\" , group,\r0.5 , 1 , 7,\r-1.25 , 0 , b,\r",
    ] {
        assert_eq!(essentials(saved), expected, "{saved:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(essentials(utf16), expected);
    let listed = read_rows("logprobs,checks passed\n\"[-0.5, -2]\",TRUE\n").unwrap().rows.remove(0).trace;
    assert_eq!((listed.label(Label::ChecksPassed), listed.logprobs), (Some(true), Some(vec![-0.5, -2.0])));
}

#[test]
fn a_fault_names_its_file_line_and_field() {
    let good = "{\"score\": 1}\n\n";
    for (row, cause) in [
        (r#"{"score": NaN}"#, "field `score`: NaN is not a finite number"),
        (r#"{"logprobs": [-1, -Infinity]}"#, "field `logprobs`: -Infinity is not"),
        (r#"{"logprobs": [-1, null]}"#, "field `logprobs[1]`"),
        (r#"{"logprobs": [-1, 0.2]}"#, "field `logprobs[1]`: 0.2 is positive"),
        (r#"{"logprobs": []}"#, "field `logprobs`: it is empty"),
        (r#"{"logprobs": [-1], "attention": [0, 1]}"#, "field `attention`: 2 values for 1"),
        (r#"{"score": 1, "correct": "maybe"}"#, "field `correct`"),
        (r#"{"correct": true}"#, "field `logprobs` or `score` is missing"),
        (r#"{"format": 99, "logprobs": "packed"}"#, "field `format`: this is version 99"),
        (r#"{"score": 1} {"score": 2}"#, "more text follows"),
    ] {
        assert_refused(read_rows(format!("{good}{row}\n")), &format!("rows, line 3: {cause}"));
    }
    assert_refused(read_rows("title\r\nscore,correct\r\n\r\n1,0\r\nnan,1\r\n"), "line 5: field `score`: `nan`");
    assert_refused(read_rows("score,correct\n0,5,true\n"), "line 2: 3 cells under a header of 2");
    assert_refused(read_rows("score,text\n1,\"abc\n2,def\n"), "line 2: a quote is never closed");
    assert_refused(read_rows("score;correct\n1,234;1\n"), "`1,234` is ambiguous");
    assert_refused(read_rows("score,Score\n1,2\n"), "two columns are named `score`");
    let in_german = read_rows("score;correct\n1;FALSCH\n").map(drop).unwrap_err().to_string();
    assert!(in_german.contains("line 2: field `correct`") && in_german.ends_with("\"FALSCH\""), "{in_german}");
    assert_refused(read_rows("score,correct\n1,5.0e-01\n"), "line 2: field `correct`");
    assert_refused(read_rows("score correct group\n1 1 a\n2 0\n"), "line 3: 2 cells under a header of 3");
    assert_refused(read_rows("{\"score\": 1, \"score\": 2}"), "duplicate field `score`");
    assert_refused(read_rows("{}\n".repeat(2_000_001)), "past the limit of 2000000");
    assert_refused(read_rows(format!("score,correct\n1{}", ",".repeat(1_000_001))), "line 2: it has more than");
    assert_refused(read_rows("a,b\n1,2\n"), "`score` or `logprobs` column");
    assert_refused(read_rows("[{\"score\": 1}]"), "JSON array");
    assert_refused(read_rows(b"score,group\n1,\xe9\n"), "not UTF-8");
    assert_refused(read_rows("\n"), "no rows");
}

#[test]
fn a_trace_of_format_1_opens_whole() {
    let path = fixture("formats/traces-1.jsonl");
    let rewritten: String = Traces::read([&path]).unwrap().rows.iter().map(|row| row.trace.to_line()).collect();
    assert_eq!(rewritten, std::fs::read_to_string(path).unwrap());
}

#[test]
fn labels_by_reference_ignore_whitespace() {
    let labels = |revision| {
        let labels = Labels::by_reference("c", "a = b - c - d", revision, "a = b + c + d");
        (labels.exact_match.unwrap(), labels.edit_progress.unwrap())
    };
    assert_eq!(labels("a=b +\tc\r\n+ d"), (true, true));
    assert_eq!(labels("a = b + c - d"), (false, true));
    assert_eq!(labels("a = b * c - d"), (false, false));
}

#[test]
fn an_exact_match_keeps_the_structure_and_not_the_width_of_indentation() {
    let function = "def f(xs):\n    for x in xs:\n        g(x, 1)\n    return 0\n";
    let list = "a:\n  - b:\n      c: 1\nd: 2\n";
    for (language, reference, revision, is_match) in [
        ("python", function, "def f(xs):\n\tfor x in xs:\r\n\n\t\tg(x,\n1)\n\treturn 0", true),
        ("python", "a = \\\n  1\nb\n", "a = \\\n1\nb\n", true),
        ("python", function, "\u{feff}def f(xs):\n for x in xs: g(x,1)\n return 0\n", true),
        ("python", function, "def f(xs):\n    for x in xs:\n        g(x, 1)\n        return 0\n", false),
        ("python", function, "def f(xs):\n    for x in xs:\n        g(x, 1)\n      return 0\n", false),
        ("python", function, "def f(xs):\n    for x in xs:\n    g(x, 1)\n    return 0\n", false),
        ("python", function, "def f(xs):\n    for x in xs:\n        g(x, 1)\n    return\n    0\n", false),
        ("python", "if a:  # it's (\n  b = '(\\''\n  c\n", "if a:  # it's (\n  b = '(\\''\nc\n", false),
        ("python", "if a:\n  \"\"\"b\n  c\"\"\"\n  # d\n  e\n", "if a:\n \"\"\"b\nc\"\"\"\n# d\n e\n", true),
        ("python", "    a\n  b\n", "  a\nb\n", true),
        ("yaml", list, "a:\n- b:\n   c: 1\nd: 2\n", true),
        ("yml", list, "a:\n  - b:\n    c: 1\nd: 2\n", false),
        ("yaml", list, "a:\n  - b:\n      c: 1\n  d: 2\n", false),
        ("makefile", "a: b \\\n\tc\n\tcc b\n", "a: b \\\n  c\n\t  cc b\n", true),
        ("makefile", "a: b\n\tcc b\n", "a: b\n        cc b\n", false),
        ("haskell", "f = do\n  a\n  b\n", "f = do\n    a\n    b\n", true),
        ("haskell", "f = do a\n       b\n", "f = do a\n         b\n", false),
        ("c", "if (a)\n  b;\nc;\n", "if (a) b;\n  c;\n", true),
    ] {
        let labels = Labels::by_reference(language, "", revision, reference);
        assert_eq!(labels.exact_match, Some(is_match), "{language}: {revision:?}");
    }
}

#[test]
fn progress_is_left_open_only_where_both_distances_are_past_the_limit() {
    let [reference, near, far] = [0, 5, 20].map(|edits| format!("{}{}x", "b".repeat(edits), "a".repeat(100 - edits)));
    let within = |revision: &str, input: &str| distance::is_closer_within(revision, input, &reference, 200);
    assert_eq!(
        [within(&near, &far), within(&far, &near), within(&far, &"c".repeat(40))],
        [Some(true), Some(false), None]
    );
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn progress_follows_the_whole_table_of_distances(
        reference in "[abcé]{0,400}",
        edits in prop::collection::vec((0..500_usize, 0..3_usize, "[abé語]{0,2}"), 0..200),
        last in (0..500_usize, 0..3_usize, "[abé語]{0,2}"),
    ) {
        let edit = |text: String, (place, removed, added): &(usize, usize, String)| {
            let start = place % (text.chars().count() + 1);
            text.chars().take(start).chain(added.chars()).chain(text.chars().skip(start + removed)).collect()
        };
        let input: String = edits.iter().fold(reference.clone(), edit);
        let revision: String = edit(input.clone(), &last);
        for [after, before] in [[&revision, &input], [&input, &revision]] {
            let expected = strsim::levenshtein(after, &reference) < strsim::levenshtein(before, &reference);
            prop_assert_eq!(distance::is_closer(after, before, &reference), Some(expected));
        }
    }
}

#[test]
fn a_users_own_error_field_does_not_remove_the_row() {
    let row =
        read_rows(r#"{"score": 1, "checks_passed": false, "error": "AssertionError"}"#).unwrap().rows.remove(0).trace;
    assert_eq!((row.label(Label::ChecksPassed), row.error), (Some(false), None));
}

#[test]
fn a_users_own_column_is_not_taken_for_the_field_of_that_name() {
    let plain = json!({ "score": 0.5, "correct": true });
    let expected = parse_row(&plain.to_string(), &[]).unwrap();
    let fields = json!(Trace::default());
    let documented = ["score", "correct", "id", "group", "weight"];
    let texts = ["task", "dataset", "language", "text", "diff", "embedder"];
    let names = fields.as_object().unwrap().keys().map(String::as_str).chain(["exact_match", "checks_passed"]);
    for name in names.filter(|name| !documented.contains(name)) {
        let mut values = vec![json!(3), json!(0.7), json!({ "by": "me" })];
        values.extend((!texts.contains(&name)).then(|| json!("merged")));
        values.extend((!["logprobs", "embedding"].contains(&name)).then(|| json!(["a"])));
        for value in values {
            for row in [
                json!({ name: value, "score": 0.5, "correct": true }),
                json!({ "score": 0.5, "correct": true, name: value }),
            ] {
                assert_eq!(parse_row(&row.to_string(), &[]), Ok(expected.clone()), "{row}");
            }
        }
    }
}

#[test]
fn a_status_is_ours_only_if_every_value_in_its_column_is() {
    let first = |second: &str| read_rows(format!("score,status\n1,Unchanged\n2,{second}\n")).unwrap().rows.remove(0);
    assert_eq!([first("changed").trace.status, first("").trace.status], [Some(Status::Unchanged); 2]);
    let own = first("renamed");
    assert!(own.trace.status.is_none() && own.remarks[0].starts_with("`status` is ignored"));
    assert_refused(
        parse_row(r#"{"format": 1, "imported": true, "score": 1, "status": "merged"}"#, &[]),
        "field `status`",
    );
    assert_eq!(parse_row(r#"{"format": 1, "score": 1, "rank": 2}"#, &[]).unwrap().rank, Some(2));
}

fn stored(store: &store::Store, size: usize) -> String {
    let trace = Trace { score: Some(0.5), text: Some("x".repeat(size)), ..Trace::default() };
    store.insert(&trace, None).unwrap().unwrap()
}

#[test]
fn a_full_store_drops_unlabelled_rows_first_and_still_takes_new_ones() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let limit = 400_000;
    let store = store::Store::open(&path, limit).unwrap();
    let right = store::Feedback { correct: Some(true), ..Default::default() };
    let labelled = stored(&store, 20_000);
    let unlabelled = stored(&store, 20_000);
    store.label(&labelled, right).unwrap().unwrap();
    (0..40).for_each(|_| drop(stored(&store, 20_000)));
    let feedback = |id: &String| store.label(id, right).unwrap().map(|kept| kept.feedback);
    assert_eq!([&labelled, &unlabelled].map(feedback), [Some(right), None]);
    for _ in 0..40 {
        // A row's feedback comes two requests later.
        let [id, ..] = [(); 3].map(|()| stored(&store, 20_000));
        assert!(store.label(&id, right).unwrap().is_some());
    }
    assert!(path.metadata().unwrap().len() < limit + 50_000);
    assert_eq!(store.insert(&Trace { text: Some("x".repeat(60_000)), ..Trace::default() }, None).unwrap(), None);
    crate::testing::assert_refused(store::Store::open(&path, limit / 2), "over --store-limit");
}

#[test]
fn a_file_that_is_no_store_of_ours_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [text, other] = ["text", "other"].map(|name| folder.path().join(name));
    std::fs::write(&text, "my notes").unwrap();
    rusqlite::Connection::open(&other).unwrap().execute_batch("CREATE TABLE mine (a)").unwrap();
    crate::testing::assert_refused(store::Store::open(&text, 1 << 20), "not a database");
    crate::testing::assert_refused(store::Store::open(&other, 1 << 20), "not a store of ours");
    assert_eq!(std::fs::read_to_string(text).unwrap(), "my notes");
}
