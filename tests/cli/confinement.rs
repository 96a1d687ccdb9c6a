//! Tests of model-written code are confined, and run in a copy that behaves as the project does.
