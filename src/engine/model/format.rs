//! How a checkpoint stores its numbers. The quantized formats are GGML's.

use half::{bf16, f16};

/// Every quantized format gives this many neighbouring weights one offset, and each half of them one scale.
pub const GROUP: usize = 32;
/// What the four bits of an IQ4 weight stand for.
const IQ4_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Bf16,
    F16,
    F32,
    Iq4Nl,
    Iq4Xs,
    Q3K,
    Q4_0,
    Q4_1,
    Q4K,
    Q5_0,
    Q5_1,
    Q5K,
    Q6K,
    Q8_0,
}

/// A weight is its value times its scale, less the offset.
pub struct Group {
    pub scales: [f32; 2],
    pub offset: f32,
    /// From 0 to 15 in Q4_0, Q4_1 and Q4_K, and to 31 in Q5_1 and Q5_K. Only those have an offset, and their two scales
    /// are equal.
    pub values: [i8; GROUP],
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::Iq4Nl => "iq4_nl",
            Self::Iq4Xs => "iq4_xs",
            Self::Q3K => "q3_k",
            Self::Q4_0 => "q4_0",
            Self::Q4_1 => "q4_1",
            Self::Q4K => "q4_k",
            Self::Q5_0 => "q5_0",
            Self::Q5_1 => "q5_1",
            Self::Q5K => "q5_k",
            Self::Q6K => "q6_k",
            Self::Q8_0 => "q8_0",
        }
    }

    /// The weights in a block, and its bytes.
    pub fn block(self) -> (usize, usize) {
        match self {
            Self::Bf16 | Self::F16 => (1, 2),
            Self::F32 => (1, 4),
            Self::Q4_0 | Self::Iq4Nl => (GROUP, 18),
            Self::Q4_1 => (GROUP, 20),
            Self::Q5_0 => (GROUP, 22),
            Self::Q5_1 => (GROUP, 24),
            Self::Q8_0 => (GROUP, 34),
            Self::Q3K => (8 * GROUP, 110),
            Self::Iq4Xs => (8 * GROUP, 136),
            Self::Q4K => (8 * GROUP, 144),
            Self::Q5K => (8 * GROUP, 176),
            Self::Q6K => (8 * GROUP, 210),
        }
    }

    /// For whole blocks.
    pub fn bytes(self, weights: usize) -> usize {
        let (in_block, bytes) = self.block();
        weights / in_block * bytes
    }

    pub fn widen(self, bytes: &[u8]) -> Vec<f32> {
        let weights = |Group { scales, offset, values }: Group| -> [f32; GROUP] {
            std::array::from_fn(|index| f32::from(values[index]) * scales[index / (GROUP / 2)] - offset)
        };
        match self {
            Self::Bf16 => bytes.as_chunks().0.iter().map(|&value| bf16::from_le_bytes(value).to_f32()).collect(),
            Self::F16 => bytes.as_chunks().0.iter().map(|&value| f16::from_le_bytes(value).to_f32()).collect(),
            Self::F32 => bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect(),
            _ => self.groups(bytes).flat_map(weights).collect(),
        }
    }

    /// None unless the format is quantized.
    #[inline]
    pub fn groups(self, bytes: &[u8]) -> impl Iterator<Item = Group> {
        let (in_block, block_bytes) = self.block();
        // A power of two. One flat range compiles to a much tighter loop than one range for each block.
        let shift = (in_block / GROUP).trailing_zeros();
        (0..bytes.len() / block_bytes * (in_block / GROUP)).map(
            #[inline(always)]
            move |index| self.group(&bytes[(index >> shift) * block_bytes..], index % (1 << shift)),
        )
    }

    /// Group `index` of the block that `block` starts with.
    #[inline(always)]
    fn group(self, block: &[u8], index: usize) -> Group {
        let half = |at: usize| f16::from_le_bytes(take(block, at)).to_f32();
        let (scales, offset, values) = match self {
            Self::Q8_0 => ([half(0); 2], 0.0, take(block, 2)),
            Self::Q4_0 => ([half(0); 2], 8.0 * half(0), nibbles(block, 2)),
            Self::Q4_1 => ([half(0); 2], -half(2), nibbles(block, 4)),
            Self::Q5_0 => ([half(0); 2], 0.0, join(nibbles(block, 6), bits(block, 2), 4, 16)),
            Self::Q5_1 => ([half(0); 2], -half(2), join(nibbles(block, 8), bits(block, 4), 4, 0)),
            Self::Iq4Nl => ([half(0); 2], 0.0, levels(nibbles(block, 2))),
            Self::Iq4Xs => {
                let low = block[4 + index / 2] >> (index % 2 * 4) & 15;
                let high = block[2 + index / 4] >> (index % 4 * 2) & 3;
                ([half(0) * (f32::from(low | high << 4) - 32.0); 2], 0.0, levels(nibbles(block, 8 + 16 * index)))
            }
            Self::Q3K => {
                // Sixteen scales of six bits share twelve bytes.
                let scale = |own: usize| {
                    let low = block[96 + own % 8] >> (own / 8 * 4) & 15;
                    let high = block[104 + own % 4] >> (own / 4 * 2) & 3;
                    half(108) * (f32::from(low | high << 4) - 32.0)
                };
                let values = join(fields::<2>(block, 32, index), fields::<1>(block, 0, index), 2, 4);
                ([scale(2 * index), scale(2 * index + 1)], 0.0, values)
            }
            Self::Q4K | Self::Q5K => {
                // Eight scales and eight minima, of six bits each, share twelve bytes.
                let six_bits = |first: usize, shift: u8| match index {
                    ..4 => block[first + index] & 63,
                    _ => block[8 + index] >> shift & 15 | block[first + index - 4] >> 6 << 4,
                };
                let values = match self {
                    Self::Q4K => fields::<4>(block, 16, index),
                    _ => join(fields::<4>(block, 48, index), fields::<1>(block, 16, index), 4, 0),
                };
                ([half(0) * f32::from(six_bits(4, 0)); 2], half(2) * f32::from(six_bits(8, 4)), values)
            }
            Self::Q6K => {
                let scale = |own: usize| half(208) * f32::from(block[192 + own] as i8);
                // The low bits of each four groups lie in the order 0, 2, 1, 3.
                let low = fields::<4>(block, 0, index / 4 * 4 + index % 2 * 2 + index % 4 / 2);
                ([scale(2 * index), scale(2 * index + 1)], 0.0, join(low, fields::<2>(block, 128, index), 4, 32))
            }
            Self::Bf16 | Self::F16 | Self::F32 => unreachable!("a block of floats holds no group"),
        };
        Group { scales, offset, values: bytemuck::cast(values) }
    }
}

