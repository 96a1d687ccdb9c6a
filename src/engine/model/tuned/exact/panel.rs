//! How the weights of sixteen outputs lie in memory. Every layout holds its format's weights exactly.

use std::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::super::kernel::Kernel;
use super::super::lanes::LANES;
use super::tile::widen;
use super::vector::Bf16Lanes;
use super::weights::{Bytes, Floats, HALF_GROUP, Nibbles, OffsetBytes};
use crate::engine::model::format::Format;

// SAFETY: these are plain numbers without padding.
unsafe impl bytemuck::Zeroable for Floats {}
unsafe impl bytemuck::Pod for Floats {}
unsafe impl bytemuck::Zeroable for Bytes {}
unsafe impl bytemuck::Pod for Bytes {}
unsafe impl bytemuck::Zeroable for OffsetBytes {}
unsafe impl bytemuck::Pod for OffsetBytes {}
unsafe impl bytemuck::Zeroable for Nibbles {}
unsafe impl bytemuck::Pod for Nibbles {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Bf16,
    F32,
    F16,
    Bytes,
    OffsetBytes,
    Nibbles,
}

impl Layout {
    pub fn of(format: Format) -> Self {
        match format {
            Format::Bf16 => Self::Bf16,
            Format::F32 => Self::F32,
            Format::F16 => Self::F16,
            Format::Iq4Nl | Format::Iq4Xs | Format::Q3K | Format::Q5_0 | Format::Q6K | Format::Q8_0 => Self::Bytes,
            Format::Q5_1 | Format::Q5K => Self::OffsetBytes,
            Format::Q4_0 | Format::Q4_1 | Format::Q4K => Self::Nibbles,
        }
    }

    /// For each weight, with its share of the scales.
    #[inline(always)]
    pub const fn bits(self) -> usize {
        match self {
            Self::F32 => 32,
            Self::Bf16 | Self::F16 => 16,
            Self::Bytes | Self::OffsetBytes => 10,
            Self::Nibbles => 6,
        }
    }

    #[inline(always)]
    pub const fn bytes(self, depth: usize) -> usize {
        depth * LANES * self.bits() / 8
    }

    /// Fills `output` from as many depths at the start of `panel`.
    pub fn widen(self, kernel: Kernel, panel: &[u8], output: &mut [Floats]) {
        let panel = &panel[..self.bytes(output.len())];
        match self {
            Self::F32 => widen::<Floats>(kernel, cast_slice(panel), output),
            Self::Bf16 => widen::<Bf16Lanes>(kernel, cast_slice(panel), output),
            Self::F16 => cast_slice::<_, f16>(panel).convert_to_f32_slice(cast_slice_mut(output)),
            Self::Bytes => widen::<Bytes>(kernel, cast_slice(panel), output),
            Self::OffsetBytes => widen::<OffsetBytes>(kernel, cast_slice(panel), output),
            Self::Nibbles => widen::<Nibbles>(kernel, cast_slice(panel), output),
        }
    }
}

/// `rows` are sixteen rows as the checkpoint stores them.
pub fn pack(format: Format, rows: &[u8], panel: &mut [u8]) {
    match Layout::of(format) {
        Layout::Bf16 => transpose(rows.as_chunks().0, cast_slice_mut(panel), |column| -> Bf16Lanes {
            let bits = |lane: usize| u32::from(u16::from_le_bytes(column[lane]));
            from_fn(|lane| bits(lane) | bits(lane + LANES / 2) << 16)
        }),
        Layout::F16 => transpose(rows.as_chunks().0, cast_slice_mut(panel), |column| column.map(u16::from_le_bytes)),
        Layout::F32 => transpose(rows.as_chunks().0, cast_slice_mut(panel), |column| column.map(f32::from_le_bytes)),
        Layout::Bytes => {
            for (lane, row) in rows.chunks(rows.len() / LANES).enumerate() {
                for (group, halves) in format.groups(row).zip(cast_slice_mut::<_, [Bytes; 2]>(panel)) {
                    for ((half, scale), values) in
                        halves.iter_mut().zip(group.scales).zip(group.values.chunks(HALF_GROUP))
                    {
                        half.scale[lane] = scale;
                        half.values.iter_mut().zip(values).for_each(|(lanes, &value)| lanes[lane] = value);
                    }
                }
            }
        }
        Layout::OffsetBytes => {
            for (lane, row) in rows.chunks(rows.len() / LANES).enumerate() {
                for (group, packed) in format.groups(row).zip(cast_slice_mut::<_, OffsetBytes>(panel)) {
                    packed.scale[lane] = group.scales[0];
                    packed.offset[lane] = group.offset;
                    packed.values.iter_mut().zip(group.values).for_each(|(lanes, value)| lanes[lane] = value);
                }
            }
        }
        Layout::Nibbles => {
            for (lane, row) in rows.chunks(rows.len() / LANES).enumerate() {
                for (group, packed) in format.groups(row).zip(cast_slice_mut::<_, Nibbles>(panel)) {
                    packed.scale[lane] = group.scales[0];
                    packed.offset[lane] = group.offset;
                    for (depth, lanes) in packed.pairs.iter_mut().enumerate() {
                        lanes[lane] = (group.values[depth] | group.values[depth + HALF_GROUP] << 4) as u8;
                    }
                }
            }
        }
    }
}

fn transpose<T: Copy, W>(rows: &[T], panel: &mut [W], join: impl Fn([T; LANES]) -> W) {
    let depth = panel.len();
    let rows: [&[T]; LANES] = from_fn(|row| &rows[row * depth..][..depth]);
    for (k, weights) in panel.iter_mut().enumerate() {
        *weights = join(from_fn(|lane| rows[lane][k]));
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_quantized_format_is_held_exactly() {
        use Format::*;
        const DEPTH: usize = 512;
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for format in [Iq4Nl, Iq4Xs, Q3K, Q4_0, Q4_1, Q4K, Q5_0, Q5_1, Q5K, Q6K, Q8_0] {
            // With this bit clear in its high byte, no scale is infinite.
            let byte = |at: usize| random.random::<u8>() & if at % 2 == 1 { !4 } else { !0 };
            let rows: Vec<u8> = (0..format.bytes(LANES * DEPTH)).map(byte).collect();
            let weights = format.widen(&rows);
            let expected: Vec<_> = (0..DEPTH).map(|at| Floats(from_fn(|lane| weights[lane * DEPTH + at]))).collect();
            let layout = Layout::of(format);
            let mut panel = vec![0_u32; layout.bytes(DEPTH) / 4];
            pack(format, &rows, cast_slice_mut(&mut panel));
            for kernel in Kernel::available() {
                let mut widened = vec![Floats::default(); DEPTH];
                layout.widen(kernel, cast_slice(&panel), &mut widened);
                assert!(widened == expected, "{format:?} with {kernel:?}");
            }
        }
    }
}
