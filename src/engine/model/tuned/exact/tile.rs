//! The tile product in f32, which every matrix product and both halves of attention are made of.
//!
//! Each output is summed in order of depth and never mixed with another row's, so a row's result
//! is the same, bit for bit, whichever rows share its tile.

use super::super::kernel::{FloatTask, Kernel};
use super::super::lanes::{Fetcher, LANES, Lanes, Prefetch, tiles};
use super::vector::Vector;
use super::weights::{Floats, Weights};

const CACHE_LINE: usize = 64;
/// The inner loop is unrolled this far.
const ROUND_DEPTH: usize = 4;

/// The left operand of a tile product: row `r` starts at `values[r * stride]`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub stride: usize,
}

/// `sums[r] += Σ rows[r][k] · panel[k]`. Each tile fetches its share of what lies `ahead`.
#[inline]
pub fn accumulate<W: Weights>(kernel: Kernel, sums: &mut [Lanes], rows: Rows, panel: &[W], ahead: Prefetch) {
    kernel.on_floats(Product { sums, rows, panel, ahead });
}

/// Fills `output` with the weights of `panel`.
pub fn widen<W: Weights>(kernel: Kernel, panel: &[W], output: &mut [Floats]) {
    kernel.on_floats(Widen { panel, output });
}

/// Multiplies weights and rows that stay in the first-level cache, and returns the number of operations.
pub fn exercise(kernel: Kernel, times: usize) -> usize {
    const DEPTH: usize = 256;
    const ROWS: usize = 12;
    let panel = vec![Floats([0.5; LANES]); DEPTH];
    let values = vec![0.5; ROWS * DEPTH];
    for _ in 0..times {
        let mut sums = [[0.0; LANES]; ROWS];
        accumulate(kernel, &mut sums, Rows { values: &values, stride: DEPTH }, &panel, Prefetch::ahead(&panel, 0));
        std::hint::black_box(sums);
    }
    times * 2 * values.len() * LANES
}

struct Widen<'a, W> {
    panel: &'a [W],
    output: &'a mut [Floats],
}

impl<W: Weights> FloatTask for Widen<'_, W> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        for (piece, output) in self.panel.iter().zip(self.output.chunks_exact_mut(W::DEPTH)) {
            // SAFETY: the caller vouches for the instruction set.
            unsafe {
                piece.each(
                    #[inline(always)]
                    |depth, weights: V| output[depth].0 = weights.to_lanes(),
                )
            };
        }
    }
}

struct Product<'a, W> {
    sums: &'a mut [Lanes],
    rows: Rows<'a>,
    panel: &'a [W],
    ahead: Prefetch,
}

impl<W: Weights> FloatTask for Product<'_, W> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { sums, rows, panel, ahead } = self;
        let tiles = tiles(sums.len(), V::TILE_ROWS);
        let mut first = 0;
        let mut fetcher = ahead.spread(size_of_val(panel) / CACHE_LINE * tiles.len());
        for size in tiles {
            let sums = &mut sums[first..][..size];
            let rows = Rows { values: &rows.values[first * rows.stride..], ..rows };
            macro_rules! for_sizes {
                ($($size:literal)*) => {
                    match size {
                        // SAFETY: the caller vouches for the instruction set.
                        $($size if const { $size <= V::TILE_ROWS } => unsafe { tile::<V, $size, W>(sums, rows, panel, &mut fetcher) },)*
                        _ => unreachable!("no tile is larger"),
                    }
                };
            }
            for_sizes!(1 2 3 4 5 6 7 8 9 10 11 12);
            first += size;
        }
    }
}

/// # Safety
/// The CPU must support `V`.
#[inline(always)]
unsafe fn tile<V: Vector, const M: usize, W: Weights>(
    sums: &mut [Lanes],
    rows: Rows,
    panel: &[W],
    fetcher: &mut Fetcher,
) {
    let mut tile = [V::from_lanes([0.0; LANES]); M];
    let mut own = [rows.values; M];
    for row in 0..M {
        tile[row] = V::from_lanes(sums[row]);
        own[row] = &rows.values[row * rows.stride..][..panel.len() * W::DEPTH];
    }
    let pieces = ROUND_DEPTH.div_ceil(W::DEPTH);
    let rounds = panel.len() / pieces;
    // SAFETY: every index is within the panel, every row was just cut to its depth, and the caller vouches for `V`.
    unsafe {
        for round in 0..rounds {
            for _ in 0..pieces * size_of::<W>() / CACHE_LINE {
                fetcher.fetch();
            }
            for piece in 0..pieces {
                step(&mut tile, &own, panel, round * pieces + piece);
            }
        }
        for index in rounds * pieces..panel.len() {
            step(&mut tile, &own, panel, index);
        }
    }
    for row in 0..M {
        sums[row] = tile[row].to_lanes();
    }
}

