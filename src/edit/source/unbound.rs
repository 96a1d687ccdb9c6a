//! The names that a Python file reads and nowhere binds. Scopes are not told apart.

use std::collections::BTreeSet;

use super::Language;

const BUILT_IN: &str = "abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile \
    complex delattr dict dir divmod enumerate eval exec filter float format frozenset getattr globals hasattr hash help hex id \
    input int isinstance issubclass iter len list locals map max memoryview min next object oct open ord pow print property \
    range repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip \
    Ellipsis GeneratorExit KeyboardInterrupt NotImplemented StopAsyncIteration StopIteration SystemExit";
/// Those of the other built-in names.
const BUILT_IN_ENDINGS: [&str; 4] = ["Error", "Exception", "Warning", "__"];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Reads,
    Binds,
    Neither,
}

pub fn unbound_names(python: &str) -> BTreeSet<&str> {
    let Some(tree) = Language::named("python").parse(python, &|| false) else { return BTreeSet::new() };
    let (mut read, mut bound) = (BTreeSet::new(), BTreeSet::from_iter(BUILT_IN.split(' ')));
    let mut pending = vec![(tree.root_node(), Role::Reads)];
    while let Some((node, role)) = pending.pop() {
        if node.kind() == "identifier" && role != Role::Neither {
            if role == Role::Binds { &mut bound } else { &mut read }.insert(&python[node.byte_range()]);
        }
        for (index, child) in (0..).zip(node.children(&mut node.walk())) {
            pending.push((child, role_of(node.kind(), node.field_name_for_child(index)).unwrap_or(role)));
        }
    }
    let is_built_in = |name: &str| BUILT_IN_ENDINGS.iter().any(|ending| name.ends_with(ending));
    read.difference(&bound).copied().filter(|name| !is_built_in(name)).collect()
}

/// That of the child in a node's `field`. `None` if it is the node's own.
fn role_of(kind: &str, field: Option<&str>) -> Option<Role> {
    Some(match (kind, field.unwrap_or_default()) {
        ("attribute", "attribute") | ("keyword_argument" | "aliased_import", "name") | (_, "module_name") => {
            Role::Neither
        }
        ("attribute" | "subscript", _) | (_, "value" | "type") => Role::Reads,
        ("assignment" | "for_statement" | "for_in_clause", "left") | (_, "name" | "alias" | "parameters") => {
            Role::Binds
        }
        ("case_pattern" | "type_parameter", _) => Role::Binds,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_bind_a_name_counts_and_no_other() {
        let code = "import a.b, c as d\nfrom e import f\n\nclass G:\n    def h(i, j: u1 = u2, *k, **l):\n        m, n = u3[i].x = 0\n        \
            with open(j, mode=k) as o:\n            for p in [q for q in l if (r := q)]:\n                print(a, d, f, G, h, m, n, o, p, r, c, e)\n        \
            try:\n            u4.y(f'{u5}', lambda s: s, 'z')\n        except KeyError as t:\n            return t\n";
        assert_eq!(unbound_names(code), BTreeSet::from(["c", "e", "u1", "u2", "u3", "u4", "u5"]));
    }
}
