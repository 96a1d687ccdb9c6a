//! An evaluation as short tables.

use calibrev::Evaluation;

use crate::output::inert;

pub fn render(evaluation: &Evaluation) -> String {
    let Evaluation { label, n, groups, base_rate, ece, ece_noise_floor, brier, bin_coverage, .. } = evaluation;
    let left_out: String =
        evaluation.left_out.iter().map(|(status, count)| format!(", {count} {status} left out")).collect();
    let mut lines = vec![
        format!("rows          {n} in {groups} groups{left_out}"),
        format!("base rate     {base_rate:.3}  of `{label}`"),
        format!("ECE           {ece:.3}  {}noise floor {ece_noise_floor:.3}", interval(evaluation.ece_interval)),
        format!("Brier         {brier:.3}"),
        format!(
            "skill         {}  {}baseline {}",
            figure(evaluation.skill),
            interval(evaluation.skill_interval),
            figure(evaluation.baseline_skill)
        ),
        format!("AUROC         {}", figure(evaluation.auroc)),
        format!("bin coverage  {bin_coverage} of 10"),
        String::new(),
        "confidence   rows   mean  correct".into(),
    ];
    for bin in &evaluation.bins {
        lines.push(format!(
            "{:.1} to {:.1} {:6}  {:.3}    {:.3}",
            bin.from, bin.to, bin.n, bin.mean_confidence, bin.share_correct
        ));
    }
    if let Some(width) = evaluation.slices.iter().map(|slice| slice.name.chars().count()).max() {
        lines.extend([String::new(), format!("{:width$}   rows   mean  correct    ECE   skill", "")]);
        for slice in &evaluation.slices {
            let calibrev::Slice { n, mean_confidence, base_rate, ece, .. } = slice;
            let (name, skill) = (inert(&slice.name), figure(slice.skill));
            lines.push(format!("{name:width$} {n:6}  {mean_confidence:.3}    {base_rate:.3}  {ece:.3}  {skill:>6}"));
        }
    }
    lines.join("\n")
}

fn figure(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.3}"))
}

fn interval(bounds: Option<[f64; 2]>) -> String {
    bounds.map_or(String::new(), |[low, high]| format!("95% interval {low:.3} to {high:.3}; "))
}
