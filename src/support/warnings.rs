//! Lists of warnings.

/// Each warning once, in order.
pub fn distinct<'a>(warnings: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    warnings.filter(|warning| seen.insert(*warning)).cloned().collect()
}
