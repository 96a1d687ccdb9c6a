//! The tile product that every matrix product and both halves of attention are made of.
//!
//! Each output is summed in order of depth and never mixed with another row's, so a row's result
//! is the same, bit for bit, whichever rows share its tile.

use super::vector::{Bf16Lanes, LANES, Lanes, Vector};

/// Twelve accumulators, two weight vectors, a broadcast and a mask fill AVX2's sixteen registers.
pub const TILE_ROWS: usize = 6;

/// A panel's sixteen columns at one depth.
pub trait Weights: Sized {
    /// # Safety
    /// As for [`Vector`].
    unsafe fn load<V: Vector>(&self) -> V;
}

impl Weights for Lanes {
    #[inline(always)]
    unsafe fn load<V: Vector>(&self) -> V {
        V::from_lanes(*self)
    }
}

impl Weights for Bf16Lanes {
    #[inline(always)]
    unsafe fn load<V: Vector>(&self) -> V {
        // SAFETY: the caller vouches for the instruction set.
        unsafe { V::from_bf16(*self) }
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
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Kernel {
    /// The kernels that run here, fastest first. The portable one is always among them.
    pub fn available() -> Vec<Self> {
        let mut kernels = vec![Self(InstructionSet::Portable)];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            kernels.insert(0, Self(InstructionSet::Avx2));
            if is_x86_feature_detected!("avx512f") {
                kernels.insert(0, Self(InstructionSet::Avx512));
            }
        }
        #[cfg(target_arch = "aarch64")]
        kernels.insert(0, Self(InstructionSet::Neon));
        kernels
    }

    /// Runs inlined scalar code with this instruction set open to the auto-vectoriser.
    #[inline(always)]
    pub fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            // SAFETY: `available` found AVX2 and FMA.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 => unsafe { with_avx2(work) },
            _ => work(),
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
    fn tile<const M: usize, W: Weights>(self, sums: &mut [Lanes], rows: Rows, panel: &[W], prefetch: Prefetch) {
        let sums: &mut [Lanes; M] = sums.try_into().expect("a tile has one to six rows");
        let rows: [&[f32]; M] = std::array::from_fn(|row| &rows.values[row * rows.stride..][..panel.len()]);
        // SAFETY: `available` found the instruction set, and every row was just cut to the panel's length.
        unsafe {
            match self.0 {
                InstructionSet::Portable => tile::<Lanes, M, W>(sums, rows, panel, prefetch),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2 => tile_avx2(sums, rows, panel, prefetch),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512 => tile_avx512(sums, rows, panel, prefetch),
                #[cfg(target_arch = "aarch64")]
                InstructionSet::Neon => tile::<super::vector::Neon, M, W>(sums, rows, panel, prefetch),
            }
        }
    }
}

/// Splits `rows` into the fewest tiles, evenly: a tile of one row takes as long as one of four.
pub fn tiles(rows: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Clone {
    let count = rows.div_ceil(TILE_ROWS);
    (0..count).map(move |tile| tile * rows / count..(tile + 1) * rows / count)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn tile_avx2<const M: usize, W: Weights>(
    sums: &mut [Lanes; M],
    rows: [&[f32]; M],
    panel: &[W],
    ahead: Prefetch,
) {
    // SAFETY: as for `tile`, with the instruction set enabled here.
    unsafe { tile::<super::vector::Avx2, M, W>(sums, rows, panel, ahead) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
unsafe fn tile_avx512<const M: usize, W: Weights>(
    sums: &mut [Lanes; M],
    rows: [&[f32]; M],
    panel: &[W],
    ahead: Prefetch,
) {
    // SAFETY: as for `tile`, with the instruction set enabled here.
    unsafe { tile::<super::vector::Avx512, M, W>(sums, rows, panel, ahead) }
}

/// # Safety
/// Every row must be as long as `panel`, and the CPU must support `V`.
#[inline(always)]
unsafe fn tile<V: Vector, const M: usize, W: Weights>(
    sums: &mut [Lanes; M],
    rows: [&[f32]; M],
    panel: &[W],
    prefetch: Prefetch,
) {
    // One prefetch for each cache line of weights.
    let per_line = 64 / size_of::<W>();
    let lines = panel.len() / per_line;
    let mut tile = [V::from_lanes([0.0; LANES]); M];
    for (vector, sum) in tile.iter_mut().zip(&*sums) {
        *vector = V::from_lanes(*sum);
    }
    let mut ahead = panel.as_ptr().cast::<u8>().wrapping_add(prefetch.offset);
    let stride = prefetch.length.div_ceil(lines.max(1));
    // SAFETY: every depth is below the panel's length.
    unsafe {
        for line in 0..lines {
            V::prefetch(ahead);
            ahead = ahead.wrapping_add(stride);
            for offset in 0..per_line {
                step(&mut tile, &rows, panel, line * per_line + offset);
            }
        }
        for depth in lines * per_line..panel.len() {
            step(&mut tile, &rows, panel, depth);
        }
    }
    for (sum, vector) in sums.iter_mut().zip(tile) {
        *sum = vector.to_lanes();
    }
}

/// # Safety
/// As for [`tile`], with `depth` within the panel.
#[inline(always)]
unsafe fn step<V: Vector, const M: usize, W: Weights>(
    tile: &mut [V; M],
    rows: &[&[f32]; M],
    panel: &[W],
    depth: usize,
) {
    // SAFETY: the caller vouches for both.
    unsafe {
        let weights: V = panel.get_unchecked(depth).load();
        for (sum, row) in tile.iter_mut().zip(rows) {
            *sum = sum.add_product(*row.get_unchecked(depth), weights);
        }
    }
}

/// These use no crate, so that `scripts/test-kernels` can build them for another CPU in seconds.
#[cfg(test)]
mod tests {
    use super::*;

    fn product<W: Weights>(kernel: Kernel, rows: &[f32], panel: &[W]) -> Vec<Lanes> {
        let mut sums = vec![[0.0; LANES]; rows.len() / panel.len()];
        kernel.accumulate(
            &mut sums,
            Rows { values: rows, stride: panel.len() },
            panel,
            Prefetch { offset: 0, length: 64 },
        );
        sums
    }

    #[test]
    fn every_kernel_matches_a_naive_product_and_keeps_rows_apart() {
        let number = |index: usize| ((index * index % 9973) as f32).sin() * 2.0;
        let pack = |lanes: &Lanes| std::array::from_fn(|lane| lanes[lane].to_bits() >> 16 | lanes[lane + 8].to_bits());
        println!("kernels: {:?}", Kernel::available());
        for (count, depth) in (1..=TILE_ROWS).flat_map(|count| [1, 2, 7, 32, 69].map(|depth| (count, depth))) {
            let rows: Vec<f32> = (0..count * depth).map(|index| number(index + 1)).collect();
            // Multiples of 1/64 are exact in bf16.
            let lanes =
                |at: usize| std::array::from_fn(|lane| (number(at * LANES + lane + count) * 64.0).round() / 64.0);
            let panel: Vec<Lanes> = (0..depth).map(lanes).collect();
            let packed: Vec<Bf16Lanes> = panel.iter().map(pack).collect();
            for kernel in Kernel::available() {
                let together = product(kernel, &rows, &packed);
                assert_eq!(together, product(kernel, &rows, &panel));
                let add = |sum: f32, (value, weight): (f32, f32)| match kernel.0 {
                    InstructionSet::Portable => sum + value * weight,
                    _ => value.mul_add(weight, sum),
                };
                for (row, sums) in rows.chunks(depth).zip(together) {
                    let naive = |lane: usize| row.iter().copied().zip(panel.iter().map(|own| own[lane])).fold(0.0, add);
                    assert_eq!(sums, std::array::from_fn(naive), "{kernel:?}");
                    assert_eq!(product(kernel, row, &packed), [sums]);
                }
            }
        }
    }
}
