//! Sixteen floats in the registers of each instruction set.
//!
//! All but the portable one fuse the product with the sum, lane by lane, so they give the same bits.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use super::super::lanes::{LANES, Lanes};

/// Sixteen bf16 values. Word `i` holds column `i` in its low half and column `i + 8` in its high half,
/// so that one shift and one mask widen them all.
pub type Bf16Lanes = [u32; LANES / 2];

const HIGH_HALF: u32 = 0xffff_0000;

/// # Safety
/// The type must be sixteen floats and nothing else. Its methods need a CPU that supports it.
pub unsafe trait Vector: Copy {
    /// Twelve accumulators, two weight vectors, a broadcast and a mask fill AVX2's sixteen registers.
    const TILE_ROWS: usize = 6;

    #[inline(always)]
    fn from_lanes(lanes: Lanes) -> Self {
        // SAFETY: both are sixteen floats.
        unsafe { std::mem::transmute_copy(&lanes) }
    }

    #[inline(always)]
    fn to_lanes(self) -> Lanes {
        // SAFETY: both are sixteen floats.
        unsafe { std::mem::transmute_copy(&self) }
    }

    #[inline(always)]
    unsafe fn from_bf16(words: Bf16Lanes) -> Self {
        let half = |lane: usize| if lane < LANES / 2 { words[lane] << 16 } else { words[lane - LANES / 2] & HIGH_HALF };
        Self::from_lanes(lanewise(|lane| f32::from_bits(half(lane))))
    }

    /// `values · scale`
    #[inline(always)]
    unsafe fn from_bytes(values: &[i8; LANES], scale: &Lanes) -> Self {
        Self::from_lanes(lanewise(|lane| f32::from(values[lane]) * scale[lane]))
    }

    /// `nibble · scale − offset`, for the low or the high half of each byte. The product is exact, so fusing changes no bit.
    #[inline(always)]
    unsafe fn from_nibbles(pairs: &[u8; LANES], is_high: bool, scale: &Lanes, offset: &Lanes) -> Self {
        let nibble = |lane: usize| if is_high { pairs[lane] >> 4 } else { pairs[lane] & 15 };
        Self::from_lanes(lanewise(|lane| f32::from(nibble(lane)) * scale[lane] - offset[lane]))
    }

    /// `self + value · weights`
    unsafe fn add_product(self, value: f32, weights: Self) -> Self;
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

unsafe impl Vector for Lanes {
    #[inline(always)]
    unsafe fn add_product(mut self, value: f32, weights: Self) -> Self {
        for lane in 0..LANES {
            self[lane] += value * weights[lane];
        }
        self
    }
}

#[cfg(target_arch = "x86_64")]
pub type Avx2 = [__m256; 2];

#[cfg(target_arch = "x86_64")]
unsafe impl Vector for Avx2 {
    #[inline(always)]
    unsafe fn from_bf16(words: Bf16Lanes) -> Self {
        // SAFETY: the sizes agree, and the caller vouches for AVX2.
        unsafe {
            let words: __m256i = std::mem::transmute(words);
            let high = _mm256_and_si256(words, _mm256_set1_epi32(HIGH_HALF as i32));
            [_mm256_castsi256_ps(_mm256_slli_epi32::<16>(words)), _mm256_castsi256_ps(high)]
        }
    }

