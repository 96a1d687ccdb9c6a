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
