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
    /// With its decorators and attributes.
    pub lines: Range<usize>,
    /// Its statements, after any docstring. `None` unless they have lines to themselves.
    pub body: Option<Range<usize>>,
    /// It has its name only from a key or an assignment.
    is_anonymous: bool,
}

impl Function {
    /// `name` may be qualified, as in `Stack.pop` or `Stack::pop`.
    pub fn find(language: &Language, code: &str, name: &str) -> Result<Self> {
        let (all, name) = (Self::all(language, code)?, name.trim().replace("::", "."));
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
                "there is no function `{name}`; some that exist: {}",
                listed(&all.iter().collect::<Vec<_>>())
            ))),
            [first, ..] if found.iter().all(|other| other.name == first.name) => {
                Err(Error::Input(format!("`{name}` could be {}; use --lines", listed(&found))))
            }
            _ => Err(Error::Input(format!("`{name}` could be {}; qualify it, or use --lines", listed(&found)))),
        }
    }

    /// In the order of their first lines.
    pub fn all(language: &Language, code: &str) -> Result<Vec<Self>> {
        let text = Source::new(code).clean_whole();
        let tree = language.parse(&text).ok_or_else(|| {
            Error::Input(match language.name() {
                "" => "the language is not known, so functions cannot be found; use --language or --lines".into(),
                name => format!("functions cannot be found in the language `{name}`; use --lines"),
            })
        })?;
        let (mut functions, mut pending) = (Vec::new(), vec![(tree.root_node(), String::new())]);
        while let Some((node, mut scope)) = pending.pop() {
            if let Some(own) = name_of(node) {
                let own = text[own.byte_range()].split('<').next().unwrap_or_default().replace("::", ".");
                let name = format!("{scope}{own}");
                scope = format!("{name}.");
                if let Some(body) = body_of(node) {
                    let (lines, is_anonymous) = (decorated_lines(node), anonymous_value(node).is_some());
                    functions.push(Self { name, lines, body: statement_lines(body, &text), is_anonymous });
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
    let types = std::iter::successors(Some(node).filter(|_| node.kind() == "impl_item"), |outer| {
        outer.child_by_field_name("type")
    });
    let target = || ["left", "key", "property"].into_iter().find_map(|field| node.child_by_field_name(field));
    let assigned = anonymous_value(node).and_then(|_| target());
    node.child_by_field_name("name").or(declared.last()).or(types.last()).or(assigned)
}

/// JavaScript's `a.f = function () {}`, `{f: () => {}}` and `class A { f = () => {} }`.
fn anonymous_value(node: Node) -> Option<Node> {
    let field = match node.kind() {
        "assignment_expression" => "right",
        "pair" | "field_definition" | "public_field_definition" => "value",
        _ => return None,
    };
    node.child_by_field_name(field).filter(|value| value.child_by_field_name("name").is_none())
}

/// `None` unless `node` is a function, or gives one a name as in `const f = () => {}`.
fn body_of(node: Node) -> Option<Node> {
    let is_declarator = node.kind() == "variable_declarator";
    let function =
        if is_declarator { node.child_by_field_name("value")? } else { anonymous_value(node).unwrap_or(node) };
    let is_function = ["function", "method", "constructor"].iter().any(|word| function.kind().contains(word));
    function.child_by_field_name("body").filter(|_| is_function)
}

fn decorated_lines(function: Node) -> Range<usize> {
    let is_wrapper = |parent: &Node| ["decorated_definition", "template_declaration"].contains(&parent.kind());
    let outer = function.parent().filter(is_wrapper).unwrap_or(function);
    let marks = std::iter::successors(Some(outer), |next| {
        next.prev_named_sibling().filter(|mark| ["attribute_item", "decorator"].contains(&mark.kind()))
    });
    lines_of(marks.last().unwrap_or(outer)).start..lines_of(function).end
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
