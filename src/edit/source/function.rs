//! Finding a function by its name.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::names::{Named, canonical, named};
use super::nodes::{decorated_lines, is_anonymous, is_docstring, lines_of};
use super::{Language, LineSpan, Source};
use crate::support::error::{Error, Result};

/// A longer function is mostly a frame for those within it, as in a JavaScript module.
const LONGEST_WHOLE: usize = 150;

/// Lines are counted from 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    /// With the names of what encloses it, joined by dots.
    pub name: String,
    /// With its decorators and attributes.
    pub lines: Range<usize>,
    /// Its statements, after any docstring. `None` unless they have lines to themselves.
    pub body: Option<Range<usize>>,
    /// It has its name only from a key or an assignment.
    is_anonymous: bool,
}

impl Function {
    /// `name` may be qualified, as in `Stack.pop`, `Stack<T>::pop` or `(*Stack).Pop`.
    pub fn find(language: &Language, code: &str, name: &str) -> Result<Self> {
        let all = Self::all(language, code)?;
        let name = canonical(name);
        let name = without_package(language, code, &name);
        let suffix = format!(".{name}");
        let distance = |one: &Self| {
            (one.name == name || one.name.ends_with(&suffix)).then_some((one.is_anonymous, one.name != name))
        };
        let nearest = all.iter().filter_map(distance).min();
        let found: Vec<&Self> = all.iter().filter(|one| nearest.is_some() && distance(one) == nearest).collect();
        let listed = |functions: &[&Self]| {
            let named =
                functions.iter().take(12).map(|one| format!("`{}` ({})", one.name, LineSpan::of(one.lines.clone())));
            named.collect::<Vec<_>>().join(", ")
        };
        match found[..] {
            [only] => Ok(only.clone()),
            [] if all.is_empty() => Err(Error::Input(format!(
                "there is no function `{name}`, nor any other; if a macro hides it, use --lines"
            ))),
            [] => Err(Error::Input(format!(
                "there is no function `{name}`; some that exist:\n{}",
                listed(&all.iter().collect::<Vec<_>>())
            ))),
            [first, ..] if found.iter().all(|other| other.name == first.name) => {
                Err(Error::Input(format!("`{name}` could be any of these; use --lines:\n{}", listed(&found))))
            }
            _ => Err(Error::Input(format!(
                "`{name}` could be any of these; qualify it, or use --lines:\n{}",
                listed(&found)
            ))),
        }
    }

    /// Those that are revised as a whole, in order. None holds another, and there are none without a grammar.
    pub fn revisable(language: &Language, code: &str) -> Vec<Self> {
        let all = Self::all(language, code).unwrap_or_default();
        let is_frame = |index: usize| {
            let lines = &all[index].lines;
            let inner = all[index + 1..].iter().take_while(|inner| inner.lines.start < lines.end);
            lines.len() > LONGEST_WHOLE && 2 * inner.map(|inner| inner.lines.len()).sum::<usize>() > lines.len()
        };
        let mut kept: Vec<Self> =
            (0..all.len()).filter(|&index| !is_frame(index)).map(|index| all[index].clone()).collect();
        kept.dedup_by(|inner, outer| inner.lines.start < outer.lines.end);
        kept
    }

    /// In the order of their first lines.
    pub fn all(language: &Language, code: &str) -> Result<Vec<Self>> {
        let text = Source::new(code).clean_whole();
        let tree = parse(language, &text).ok_or_else(|| {
            Error::Input(match language.name() {
                "" => "the language is not known, so functions cannot be found; use --language or --lines".into(),
                name => format!("functions cannot be found in the language `{name}`; use --lines"),
            })
        })?;
        let mut functions = Vec::new();
        let mut pending = vec![(tree.root_node(), String::new())];
        let mut last_wrapped = None;
        while let Some((node, mut scope)) = pending.pop() {
            // `const Row = memo(function Row() {})` names one function twice.
            let is_new = |own: &Named| last_wrapped != Some((own.body, own.name.clone()));
            if let Some(Named { name: own, body, is_wrapped }) = named(node, &text).filter(is_new) {
                let name = format!("{scope}{own}");
                scope = format!("{name}.");
                if is_wrapped {
                    last_wrapped = Some((body, own));
                }
                if let Some(body) = body {
                    let body = statement_lines(body, &text);
                    let is_anonymous = is_wrapped || is_anonymous(node);
                    functions.push(Self { name, lines: decorated_lines(node), body, is_anonymous });
                }
            }
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| (child, scope.clone())));
        }
        Ok(functions)
    }
}

/// A `.h` file is taken for C, and may well be C++.
fn parse(language: &Language, text: &str) -> Option<Tree> {
    let tree = language.parse(text, &|| false)?;
    let may_be_cpp = language.name() == "c" && tree.root_node().has_error();
    let as_cpp = may_be_cpp.then(|| Language::named("cpp").parse(text, &|| false)).flatten();
    Some(as_cpp.filter(|other| !other.root_node().has_error()).unwrap_or(tree))
}

/// Go's tools print a name after its package's, as in `box.(*Stack).Len`.
fn without_package(language: &Language, code: &str, name: &str) -> String {
    let package = code.lines().find_map(|line| line.strip_prefix("package ")?.split_whitespace().next());
    let own =
        package.filter(|_| language.name() == "go").and_then(|package| name.strip_prefix(package)?.strip_prefix('.'));
    own.unwrap_or(name).into()
}

fn statement_lines(body: Node, text: &str) -> Option<Range<usize>> {
    let children: Vec<Node> = body.named_children(&mut body.walk()).collect();
    let statements = &children[usize::from(is_docstring(*children.first()?))..];
    let first = statements.first()?;
    let last = statements.last()?;
    let before = &text[first.start_byte() - first.start_position().column..first.start_byte()];
    let closes_on_last_line = text[body.byte_range()].starts_with('{') && lines_of(*last).end == lines_of(body).end;
    (before.trim().is_empty() && !closes_on_last_line).then(|| lines_of(*first).start..lines_of(*last).end)
}
