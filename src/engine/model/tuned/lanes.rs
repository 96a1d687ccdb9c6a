//! What the tile products of both arithmetics share: a panel's width, its tiles, and fetching it ahead of its use.

/// Columns in a panel.
pub const LANES: usize = 16;
/// Far enough to hide the latency of memory, near enough to stay in the first-level cache.
pub const STREAMING_DISTANCE: usize = 8192;

pub type Lanes = [f32; LANES];

/// Memory to fetch while a product is computed. It is never read, so it need not exist.
#[derive(Clone, Copy)]
pub struct Prefetch {
    start: *const u8,
    length: usize,
}

impl Prefetch {
    /// As much as `panel`, from `distance` bytes past its start.
    pub fn ahead<W>(panel: &[W], distance: usize) -> Self {
        Self { start: panel.as_ptr().cast::<u8>().wrapping_add(distance), length: size_of_val(panel) }
    }

    /// Covers the memory in this many fetches, so that it arrives at the pace of the work.
    #[inline(always)]
    pub fn spread(self, fetches: usize) -> Fetcher {
        Fetcher { address: self.start, stride: self.length.div_ceil(fetches.max(1)) }
    }
}

pub struct Fetcher {
    address: *const u8,
    stride: usize,
}

impl Fetcher {
    #[inline(always)]
    pub fn fetch(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.stride);
    }
}

/// It never faults, so the address may lie beyond the weights.
#[inline(always)]
pub fn prefetch(_address: *const u8) {
    // SAFETY: a prefetch reads nothing, and every CPU of these kinds has one.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// The sizes of the fewest tiles that hold `rows`, evenly: a tile of one row takes as long as one of four.
#[inline(always)]
pub fn tiles(rows: usize, most: usize) -> impl ExactSizeIterator<Item = usize> {
    let count = rows.div_ceil(most);
    let size = rows / count.max(1);
    let larger = rows % count.max(1);
    (0..count).map(move |tile| size + usize::from(tile < larger))
}
