//! The tile product of 16-bit integers, which every matrix product and both halves of attention are made of.
//!
//! A block's sum is exact, and blocks are added in order. So a row's result is the same, bit for bit, whichever rows
//! share its tile, and on whichever CPU.

use super::super::kernel::{IntegerTask, Kernel};
use super::super::lanes::{Fetcher, LANES, Lanes, Prefetch, tiles};
use super::rounding::{BLOCK_GROUPS, Rows, Strip};
use super::words::{Pairs, Words};

/// The inner loop is unrolled over this many pairs.
const ROUND_PAIRS: usize = 4;

/// One group of a panel's sixteen columns.
pub type Wide = [Pairs; LANES];

/// Up to one block of a panel.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub groups: &'a [Wide],
    pub units: &'a Lanes,
}

/// `totals[r] += rows[r] · columns`. Each tile fetches its share of what lies `ahead`.
#[inline]
pub fn accumulate(kernel: Kernel, totals: &mut [Lanes], rows: Rows, columns: Columns, ahead: Prefetch) {
    kernel.on_integers(Product { totals, rows, columns, ahead });
}

/// Multiplies weights and rows that stay in the first-level cache, and returns the number of operations.
pub fn exercise(kernel: Kernel, times: usize) -> usize {
    const ROWS: usize = 12;
    let groups = [Wide::default(); BLOCK_GROUPS];
    let rows = Rows { strips: &[Strip::default(); ROWS], units: &[1.0; ROWS] };
    let mut totals = [[0.0; LANES]; ROWS];
    for _ in 0..times {
        let columns = std::hint::black_box(Columns { groups: &groups, units: &[1.0; LANES] });
        accumulate(kernel, &mut totals, std::hint::black_box(rows), columns, Prefetch::ahead(&groups, 0));
    }
    std::hint::black_box(totals);
    times * ROWS * size_of_val(&groups)
}

struct Product<'a> {
    totals: &'a mut [Lanes],
    rows: Rows<'a>,
    columns: Columns<'a>,
    ahead: Prefetch,
}

