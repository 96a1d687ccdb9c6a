//! Cases that ask for more than a plain revision, so that a calibrator can be fitted on what a repair loop sends.

use serde::{Deserialize, Serialize};

use crate::search::attempt::bug::Bug;
use crate::search::attempt::failure;
use crate::search::{Ask, Case, REPAIR};
use crate::support::error::{Error, Result};
use crate::verify::{Suite, Tester};

/// Fields of a case that only `run` reads.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Staging {
    /// Tell the model how the case's `tests` fail, as `repair` does.
    show_failure: Option<bool>,
    /// Repair what the model itself writes from the specification, in place of the function's body.
    own_solution: Option<bool>,
}

impl Staging {
    pub fn runs_tests(self) -> bool {
        self.shows_failure() || self.takes_own_solution()
    }

    pub fn takes_own_solution(self) -> bool {
        self.own_solution == Some(true)
    }

    fn shows_failure(self) -> bool {
        self.show_failure == Some(true)
    }

    pub fn validate(self, case: &Case) -> Result<(), &'static str> {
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

    /// The case as the model gets it, once its code is the one to repair.
    pub fn stage(self, case: Case, tester: Option<&Tester>) -> Result<(Case, Ask)> {
        let staged = self.tests(&case).zip(tester).filter(|_| self.runs_tests());
        let Some((tests, tester)) = staged else { return Ok((case, Ask::Revise)) };
        let checked = Suite::new(tester, &case.language(), &case.code, tests)?.test_original()?;
        if checked.passed() {
            return Err(Error::Input("the code passes its tests, so there is nothing to repair".into()));
        }
        if !self.shows_failure() {
            return Ok((case, Ask::Revise));
        }
        let (Case { instruction, .. }, ask) = Bug::new(&case, None).revision(&failure::summary(&checked), None)?;
        Ok((Case { instruction, ..case }, ask))
    }

    /// Those that the code must fail.
    fn tests(self, case: &Case) -> Option<&str> {
        if self.shows_failure() { case.visible_tests() } else { case.labelling_tests() }
    }
}
