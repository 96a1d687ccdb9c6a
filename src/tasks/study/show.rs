//! A study for people: one set of tables, as text and as a page with the curves.

use std::fmt;
use std::path::Path;

use plotters::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::figures::{ArmFigures, Comparison, Population, Study};
use super::record::Stage;
use crate::support::error::Result;
use crate::support::html::{self, chart};

/// Its first row is the header.
#[derive(Serialize)]
struct Table {
    title: String,
    rows: Vec<Vec<String>>,
}

impl Table {
    fn new(title: impl Into<String>, header: &str, rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self {
            title: title.into(),
            rows: [header.split('|').map(Into::into).collect()].into_iter().chain(rows).collect(),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "\n\n{}", self.title)?;
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &self.rows {
            write!(formatter, "\n  {:1$}", row[0], width(0))?;
            (1..row.len()).try_for_each(|column| write!(formatter, "  {:>1$}", row[column], width(column)))?;
        }
        Ok(())
    }
}

impl fmt::Display for Study {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.heading(), self.funnel_table())?;
        self.populations.iter().try_for_each(|population| population_table(population).fmt(formatter))?;
        self.comparison_table().map_or(Ok(()), |table| table.fmt(formatter))
    }
}

impl Study {
    /// Programs that could not be used, and other reasons to doubt the figures.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn save_page(&self, path: &Path) -> Result<()> {
        let content = json!({
            "model": self.model,
            "heading": self.heading(),
            "warnings": self.warnings,
            "funnel": self.funnel_table(),
            "populations": self.populations.iter().map(|population| self.section(population)).collect::<Value>(),
            "comparisons": self.comparison_table(),
        });
        html::save(path, include_str!("page.html"), &content)
    }

    fn heading(&self) -> String {
        let time = self.seconds.map_or(String::new(), |seconds| format!(" and {seconds} s"));
        let split = crate::calibration::trace::stored_name(self.split);
        format!(
            "{}, with up to {} attempts{time} for each arm on each program. Groups: {split}.",
            self.model, self.attempts
        )
    }

    fn funnel_table(&self) -> Table {
        let stages =
            [Stage::Unusable, Stage::NotBroken, Stage::NoVisibleFailure, Stage::NoUsableSpan, Stage::Localizable];
        let rows = self.funnel.iter().map(|(name, counts)| {
            let counts =
                [counts.values().sum()].into_iter().chain(stages.map(|stage| counts.get(&stage).copied().unwrap_or(0)));
            [name.clone()].into_iter().chain(counts.map(|count: usize| count.to_string())).collect()
        });
        Table::new(
            "Funnel",
            "Data set|Programs|Unusable|Not broken|No visible failure|No usable span|Localizable",
            rows,
        )
    }

    fn comparison_table(&self) -> Option<Table> {
        let p_value = |p: f64| if p < 0.001 { format!("{p:.1e}") } else { format!("{p:.3}") };
        let row = |one: &Comparison| {
            vec![
                format!("{} against {}", one.first, one.second),
                one.programs.to_string(),
                format!("{} : {}", one.only_first, one.only_second),
                one.ratio.map_or("n/a".into(), |ratio| format!("{ratio:.2}")),
                one.ratio_interval.map_or("n/a".into(), |[low, high]| format!("{low:.2} to {high:.2}")),
                p_value(one.p),
                p_value(one.p_holm),
            ]
        };
        let header = "Arms|Programs|Fixed by one only|Ratio of fixes|95% interval|p|p (Holm)";
        (!self.comparisons.is_empty())
            .then(|| Table::new("Exact McNemar tests", header, self.comparisons.iter().map(row)))
    }

    fn section(&self, population: &Population) -> Value {
        // An arm keeps its colour from one section to the next.
        let names: Vec<&str> = self.populations.iter().flat_map(|one| &one.arms).map(|arm| arm.arm.as_str()).collect();
        let distinct: Vec<_> = names.iter().enumerate().filter(|(at, name)| !names[..*at].contains(name)).collect();
        let colour = |arm: &ArmFigures| {
            chart::series_colour(distinct.iter().position(|(_, name)| **name == arm.arm).unwrap_or(0))
        };
        let curves = |label: &str, costs: fn(&ArmFigures) -> &[f64]| {
            let widest = 1.05 * population.arms.iter().flat_map(costs).fold(1.0, |widest, &cost| cost.max(widest));
            let highest = population.arms.iter().map(|arm| arm.fixed).fold(1, usize::max);
            chart::chart(Some([label, "programs fixed"]), 0.0..widest, 0.0..1.1 * highest as f64, |chart| {
                for arm in &population.arms {
                    let steps = (0..).zip(costs(arm)).flat_map(|(done, &cost)| [(cost, done), (cost, done + 1)]);
                    let points = [(0.0, 0)].into_iter().chain(steps).chain([(widest, arm.fixed)]);
                    chart.draw_series(LineSeries::new(
                        points.map(|(x, y)| (x, y as f64)),
                        colour(arm).stroke_width(2),
                    ))?;
                }
                Ok(())
            })
        };
        json!({
            "table": population_table(population),
            "legend": population.arms.iter().map(|arm| json!([arm.arm, chart::css(colour(arm))])).collect::<Value>(),
            "charts": [
                curves("candidates tested", |arm| &arm.fixes_by_attempts),
                curves("tokens written", |arm| &arm.fixes_by_tokens),
                curves("seconds", |arm| &arm.fixes_by_seconds),
            ],
        })
    }
}

fn population_table(population: &Population) -> Table {
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let row = |arm: &ArmFigures| {
        let interval =
            arm.share_interval.map_or("n/a".into(), |[low, high]| format!("{} to {}", percent(low), percent(high)));
        let counts = [arm.arm.clone(), arm.fixed.to_string(), interval, arm.overfitted.to_string()];
        let means = [
            format!("{:.1}", arm.mean_attempts),
            format!("{:.0}", arm.mean_tokens),
            format!("{:.1}", arm.mean_seconds),
        ];
        [&counts[..], &means, &[arm.unchanged, arm.repeated, arm.unparsable, arm.incomplete].map(percent)].concat()
    };
    let header = "Arm|Fixed|95% interval|Overfitted|Attempts|Tokens|Seconds|Unchanged|Repeated|Unparsable|Incomplete";
    Table::new(
        format!("Programs: {} ({})", population.name, population.programs),
        header,
        population.arms.iter().map(row),
    )
}
