//! A pass means that the tests ran and passed.
