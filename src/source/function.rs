//! Finding a function by its name.

use std::ops::Range;

use tree_sitter::Node;

use super::syntax::is_docstring;
use super::{Language, LineSpan, Source};
use crate::error::{Error, Result};

/// Lines are counted from 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    /// With the names of what encloses it, joined by dots.
    pub name: String,
    pub lines: Range<usize>,
    /// Its statements, after any docstring. `None` unless they have lines to themselves.
    pub body: Option<Range<usize>>,
}

impl Function {
    /// `name` may be qualified, as in `Stack.pop` or `Stack::pop`.
    pub fn find(language: &Language, code: &str, name: &str) -> Result<Self> {
        let (all, name) = (Self::all(language, code)?, name.trim().replace("::", "."));
        let mut found: Vec<&Self> = all.iter().filter(|function| function.name == name).collect();
        if found.is_empty() {
            found = all.iter().filter(|function| function.name.ends_with(&format!(".{name}"))).collect();
        }
        let listed = |functions: &[&Self]| {
            let named =
                functions.iter().take(12).map(|one| format!("`{}` ({})", one.name, LineSpan::of(one.lines.clone())));
            named.collect::<Vec<_>>().join(", ")
        };
        match found[..] {
            [only] => Ok(only.clone()),
            [] if all.is_empty() => Err(Error::Input(format!("there is no function `{name}`, nor any other"))),
            [] => Err(Error::Input(format!(
                "there is no function `{name}`; some that exist: {}",
                listed(&all.iter().collect::<Vec<_>>())
            ))),
            _ => Err(Error::Input(format!("`{name}` could be {}; qualify it, or use --lines", listed(&found)))),
        }
    }

    /// In the order of their first lines.
    pub fn all(language: &Language, code: &str) -> Result<Vec<Self>> {
        let text = Source::new(code).clean_whole();
        let tree = language.parse(&text).ok_or_else(|| {
            Error::Input(format!("functions cannot be found in the language `{}`; use --lines", language.name()))
        })?;
        let (mut functions, mut pending) = (Vec::new(), vec![(tree.root_node(), String::new())]);
        while let Some((node, mut scope)) = pending.pop() {
            if let Some(own) = name_of(node) {
                let own = text[own.byte_range()].split('<').next().unwrap_or_default().replace("::", ".");
                let name = format!("{scope}{own}");
                scope = format!("{name}.");
                if let Some(body) = body_of(node) {
                    functions.push(Self { name, lines: lines_of(node), body: statement_lines(body, &text) });
                }
            }
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| (child, scope.clone())));
        }
        Ok(functions)
    }
}

/// The name of a definition that has a body: a function, or something that may enclose one.
fn name_of(node: Node) -> Option<Node> {
    node.child_by_field_name("body").or(body_of(node))?;
    let declared = std::iter::successors(node.child_by_field_name("declarator"), |outer| {
        outer
            .child_by_field_name("declarator")
            .or(outer.named_child(0).filter(|_| outer.kind() == "reference_declarator"))
    });
    let implemented = node.child_by_field_name("type").filter(|_| node.kind() == "impl_item");
    node.child_by_field_name("name").or(declared.last()).or(implemented)
}

/// `None` unless `node` is a function, or gives one a name as in `const f = () => {}`.
fn body_of(node: Node) -> Option<Node> {
    let function = if node.kind() == "variable_declarator" { node.child_by_field_name("value")? } else { node };
    let is_function = ["function", "method", "constructor"].iter().any(|word| function.kind().contains(word));
    function.child_by_field_name("body").filter(|_| is_function)
}

fn lines_of(node: Node) -> Range<usize> {
    node.start_position().row..node.end_position().row + usize::from(node.end_position().column > 0)
}

fn statement_lines(body: Node, text: &str) -> Option<Range<usize>> {
    let children: Vec<Node> = body.named_children(&mut body.walk()).collect();
    let statements = &children[usize::from(is_docstring(*children.first()?))..];
    let (first, last) = (statements.first()?, statements.last()?);
    let before = &text[first.start_byte() - first.start_position().column..first.start_byte()];
    let closes_on_last_line = text[body.byte_range()].starts_with('{') && lines_of(*last).end == lines_of(body).end;
    (before.trim().is_empty() && !closes_on_last_line).then(|| lines_of(*first).start..lines_of(*last).end)
}
