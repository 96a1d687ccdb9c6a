//! A file as a flat list of its items: what stands at the top level, or directly within a class or the like.

use std::ops::Range;

use tree_sitter::Node;

use super::nodes::{body_of, is_docstring, lines_of, name_of};

/// Anything nested deeper stays one item, which bounds the recursion.
const DEEPEST_HOLDER: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemKind {
    Import,
    Function,
    /// A class, struct or the like that has no functions on lines of their own.
    Type,
    /// An assignment, a constant or a field.
    Binding,
    Statement,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub kind: ItemKind,
    /// Empty for an import or a statement.
    pub name: String,
    /// What encloses it, the outermost first.
    pub holders: Vec<Holder>,
    /// Counted from 0, with its decorators and attributes. No two items share a line.
    pub lines: Range<usize>,
}

/// A class, a module or the like, whose members are items.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder {
    pub name: String,
    /// Its text up to its body.
    pub heading: String,
}

impl Item {
    pub fn is_definition(&self) -> bool {
        [ItemKind::Function, ItemKind::Type].contains(&self.kind)
    }

    /// The names of its holders.
    pub fn scope(&self) -> Vec<&str> {
        self.holders.iter().map(|holder| holder.name.as_str()).collect()
    }
}

pub fn items(root: Node, text: &str) -> Vec<Item> {
    let mut items = Vec::new();
    add_members(root, &[], text, &mut items);
    items
}

fn add_members(parent: Node, holders: &[Holder], text: &str, items: &mut Vec<Item>) {
    let condition = ["name", "condition"].into_iter().find_map(|field| parent.child_by_field_name(field));
    let mut first_mark = None;
    for node in parent.named_children(&mut parent.walk()) {
        let is_remark = node.is_extra() || is_docstring(node) || text[node.byte_range()].trim() == "...";
        if is_remark || Some(node) == condition || ["access_specifier", "hash_bang_line"].contains(&node.kind()) {
            continue;
        }
        if ["attribute_item", "decorator"].contains(&node.kind()) {
            first_mark = first_mark.or(Some(lines_of(node).start));
            continue;
        }
        let lines = first_mark.take().unwrap_or(lines_of(node).start)..lines_of(node).end;
        let core = unwrapped(node);
        let name = declared_name(core).map_or("", |name| &text[name.byte_range()]);
        if let Some(last) = items.last_mut().filter(|last| last.lines.end > lines.start) {
            last.lines.end = last.lines.end.max(lines.end);
        } else if let Some(body) = members_of(core).filter(|_| holders.len() < DEEPEST_HOLDER) {
            let heading = text[node.start_byte()..body.start_byte()].lines().map(str::trim);
            // In Python, a comment above the first member comes before the body.
            let heading = heading.filter(|line| !line.starts_with('#')).collect();
            let holder = Holder { name: name.into(), heading };
            add_members(body, &[holders, &[holder]].concat(), text, items);
        } else {
            let kind = kind_of(core, !name.is_empty(), text);
            let name = if kind == ItemKind::Import { "" } else { name };
            items.push(Item { kind, name: name.into(), holders: holders.into(), lines });
        }
    }
}

/// The definition within a decoration, an export, a template or a declaration.
fn unwrapped(node: Node) -> Node {
    let inner = |outer: &Node<'_>| -> Option<u32> {
        match outer.kind() {
            "decorated_definition" | "export_statement" | "template_declaration" => {
                (outer.named_child_count() as u32).checked_sub(1)
            }
            "expression_statement" | "lexical_declaration" | "variable_declaration" => Some(0),
            "type_declaration" | "var_declaration" | "const_declaration" => Some(0),
            _ => None,
        }
    };
    std::iter::successors(Some(node), |outer| outer.named_child(inner(outer)?)).last().unwrap_or(node)
}

fn declared_name(node: Node) -> Option<Node> {
    if node.kind().ends_with("statement") || node.kind().starts_with("augmented") {
        return None;
    }
    let declarators = std::iter::successors(node.child_by_field_name("declarator"), |outer| {
        outer.child_by_field_name("declarator").or(outer.child_by_field_name("name"))
    });
    let assigned = node.child_by_field_name("left").filter(|_| node.kind().starts_with("assignment"));
    name_of(node).or(node.child_by_field_name("name")).or(declarators.last()).or(assigned)
}

/// The node that lists the members of `node`, if those are items of their own.
fn members_of(node: Node) -> Option<Node> {
    // An include guard holds the whole file.
    if node.kind().starts_with("preproc_if") {
        return Some(node);
    }
    let body = node.child_by_field_name("body").filter(|_| body_of(node).is_none())?;
    let members: Vec<Node> = body.named_children(&mut body.walk()).filter(|member| !member.is_extra()).collect();
    let has_own_lines = lines_of(*members.first()?).start > lines_of(node).start
        && (body.kind() == "block" || lines_of(*members.last()?).end < lines_of(node).end);
    let has_bodies = members.iter().map(|member| unwrapped(*member)).any(|member| name_of(member).is_some());
    (has_own_lines && has_bodies && !node.kind().ends_with("statement")).then_some(body)
}

fn kind_of(node: Node, has_name: bool, text: &str) -> ItemKind {
    let is_import = ["import", "include", "use_declaration", "using", "package", "extern_crate"]
        .iter()
        .any(|word| node.kind().contains(word));
    let is_required =
        node.child_by_field_name("value").is_some_and(|value| text[value.byte_range()].starts_with("require("));
    match () {
        () if is_import || is_required => ItemKind::Import,
        () if !has_name => ItemKind::Statement,
        () if body_of(node).is_some() => ItemKind::Function,
        () if node.child_by_field_name("body").is_some() || node.kind() == "type_spec" => ItemKind::Type,
        () => ItemKind::Binding,
    }
}
