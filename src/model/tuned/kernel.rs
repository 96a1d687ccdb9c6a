//! The tile product that every matrix product and both halves of attention are made of.
//!
//! Each output is summed in order of depth and never mixed with another row's, so a row's result
//! is the same, bit for bit, whichever rows share its tile.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// Columns in a panel: two AVX2 vectors.
pub const LANES: usize = 16;
/// Twelve accumulators, two weight vectors, a broadcast and a mask fill AVX2's sixteen registers.
pub const TILE_ROWS: usize = 6;

pub type Lanes = [f32; LANES];
/// Sixteen bf16 values. Word `i` holds column `i` in its low half and column `i + 8` in its high half,
/// so that one shift and one mask widen them all.
pub type Bf16Lanes = [u32; LANES / 2];

const HIGH_HALF: u32 = 0xffff_0000;

/// A panel's sixteen columns at one depth.
pub trait Weights: bytemuck::Pod + Send + Sync {
    fn widen(&self) -> Lanes;

    /// # Safety
    /// The CPU must support AVX2.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn widen_avx2(&self) -> [__m256; 2] {
        bytemuck::cast(self.widen())
    }
}

impl Weights for Lanes {
    #[inline(always)]
    fn widen(&self) -> Lanes {
        *self
    }
}

impl Weights for Bf16Lanes {
    #[inline(always)]
    fn widen(&self) -> Lanes {
        bytemuck::cast([self.map(|word| word << 16), self.map(|word| word & HIGH_HALF)])
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn widen_avx2(&self) -> [__m256; 2] {
        let words: __m256i = bytemuck::cast(*self);
        // SAFETY: the caller vouches for AVX2.
        bytemuck::cast(unsafe {
            [_mm256_slli_epi32::<16>(words), _mm256_and_si256(words, _mm256_set1_epi32(HIGH_HALF as i32))]
        })
    }
}

/// The left operand of a tile product: row `r` starts at `values[r * stride]`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub stride: usize,
}

/// Memory to fetch while a tile is computed, in bytes relative to its panel.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Prefetch {
    pub offset: usize,
    pub length: usize,
}

/// An instruction set. Holding one proves that this CPU supports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel(InstructionSet);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
}

impl Kernel {
    /// The kernels that run here, fastest first. The portable one is always among them.
    pub fn available() -> Vec<Self> {
        let mut kernels = vec![Self(InstructionSet::Portable)];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            kernels.insert(0, Self(InstructionSet::Avx2));
        }
        kernels
    }

    /// Runs inlined scalar code with this instruction set open to the auto-vectoriser.
    #[inline(always)]
    pub fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            InstructionSet::Portable => work(),
            // SAFETY: `available` found AVX2 and FMA.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { with_avx2(work) },
        }
    }

    /// `sums[r] += Σ rows[r][k] · panel[k]`, for one to [`TILE_ROWS`] rows.
    #[inline]
    pub fn accumulate<W: Weights>(self, sums: &mut [Lanes], rows: Rows, panel: &[W], prefetch: Prefetch) {
        match sums.len() {
            1 => self.tile::<1, W>(sums, rows, panel, prefetch),
            2 => self.tile::<2, W>(sums, rows, panel, prefetch),
            3 => self.tile::<3, W>(sums, rows, panel, prefetch),
            4 => self.tile::<4, W>(sums, rows, panel, prefetch),
            5 => self.tile::<5, W>(sums, rows, panel, prefetch),
            _ => self.tile::<TILE_ROWS, W>(sums, rows, panel, prefetch),
        }
    }

    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn tile<const M: usize, W: Weights>(self, sums: &mut [Lanes], rows: Rows, panel: &[W], prefetch: Prefetch) {
        let sums: &mut [Lanes; M] = sums.try_into().expect("a tile has one to six rows");
        let rows: [&[f32]; M] = std::array::from_fn(|row| &rows.values[row * rows.stride..][..panel.len()]);
        match self.0 {
            InstructionSet::Portable => tile_portable(sums, rows, panel),
            // SAFETY: `available` found AVX2 and FMA, and every row was just cut to the panel's length.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { tile_avx2(sums, rows, panel, prefetch) },
        }
    }
}

/// Splits `rows` into the fewest tiles, evenly: a tile of one row takes as long as one of four.
pub fn tiles(rows: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Clone {
    let count = rows.div_ceil(TILE_ROWS);
    (0..count).map(move |tile| tile * rows / count..(tile + 1) * rows / count)
}

fn tile_portable<const M: usize, W: Weights>(sums: &mut [Lanes; M], rows: [&[f32]; M], panel: &[W]) {
    let mut tile = *sums;
    for (depth, weights) in panel.iter().enumerate() {
        let weights = weights.widen();
        for (sum, row) in tile.iter_mut().zip(rows) {
            for lane in 0..LANES {
                sum[lane] += row[depth] * weights[lane];
            }
        }
    }
    *sums = tile;
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// # Safety
/// Every row must be as long as `panel`.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn tile_avx2<const M: usize, W: Weights>(
    sums: &mut [Lanes; M],
    rows: [&[f32]; M],
    panel: &[W],
    prefetch: Prefetch,
) {
    // One prefetch for each cache line of weights.
    let per_line = 64 / size_of::<W>();
    let lines = panel.len() / per_line;
    let mut tile = [[_mm256_setzero_ps(); 2]; M];
    for (vectors, sum) in tile.iter_mut().zip(&*sums) {
        *vectors = bytemuck::cast(*sum);
    }
    let mut multiply = |depth: usize| {
        // SAFETY: `depth` is below the length of the panel and so of each row; AVX2 is enabled.
        unsafe {
            let [low, high] = panel.get_unchecked(depth).widen_avx2();
            for (sum, row) in tile.iter_mut().zip(&rows) {
                let value = _mm256_set1_ps(*row.get_unchecked(depth));
                *sum = [_mm256_fmadd_ps(value, low, sum[0]), _mm256_fmadd_ps(value, high, sum[1])];
            }
        }
    };
    // A prefetch never faults, so its address may lie beyond the weights.
    let mut ahead = panel.as_ptr().cast::<i8>().wrapping_add(prefetch.offset);
    let stride = prefetch.length.div_ceil(lines.max(1));
    for line in 0..lines {
        _mm_prefetch::<_MM_HINT_T0>(ahead);
        ahead = ahead.wrapping_add(stride);
        for offset in 0..per_line {
            multiply(line * per_line + offset);
        }
    }
    for depth in lines * per_line..panel.len() {
        multiply(depth);
    }
    for (sum, vectors) in sums.iter_mut().zip(tile) {
        *sum = bytemuck::cast(vectors);
    }
}
