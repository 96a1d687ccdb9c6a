//! A revision for a person to read: the diff, the confidence and the doubtful tokens.

use calibrev::{Backing, Confidence, Decision, Label, Outcome, ReviewTests, Revision, Status, Token};
use console::{Style, style};

use super::output::inert;

const DOUBTFUL_TOKENS: usize = 5;

pub fn render(outcome: &Outcome, all_tokens: bool) -> String {
    let count = outcome.revisions.len();
    let sections = (1..).zip(&outcome.revisions).flat_map(|(number, revision)| {
        let heading = if count > 1 {
            style(format!("Revision {number} of {count}")).reverse().to_string()
        } else {
            String::new()
        };
        [
            heading,
            diff(&revision.diff),
            judgement(revision, Stage::Proposed { task: &outcome.task }),
            tokens(revision, all_tokens),
        ]
    });
    sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn diff(diff: &str) -> String {
    let mut is_header = true;
    let line = |line: &str| {
        is_header = line.starts_with("diff --git ") || (is_header && !line.starts_with("@@"));
        let colour = match line.chars().next() {
            _ if is_header => Style::new().bold(),
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        colour.apply_to(inert(line)).to_string()
    };
    diff.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Whether tests have run on a revision. If so, it is shown without a decision, since the tests have decided.
pub enum Stage<'a> {
    Proposed { task: &'a str },
    Tested,
}

pub fn judgement(revision: &Revision, stage: Stage) -> String {
    let mut lines = match (revision.confidence, revision.decision, &revision.calibrator) {
        (Some(confidence), Some(decision), Some(calibrator)) => {
            let event = match (calibrator.label, &stage) {
                (Label::ChecksPassed, Stage::Proposed { task: "vulnerability" }) => {
                    "it passes its security check, which does not make it safe"
                }
                (Label::ChecksPassed, _) => "it passes its checks",
                (Label::ExactMatch, _) => "it is exactly the intended edit",
                (Label::EditProgress, _) => "it comes closer to the intended edit",
                _ => "it is correct",
            };
            let basis = match (decision, calibrator.certified) {
                (Decision::Accept, true) => " (by a certified threshold)",
                (Decision::Accept, false) => " (by a cut-off that is not certified)",
                _ => "",
            };
            let bold = |confidence: Confidence| style(percent(confidence.probability())).bold();
            let (stated, range_heading) = match (&stage, revision.confidence_after_tests) {
                (Stage::Proposed { .. }, _) => (format!("Confidence  {} that {event}", bold(confidence)), "Range"),
                (Stage::Tested, None) => {
                    (format!("Confidence  {} that {event}, before any test ran", bold(confidence)), "Range")
                }
                (Stage::Tested, Some(after)) => (
                    format!(
                        "Confidence  {} that it is right, now that it has passed\nBeforehand  {} that {event}",
                        bold(after),
                        percent(confidence.probability())
                    ),
                    "  its range",
                ),
            };
            let decided = matches!(stage, Stage::Proposed { .. }).then(|| format!("Decision    {decision}{basis}"));
            let route = if calibrator.route == "global" { String::new() } else { format!(" ({})", calibrator.route) };
            let named = format!("Calibrator  {}{route}", inert(&calibrator.name));
            [Some(stated), range(range_heading, &revision.backing), decided, Some(named)]
                .into_iter()
                .flatten()
                .collect()
        }
        _ if revision.status == Status::NoEdit => vec!["Confidence  none: the reply is no edit".into()],
        _ if revision.status == Status::Changed && revision.tokens.is_empty() => {
            vec!["Confidence  none: there are no scores".into()]
        }
        _ if revision.status == Status::Changed => vec!["Confidence  none: there is no calibrator".into()],
        _ => vec![format!("Confidence  none: the revision is {}", revision.status)],
    };
    if let Some(token) = revision.branch.and_then(|branch| revision.tokens.get(branch.token)) {
        lines
            .push(format!("Branch      it leaves the model's first answer, taking a runner-up on line {}", token.line));
    }
    lines.join("\n")
}

pub fn range(heading: &str, backing: &Backing) -> Option<String> {
    let [low, high] = backing.range?.map(percent);
    Some(match backing.verdicts {
        0 => format!("{heading:12}{low} to {high}: wide, since no verdict here backs it yet; see `calibrev learn`"),
        1 => format!("{heading:12}{low} to {high}, from only 1 verdict here"),
        few if backing.is_thin() => format!("{heading:12}{low} to {high}, from only {few} verdicts here"),
        many => format!("{heading:12}{low} to {high}, from {many} verdicts here"),
    })
}

pub fn tests(tests: &ReviewTests) -> String {
    let failure = tests.failure.iter().flat_map(|failure| failure.lines());
    format!(
        "Tests       {}{}",
        tests.result,
        failure.map(|line| format!("\n            {}", inert(line))).collect::<String>()
    )
}

/// A probability in whole percent, never rounded to 0% or 100%.
pub fn percent(probability: f64) -> String {
    match (100.0 * probability).round() {
        ..1.0 => "under 1%".into(),
        100.0.. => "over 99%".into(),
        rounded => format!("{rounded}%"),
    }
}

fn tokens(revision: &Revision, all: bool) -> String {
    if revision.tokens.is_empty() {
        return String::new();
    }
    let mut tokens: Vec<&Token> = revision.tokens.iter().collect();
    if !all {
        tokens.sort_by(|a, b| a.logprob.total_cmp(&b.logprob));
        tokens.truncate(DOUBTFUL_TOKENS);
    }
    let width = tokens.iter().map(|token| format!("{:?}", token.text).chars().count()).max().unwrap_or(0);
    let row = |token: &&Token| {
        let text = format!("{:?}", token.text);
        let probability = token.logprob.exp();
        let rival_probability = token.rival_logprob.exp();
        let rival = format!("  against {rival_probability:.2}  {:?}", token.rival);
        format!(
            "\n  line {:<4} {probability:.2}  {text:width$}{}",
            token.line,
            if rival_probability.is_nan() { "" } else { &rival }
        )
    };
    let heading = if all {
        "Tokens, with the model's own probabilities:"
    } else {
        "Least sure tokens, with the model's own probabilities:"
    };
    heading.to_owned() + &tokens.iter().map(row).collect::<String>()
}
