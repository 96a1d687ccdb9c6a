//! What `--write` saves, and what it declines.
