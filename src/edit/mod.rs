//! An edit is read from the reply. This wing knows program text, and no tensors or tests.

pub mod reply;
pub mod source;
