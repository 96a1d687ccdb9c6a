//! The calibrators that are compiled in.

use std::sync::LazyLock;

use super::Calibrator;

macro_rules! texts {
    ($($name:literal,)*) => { [$(include_str!(concat!("../../calibrators/", $name, ".json"))),*] };
}

static SHIPPED: LazyLock<Vec<Calibrator>> = LazyLock::new(|| {
    // A request gets the first that fits it, so a task's main label comes before its others.
    let texts = texts![
        "smollm2-1.7b-instruct-repair",
        "smollm2-1.7b-instruct-repair-exact_match",
        "smollm2-1.7b-instruct-refinement",
        "smollm2-1.7b-instruct-refinement-edit_progress",
        "smollm2-1.7b-instruct-vulnerability",
        "smollm2-1.7b-instruct-supplied-repair",
        "smollm2-360m-instruct-repair",
        "smollm2-360m-instruct-repair-exact_match",
        "smollm2-360m-instruct-refinement",
        "smollm2-360m-instruct-refinement-edit_progress",
        "smollm2-360m-instruct-vulnerability",
        "smollm2-360m-instruct-supplied-repair",
        "smollm3-3b-repair",
        "smollm3-3b-repair-exact_match",
        "smollm3-3b-refinement",
        "smollm3-3b-refinement-edit_progress",
        "smollm3-3b-vulnerability",
        "smollm3-3b-supplied-repair",
        "any-model-repair",
        "any-model-refinement",
        "any-model-vulnerability",
        "any-model-supplied-repair",
    ];
    texts.map(|text| Calibrator::parse(text).expect("compiled-in calibrators are valid")).into()
});

impl Calibrator {
    /// The compiled-in ones. Without [`Options::calibrator`](crate::Options::calibrator), a request gets the first that fits it.
    pub fn shipped() -> &'static [Self] {
        &SHIPPED
    }

    /// The first shipped one of this name, which may leave out the label at its end.
    pub(crate) fn shipped_as(name: &str) -> Option<&'static Self> {
        SHIPPED
            .iter()
            .find(|one| one.name() == name || one.name() == format!("{name}-{}", one.cross_validation().label))
    }
}
