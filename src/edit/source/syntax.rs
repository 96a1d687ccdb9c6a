//! What tree-sitter tells of a text: whether it parses, where its comments are, and what is left without them.

use std::ops::Range;

use tree_sitter::Node;

use super::nodes::is_docstring;
use super::outline::{self, Item};
use super::{Language, comment_runs};
use crate::support::hash;

/// Comments that change how a program is built or run.
const DIRECTIVES: [&str; 5] = ["#!", "# -*-", "//go:", "// +build", "// @ts-"];

pub struct Syntax {
    pub parses: bool,
    /// How many places the grammar objects to. Code that is newer than the grammar has some.
    pub faults: usize,
    /// `None` unless the text is a program that parses.
    pub outline: Option<Vec<Item>>,
    /// Byte ranges, in order. Python's docstrings count as comments.
    comments: Vec<Range<usize>>,
    /// Every other node in order: its depth, its kind and, for a leaf, its text.
    shape: Vec<(u32, u16, String)>,
}

impl Syntax {
    /// `None` for a language without a grammar.
    pub fn parse(language: &Language, text: &str) -> Option<Self> {
        Self::parse_until(language, text, &|| false)
    }

    /// Also `None` once `is_stopped` says so.
    pub fn parse_until(language: &Language, text: &str, is_stopped: &dyn Fn() -> bool) -> Option<Self> {
        if language.name() == "json" {
            let parses = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
            let shape = vec![(0, 0, text.into())];
            return Some(Self { parses, faults: usize::from(!parses), outline: None, comments: Vec::new(), shape });
        }
        let tree = language.parse(text, is_stopped)?;
        let is_python = language.name() == "python";
        let mut faults = 0;
        let mut comments = Vec::new();
        let mut shape = Vec::new();
        // A stack, not recursion: nesting in users' code has no bound.
        let mut pending = vec![(tree.root_node(), 0)];
        while let Some((node, depth)) = pending.pop() {
            faults += usize::from(node.is_error() || node.is_missing() || (is_python && is_misindented(node)));
            let is_directive = || DIRECTIVES.iter().any(|opening| text[node.byte_range()].starts_with(opening));
            if (node.kind().ends_with("comment") && !is_directive()) || (is_python && is_docstring(node)) {
                comments.push(node.byte_range());
                continue;
            }
            // A string's escapes are its children, and the text between them belongs to no leaf.
            let is_leaf = node.child_count() == 0
                || ["string", "literal"].iter().any(|word| node.kind().contains(word)) && is_quoted(node, text);
            shape.push((depth, node.kind_id(), if is_leaf { text[node.byte_range()].into() } else { String::new() }));
            if !is_leaf {
                let children: Vec<_> = node.children(&mut node.walk()).collect();
                pending.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
            }
        }
        if is_python {
            comment_runs::rejoin(&mut comments, text);
        }
        let faults = faults.max(usize::from(tree.root_node().has_error()));
        let outline = (faults == 0).then(|| outline::items(tree.root_node(), text));
        Some(Self { parses: faults == 0, faults, outline, comments, shape })
    }

    pub fn is_comment(&self, byte: usize) -> bool {
        let next = self.comments.partition_point(|comment| comment.end <= byte);
        self.comments.get(next).is_some_and(|comment| comment.contains(&byte))
    }

    /// Equal for texts that differ in nothing but comments and layout. `None` for a broken tree, which proves nothing.
    pub fn program(&self) -> Option<String> {
        let nodes = self.shape.iter().map(|(depth, kind, text)| format!("{depth} {kind} {text}"));
        self.parses.then(|| hash::digest(nodes))
    }
}

/// The grammar lets an empty block and a stray indent pass, and Python does not.
fn is_misindented(node: Node) -> bool {
    if !["module", "block"].contains(&node.kind()) {
        return false;
    }
    let statements: Vec<Node> = node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect();
    let Some(first) = statements.first() else { return node.kind() == "block" };
    let column = if node.kind() == "module" { 0 } else { first.start_position().column };
    let on_new_lines = statements.windows(2).filter(|pair| pair[0].end_position().row < pair[1].start_position().row);
    on_new_lines.map(|pair| &pair[1]).chain([first]).any(|statement| statement.start_position().column != column)
}

fn is_quoted(node: Node, text: &str) -> bool {
    text[node.byte_range()].ends_with(['"', '\'', '`'])
}
