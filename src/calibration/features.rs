//! What a combined calibrator reads from a row. Their names are stored in its file.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::sample::Evidence;
use crate::calibration::score::Score;
use crate::calibration::trace::Request;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// The log-odds of the calibrated score, where that is a probability. It spreads out the crowded ends.
    LogOdds,
    /// The least and the mean probability of the tokens that differ from the input.
    EditMin,
    EditMean,
    /// Their negative log-probability, and how far they fall behind the model's favourites.
    LogEditSurprise,
    LogRegret,
    /// The regret for each of the edit's tokens after its first. Any edit pays to leave the copy; a slip pays again.
    LogLaterRegret,
    /// The whole reply's negative log-probability, and that of the tokens that it only copies.
    LogSurprise,
    LogCopySurprise,
    /// That of a typical copied token, by the geometric mean. It is low in code that the model knows by heart.
    LogTypicalSurprise,
    /// The probability, summed over the reply, of tokens other than the chosen one and its rival. Guessing spreads it widely.
    LogSpread,
    LogEditSize,
    LogRemoved,
    LogAdded,
    /// The edit takes nothing out.
    IsInsertion,
    /// How many distinct words it brings in.
    LogNewWords,
    /// The reply's length over the input's, and how far that is from 1 either way.
    LogGrowth,
    LogResize,
    /// Of the words that the edit brings in or takes out, the share that the instruction names.
    AddsNamedWords,
    RemovesNamedWords,
    LogLength,
    /// Code that comes with much around it is harder to mend than a program that stands alone.
    LogPrompt,
    /// The prompt's tokens besides that code, up to [`FULL_SURROUNDINGS`]. They tell a project's bug from a short program's.
    Surroundings,
    /// Only stored calibrators read it.
    LogRank,
    /// A sample counts as the first candidate, since one draw is as good as the next.
    LogBranchRank,
    IsBranch,
    /// How far a branch's forced tokens fell short; 0 for a greedy answer.
    BranchMargin,
    /// Replies before this one that were no candidates.
    LogWasted,
    HasInstruction,
    /// The program is known to fail a test.
    HasFailure,
    IsSpan,
    BreaksSyntax,
    #[serde(untagged)]
    Score(Score),
}

/// About what a function's context and a test's failure take.
const FULL_SURROUNDINGS: usize = 800;
/// Engines round smaller surprises each in their own way.
const LEAST_SURPRISE: f64 = 1e-4;

const OF_EVERY_TOKEN: [Feature; 9] = [
    Feature::EditMin,
    Feature::EditMean,
    Feature::LogEditSurprise,
    Feature::LogRegret,
    Feature::LogLaterRegret,
    Feature::LogSurprise,
    Feature::LogCopySurprise,
    Feature::LogTypicalSurprise,
    Feature::LogSpread,
];

impl Feature {
    pub fn all() -> impl Iterator<Item = Self> {
        let others = [
            Self::LogOdds,
            Self::EditMin,
            Self::EditMean,
            Self::LogEditSurprise,
            Self::LogRegret,
            Self::LogLaterRegret,
            Self::LogSurprise,
            Self::LogCopySurprise,
            Self::LogTypicalSurprise,
            Self::LogSpread,
            Self::LogEditSize,
            Self::LogRemoved,
            Self::LogAdded,
            Self::IsInsertion,
            Self::LogNewWords,
            Self::LogGrowth,
            Self::LogResize,
            Self::AddsNamedWords,
            Self::RemovesNamedWords,
            Self::LogLength,
            Self::LogPrompt,
            Self::Surroundings,
            Self::LogBranchRank,
            Self::IsBranch,
            Self::BranchMargin,
            Self::LogWasted,
            Self::HasInstruction,
            Self::HasFailure,
            Self::IsSpan,
            Self::BreaksSyntax,
        ];
        Score::ALL.into_iter().map(Self::Score).chain(others)
    }

    /// Whether one edit has another value when more lines around it are asked for, where `calibrated` is the fit's score.
    pub fn depends_on_span(self, calibrated: Score) -> bool {
        match self {
            Self::LogOdds => Self::Score(calibrated).depends_on_span(calibrated),
            Self::Score(score) => ![Score::Min, Score::Given].contains(&score),
            Self::LogSurprise
            | Self::LogCopySurprise
            | Self::LogTypicalSurprise
            | Self::LogSpread
            | Self::LogGrowth
            | Self::LogResize
            | Self::LogLength
            | Self::LogPrompt
            | Self::Surroundings
            | Self::IsSpan => true,
            _ => false,
        }
    }

    /// Of those that a supplied edit's fit reads: 1 if it rises as a token gets likelier, −1 if it falls, and otherwise 0.
    pub fn response_to_likelihood(self) -> f64 {
        match self {
            Self::Score(Score::Min) | Self::LogOdds | Self::EditMin | Self::EditMean => 1.0,
            Self::LogEditSurprise | Self::LogRegret | Self::LogLaterRegret => -1.0,
            _ => 0.0,
        }
    }

    /// `None` if the row lacks it.
    pub fn of(self, evidence: &Evidence) -> Option<f64> {
        let Some(index) = OF_EVERY_TOKEN.iter().position(|&feature| feature == self) else {
            return self.compute(evidence);
        };
        // Every feature in `OF_EVERY_TOKEN` needs log-probabilities, and rows with only a score should not pay for the memory.
        evidence.trace.logprobs.as_ref()?;
        evidence.token_features.get_or_init(|| OF_EVERY_TOKEN.map(|feature| feature.compute(evidence)).into())[index]
    }

