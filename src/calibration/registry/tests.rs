use std::thread;

use serde_json::json;

use super::*;
use crate::calibration::FitOptions;
use crate::testing::{Folder, rows};

struct NoEmbedder;

impl Embedder for NoEmbedder {
    fn prepare(&self) -> Result<()> {
        Err(Error::Input("these calibrators embed nothing".into()))
    }

    fn embed(&self, _: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.prepare().map(|()| Vec::new())
    }
}

/// A row that the first shipped calibrator fits, if it is of the task `repair`.
fn row(task: &str) -> Trace {
    Trace {
        task: Some(task.into()),
        provenance: Calibrator::shipped()[0].scope().provenance.clone(),
        ..Trace::default()
    }
}

fn fit(name: &str, task: &str, count: usize) -> Calibrator {
    let provenance = row(task).provenance;
    let labelled = (0..count).map(|index| {
        let logprobs = [-(index as f64) / count as f64];
        json!({ "format": 1, "id": index, "task": task, "provenance": provenance, "logprobs": logprobs, "correct": index % 3 == 0 })
    });
    let options = FitOptions { name: Some(name.into()), method: crate::Method::Global, ..FitOptions::default() };
    Calibrator::fit(&rows(labelled), &options).unwrap()
}

fn watching(chosen: Option<Calibrator>, place: PathBuf) -> Registry {
    let mut registry = Registry::new(chosen, Arc::new(NoEmbedder));
    registry.watch(&[place]).unwrap();
    registry
}

fn choice(registry: &Registry, wanted: Wanted, task: &str) -> Choice {
    registry.choose(wanted, &row(task), |one| one.check(&row(task)).is_ok()).unwrap()
}

fn judge(registry: &Registry, task: &str) -> Option<String> {
    choice(registry, Wanted::FirstThatFits, task).used.map(|held| held.calibrator.name().into())
}

#[test]
fn a_chosen_file_is_the_only_holder_of_its_calibrator() {
    let folder = Folder::with(&[]);
    let file = folder.path("c.json");
    fit("first", "lint", 20).save(&file).unwrap();
    let registry = watching(Calibrator::load(&file).ok(), file.clone());
    assert_eq!(judge(&registry, "lint").as_deref(), Some("first"));

    fit("second", "style", 20).save(&file).unwrap();
    assert_eq!([judge(&registry, "lint"), judge(&registry, "style")], [None, Some("second".into())]);
    fs::remove_file(&file).unwrap();
    assert_eq!([judge(&registry, "lint"), judge(&registry, "style")], [None, Some("second".into())]);
    assert!(registry.slots()[0].fault.is_some());
}

#[test]
fn a_file_that_did_not_load_is_tried_again() {
    let folder = Folder::with(&[]);
    let file = folder.path("c.json");
    fit("mine", "lint", 20).save(&file).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    let time = file.metadata().unwrap().modified().unwrap();
    // Its time, size and inode stay the same, as when a read fails for a passing reason.
    let overwrite =
        |text: &str| fs::write(&file, text).and_then(|()| fs::File::open(&file)?.set_modified(time)).unwrap();
    overwrite(&" ".repeat(text.len()));
    let registry = watching(None, folder.path(""));
    assert_eq!(judge(&registry, "lint"), None);
    overwrite(&text);
    thread::sleep(RETRY_AFTER);
    assert_eq!(judge(&registry, "lint").as_deref(), Some("mine"));
    fs::remove_file(&file).unwrap();
    assert_eq!(judge(&registry, "lint"), None);
}

#[test]
fn a_tiny_fit_displaces_no_sound_one_unless_it_is_named() {
    let folder = Folder::with(&[]);
    let registry = watching(None, folder.path(""));
    fit("tiny", "repair", 6).save(folder.path("c.json")).unwrap();
    assert_eq!(judge(&registry, "repair").as_deref(), Some(Calibrator::shipped()[0].name()));
    assert!(choice(&registry, Wanted::FirstThatFits, "repair").passed_over.unwrap().contains("only 6 rows"));
    assert_eq!(choice(&registry, Wanted::Named("tiny"), "repair").used.unwrap().rows(), 6);
    fit("sound", "repair", FEWEST_ROWS).save(folder.path("c.json")).unwrap();
    assert_eq!(judge(&registry, "repair").as_deref(), Some("sound"));
}

#[test]
fn only_a_shipped_calibrator_goes_by_a_shipped_name() {
    let folder = Folder::with(&[]);
    let shipped = &Calibrator::shipped()[0];
    let mut stored = fit("mine", "repair", FEWEST_ROWS);
    stored.0.name = shipped.name().into();
    stored.save(folder.path("mine.json")).unwrap();
    let registry = watching(None, folder.path(""));
    let mine = choice(&registry, Wanted::Named(shipped.name()), "repair").used.unwrap();
    assert_eq!(mine.calibrator.name(), format!("{}@{}", shipped.name(), &mine.version[..8]));
    assert_eq!(Calibrator::named(folder.path("mine.json")).unwrap(), mine.calibrator);

    shipped.save(folder.path("copy.json")).unwrap();
    for name in [folder.path("copy.json"), shipped.name().into(), "smollm2-1.7b-instruct-repair".into()] {
        assert_eq!(&Calibrator::named(name).unwrap(), shipped);
    }
}

#[test]
fn a_name_that_refits_share_does_not_ask_for_the_rough_one() {
    let folder = Folder::with(&[]);
    fit("mine", "lint", FEWEST_ROWS).save(folder.path("a.json")).unwrap();
    fit("mine", "lint", 6).save(folder.path("b.json")).unwrap();
    fs::File::open(folder.path("a.json")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let registry = watching(None, folder.path(""));
    let Choice { used, passed_over } = choice(&registry, Wanted::Named("mine"), "lint");
    assert_eq!(used.unwrap().rows(), FEWEST_ROWS);
    let warning = passed_over.unwrap();
    let advised = warning.split('`').nth(1).unwrap();
    assert_eq!(choice(&registry, Wanted::Named(advised), "lint").used.unwrap().rows(), 6);
}

#[test]
fn a_fit_takes_no_name_that_is_empty_or_short_for_a_shipped_one() {
    let labelled = (0..20).map(|index| json!({ "score": f64::from(index) / 20.0, "correct": index % 3 == 0 }));
    let traces = rows(labelled);
    for (name, cause) in [(" ", "empty"), ("smollm2-1.7b-instruct-repair", "shipped")] {
        let options = FitOptions { name: Some(name.into()), ..FitOptions::default() };
        assert!(Calibrator::fit(&traces, &options).unwrap_err().to_string().contains(cause));
    }
}
