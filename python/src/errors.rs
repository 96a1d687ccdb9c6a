//! The library's errors as the package's exceptions.

use calibrev::Error;
use pyo3::{PyErr, import_exception};

import_exception!(calibrev.errors, CheckError);
import_exception!(calibrev.errors, InputError);
import_exception!(calibrev.errors, ModelError);
import_exception!(calibrev.errors, TemporaryError);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        _ if error.is_temporary() => TemporaryError::new_err(message),
        Error::Interrupted => TemporaryError::new_err(message),
        Error::Model { .. } | Error::Engine(_) | Error::Upstream { .. } | Error::EmptyReply => {
            ModelError::new_err(message)
        }
        Error::Check(_) => CheckError::new_err(message),
        _ => InputError::new_err(message),
    }
}
