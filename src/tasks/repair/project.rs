//! A repair that is given no file: it ranks the project's functions, and shares its budget among the best.

use std::time::Instant;

use super::attempts::Attempts;
use super::options::RepairOptions;
use super::outcome::{Attempt, Repair, RepairStatus};
use crate::edit::{Case, diff};
use crate::search::Searcher;
use crate::support::error::Result;
use crate::tasks::places::Survey;
use crate::verify::{Project, Screen};

/// Each place costs the reading of a prompt.
const MOST_PLACES: usize = 5;
/// A place may take this much of the time that is left, unless it is the last. An even share might not see one reply end.
const SHARE_OF_TIME: f64 = 2.0 / 3.0;

pub fn repair_project(
    searcher: &Searcher,
    instruction: Option<&str>,
    options: &RepairOptions,
    mut observe: impl FnMut(&Attempt),
) -> Result<Repair> {
    let Survey { checkout, checked, places } =
        Survey::take(&options.test, instruction.unwrap_or_default(), &options.of_project())?;
    let mut attempts = Attempts::new(searcher, options.strategy, &checked, &mut observe);
    attempts.repair.warnings = places.warnings;
    let best: Vec<_> = places.functions.iter().take(MOST_PLACES).collect();
    let Some((first_file, first_text)) = best.first().map(|place| &place.source) else {
        let lost = "the failure points to no function outside the tests; name the file to repair";
        attempts.repair.warnings.extend((!checked.passed()).then(|| lost.into()));
        return Ok(attempts.finish());
    };
    let checkout = checkout.editing(best.iter().map(|place| place.source.0.as_path()))?;
    let screen = Screen::new(&Project::within(&checkout, first_file, first_text, &options.test), &checked)?;

    let start = Instant::now();
    let scores: Vec<f64> = best.iter().map(|place| place.score).collect();
    for (index, place) in best.iter().enumerate() {
        let (file, text) = &place.source;
        let attempts_left = options.attempts.saturating_sub(attempts.repair.attempts.len());
        let time_left = options.time_limit.map(|limit| limit.saturating_sub(start.elapsed()));
        if attempts_left == 0 || time_left.is_some_and(|time| time.is_zero()) {
            break;
        }
        let share = share_of_first(&scores[index..], attempts_left);
        let time_limit = time_left.map(|time| if share < attempts_left { time.mul_f64(SHARE_OF_TIME) } else { time });
        let own = RepairOptions { attempts: share, time_limit, ..options.clone() };
        let instruction = instruction.map(String::from);
        let case = Case { instruction, lines: Some(place.lines), ..Case::of_file(&place.file, &**text) };
        let project = Project::within(&checkout, file, text, &options.test);
        attempts.repair.places.push((*place).clone());
        match attempts.make(&case, Some(place), &project, &screen, &own) {
            Err(error) if error.concerns_one_case() => {
                attempts
                    .repair
                    .warnings
                    .push(format!("`{}` in {} was passed over: {error}", place.function, place.file));
            }
            made => made?,
        }
        if let Some(fix) = &mut attempts.repair.fix {
            fix.diff = diff::for_git(&checkout.root.name_for_git(file), text, &fix.text);
            attempts.repair.file = Some(place.file.clone());
            attempts.repair.function = Some(place.function.clone());
        }
        if attempts.repair.status != RepairStatus::NotFixed {
            break;
        }
    }
    Ok(attempts.finish())
}

/// How many of the attempts go to the first of these places, which is the best.
///
/// Each goes to the place with the highest score for its 1st, 3rd, 5th… part, since later candidates pass less often.
fn share_of_first(scores: &[f64], attempts: usize) -> usize {
    let mut shares = vec![0; scores.len()];
    for _ in 0..attempts {
        let claim = |place: &usize| scores[*place] / f64::from(2 * shares[*place] + 1);
        let next = (0..scores.len()).rev().max_by(|one, other| claim(one).total_cmp(&claim(other)));
        shares[next.unwrap_or_default()] += 1;
    }
    shares[0] as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clear_favourite_gets_most_attempts_and_equals_share_them() {
        assert_eq!(share_of_first(&[0.9, 0.1], 8), 7);
        assert_eq!(share_of_first(&[0.25; 4], 8), 2);
        assert_eq!(share_of_first(&[0.25; 4], 1), 1);
        assert_eq!(share_of_first(&[0.01], 3), 3);
    }
}
