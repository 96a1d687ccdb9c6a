//! Quantized groups, which keep their few bits in memory and are widened to a block's unit just before each use.

use super::super::kernel::{IntegerTask, Kernel};
use super::super::lanes::{LANES, Prefetch};
use super::tile::Wide;
use super::words::{Pairs, Words, halves, pair};

/// One group of a panel's sixteen columns. Each half of a word holds `16 / PLANES` signed values, the first one lowest.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Narrow<const PLANES: usize, const HAS_OFFSET: bool> {
    /// For each column: a factor and an offset, or else a factor for each half of the group.
    pub header: Pairs,
    pub planes: [Pairs; PLANES],
}

impl<const PLANES: usize, const HAS_OFFSET: bool> Narrow<PLANES, HAS_OFFSET> {
    /// A value is moved to the top of its half and multiplied by `factor / 2¹⁵`, so this factor makes its step one unit.
    pub const UNIT_FACTOR: f32 = (1 << (PLANES - 1)) as f32;
    const FIELDS: usize = LANES / PLANES;

    /// One column's word of each plane. The values must fit `PLANES` bits.
    #[inline(always)]
    pub fn interleave(values: &[i8; 2 * LANES]) -> [u32; PLANES] {
        let mut words = [0; PLANES];
        let bits = |index: usize| u32::from(values[index] as u8) & ((1 << PLANES) - 1);
        for field in 0..Self::FIELDS {
            for (plane, word) in words.iter_mut().enumerate() {
                let depth = field * PLANES + plane;
                *word |= (bits(depth) | bits(depth + LANES) << 16) << (field * PLANES);
            }
        }
        words
    }

    pub fn widen<'a>(kernel: Kernel, groups: &[Self], room: &'a mut [Wide], ahead: Prefetch) -> &'a [Wide] {
        let output = &mut room[..groups.len()];
        kernel.on_integers(Widen { groups, output, ahead });
        output
    }
}

struct Widen<'a, N> {
    groups: &'a [N],
    output: &'a mut [Wide],
    ahead: Prefetch,
}

impl<const PLANES: usize, const HAS_OFFSET: bool> IntegerTask for Widen<'_, Narrow<PLANES, HAS_OFFSET>> {
    #[inline(always)]
    unsafe fn run<W: Words>(self) {
        let mut fetcher = self.ahead.spread(self.groups.len() * PLANES);
        for (Narrow { header, planes }, output) in self.groups.iter().zip(self.output) {
            let mut parts = [*header, Pairs::default()];
            if HAS_OFFSET {
                for (half, part) in parts.iter_mut().enumerate() {
                    for lane in 0..LANES {
                        let own = halves(header.0[lane])[half];
                        part.0[lane] = pair(own, own);
                    }
                }
            }
            let factors = W::from_pairs(&parts[0]);
            let offsets = W::from_pairs(&parts[1]);
            for (plane, words) in planes.iter().enumerate() {
                fetcher.fetch();
                for field in 0..LANES / PLANES {
                    let shift = (16 - (field + 1) * PLANES) as i32;
                    // SAFETY: the caller vouches for the instruction set.
                    let wide =
                        unsafe { W::from_pairs(words).field(shift, -1 << (16 - PLANES)).rescale(factors, offsets) };
                    output[field * PLANES + plane] = wide.to_pairs();
                }
            }
        }
    }
}
