//! Sharing one operation's work among the pool's threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::lanes::prefetch;

/// Calls `work` with each index below `count`, and with a `scratch` that is the thread's own.
///
/// Threads take runs that shrink: long ones stream memory well, and the last short ones let all end together.
pub fn each<S>(count: usize, scratch: impl Fn() -> S + Sync, work: impl Fn(&mut S, usize) + Sync) {
    let threads = rayon::current_num_threads();
    let next = AtomicUsize::new(0);
    let end = |first: usize| (first < count).then(|| first + (count - first).div_ceil(2 * threads));
    (0..threads.min(count)).into_par_iter().with_max_len(1).for_each(|_| {
        let mut scratch = scratch();
        while let Ok(first) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, end) {
            (first..end(first).unwrap_or(first)).for_each(|index| work(&mut scratch, index));
        }
    });
}

/// Numbers that several threads write, each to places of its own. They are not zeroed first, which one thread would have to do.
pub struct Output {
    values: Vec<f32>,
    start: *mut f32,
    length: usize,
}

// SAFETY: `write` asks that no two threads touch one place.
unsafe impl Sync for Output {}

impl Output {
    pub fn new(length: usize) -> Self {
        let mut values = Vec::with_capacity(length);
        Self { start: values.as_mut_ptr(), values, length }
    }

    pub fn prefetch(&self, offset: usize) {
        prefetch(self.start.wrapping_add(offset).cast());
    }

    /// # Safety
    /// No other thread may write to these places.
    #[inline(always)]
    pub unsafe fn write(&self, offset: usize, values: &[f32]) {
        assert!(offset + values.len() <= self.length);
        // SAFETY: the places were just checked, and are this thread's alone.
        unsafe { self.start.add(offset).copy_from_nonoverlapping(values.as_ptr(), values.len()) }
    }

    /// # Safety
    /// Every place must have been written.
    pub unsafe fn finish(mut self) -> Vec<f32> {
        // SAFETY: the caller vouches for it.
        unsafe { self.values.set_len(self.length) };
        self.values
    }
}
