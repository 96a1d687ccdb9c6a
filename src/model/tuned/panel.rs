//! How the weights of sixteen outputs lie in memory. Every layout holds its format's weights exactly.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::vector::{self, Bf16Lanes, LANES, Lanes};
use crate::model::format::{Format, GROUP};

/// A group starts with two numbers for each output: the scales of its halves, or its scale and its offset.
type Header = [Lanes; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Bf16,
    F32,
    F16,
    /// For each group, the header and then a byte for each weight.
    Bytes,
    /// The same, with the group's second half in the high bits of the first.
    Nibbles,
}

impl Layout {
    pub fn of(format: Format) -> Self {
        match format {
            Format::Bf16 => Self::Bf16,
            Format::F32 => Self::F32,
            Format::F16 => Self::F16,
            Format::Q5_0 | Format::Q6K | Format::Q8_0 => Self::Bytes,
            Format::Q4_0 | Format::Q4K => Self::Nibbles,
        }
    }

    /// For each weight, with its share of the header.
    #[inline(always)]
    pub const fn bits(self) -> usize {
        match self {
            Self::F32 => 32,
            Self::Bf16 | Self::F16 => 16,
            Self::Bytes => 10,
            Self::Nibbles => 6,
        }
    }

    #[inline(always)]
    pub const fn bytes(self, depth: usize) -> usize {
        depth * LANES * self.bits() / 8
    }

    /// Fills `output` from as many depths at the start of `panel`.
    #[inline(always)]
    pub fn widen(self, panel: &[u8], output: &mut [Lanes]) {
        let panel = &panel[..self.bytes(output.len())];
        match self {
            Self::F32 => output.copy_from_slice(bytemuck::cast_slice(panel)),
            Self::Bf16 => {
                let words: &[Bf16Lanes] = bytemuck::cast_slice(panel);
                output.iter_mut().zip(words).for_each(|(lanes, words)| *lanes = vector::widen_bf16(*words));
            }
            Self::F16 => bytemuck::cast_slice::<_, f16>(panel).convert_to_f32_slice(output.as_flattened_mut()),
            Self::Bytes => {
                for (group, output) in panel.chunks_exact(self.bytes(GROUP)).zip(output.as_chunks_mut::<GROUP>().0) {
                    let (scales, values) = split(group);
                    for (depth, lanes) in output.iter_mut().enumerate() {
                        let (values, scale) = (values[depth], scales[depth / (GROUP / 2)]);
                        *lanes = lanewise(|lane| f32::from(values[lane] as i8) * scale[lane]);
                    }
                }
            }
            Self::Nibbles => {
                for (group, output) in panel.chunks_exact(self.bytes(GROUP)).zip(output.as_chunks_mut::<GROUP>().0) {
                    let ([scale, offset], values) = split(group);
                    for depth in 0..GROUP / 2 {
                        let pairs = values[depth];
                        output[depth] = lanewise(|lane| f32::from(pairs[lane] & 15) * scale[lane] - offset[lane]);
                        output[depth + GROUP / 2] =
                            lanewise(|lane| f32::from(pairs[lane] >> 4) * scale[lane] - offset[lane]);
                    }
                }
            }
        }
    }
}

/// `array::from_fn` is not always inlined, and would then miss the caller's instruction set.
#[inline(always)]
fn lanewise(value: impl Fn(usize) -> f32) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (lane, own) in lanes.iter_mut().enumerate() {
        *own = value(lane);
    }
    lanes
}

#[inline(always)]
fn split(group: &[u8]) -> (Header, &[[u8; LANES]]) {
    let (header, values) = group.split_at(size_of::<Header>());
    (*bytemuck::from_bytes(header), values.as_chunks().0)
}

/// `rows` are sixteen rows as the checkpoint stores them.
pub fn pack(format: Format, rows: &[u8], panel: &mut [u8]) {
    match Layout::of(format) {
        Layout::Bf16 => transpose(rows.as_chunks().0, bytemuck::cast_slice_mut(panel), |column| -> Bf16Lanes {
            let bits = |lane: usize| u32::from(u16::from_le_bytes(column[lane]));
            std::array::from_fn(|lane| bits(lane) | bits(lane + LANES / 2) << 16)
        }),
        Layout::F16 => {
            transpose(rows.as_chunks().0, bytemuck::cast_slice_mut(panel), |column| column.map(u16::from_le_bytes))
        }
        Layout::F32 => {
            transpose(rows.as_chunks().0, bytemuck::cast_slice_mut(panel), |column| column.map(f32::from_le_bytes))
        }
        layout => {
            for (lane, row) in rows.chunks(rows.len() / LANES).enumerate() {
                for (group, packed) in format.groups(row).zip(panel.chunks_mut(layout.bytes(GROUP))) {
                    let (header, values) = packed.split_at_mut(size_of::<Header>());
                    let [first, second]: &mut Header = bytemuck::from_bytes_mut(header);
                    let has_nibbles = layout == Layout::Nibbles;
                    (first[lane], second[lane]) =
                        (group.scales[0], if has_nibbles { group.offset } else { group.scales[1] });
                    for (depth, lanes) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                        let high = if has_nibbles { group.values[depth + GROUP / 2] << 4 } else { 0 };
                        lanes[lane] = (group.values[depth] | high) as u8;
                    }
                }
            }
        }
    }
}

fn transpose<T: Copy, W>(rows: &[T], panel: &mut [W], join: impl Fn([T; LANES]) -> W) {
    let depth = panel.len();
    let rows: [&[T]; LANES] = std::array::from_fn(|row| &rows[row * depth..][..depth]);
    for (k, weights) in panel.iter_mut().enumerate() {
        *weights = join(std::array::from_fn(|lane| rows[lane][k]));
    }
}