    fn compute(self, evidence: &Evidence) -> Option<f64> {
        let Evidence { trace, scores, score, .. } = evidence;
        let edited = || {
            let (edit, logprobs) = trace.edit.as_ref().zip(trace.logprobs.as_ref())?;
            let probabilities: Vec<f64> =
                edit.tokens.iter().filter_map(|&index| Some(logprobs.get(index)?.exp())).collect();
            // An edit that only cuts the end off has no token of its own.
            Some(if probabilities.is_empty() { vec![logprobs.last()?.exp()] } else { probabilities })
        };
        let surprises = |left_out: &[usize]| {
            let left_out: HashSet<&usize> = left_out.iter().collect();
            let kept = trace.logprobs.as_ref()?.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
            Some(kept.map(|(_, logprob)| -logprob).collect::<Vec<f64>>())
        };
        let log_surprise = |left_out: &[usize]| Some(surprises(left_out)?.iter().sum::<f64>().clamp(1e-3, 1e9).ln());
        let regret = |tokens: &[usize]| {
            let (own, rivals) = trace.logprobs.as_ref().zip(trace.rival_logprobs.as_ref())?;
            let lag = |&index: &usize| Some((f64::from(*rivals.get(index)?) - own.get(index)?).max(0.0));
            Some(tokens.iter().filter_map(lag).sum::<f64>())
        };
        let prompt_tokens = trace.prompt_tokens.filter(|&count| count > 0);
        let edit = trace.edit.as_ref();
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        match self {
            Self::LogEditSurprise => Some(edited()?.iter().map(|own| -own.ln()).sum::<f64>().clamp(1e-3, 1e9).ln()),
            Self::LogRegret => regret(&edit?.tokens).map(f64::ln_1p),
            Self::LogLaterRegret => {
                let later = edit?.tokens.get(1..).unwrap_or_default();
                Some((regret(later)? / later.len().max(1) as f64).ln_1p())
            }
            Self::IsInsertion => Some((edit?.removed_tokens == 0).into()),
            Self::LogNewWords => edit?.words.map(|words| (words.added as f64).ln_1p()),
            Self::LogAdded => Some((edit?.added_tokens as f64).ln_1p()),
            Self::LogPrompt => prompt_tokens.map(|count| (count as f64).ln()),
            Self::Surroundings => Some(prompt_tokens?.saturating_sub(edit?.input_tokens).min(FULL_SURROUNDINGS) as f64),
            Self::LogSurprise => log_surprise(&[]),
            Self::LogCopySurprise => log_surprise(&edit?.tokens),
            Self::LogTypicalSurprise => {
                let copied = surprises(&edit?.tokens)?;
                let logs = copied.iter().map(|surprise| surprise.clamp(LEAST_SURPRISE, 1e9).ln());
                Some(logs.sum::<f64>() / copied.len().max(1) as f64)
            }
            Self::LogSpread => {
                let pairs = trace.logprobs.as_ref()?.iter().zip(trace.rival_logprobs.as_ref()?);
                let rest = pairs.map(|(own, &rival)| (1.0 - own.exp() - f64::from(rival).exp()).max(0.0));
                Some((rest.sum::<f64>() + 1e-3).ln())
            }
            Self::LogGrowth => {
                Some((trace.logprobs.as_ref()?.len() as f64).ln_1p() - (edit?.input_tokens as f64).ln_1p())
            }
            Self::LogResize => Self::LogGrowth.of(evidence).map(f64::abs),
            Self::LogWasted => {
                let earlier = trace.branch.map_or(0, |branch| branch.attempt);
                Some((earlier.saturating_sub(trace.rank?.saturating_sub(1)) as f64).ln_1p())
            }
            Self::LogRemoved => Some((edit?.removed_tokens as f64).ln_1p()),
            Self::AddsNamedWords => edit?.words.map(|words| share(words.added_named, words.added)),
            Self::RemovesNamedWords => edit?.words.map(|words| share(words.removed_named, words.removed)),
            Self::Score(name) => scores.get(name),
            Self::LogOdds => (0.0..=1.0).contains(score).then(|| ((score + 1e-9) / (1.0 - score + 1e-9)).ln()),
            Self::EditMin => edited().map(|probabilities| probabilities.into_iter().fold(1.0, f64::min)),
            Self::EditMean => {
                edited().map(|probabilities| probabilities.iter().sum::<f64>() / probabilities.len() as f64)
            }
            Self::LogEditSize => {
                trace.edit.as_ref().map(|edit| (edit.added_tokens as f64 + edit.removed_tokens as f64).ln_1p())
            }
            Self::LogLength => trace.logprobs.as_ref().map(|logprobs| (logprobs.len() as f64).ln()),
            Self::LogRank => trace.rank.map(|rank| (rank as f64).ln_1p()),
            Self::LogBranchRank if trace.temperature.is_some() => trace.rank.map(|_| 1.0_f64.ln_1p()),
            Self::LogBranchRank => Self::LogRank.of(evidence),
            Self::IsBranch => Some(trace.branch.is_some().into()),
            Self::BranchMargin => Some(trace.branch.map_or(0.0, |branch| branch.margin.into())),
            Self::HasInstruction => Some((trace.request != Some(Request::NoInstruction)).into()),
            Self::HasFailure => Some(matches!(trace.request, Some(Request::Failure | Request::FailureInLines)).into()),
            Self::IsSpan => Some(matches!(trace.request, Some(Request::Lines | Request::FailureInLines)).into()),
            Self::BreaksSyntax => Some(trace.breaks_syntax().into()),
        }
    }
}
