//! An engine writes: our own, from checkpoints and kernels, or an upstream server. It knows no cases and no confidences.

pub mod decode;
pub mod model;
pub mod response;
pub mod upstream;
