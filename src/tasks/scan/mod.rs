//! `repair --scan`: a fix for each finding of a scanner, each on top of the earlier ones.

mod check;
mod findings;
mod options;
mod outcome;
mod request;
mod shortcuts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub use options::ScanOptions;
pub use outcome::{FindingOutcome, FindingStatus, Scan};

use crate::calibration::Backing;
use crate::calibration::registry::Wanted;
use crate::edit::source::{Language, is_test_file};
use crate::edit::{Subject, diff};
use crate::search::{Plan, Reply, Searcher};
use crate::support::error::{Error, Result};
use crate::support::{files, warnings};
use crate::tasks::repair::Attempt;
use crate::verify::{Checkout, Project, evasion, failure};
use check::Check;
use findings::{Finding, Findings};

const UNTESTED: &str =
    "no test has run on these fixes, and a scanner cannot tell whether the code still works; see --test";

pub fn repair_findings(
    searcher: &Searcher,
    options: &ScanOptions,
    mut observe: impl FnMut(usize, usize),
) -> Result<Scan> {
    let checkout = Checkout::open(&options.project)?;
    let current = Findings::of(&checkout, &options.scanner)?;
    if let Some(file) = checkout.altered_files().find(|file| Language::of_code(file).is_some()) {
        let name = checkout.root.name(file);
        return Err(Error::Check(format!(
            "the scanner changed {name} in its copy, which hides findings; for Ruff, add --no-fix"
        )));
    }
    let mut scan = Scan { model: searcher.generator().model_name().into(), ..Scan::default() };
    if current.errors > 0 && current.all.is_empty() {
        return Err(Error::Check(format!(
            "the scanner reports errors of its own, and no finding: {}",
            options.scanner
        )));
    }
    scan.warnings.extend(
        (current.errors > 0).then(|| "the scanner reports errors of its own, so it may have missed files".into()),
    );
    let mut findings = current.all.clone();
    findings.sort_by(|one, other| (&one.uri, one.lines.start).cmp(&(&other.uri, other.lines.start)));
    let checkout = checkout.editing(findings.iter().filter_map(|finding| finding.file.as_deref()))?;
    if let Some(test) = options.test.as_ref().filter(|_| !findings.is_empty()) {
        let checked = checkout.test(test)?;
        if !checked.passed() {
            let failure = failure::summary(&checked);
            return Err(Error::Check(format!("the tests must pass before any finding is fixed: {test}\n{failure}")));
        }
    }

    let mut work = Work { searcher, options, checkout, current, texts: BTreeMap::new(), start: Instant::now(), scan };
    for (done, finding) in findings.iter().enumerate() {
        observe(done, findings.len());
        work.take(finding)?;
    }
    work.recount(&findings);
    Ok(work.finish())
}

struct Work<'a> {
    searcher: &'a Searcher,
    options: &'a ScanOptions,
    /// With the fixes so far.
    checkout: Checkout,
    /// What the scanner finds there.
    current: Findings,
    /// Each file's text before any fix, and now.
    texts: BTreeMap<PathBuf, [String; 2]>,
    start: Instant,
    scan: Scan,
}

