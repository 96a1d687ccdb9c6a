//! The names by which people know a function, in one spelling for all languages.

use std::ops::Range;

use tree_sitter::Node;

use super::nodes::{body_of, name_of};

/// Expressions that leave their operand's value as it is.
const TRANSPARENT: [&str; 4] =
    ["parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression"];
/// These take a function, and give something else.
const BUILT_INS: [&str; 6] = ["Array", "Object", "Promise", "JSON", "setTimeout", "setInterval"];

/// A function or a scope, as `node` names it.
pub struct Named<'a> {
    pub name: String,
    /// `None` for a scope.
    pub body: Option<Node<'a>>,
    /// What has the name is a call around the function, such as `memo(…)`.
    pub is_wrapped: bool,
}

pub fn named<'a>(node: Node<'a>, text: &str) -> Option<Named<'a>> {
    let Some(name) = name_of(node) else {
        let (name, value) = binding(node)?;
        let body = Some(wrapped_body(value, text)?);
        return Some(Named { name: canonical(&text[name.byte_range()]), body, is_wrapped: true });
    };
    let own = canonical(&text[cast_operator(node).unwrap_or(name.byte_range())]);
    let name = receiver(node).map_or(own.clone(), |holder| format!("{}.{own}", canonical(&text[holder.byte_range()])));
    Some(Named { name, body: body_of(node), is_wrapped: false })
}

/// `Stack.pop` for `Stack<T>::pop`, `(*Stack[T]).pop`, `(s *Stack) pop` and `Stack.prototype.pop()`.
pub fn canonical(name: &str) -> String {
    let name = name.trim();
    let is_word = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
    let operator = name
        .match_indices("operator")
        .find(|(start, word)| !name[..*start].ends_with(is_word) && !name[start + word.len()..].starts_with(is_word));
    // An operator's brackets are its name.
    let (path, symbol) = name.split_at(operator.map_or(name.len(), |(start, word)| start + word.len()));
    let path = without_arguments(&with_plain_receiver(path).unwrap_or(path.into()));
    let parts = path.split(['.', ':']).map(|part| part.trim_matches([' ', '\n', '*', '&', '\'', '"']));
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    let is_kept = |&(place, part): &(usize, &&str)| *part != "prototype" || place == 0 || place + 1 == parts.len();
    let path: Vec<&str> = parts.iter().enumerate().filter(is_kept).map(|(_, part)| *part).collect();
    let symbol: String = symbol.split_whitespace().collect();
    let space = if symbol.starts_with(is_word) { " " } else { "" };
    format!("{}{space}{symbol}", path.join("."))
}

/// `box.Stack.Len` for Go's `box.(*Stack).Len`, and `Stack.Len` for `(s *Stack) Len`.
fn with_plain_receiver(name: &str) -> Option<String> {
    let (package, rest) = name.split_once('(').filter(|(package, _)| package.is_empty() || package.ends_with('.'))?;
    let (receiver, method) = rest.split_once(')')?;
    let receiver = without_arguments(receiver);
    Some(format!("{package}{}.{method}", receiver.rsplit([' ', '*']).find(|word| !word.is_empty())?))
}

/// Without type arguments or parameters. A computed key such as `[Symbol.iterator]` is a name, and stays.
fn without_arguments(name: &str) -> String {
    let mut kept = String::new();
    let mut depth = 0_usize;
    for letter in name.chars() {
        let follows_a_name = kept.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        match letter {
            '<' | '(' => depth += 1,
            '[' if depth > 0 || follows_a_name => depth += 1,
            '>' | ')' | ']' if depth > 0 => depth -= 1,
            _ if depth == 0 => kept.push(letter),
            _ => {}
        }
    }
    kept
}

/// The type of which a Go function is a method.
fn receiver(node: Node) -> Option<Node> {
    let parameters = node.child_by_field_name("receiver")?;
    parameters.named_children(&mut parameters.walk()).find_map(|parameter| parameter.child_by_field_name("type"))
}

/// The bytes of a name such as C++'s `operator bool`. The grammar counts its parameters as a part of it.
fn cast_operator(node: Node) -> Option<Range<usize>> {
    let whole = node.child_by_field_name("declarator")?;
    let names = std::iter::successors(Some(whole), |outer| outer.child_by_field_name("name"));
    let cast = names.last().filter(|innermost| innermost.kind() == "operator_cast")?;
    let mut declarators = std::iter::successors(cast.child_by_field_name("declarator"), |outer| {
        outer.child_by_field_name("declarator").or(outer.named_child(0))
    });
    Some(
        whole.start_byte()
            ..declarators.find_map(|declarator| declarator.child_by_field_name("parameters"))?.start_byte(),
    )
}

/// The name and the value of a variable, a field or a key in JavaScript, or of a variable in Go.
fn binding(node: Node) -> Option<(Node, Node)> {
    let (name, value) = match node.kind() {
        "variable_declarator" | "public_field_definition" | "var_spec" => ("name", "value"),
        "field_definition" => ("property", "value"),
        "assignment_expression" | "short_var_declaration" => ("left", "right"),
        "pair" => ("key", "value"),
        _ => return None,
    };
    let name = node.child_by_field_name(name).filter(|name| !name.kind().ends_with("pattern"))?;
    Some((name, node.child_by_field_name(value)?))
}

/// The body of the function in `memo(forwardRef(() => {}))` or `(() => {}) as Handler`.
fn wrapped_body<'a>(value: Node<'a>, text: &str) -> Option<Node<'a>> {
    let inner = |outer: &Node<'a>| match outer.kind() {
        "call_expression" if is_wrapper(outer.child_by_field_name("function")?, text) => {
            let arguments = outer.child_by_field_name("arguments")?;
            arguments.named_children(&mut arguments.walk()).find(|argument| !argument.is_extra())
        }
        "expression_list" if outer.named_child_count() == 1 => outer.named_child(0),
        kind if TRANSPARENT.contains(&kind) => outer.named_child(0),
        _ => None,
    };
    let innermost = std::iter::successors(Some(value), inner).last()?;
    let functions = ["arrow_function", "function_expression", "generator_function", "func_literal"];
    innermost.child_by_field_name("body").filter(|_| functions.contains(&innermost.kind()))
}

/// `memo`, `React.memo`, `_.debounce` and `connect(…)` may give a function. A value's method, as in `items.map`, does not.
fn is_wrapper(callee: Node, text: &str) -> bool {
    let is_foreign = |name: Node| !BUILT_INS.contains(&&text[name.byte_range()]);
    match callee.kind() {
        "identifier" => is_foreign(callee),
        "call_expression" => true,
        _ => callee.child_by_field_name("object").is_some_and(|holder| {
            let name = &text[holder.byte_range()];
            let is_constant = name.len() > 1 && !name.contains(char::is_lowercase);
            let is_library = name == "_" || (name.starts_with(char::is_uppercase) && !is_constant);
            holder.kind() == "identifier" && is_library && is_foreign(holder)
        }),
    }
}
