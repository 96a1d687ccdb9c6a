//! The binary as users run it: real processes, a real socket, real pytest and the real 135M model.

mod arithmetic;
mod bounds;
mod calibration;
mod confinement;
mod feedback;
mod hub;
mod jobs;
mod local;
mod localize;
mod manual;
mod mine;
mod project;
mod real_model;
mod refusals;
mod repair;
mod review;
mod rows;
mod scan;
mod serve;
mod shipped;
mod sidecar;
mod stand_in;
mod upstream;
mod verdicts;
mod workspace;
mod write;