/// A group's values. Each step on them is a loop of fixed length without a bounds check, which vectorises.
type Values = [u8; GROUP];

#[inline(always)]
fn take<const N: usize>(block: &[u8], start: usize) -> [u8; N] {
    *block[start..].first_chunk().expect("blocks are whole")
}

/// The first sixteen values lie in the low halves of sixteen bytes, and the others in the high halves.
#[inline(always)]
fn nibbles(block: &[u8], start: usize) -> Values {
    let pairs: [u8; GROUP / 2] = take(block, start);
    bytemuck::cast([pairs.map(|pair| pair & 15), pairs.map(|pair| pair >> 4)])
}

/// Each bit of four bytes.
#[inline(always)]
fn bits(block: &[u8], start: usize) -> Values {
    // Each of eight copies keeps its own bit.
    let spread = |byte: u8| (u64::from_le_bytes([byte; 8]) & 0x8040_2010_0804_0201).to_le_bytes();
    bytemuck::cast::<_, Values>(take::<4>(block, start).map(spread)).map(|bit| bit.min(1))
}

/// From `start` on, each run of 32 bytes holds `WIDTH` bits for every value of several groups, lowest bits first.
#[inline(always)]
fn fields<const WIDTH: usize>(block: &[u8], start: usize, index: usize) -> Values {
    let shift = index * WIDTH % 8;
    take(block, start + index * WIDTH / 8 * GROUP).map(|byte| byte >> shift & ((1 << WIDTH) - 1))
}

/// Puts `high` above the `width` bits of `low`, and subtracts `middle`.
#[inline(always)]
fn join(mut low: Values, high: Values, width: u8, middle: u8) -> Values {
    for (low, high) in low.iter_mut().zip(high) {
        *low = (*low | high << width).wrapping_sub(middle);
    }
    low
}

#[inline(always)]
fn levels(nibbles: Values) -> Values {
    nibbles.map(|nibble| IQ4_LEVELS[usize::from(nibble & 15)] as u8)
}
