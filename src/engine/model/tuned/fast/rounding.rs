//! Rounding a block of numbers to 16-bit integers that share one unit.
//!
//! The unit follows the block's Euclidean length. No integer can then exceed that length, and by Cauchy and Schwarz no
//! dot product of two blocks can overflow 32 bits, however deep they are.

use std::ops::Range;

use super::super::lanes::LANES;

/// The numbers that share a unit. An outlier costs only these some precision.
pub const BLOCK_DEPTH: usize = 256;
/// Pair `k` of a group holds its numbers `k` and `k + 16`, so rounding moves nothing between lanes.
pub const GROUP_DEPTH: usize = 2 * LANES;
pub const BLOCK_GROUPS: usize = BLOCK_DEPTH / GROUP_DEPTH;
/// A block's length in units. Rounding adds at most half a unit to each number, which still fits.
pub const FULL_LENGTH: f32 = 32_700.0;
/// Gives a block of zeros a unit, and keeps sums of squares clear of slow subnormal numbers.
pub const LEAST_SQUARE: f32 = 1e-30;

/// One row's pairs in one block.
#[derive(Clone, Copy, Default, Debug)]
#[repr(C, align(64))]
pub struct Strip(pub [[u32; LANES]; BLOCK_GROUPS]);

impl Strip {
    /// Takes up to a block of values, at `length` units. Returns the unit, which is not finite if a value is not.
    #[inline(always)]
    pub fn round(&mut self, values: &[f32], length: f32) -> f32 {
        let (whole, rest) = values.as_chunks::<GROUP_DEPTH>();
        if rest.is_empty() {
            return self.round_groups(whole, length);
        }
        let mut padded = [[0.0; GROUP_DEPTH]; BLOCK_GROUPS];
        padded.as_flattened_mut()[..values.len()].copy_from_slice(values);
        self.round_groups(&padded[..=whole.len()], length)
    }

    #[inline(always)]
    fn round_groups(&mut self, groups: &[[f32; GROUP_DEPTH]], length: f32) -> f32 {
        let mut squares = [LEAST_SQUARE; GROUP_DEPTH];
        for group in groups {
            for index in 0..GROUP_DEPTH {
                squares[index] = group[index].mul_add(group[index], squares[index]);
            }
        }
        for width in [16, 8, 4, 2, 1] {
            for index in 0..width {
                squares[index] += squares[index + width];
            }
        }
        let unit = squares[0].sqrt() * (1.0 / length);
        let inverse = 1.0 / unit;
        for (pairs, group) in self.0.iter_mut().zip(groups) {
            for lane in 0..LANES {
                pairs[lane] = nearest(group[lane], inverse) & 0xffff | nearest(group[lane + LANES], inverse) << 16;
            }
        }
        unit
    }
}

/// The product's nearest integer, in the low sixteen bits.
#[inline(always)]
pub fn nearest(value: f32, factor: f32) -> u32 {
    // Adding 1.5 · 2^23 rounds to an integer and leaves it in the low bits.
    value.mul_add(factor, 12_582_912.0).to_bits()
}

/// Strips, each with its unit.
#[derive(Default)]
pub struct Rounded {
    pub strips: Vec<Strip>,
    pub units: Vec<f32>,
}

impl Rounded {
    pub fn resize(&mut self, strips: usize) {
        self.strips.resize(strips, Strip::default());
        self.units.resize(strips, 0.0);
    }

    #[inline]
    pub fn part(&self, range: Range<usize>) -> Rows<'_> {
        Rows { strips: &self.strips[range.clone()], units: &self.units[range] }
    }
}

/// One block of several rows.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub strips: &'a [Strip],
    pub units: &'a [f32],
}
