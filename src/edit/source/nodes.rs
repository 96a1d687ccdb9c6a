//! What the grammars' nodes mean, in terms that hold for all of our languages.

use std::ops::Range;

use tree_sitter::Node;

/// The name of a definition that has a body: a function, or something that may enclose one.
pub fn name_of(node: Node) -> Option<Node> {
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
pub fn body_of(node: Node) -> Option<Node> {
    let is_declarator = node.kind() == "variable_declarator";
    let function =
        if is_declarator { node.child_by_field_name("value")? } else { anonymous_value(node).unwrap_or(node) };
    let is_function = ["function", "method", "constructor"].iter().any(|word| function.kind().contains(word));
    function.child_by_field_name("body").filter(|_| is_function)
}

pub fn decorated_lines(function: Node) -> Range<usize> {
    let is_wrapper = |parent: &Node| ["decorated_definition", "template_declaration"].contains(&parent.kind());
    let outer = function.parent().filter(is_wrapper).unwrap_or(function);
    let marks = std::iter::successors(Some(outer), |next| {
        next.prev_named_sibling().filter(|mark| ["attribute_item", "decorator"].contains(&mark.kind()))
    });
    lines_of(marks.last().unwrap_or(outer)).start..lines_of(function).end
}

pub fn lines_of(node: Node) -> Range<usize> {
    node.start_position().row..node.end_position().row + usize::from(node.end_position().column > 0)
}

/// A function that has its name only from a key or an assignment.
pub fn is_anonymous(node: Node) -> bool {
    anonymous_value(node).is_some()
}

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.child_count() == 1
        && node.child(0).is_some_and(|only| only.kind() == "string")
}
