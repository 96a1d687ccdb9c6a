//! The server within its memory, its connections and its time.
