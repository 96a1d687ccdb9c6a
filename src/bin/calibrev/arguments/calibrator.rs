//! The calibrator that an argument names.

use std::path::Path;

use calibrev::{Calibrator, Error};

/// Loads the file `name`. If there is none, takes the first shipped calibrator of that name, with or without its label.
pub fn calibrator(name: &Path) -> Result<Calibrator, Error> {
    if name.exists() || name == "-" {
        return Calibrator::load(name);
    }
    let is_named = |one: &&Calibrator| {
        name == one.name() || one.name() == format!("{}-{}", name.display(), one.cross_validation().label)
    };
    let shipped = Calibrator::shipped().iter().find(is_named).cloned();
    shipped.ok_or_else(|| Error::File {
        path: name.into(),
        reason: "No such file, and `calibrev calibrators` lists no such name".into(),
    })
}
