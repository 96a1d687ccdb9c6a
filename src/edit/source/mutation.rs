//! Small changes of a program's meaning, for planting a bug.

use std::ops::Range;

use super::Language;

const SWAPS: [[&str; 2]; 10] = [
    ["<", "<="],
    [">", ">="],
    ["==", "!="],
    ["===", "!=="],
    ["+", "-"],
    ["+=", "-="],
    ["and", "or"],
    ["&&", "||"],
    ["True", "False"],
    ["true", "false"],
];
/// Elsewhere those signs are brackets or belong to types.
const OPERATIONS: [&str; 5] = ["binary", "comparison", "boolean", "assignment", "unary"];

/// `code` with one operator, truth value or whole number changed, for each of them on a line that `is_wanted`, from 0.
pub fn mutations(
    language: &Language,
    code: &str,
    lines: Range<usize>,
    is_wanted: impl Fn(usize) -> bool,
) -> Vec<String> {
    let Some(tree) = language.parse(code, &|| false) else { return Vec::new() };
    let mut mutants = Vec::new();
    let mut pending = vec![(tree.root_node(), "")];
    while let Some((node, parent)) = pending.pop() {
        let (first, last) = (node.start_position().row, node.end_position().row);
        if last < lines.start
            || lines.end <= first
            || node.kind().contains("string")
            || node.kind().ends_with("comment")
        {
            continue;
        } else if node.child_count() > 0 {
            pending.extend(node.children(&mut node.walk()).map(|child| (child, node.kind())));
            continue;
        }
        let text = &code[node.byte_range()];
        let may_swap = text.eq_ignore_ascii_case("true")
            || text.eq_ignore_ascii_case("false")
            || OPERATIONS.iter().any(|kind| parent.contains(kind));
        let pair = SWAPS.iter().find(|pair| may_swap && pair.contains(&text));
        let swapped = pair.map(|pair| pair[usize::from(pair[0] == text)].to_owned());
        let other = swapped.or_else(|| text.parse::<u32>().ok().map(|number| (u64::from(number) + 1).to_string()));
        let mutant = |other: String| [&code[..node.start_byte()], &other, &code[node.end_byte()..]].concat();
        mutants.extend(other.filter(|_| is_wanted(first)).map(mutant));
    }
    mutants
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mutant_changes_one_thing_that_runs() {
        let code = "fn f(a: Vec<u8>) -> bool {\n    // 1 < 2\n    a.len() < 2 && g(\"3\", true)\n}\nconst N: u8 = 4;\n";
        let mut lines: Vec<String> = mutations(&Language::named("rust"), code, 0..4, |_| true)
            .iter()
            .flat_map(|mutant| mutant.lines().filter(|line| !code.contains(line)).map(|line| line.trim().to_owned()))
            .collect();
        lines.sort();
        let expected = [
            "a.len() < 2 && g(\"3\", false)",
            "a.len() < 2 || g(\"3\", true)",
            "a.len() < 3 && g(\"3\", true)",
            "a.len() <= 2 && g(\"3\", true)",
        ];
        assert_eq!(lines, expected);
    }
}
