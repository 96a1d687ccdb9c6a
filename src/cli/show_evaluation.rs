//! An evaluation as short tables.

use calibrev::{Acceptance, Calibrator, Comparison, Evaluation};

use super::output::inert;

pub fn render_fit(calibrator: &Calibrator) -> String {
    let name = inert(calibrator.name());
    let method = calibrator.method();
    let score = calibrator.score();
    let mut lines = vec![format!("{name}: a {method} fit of the score `{score}`: {}.", calibrator.description())];
    lines.extend(calibrator.choice().map(inert));
    let certified = calibrator.certificate().filter(|certificate| certificate.threshold.is_some());
    lines.extend(
        certified.map(|certificate| {
            format!("Accept threshold: {certificate}. The fit and its figures use the other groups.")
        }),
    );
    format!("{}\n\nOut of fold, by group:\n{}", lines.join("\n"), render(calibrator.cross_validation()))
}

pub fn render_list(calibrators: &[Calibrator]) -> String {
    let width = calibrators.iter().map(|one| one.name().len()).max().unwrap_or(0);
    let row = |one: &Calibrator| {
        let Evaluation { n, base_rate, ece, ece_noise_floor, skill, .. } = one.cross_validation();
        let name = one.name();
        let method = one.method();
        let skill = figure(*skill);
        format!("{name:width$}  {method:8} {n:5}    {base_rate:.3}  {ece:.3}  {ece_noise_floor:.3}  {skill:>6}\n")
    };
    let rows: String = calibrators.iter().map(row).collect();
    format!(
        "{:width$}  method    rows  correct    ECE  floor   skill\n{rows}\nThe figures are out of fold, on the training rows.\n\
         On held-out test rows, refinement's ECE is several times as large: see calibrators/README.md in the source.",
        "name"
    )
}

pub fn render_comparison(rows: &[Comparison]) -> String {
    let mut lines: Vec<String> = rows
        .first()
        .map(|Comparison { figures, .. }| {
            format!("{} test rows; base rate {:.3} of `{}`\n", figures.n, figures.base_rate, figures.label)
        })
        .into_iter()
        .collect();
    lines.push(
        "score                  method  clusters    ECE  floor  Brier   skill  bins  Wasserstein  Kendall's τ".into(),
    );
    for Comparison { score, method, clusters, figures, .. } in rows {
        let Evaluation { ece, ece_noise_floor, brier, bin_coverage, .. } = figures;
        let clusters = clusters.map_or(String::new(), |count| count.to_string());
        let [skill, distance, tau] = [figures.skill, figures.wasserstein, figures.kendall_tau].map(figure);
        lines.push(format!("{score:22} {method:7} {clusters:>8}  {ece:.3}  {ece_noise_floor:.3}  {brier:.3}  {skill:>6}  {bin_coverage:4}  {distance:>11}  {tau:>11}"));
    }
    lines.join("\n")
}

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
    ];
    lines.extend(evaluation.certified.as_ref().map(|Acceptance { threshold, share_accepted, precision, .. }| {
        format!(
            "accepted      {share_accepted:.3}  at a precision of {precision:.3}, from the certified {threshold:.3}"
        )
    }));
    lines.push("\nconfidence   rows   mean  correct".into());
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
            let name = inert(&slice.name);
            let skill = figure(slice.skill);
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
