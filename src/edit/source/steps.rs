//! A program as a flat list of its statements, free of comments, layout and long strings.

use std::ops::Range;

use tree_sitter::Node;

use super::language::Language;

/// Each child of these is a statement.
const BLOCKS: &str = "module program source_file translation_unit block statement_block compound_statement \
    statement_list declaration_list field_declaration_list class_body constructor_body preproc_if preproc_ifdef";
/// A string this short may be a name that the code looks up.
const LONGEST_KEPT_STRING: usize = 20;

pub struct Step {
    /// On one line, and without the statements that it holds.
    pub text: String,
    pub bytes: Range<usize>,
    /// The step that defines the innermost function around it.
    pub function: Option<usize>,
    /// It does not parse, it is never run, or a failed assertion in it is caught and forgotten.
    pub is_inert: bool,
    /// If not, the function around it is a guess.
    pub parses: bool,
}

#[derive(Clone, Copy, Default)]
struct Place {
    step: Option<usize>,
    function: Option<usize>,
    is_inert: bool,
    is_in_error: bool,
    starts_step: bool,
}

impl Step {
    /// In the order in which they start. `None` for a language without a grammar.
    pub fn all(language: &Language, code: &str) -> Option<Vec<Self>> {
        let tree = language.parse(code, &|| false)?;
        let mut steps: Vec<Self> = Vec::new();
        let mut last_end = 0;
        // A stack, not recursion: nesting in users' code has no bound.
        let mut pending = vec![(tree.root_node(), Place::default())];
        while let Some((node, mut place)) = pending.pop() {
            let kind = node.kind();
            if kind.ends_with("comment") || kind == "line_continuation" {
                continue;
            }
            place.is_in_error |= node.is_error();
            place.is_inert |= node.is_error();
            if node.is_named() && (place.starts_step || kind.ends_with("_statement")) {
                place.step = Some(steps.len());
                let Place { function, is_inert, .. } = place;
                let parses = !place.is_in_error && !node.has_error();
                steps.push(Self { text: String::new(), bytes: node.byte_range(), function, is_inert, parses });
            }
            let own = code.get(node.byte_range()).unwrap_or_default();
            let is_string = kind.contains("string") && own.ends_with(['"', '\'', '`']);
            if is_string || node.child_count() == 0 {
                if let Some(step) = place.step {
                    append(
                        &mut steps[step].text,
                        if is_string { blanked(own) } else { own },
                        node.start_byte() > last_end,
                    );
                }
                last_end = node.end_byte();
                continue;
            }
            let is_function = ["function", "method", "constructor", "lambda", "closure", "func_literal"]
                .iter()
                .any(|word| kind.contains(word));
            let body = node.child_by_field_name("body").or_else(|| node.child_by_field_name("consequence"));
            let is_block = BLOCKS.split_whitespace().any(|block| block == kind);
            let muffles = body.is_some() && muffles(node, language, code);
            let children: Vec<Node> = node.children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| {
                let is_body = Some(child) == body;
                let opens = is_body && is_function;
                let function = if opens { place.step } else { place.function };
                let is_inert = place.is_inert || (is_body && muffles);
                (child, Place { function, is_inert, starts_step: is_block || opens, ..place })
            }));
        }
        Some(steps)
    }
}

fn append(text: &mut String, token: &str, follows_space: bool) {
    if !["{", "}", ";"].contains(&token) {
        let is_joined = text.is_empty() || text.ends_with(['(', '[', '.']) || [")", "]", "."].contains(&token);
        text.extend((follows_space && !is_joined).then_some(' '));
        text.push_str(&token.trim_end().replace('\n', " "));
    }
}

fn blanked(string: &str) -> &str {
    let is_name = string.chars().all(|letter| letter.is_alphanumeric() || "_:'\"".contains(letter));
    if is_name && string.len() <= LONGEST_KEPT_STRING { string } else { "\"\"" }
}

/// Whether no assertion in the body of `node` can fail the program.
fn muffles(node: Node, language: &Language, code: &str) -> bool {
    let text = |node: Node| code.get(node.byte_range()).unwrap_or_default();
    let is_wide = |caught: &str| {
        let mut words = caught.split(|letter: char| !letter.is_alphanumeric());
        words.any(|word| ["AssertionError", "Exception", "BaseException"].contains(&word))
    };
    let forgets = |handler: Node| {
        let caught = text(handler).split(':').next().unwrap_or_default();
        let catches = match handler.kind() {
            "except_clause" => caught.trim() == "except" || is_wide(caught),
            // In C++ a failed assertion aborts.
            "catch_clause" => language.name() != "cpp",
            _ => false,
        };
        let ends = ["raise", "throw", "exit(1", "exitCode", "fail("];
        catches && !ends.iter().any(|word| text(handler).contains(word))
    };
    match node.kind() {
        "try_statement" => node.named_children(&mut node.walk()).any(forgets),
        "with_statement" => {
            node.named_child(0).map(text).is_some_and(|head| head.contains("suppress(") && is_wide(head))
        }
        "if_statement" | "if_expression" => (node.child_by_field_name("condition"))
            .is_some_and(|condition| ["False", "false", "0"].contains(&text(condition).trim_matches(['(', ')']))),
        _ => false,
    }
}
