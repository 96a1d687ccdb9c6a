//! Cases that ask for more than a plain revision, so that a calibrator can be fitted on what a repair loop sends.

use serde::{Deserialize, Serialize};

use crate::edit::Case;
use crate::edit::instruction::REPAIR;
use crate::support::error::{Error, Result};
use crate::verify::{Checked, failure};

/// Fields of a case that only jobs read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Staging {
    /// Tell the model how the case's `tests` fail, as `repair` does.
    show_failure: Option<bool>,
    /// Repair what the model itself writes from the specification, in place of the function's body.
    own_solution: Option<bool>,
    /// The one that is written afresh.
    pub function: Option<String>,
}

impl Staging {
    pub fn in_function(function: &str, shows_failure: bool) -> Self {
        Self { show_failure: Some(shows_failure), own_solution: None, function: Some(function.into()) }
    }

    pub fn runs_tests(&self) -> bool {
        self.shows_failure() || self.takes_own_solution()
    }

    pub fn takes_own_solution(&self) -> bool {
        self.own_solution == Some(true)
    }

    /// Many data sets name a function for every case, and a plain revision does not depend on it.
    pub fn forget_unused_function(&mut self) {
        self.function = self.function.take().filter(|_| self.takes_own_solution());
    }

    fn shows_failure(&self) -> bool {
        self.show_failure == Some(true)
    }

    pub fn validate(&self, case: &Case) -> Result<(), &'static str> {
        if self.runs_tests() && case.task() != REPAIR {
            return Err("`show_failure` and `own_solution` are for the task `repair`");
        }
        if self.runs_tests() && self.tests(case).is_none() {
            return Err("`show_failure` and `own_solution` need `tests`; the model is never shown `hidden_tests`");
        }
        if self.takes_own_solution() && (case.lines.is_some() || case.revision.is_some()) {
            return Err("`own_solution` replaces the code, so the case cannot have `lines` or a `revision`");
        }
        Ok(())
    }

    /// `checked` is the run of the case's code.
    pub fn stage(&self, case: Case, checked: &Checked) -> Result<Case> {
        if checked.passed() {
            return Err(Error::Input("the code passes its tests, so there is nothing to repair".into()));
        }
        if !self.shows_failure() {
            return Ok(case);
        }
        let instruction = case.with_failure(&failure::summary(checked), None)?.instruction;
        Ok(Case { instruction, ..case })
    }

    /// Those that the code must fail.
    pub fn tests<'a>(&self, case: &'a Case) -> Option<&'a str> {
        if self.shows_failure() { case.visible_tests() } else { case.labelling_tests() }
    }
}
