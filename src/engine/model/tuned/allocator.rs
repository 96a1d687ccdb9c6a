//! glibc gives threads arenas of their own, and what is freed in one is of no use to another. A budget needs it back.

/// Returns the free pages of every arena to the system.
pub fn release_memory() {
    // SAFETY: it takes the allocator's own locks, and touches no memory that is in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Threads that start from now on use the main arena. Pages that are returned stay mapped, so only this helps under a
/// limit on mappings.
pub fn share_one_arena() {
    // SAFETY: it sets one number, under the allocator's own lock.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
