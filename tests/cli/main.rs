//! The binary as users run it: real processes, a real socket, real pytest and the real 135M model.

mod calibration;
mod hub;
mod jobs;
mod local;
mod real_model;
mod refusals;
mod shipped;
mod workspace;