impl Work<'_> {
    fn take(&mut self, finding: &Finding) -> Result<()> {
        let mut outcome = FindingOutcome {
            rule: finding.rule.clone(),
            message: finding.message.clone(),
            file: finding.file.as_ref().map_or(finding.uri.clone(), |file| self.checkout.root.name(file)),
            line: (!finding.lines.is_empty()).then(|| finding.lines.start + 1),
            status: FindingStatus::Skipped,
            reason: None,
            confidence: None,
            backing: Backing::default(),
            calibrator: None,
            attempts: Vec::new(),
        };
        match self.fix(finding, &mut outcome) {
            Ok(status) => outcome.status = status,
            Err(error) if error.concerns_one_case() => outcome.reason = Some(error.to_string()),
            Err(error) => return Err(error),
        }
        self.scan.findings.push(outcome);
        Ok(())
    }

    fn fix(&mut self, first_seen: &Finding, outcome: &mut FindingOutcome) -> Result<FindingStatus> {
        let skip = |reason: &str| Error::Input(reason.into());
        let file = first_seen.file.as_deref().ok_or_else(|| skip("it names no file of the project's own"))?;
        if is_test_file(file) {
            return Err(skip("tests are never revised"));
        }
        outcome.line.ok_or_else(|| skip("it names no line"))?;
        let [original, code] = self.texts_of(file).map_err(|error| skip(&error.to_string()))?;
        let lines = if original == code {
            first_seen.lines.clone()
        } else {
            diff::moved(&original, &code, first_seen.lines.start)
        };
        let flagged =
            |text: &str, finding: &Finding| text.lines().nth(finding.lines.start).map(|line| line.trim().to_owned());
        let is_moved = |other: &&Finding| {
            other.kind() == first_seen.kind() && flagged(&code, other) == flagged(&original, first_seen)
        };
        let finding = self.current.within(first_seen, lines).or_else(|| self.current.all.iter().find(is_moved));
        let Some(finding) = finding else { return Ok(FindingStatus::FixedWithAnother) };
        let time = self.options.time_limit.map(|limit| limit.saturating_sub(self.start.elapsed()));
        if time.is_some_and(|time| time.is_zero()) {
            return Err(skip("the time ran out"));
        }

        let case = request::case(finding, &outcome.file, &code, self.options.instruction.as_deref());
        let subject = Subject::new(&case)?;
        let mut stream = self.searcher.stream(&subject, Wanted::Chosen)?;
        let tests = self.options.test.as_ref().map(|test| Project::within(&self.checkout, file, &code, test));
        let (checkout, scanner, before) = (&self.checkout, &self.options.scanner, &self.current);
        let mut check = Check { checkout, scanner, before, finding, file, tests, after: None };
        let found =
            stream.run(Plan { time, learns: true, ..Plan::of(self.options.attempts) }, Some(&mut check), |reply| {
                let tested = reply.judged.as_ref().zip(reply.confirmation.as_ref());
                outcome
                    .attempts
                    .extend(tested.map(|(judged, confirmation)| Attempt::new(&judged.revision, confirmation)));
            })?;
        self.scan.usage.add_request(stream.usage());
        let fix = found.settled()?.into_iter().find(Reply::is_fix).and_then(|reply| reply.judged);
        let Some((fix, after)) = fix.zip(check.after) else { return Ok(FindingStatus::NotFixed) };

        self.scan.warnings.extend(fix.warnings.into_iter().chain(evasion::doubt(&code, &fix.revision.text)));
        outcome.confidence = fix.revision.confidence;
        outcome.backing = fix.revision.backing;
        outcome.calibrator = fix.revision.calibrator;
        self.checkout = self.checkout.with(file, Some(&fix.revision.text));
        self.current = after;
        self.texts.insert(file.into(), [original, fix.revision.text]);
        Ok(FindingStatus::Fixed)
    }

    /// An edit may move a finding out of our sight, so the last scan decides how many of each kind are gone.
    fn recount(&mut self, findings: &[Finding]) {
        let mut left = self.current.counts();
        for status in [FindingStatus::Skipped, FindingStatus::NotFixed, FindingStatus::FixedWithAnother] {
            for (finding, outcome) in
                findings.iter().zip(&mut self.scan.findings).filter(|(_, own)| own.status == status)
            {
                let Some(count) = left.get_mut(&finding.kind()).filter(|count| **count > 0) else {
                    outcome.status = FindingStatus::FixedWithAnother;
                    continue;
                };
                *count -= 1;
                if status.is_gone() {
                    outcome.status = FindingStatus::NotFixed;
                }
            }
        }
    }

    fn texts_of(&self, file: &Path) -> Result<[String; 2]> {
        let read = || files::read_code(&self.checkout.root.path.join(file)).map(|text| [text.clone(), text]);
        self.texts.get(file).cloned().map_or_else(read, Ok)
    }

    fn finish(self) -> Scan {
        let Self { mut scan, checkout, texts, options, .. } = self;
        scan.warnings.extend((options.test.is_none() && !texts.is_empty()).then(|| UNTESTED.into()));
        scan.warnings = warnings::distinct(scan.warnings.iter());
        scan.working_folder = std::env::current_dir().unwrap_or_default();
        for (file, [old, new]) in texts {
            scan.diff += &diff::for_git(&checkout.root.name_for_git(&file), &old, &new);
            scan.fixed_files.push([checkout.root.name(&file), old, new]);
        }
        scan
    }
}
