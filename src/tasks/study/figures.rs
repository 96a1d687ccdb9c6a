//! A study's figures: the funnel, each arm's results on each set of programs, and the paired comparisons.

use std::collections::BTreeMap;

use serde::Serialize;

use super::options::Split;
use super::record::Stage;
use super::replay::{Cost, Course};
use super::statistics;
use crate::search::Worth;
use crate::tasks::repair::Strategy;
use crate::tasks::repair::strategy::Aim;

/// One program, with a course for each arm.
pub struct Entrant<'a> {
    pub dataset: &'a str,
    pub stage: Stage,
    pub courses: Vec<Course>,
}

/// What a study found. It prints as tables, and serialises to the fields of `report.json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Study {
    pub(super) model: String,
    pub(super) split: Split,
    pub(super) attempts: usize,
    pub(super) seconds: Option<f64>,
    /// For each data set, how many programs end at each stage.
    pub(super) funnel: BTreeMap<String, BTreeMap<Stage, usize>>,
    pub(super) populations: Vec<Population>,
    pub(super) comparisons: Vec<Comparison>,
    pub(super) warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Population {
    pub name: String,
    pub programs: usize,
    pub arms: Vec<ArmFigures>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ArmFigures {
    pub arm: String,
    /// The first candidate to pass the visible tests passes the hidden ones too.
    pub fixed: usize,
    pub share_interval: Option<[f64; 2]>,
    /// It fails them.
    pub overfitted: usize,
    pub replies: usize,
    /// Shares of the replies.
    pub unchanged: f64,
    pub repeated: f64,
    pub unparsable: f64,
    pub incomplete: f64,
    /// Means over all programs, fixed or not.
    pub mean_attempts: f64,
    pub mean_tokens: f64,
    pub mean_seconds: f64,
    /// What each fix took, ascending: the Nth value is where the curve reaches N.
    pub fixes_by_attempts: Vec<f64>,
    pub fixes_by_tokens: Vec<f64>,
    pub fixes_by_seconds: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    pub programs: usize,
    pub only_first: usize,
    pub only_second: usize,
    /// Of the programs that each fixed.
    pub ratio: Option<f64>,
    pub ratio_interval: Option<[f64; 2]>,
    pub p: f64,
    /// Corrected for all the comparisons of this study.
    pub p_holm: f64,
}

pub fn funnel(entrants: &[Entrant]) -> BTreeMap<String, BTreeMap<Stage, usize>> {
    let mut funnel = BTreeMap::<_, BTreeMap<_, _>>::new();
    entrants.iter().for_each(|one| *funnel.entry(one.dataset.into()).or_default().entry(one.stage).or_default() += 1);
    funnel
}

pub fn populations(entrants: &[Entrant], arms: &[Strategy]) -> Vec<Population> {
    let population = |name: &str, aim: Option<Aim>, is_member: &dyn Fn(&Entrant) -> bool| {
        let members: Vec<_> = entrants.iter().filter(|one| one.stage.fails_visibly() && is_member(one)).collect();
        let shown = arms.iter().enumerate().filter(|(_, arm)| arm.aim().is_none() || arm.aim() == aim);
        let courses = |index: usize| members.iter().map(|one| &one.courses[index]).collect::<Vec<_>>();
        let arms = shown.map(|(index, arm)| ArmFigures::new(arm, &courses(index))).collect();
        Population { name: name.into(), programs: members.len(), arms }
    };
    let mut populations = vec![population("all that fail a visible test", None, &|_| true)];
    for (name, aim) in [("localizable", Aim::Coverage), ("localizable by claims", Aim::Claims)] {
        let aimed = arms.iter().position(|arm| arm.aim() == Some(aim));
        populations.extend(aimed.map(|arm| population(name, Some(aim), &|one| one.courses[arm].took_part)));
    }
    let datasets = funnel(entrants);
    for name in datasets.keys().filter(|_| datasets.len() > 1) {
        populations.push(population(name, None, &|one| one.dataset == name));
    }
    populations.retain(|population| population.programs > 0 && !population.arms.is_empty());
    populations
}

/// Each pair of arms, on the programs to which both apply.
pub fn comparisons(entrants: &[Entrant], arms: &[Strategy]) -> Vec<Comparison> {
    let compare = |(a, b): (usize, usize)| {
        let applies = |arm: usize, one: &Entrant| arms[arm].aim().is_none() || one.courses[arm].took_part;
        let shared = entrants.iter().filter(|one| one.stage.fails_visibly() && applies(a, one) && applies(b, one));
        let fixed: Vec<_> = shared.map(|one| (one.courses[a].is_fixed(), one.courses[b].is_fixed())).collect();
        let count = |pair| fixed.iter().filter(|&&own| own == pair).count();
        let both = count((true, true));
        let only_first = count((true, false));
        let only_second = count((false, true));
        (!fixed.is_empty()).then(|| Comparison {
            first: arms[a].to_string(),
            second: arms[b].to_string(),
            programs: fixed.len(),
            only_first,
            only_second,
            ratio: Some((both + only_first) as f64 / (both + only_second) as f64).filter(|ratio| ratio.is_finite()),
            ratio_interval: statistics::ratio_interval(&fixed),
            p: statistics::mcnemar(only_first, only_second),
            p_holm: 1.0,
        })
    };
    let mut all: Vec<_> = (0..arms.len()).flat_map(|a| (0..a).map(move |b| (a, b))).filter_map(compare).collect();
    let corrected = statistics::holm(&all.iter().map(|one| one.p).collect::<Vec<_>>());
    all.iter_mut().zip(corrected).for_each(|(one, p)| one.p_holm = p);
    all
}

impl ArmFigures {
    fn new(arm: &Strategy, courses: &[&Course]) -> Self {
        let worths: Vec<Worth> = courses.iter().flat_map(|course| course.worths.clone()).collect();
        let share = |worth| worths.iter().filter(|&&own| own == worth).count() as f64 / worths.len().max(1) as f64;
        let measures: [fn(&Cost) -> f64; 3] =
            [|cost| cost.attempts as f64, |cost| cost.tokens as f64, |cost| cost.seconds];
        let [mean_attempts, mean_tokens, mean_seconds] = measures
            .map(|measure| courses.iter().map(|course| measure(&course.cost)).sum::<f64>() / courses.len() as f64);
        let [fixes_by_attempts, fixes_by_tokens, fixes_by_seconds] = measures.map(|measure| {
            let fixed = courses.iter().filter(|course| course.is_fixed());
            let mut costs: Vec<f64> = fixed.map(|course| (measure(&course.cost) * 1000.0).round() / 1000.0).collect();
            costs.sort_by(f64::total_cmp);
            costs
        });
        Self {
            arm: arm.to_string(),
            fixed: fixes_by_attempts.len(),
            share_interval: statistics::ratio_interval(
                &courses.iter().map(|one| (one.is_fixed(), true)).collect::<Vec<_>>(),
            ),
            overfitted: courses.iter().filter(|course| course.correct == Some(false)).count(),
            replies: worths.len(),
            unchanged: share(Worth::Unchanged),
            repeated: share(Worth::Repeated),
            unparsable: share(Worth::Unparsable),
            incomplete: share(Worth::Incomplete),
            mean_attempts,
            mean_tokens,
            mean_seconds,
            fixes_by_attempts,
            fixes_by_tokens,
            fixes_by_seconds,
        }
    }
}
