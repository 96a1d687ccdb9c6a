//! The public methods that join wings, each a short call into them.

mod calibrator;