impl IntegerTask for Product<'_> {
    #[inline(always)]
    unsafe fn run<W: Words>(self) {
        let Self { totals, rows, columns, ahead } = self;
        assert!(columns.groups.len() <= BLOCK_GROUPS);
        let tiles = tiles(totals.len(), W::TILE_ROWS);
        let mut fetcher = ahead.spread(columns.groups.len() * LANES * tiles.len());
        let mut first = 0;
        for size in tiles {
            let totals = &mut totals[first..];
            let rows = Rows { strips: &rows.strips[first..], units: &rows.units[first..] };
            macro_rules! for_sizes {
                ($($size:literal)*) => {
                    match size {
                        // SAFETY: the depth was checked, and the caller vouches for the instruction set.
                        $($size if const { $size <= W::TILE_ROWS } => unsafe { tile::<W, $size>(totals, rows, columns, &mut fetcher) },)*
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
/// The CPU must support `W`, and the columns be no deeper than a block.
#[inline(always)]
unsafe fn tile<W: Words, const M: usize>(totals: &mut [Lanes], rows: Rows, columns: Columns, fetcher: &mut Fetcher) {
    let strips = &rows.strips[..M];
    let units = &rows.units[..M];
    let totals = &mut totals[..M];
    let mut sums = [W::from_pairs(&Pairs::default()); M];
    // SAFETY: the caller vouches for the depth and for `W`.
    unsafe {
        for (round, weights) in columns.groups.as_flattened().as_chunks::<ROUND_PAIRS>().0.iter().enumerate() {
            for (index, weights) in weights.iter().enumerate() {
                fetcher.fetch();
                let weights = W::from_pairs(weights);
                for (sums, strip) in sums.iter_mut().zip(strips) {
                    *sums =
                        sums.add_products(*strip.0.as_flattened().get_unchecked(round * ROUND_PAIRS + index), weights);
                }
            }
        }
        for row in 0..M {
            sums[row].add_to(&mut totals[row], units[row], columns.units);
        }
    }
}

/// These tests use no crate, so that `scripts/test-kernels` can build them for another CPU in seconds.
#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::super::narrow::Narrow;
    use super::super::rounding::{FULL_LENGTH, GROUP_DEPTH, Rounded};
    use super::super::words::{halves, pair};
    use super::*;

    fn rounded(rows: impl Iterator<Item = Vec<f32>>) -> Rounded {
        let mut all = Rounded::default();
        for row in rows {
            let mut strip = Strip::default();
            all.units.push(strip.round(&row, FULL_LENGTH));
            all.strips.push(strip);
        }
        all
    }

    fn product(kernel: Kernel, rows: &Rounded, columns: &Rounded, depth: usize) -> Vec<Lanes> {
        let group = |group: usize| from_fn(|at| Pairs(from_fn(|lane| columns.strips[lane].0[group][at])));
        let groups: Vec<Wide> = (0..depth.div_ceil(GROUP_DEPTH)).map(group).collect();
        let columns = Columns { groups: &groups, units: &from_fn(|lane| columns.units[lane]) };
        let mut totals = vec![[0.25; LANES]; rows.units.len()];
        accumulate(kernel, &mut totals, rows.part(0..rows.units.len()), columns, Prefetch::ahead(&groups, 64));
        totals
    }

    #[test]
    fn every_kernel_gives_the_bits_of_a_naive_product() {
        println!("kernels: {:?}", Kernel::available());
        let integers = |strip: &Strip| strip.0.as_flattened().iter().flat_map(|&own| halves(own)).collect::<Vec<_>>();
        for (count, depth) in (1..=26).flat_map(|count| [1, 32, 69, 256].map(|depth| (count, depth))) {
            let row = |row: usize| (0..depth).map(|at| (((row * depth + at + 1).pow(2) % 9973) as f32).sin()).collect();
            let rows = rounded((0..count).map(row));
            let columns = rounded((count..count + LANES).map(row));
            let naive = |row: usize, lane: usize| {
                let pairs = integers(&rows.strips[row]).into_iter().zip(integers(&columns.strips[lane]));
                let sum: i64 = pairs.map(|(a, b)| i64::from(a) * i64::from(b)).sum();
                (sum as f32).mul_add(rows.units[row] * columns.units[lane], 0.25)
            };
            let expected: Vec<Lanes> = (0..count).map(|row| from_fn(|lane| naive(row, lane))).collect();
            for kernel in Kernel::available() {
                assert_eq!(product(kernel, &rows, &columns, depth), expected, "{kernel:?}");
            }
        }
    }

    #[test]
    fn blocks_that_point_the_same_way_do_not_overflow() {
        let flat = vec![-3.0; 256];
        let spike: Vec<f32> = (0..256).map(|at| if at == 17 { 48.0 } else { 0.0 }).collect();
        for (block, kernel) in
            [flat, spike].iter().flat_map(|own| Kernel::available().into_iter().map(move |kernel| (own, kernel)))
        {
            let copies = rounded(std::iter::repeat_n(block.clone(), LANES));
            let total = product(kernel, &copies, &copies, 256)[0][0] - 0.25;
            assert!((total / 2304.0 - 1.0).abs() < 1e-3, "{total} with {kernel:?}");
        }
    }

    #[test]
    fn every_kernel_widens_a_quantized_value_to_the_nearest_unit() {
        fn check<const PLANES: usize, const HAS_OFFSET: bool>() {
            let value = |lane: usize, at: usize| ((lane * 32 + at) * 37 + at / 4) as i8 >> (8 - PLANES);
            let header = |lane: usize| [lane as i16 * 1_234 - 9_001, 3_000 - lane as i16 * 411];
            let words: [_; LANES] =
                from_fn(|lane| Narrow::<PLANES, HAS_OFFSET>::interleave(&from_fn(|at| value(lane, at))));
            let group = Narrow::<PLANES, HAS_OFFSET> {
                header: Pairs(from_fn(|lane| pair(header(lane)[0], header(lane)[1]))),
                planes: from_fn(|plane| Pairs(from_fn(|lane| words[lane][plane]))),
            };
            let weight = |lane: usize, at: usize| {
                let [factor, offset] = if HAS_OFFSET { header(lane) } else { [header(lane)[at / LANES], 0] };
                let steps = f64::from(value(lane, at)) * f64::from(factor);
                (steps / f64::from(Narrow::<PLANES, HAS_OFFSET>::UNIT_FACTOR) + 0.5).floor() as i16 + offset
            };
            let expected: Wide = from_fn(|at| Pairs(from_fn(|lane| pair(weight(lane, at), weight(lane, at + LANES)))));
            for kernel in Kernel::available() {
                let mut room = [Wide::default(); BLOCK_GROUPS];
                let widened = Narrow::widen(kernel, &[group; 3], &mut room, Prefetch::ahead(&expected, 0));
                assert_eq!(widened, [expected; 3], "{kernel:?}");
            }
        }
        check::<4, true>();
        check::<8, true>();
        check::<8, false>();
    }
}
