//! The public methods that join wings, each a short call into them.

mod calibrator;
#[cfg(feature = "reviser")]
pub mod instruments;
#[cfg(feature = "reviser")]
mod reviser;

#[cfg(feature = "reviser")]
pub use reviser::Reviser;
