//! Rows as users really bring them, and input past a limit.