/// # Safety
/// Every row must be as long as `panel` is deep, `index` within the panel, and `V` supported.
#[inline(always)]
unsafe fn step<V: Vector, const M: usize, W: Weights>(
    tile: &mut [V; M],
    rows: &[&[f32]; M],
    panel: &[W],
    index: usize,
) {
    // SAFETY: the caller vouches for the rows' length, for `index` and for `V`.
    unsafe {
        panel.get_unchecked(index).each(
            #[inline(always)]
            |depth, weights| {
                for (sum, row) in tile.iter_mut().zip(rows) {
                    *sum = sum.add_product(*row.get_unchecked(index * W::DEPTH + depth), weights);
                }
            },
        );
    }
}

/// These tests use no crate, so that `scripts/test-kernels` can build them for another CPU in seconds.
#[cfg(test)]
mod tests {
    use super::super::vector::Bf16Lanes;
    use super::super::weights::{Bytes, HALF_GROUP, Nibbles, OffsetBytes};
    use super::*;

    fn product<W: Weights>(kernel: Kernel, rows: &[f32], panel: &[W]) -> Vec<Lanes> {
        let stride = panel.len() * W::DEPTH;
        let mut sums = vec![[0.0; LANES]; rows.len() / stride];
        accumulate(kernel, &mut sums, Rows { values: rows, stride }, panel, Prefetch::ahead(panel, 64));
        sums
    }

    #[test]
    fn every_kernel_matches_a_naive_product_and_keeps_rows_apart() {
        let number = |index: usize| ((index * index % 9973) as f32).sin() * 2.0;
        let pack = |Floats(lanes): &Floats| {
            std::array::from_fn(|lane| lanes[lane].to_bits() >> 16 | lanes[lane + 8].to_bits())
        };
        println!("kernels: {:?}", Kernel::available());
        for (count, depth) in (1..=26).flat_map(|count| [1, 2, 7, 32, 69].map(|depth| (count, depth))) {
            let rows: Vec<f32> = (0..count * depth).map(|index| number(index + 1)).collect();
            // Multiples of 1/64 are exact in bf16.
            let lanes =
                |at: usize| std::array::from_fn(|lane| (number(at * LANES + lane + count) * 64.0).round() / 64.0);
            let panel: Vec<Floats> = (0..depth).map(lanes).map(Floats).collect();
            let packed: Vec<Bf16Lanes> = panel.iter().map(pack).collect();
            for kernel in Kernel::available() {
                let together = product(kernel, &rows, &packed);
                assert_eq!(together, product(kernel, &rows, &panel));
                let add = |sum: f32, (value, weight): (f32, f32)| match kernel.is_portable() {
                    true => sum + value * weight,
                    false => value.mul_add(weight, sum),
                };
                for (row, sums) in rows.chunks(depth).zip(together) {
                    let naive =
                        |lane: usize| row.iter().copied().zip(panel.iter().map(|own| own.0[lane])).fold(0.0, add);
                    assert_eq!(sums, std::array::from_fn(naive), "{kernel:?}");
                    assert_eq!(product(kernel, row, &packed), [sums]);
                }
            }
        }
    }

    #[test]
    fn every_kernel_gives_quantized_weights_the_bits_of_their_floats() {
        use std::array::from_fn;
        fn check<W: Weights + Copy>(piece: W, weight: impl Fn(usize, usize) -> f32) {
            let floats: Vec<_> =
                (0..3 * W::DEPTH).map(|depth| Floats(from_fn(|lane| weight(depth % W::DEPTH, lane)))).collect();
            for (kernel, count) in
                Kernel::available().into_iter().flat_map(|kernel| [1, 4, 6, 11].map(|count| (kernel, count)))
            {
                let rows: Vec<f32> = (0..count * floats.len()).map(|index| (index as f32).sin()).collect();
                assert_eq!(product(kernel, &rows, &[piece; 3]), product(kernel, &rows, &floats), "{kernel:?}");
                let mut widened = vec![Floats::default(); floats.len()];
                widen(kernel, &[piece; 3], &mut widened);
                assert_eq!(widened, floats, "{kernel:?}");
            }
        }
        let byte = |depth: usize, lane: usize| ((depth * LANES + lane) * 37) as u8;
        let scale: Lanes = from_fn(|lane| (lane as f32 - 7.5) / 64.0);
        let offset: Lanes = from_fn(|lane| lane as f32 / 3.0);
        let values = from_fn(|depth| from_fn(|lane| byte(depth, lane) as i8));
        check(Bytes { scale, values }, |depth, lane| f32::from(values[depth][lane]) * scale[lane]);
        let values = from_fn(|depth| from_fn(|lane| (byte(depth, lane) % 31) as i8));
        check(OffsetBytes { scale, offset, values }, |depth, lane| {
            f32::from(values[depth][lane]) * scale[lane] - offset[lane]
        });
        check(Nibbles { scale, offset, pairs: from_fn(|depth| from_fn(|lane| byte(depth, lane))) }, |depth, lane| {
            f32::from(byte(depth % HALF_GROUP, lane) >> (depth / HALF_GROUP * 4) & 15) * scale[lane] - offset[lane]
        });
    }
}
