//! How the weights of sixteen outputs lie in memory: each block's units, and then the groups.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::super::kernel::Kernel;
use super::super::lanes::{LANES, Lanes, Prefetch};
use super::narrow::Narrow;
use super::rounding::{BLOCK_DEPTH, BLOCK_GROUPS, FULL_LENGTH, GROUP_DEPTH, LEAST_SQUARE, Strip, nearest};
use super::tile::Wide;
use super::words::Pairs;
use crate::engine::model::format::{Format, Group};

type Bytes = Narrow<8, false>;
type OffsetBytes = Narrow<8, true>;
type Nibbles = Narrow<4, true>;

// SAFETY: these are plain numbers without padding.
unsafe impl Zeroable for Pairs {}
unsafe impl Pod for Pairs {}
unsafe impl<const PLANES: usize, const HAS_OFFSET: bool> Zeroable for Narrow<PLANES, HAS_OFFSET> {}
unsafe impl<const PLANES: usize, const HAS_OFFSET: bool> Pod for Narrow<PLANES, HAS_OFFSET> {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Wide,
    Bytes,
    OffsetBytes,
    Nibbles,
}

impl Layout {
    pub fn of(format: Format) -> Self {
        match format {
            Format::Bf16 | Format::F16 | Format::F32 => Self::Wide,
            Format::Iq4Nl | Format::Iq4Xs | Format::Q3K | Format::Q5_0 | Format::Q6K | Format::Q8_0 => Self::Bytes,
            Format::Q5_1 | Format::Q5K => Self::OffsetBytes,
            Format::Q4_0 | Format::Q4_1 | Format::Q4K => Self::Nibbles,
        }
    }

    pub fn group_bytes(self) -> usize {
        match self {
            Self::Wide => size_of::<Wide>(),
            Self::Bytes | Self::OffsetBytes => size_of::<Bytes>(),
            Self::Nibbles => size_of::<Nibbles>(),
        }
    }

    /// The groups of one block. Narrow ones are widened into `room`, while `ahead` is fetched.
    #[inline]
    pub fn widen<'a>(self, kernel: Kernel, block: &'a [u8], room: &'a mut [Wide], ahead: Prefetch) -> &'a [Wide] {
        match self {
            Self::Wide => cast_slice(block),
            Self::Bytes => Bytes::widen(kernel, cast_slice(block), room, ahead),
            Self::OffsetBytes => OffsetBytes::widen(kernel, cast_slice(block), room, ahead),
            Self::Nibbles => Nibbles::widen(kernel, cast_slice(block), room, ahead),
        }
    }
}

/// Where a panel's groups start.
pub fn unit_bytes(depth: usize) -> usize {
    depth.div_ceil(BLOCK_DEPTH) * size_of::<Lanes>()
}

/// `rows` are sixteen rows of this depth, as the checkpoint stores them.
#[inline(always)]
pub fn pack(format: Format, depth: usize, rows: &[u8], panel: &mut [u8]) {
    let layout = Layout::of(format);
    let (units, groups) = panel.split_at_mut(unit_bytes(depth));
    let blocks = cast_slice_mut(units).iter_mut().zip(groups.chunks_mut(BLOCK_GROUPS * layout.group_bytes()));
    let mut strips = [Strip::default(); LANES];
    for (first, (units, groups)) in (0..).step_by(BLOCK_DEPTH).zip(blocks) {
        let within = format.bytes(first)..format.bytes(depth.min(first + BLOCK_DEPTH));
        let columns = from_fn(|lane| &rows[lane * format.bytes(depth)..][within.clone()]);
        *units = match layout {
            Layout::Wide => pack_floats(format, columns, &mut strips, cast_slice_mut(groups)),
            Layout::Bytes => pack_quantized::<8, false>(format, columns, cast_slice_mut(groups)),
            Layout::OffsetBytes => pack_quantized::<8, true>(format, columns, cast_slice_mut(groups)),
            Layout::Nibbles => pack_quantized::<4, true>(format, columns, cast_slice_mut(groups)),
        };
    }
}

#[inline(always)]
fn pack_floats(format: Format, columns: [&[u8]; LANES], strips: &mut [Strip; LANES], groups: &mut [Wide]) -> Lanes {
    let mut units = [0.0; LANES];
    let mut values = [0.0; BLOCK_DEPTH];
    for lane in 0..LANES {
        units[lane] = if format == Format::Bf16 {
            let stored = columns[lane].as_chunks().0;
            for (value, &stored) in values.iter_mut().zip(stored) {
                *value = f32::from_bits(u32::from(u16::from_le_bytes(stored)) << 16);
            }
            strips[lane].round(&values[..stored.len()], FULL_LENGTH)
        } else {
            strips[lane].round(&format.widen(columns[lane]), FULL_LENGTH)
        };
    }
    for (group, wide) in groups.iter_mut().enumerate().take(BLOCK_GROUPS) {
        for (depth, pairs) in wide.iter_mut().enumerate() {
            for (pair, strip) in pairs.0.iter_mut().zip(&*strips) {
                *pair = strip.0[group][depth];
            }
        }
    }
    units
}

#[inline(always)]
fn pack_quantized<const PLANES: usize, const HAS_OFFSET: bool>(
    format: Format,
    columns: [&[u8]; LANES],
    groups: &mut [Narrow<PLANES, HAS_OFFSET>],
) -> Lanes {
    // Values with an offset count from zero, and are moved to lie around it.
    let middle: i8 = if HAS_OFFSET { 2 * PLANES as i8 } else { 0 };
    let unit_factor = Narrow::<PLANES, HAS_OFFSET>::UNIT_FACTOR;
    let mut units = [0.0; LANES];
    for lane in 0..LANES {
        let mut headers = [[0.0; 2]; BLOCK_GROUPS];
        let mut squares = LEAST_SQUARE;
        let mut steepest = 0.0_f32;
        for (index, Group { scales, offset, mut values }) in format.groups(columns[lane]).enumerate() {
            let mut reach = 0;
            for value in &mut values {
                *value -= middle;
                reach = value.unsigned_abs().max(reach);
            }
            for (plane, word) in groups[index].planes.iter_mut().zip(Narrow::<PLANES, HAS_OFFSET>::interleave(&values))
            {
                plane.0[lane] = word;
            }
            let centre = f32::from(middle) * scales[0] - offset;
            let step = scales[0].abs().max(scales[1].abs());
            headers[index] = [scales[0] * unit_factor, if HAS_OFFSET { centre } else { scales[1] * unit_factor }];
            squares += (step * f32::from(reach) + centre.abs()).powi(2);
            steepest = steepest.max(step);
        }
        // The length is bounded as if each weight were its group's largest, and every factor must fit a half.
        let length = (GROUP_DEPTH as f32 * squares).sqrt();
        units[lane] = if steepest * unit_factor > length { steepest * unit_factor } else { length } / FULL_LENGTH;
        let inverse = 1.0 / units[lane];
        for (group, [low, high]) in groups.iter_mut().zip(headers) {
            group.header.0[lane] = nearest(low, inverse) & 0xffff | nearest(high, inverse) << 16;
        }
    }
    units
}
