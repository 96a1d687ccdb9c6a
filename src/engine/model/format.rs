//! How a checkpoint stores its numbers. The quantized formats are GGML's.

use half::{bf16, f16};

/// Every quantized format gives this many neighbouring weights one offset, and each half of them one scale.
pub const GROUP: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Bf16,
    F16,
    F32,
    Q4_0,
    Q4K,
    Q5_0,
    Q6K,
    Q8_0,
}

/// A weight is its value times its scale, less the offset.
pub struct Group {
    pub scales: [f32; 2],
    pub offset: f32,
    /// From 0 to 15 in the four-bit formats. Only those have an offset.
    pub values: [i8; GROUP],
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::Q4_0 => "q4_0",
            Self::Q4K => "q4_k",
            Self::Q5_0 => "q5_0",
            Self::Q6K => "q6_k",
            Self::Q8_0 => "q8_0",
        }
    }

    /// The weights in a block, and its bytes.
    pub fn block(self) -> (usize, usize) {
        match self {
            Self::Bf16 | Self::F16 => (1, 2),
            Self::F32 => (1, 4),
            Self::Q4_0 => (GROUP, 18),
            Self::Q5_0 => (GROUP, 22),
            Self::Q8_0 => (GROUP, 34),
            Self::Q4K => (8 * GROUP, 144),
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
    pub fn groups(self, bytes: &[u8]) -> impl Iterator<Item = Group> {
        let (in_block, block_bytes) = self.block();
        bytes
            .chunks_exact(block_bytes)
            .flat_map(move |block| (0..in_block / GROUP).map(move |index| self.group(block, index)))
    }

    #[inline]
    fn group(self, block: &[u8], index: usize) -> Group {
        let half = |at: usize| f16::from_le_bytes([block[at], block[at + 1]]).to_f32();
        let each = |value: &dyn Fn(usize) -> u8| std::array::from_fn(|index| value(index) as i8);
        // The first sixteen values lie in the low halves of these bytes, and the others in the high halves.
        let nibble = |start: usize, index: usize| block[start + index % 16] >> (index / 16 * 4) & 15;
        match self {
            Self::Q8_0 => Group { scales: [half(0); 2], offset: 0.0, values: each(&|at| block[2 + at]) },
            Self::Q4_0 => Group { scales: [half(0); 2], offset: 8.0 * half(0), values: each(&|at| nibble(2, at)) },
            Self::Q5_0 => {
                let value = |at: usize| (nibble(6, at) | (block[2 + at / 8] >> (at % 8) & 1) << 4).wrapping_sub(16);
                Group { scales: [half(0); 2], offset: 0.0, values: each(&value) }
            }
            Self::Q4K => {
                // Eight scales and eight minima, of six bits each, share twelve bytes.
                let six_bits = |first: usize, shift: u8| match index {
                    ..4 => block[first + index] & 63,
                    _ => block[8 + index] >> shift & 15 | block[first + index - 4] >> 6 << 4,
                };
                Group {
                    scales: [half(0) * f32::from(six_bits(4, 0)); 2],
                    offset: half(2) * f32::from(six_bits(8, 4)),
                    values: each(&|at| block[16 + index / 2 * GROUP + at] >> (index % 2 * 4) & 15),
                }
            }
            Self::Q6K => {
                let part = index / 4;
                let within = index % 4;
                let low = |at: usize| block[(2 * part + within % 2) * GROUP + at] >> (within / 2 * 4) & 15;
                let high = |at: usize| block[128 + part * GROUP + at] >> (2 * within) & 3;
                Group {
                    scales: [0, 1].map(|own| half(208) * f32::from(block[192 + 2 * index + own] as i8)),
                    offset: 0.0,
                    values: each(&|at| (low(at) | high(at) << 4).wrapping_sub(32)),
                }
            }
            Self::Bf16 | Self::F16 | Self::F32 => unreachable!("a block of floats holds no group"),
        }
    }
}