    #[inline(always)]
    unsafe fn from_bytes(values: &[i8; LANES], scale: &Lanes) -> Self {
        let mut halves = Self::from_lanes(*scale);
        for (half, values) in halves.iter_mut().zip(values.as_chunks::<8>().0) {
            // SAFETY: it reads eight bytes, and the caller vouches for AVX2.
            *half = unsafe {
                _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(values.as_ptr().cast()))), *half)
            };
        }
        halves
    }

    #[inline(always)]
    unsafe fn from_nibbles(pairs: &[u8; LANES], is_high: bool, scale: &Lanes, offset: &Lanes) -> Self {
        let mut halves = Self::from_lanes(*scale);
        let offsets = Self::from_lanes(*offset);
        for half in 0..2 {
            // SAFETY: it reads eight bytes, and the caller vouches for AVX2 and FMA.
            unsafe {
                let pairs = _mm256_cvtepu8_epi32(_mm_loadl_epi64(pairs[half * 8..].as_ptr().cast()));
                let nibbles = if is_high {
                    _mm256_srli_epi32::<4>(pairs)
                } else {
                    _mm256_and_si256(pairs, _mm256_set1_epi32(15))
                };
                halves[half] = _mm256_fmsub_ps(_mm256_cvtepi32_ps(nibbles), halves[half], offsets[half]);
            }
        }
        halves
    }

    #[inline(always)]
    unsafe fn add_product(self, value: f32, [low, high]: Self) -> Self {
        // SAFETY: the caller vouches for AVX2 and FMA.
        unsafe {
            let value = _mm256_set1_ps(value);
            [_mm256_fmadd_ps(value, low, self[0]), _mm256_fmadd_ps(value, high, self[1])]
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub type Avx512 = __m512;

#[cfg(target_arch = "x86_64")]
unsafe impl Vector for Avx512 {
    /// A row is one register, and with fewer than eight the sums would wait for each other.
    const TILE_ROWS: usize = 12;

    #[inline(always)]
    unsafe fn from_bf16(words: Bf16Lanes) -> Self {
        // For each lane, the two bytes that become its high half. A set top bit gives a zero.
        const SHUFFLE: [u32; LANES] = {
            let mut shuffle = [0; LANES];
            let mut lane = 0;
            while lane < LANES {
                shuffle[lane] = 0x0100_8080 + 0x0101_0000 * (lane % 4 * 4 + lane / 8 * 2) as u32;
                lane += 1;
            }
            shuffle
        };
        // SAFETY: the sizes agree, and the caller vouches for AVX-512.
        unsafe {
            let words = std::mem::transmute::<Bf16Lanes, __m256i>(words);
            let shuffle = std::mem::transmute::<[u32; LANES], __m512i>(SHUFFLE);
            _mm512_castsi512_ps(_mm512_shuffle_epi8(_mm512_broadcast_i64x4(words), shuffle))
        }
    }

    #[inline(always)]
    unsafe fn from_bytes(values: &[i8; LANES], scale: &Lanes) -> Self {
        // SAFETY: it reads sixteen bytes, and the caller vouches for AVX-512.
        unsafe {
            let values = _mm512_cvtepi8_epi32(_mm_loadu_si128(values.as_ptr().cast()));
            _mm512_mul_ps(_mm512_cvtepi32_ps(values), Self::from_lanes(*scale))
        }
    }

    #[inline(always)]
    unsafe fn from_nibbles(pairs: &[u8; LANES], is_high: bool, scale: &Lanes, offset: &Lanes) -> Self {
        // SAFETY: it reads sixteen bytes, and the caller vouches for AVX-512.
        unsafe {
            let pairs = _mm512_cvtepu8_epi32(_mm_loadu_si128(pairs.as_ptr().cast()));
            let nibbles =
                if is_high { _mm512_srli_epi32::<4>(pairs) } else { _mm512_and_si512(pairs, _mm512_set1_epi32(15)) };
            _mm512_fmsub_ps(_mm512_cvtepi32_ps(nibbles), Self::from_lanes(*scale), Self::from_lanes(*offset))
        }
    }

    #[inline(always)]
    unsafe fn add_product(self, value: f32, weights: Self) -> Self {
        // SAFETY: the caller vouches for AVX-512.
        unsafe { _mm512_fmadd_ps(_mm512_set1_ps(value), weights, self) }
    }
}

#[cfg(target_arch = "aarch64")]
pub type Neon = [float32x4_t; 4];

#[cfg(target_arch = "aarch64")]
unsafe impl Vector for Neon {
    #[inline(always)]
    unsafe fn add_product(mut self, value: f32, weights: Self) -> Self {
        for (sum, weights) in self.iter_mut().zip(weights) {
            // SAFETY: every 64-bit Arm CPU has NEON.
            *sum = unsafe { vfmaq_n_f32(*sum, weights, value) };
        }
        self
    }
}
