//! Sixteen 32-bit words in the registers of each instruction set. A word is a pair of 16-bit integers, or a sum.
//!
//! Integer arithmetic is exact, so all give the same bits.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute_copy;

use super::super::lanes::{LANES, Lanes};

/// One word for each column of a panel, on one cache line.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
#[repr(C, align(64))]
pub struct Pairs(pub [u32; LANES]);

#[inline(always)]
pub fn pair(low: i16, high: i16) -> u32 {
    u32::from(low as u16) | u32::from(high as u16) << 16
}

#[inline(always)]
pub fn halves(pair: u32) -> [i16; 2] {
    [pair as i16, (pair >> 16) as i16]
}

/// # Safety
/// The type must be sixteen words and nothing else. Its methods need a CPU that supports it.
pub unsafe trait Words: Copy {
    /// Twelve accumulators, two vectors of weights, a broadcast and a product fill AVX2's sixteen registers.
    const TILE_ROWS: usize = 6;

    #[inline(always)]
    fn from_pairs(pairs: &Pairs) -> Self {
        // SAFETY: both are sixteen words.
        unsafe { transmute_copy(pairs) }
    }

    #[inline(always)]
    fn to_pairs(self) -> Pairs {
        // SAFETY: both are sixteen words.
        unsafe { transmute_copy(&self) }
    }

    /// Adds to each sum the dot product of `pair` with that column's pair of `weights`. It wraps around.
    unsafe fn add_products(self, pair: u32, weights: Self) -> Self;

    /// Shifts each half to the left, and keeps the bits of `mask`.
    unsafe fn field(self, shift: i32, mask: i16) -> Self;

    /// `self · factors / 2¹⁵ + offsets`, rounded, for each half. No factor may be −2¹⁵.
    unsafe fn rescale(self, factors: Self, offsets: Self) -> Self;

    /// `totals += self · (unit · units)`, with the last product and the sum fused.
    unsafe fn add_to(self, totals: &mut Lanes, unit: f32, units: &Lanes);
}

unsafe impl Words for Pairs {
    #[inline(always)]
    unsafe fn add_products(self, pair: u32, weights: Self) -> Self {
        let [low, high] = halves(pair).map(i32::from);
        Self(from_fn(|lane| {
            let own = halves(weights.0[lane]).map(i32::from);
            self.0[lane].wrapping_add((low * own[0]).wrapping_add(high * own[1]) as u32)
        }))
    }

    #[inline(always)]
    unsafe fn field(self, shift: i32, mask: i16) -> Self {
        Self(self.0.map(halves).map(|[low, high]| pair(low << shift & mask, high << shift & mask)))
    }

    #[inline(always)]
    unsafe fn rescale(self, factors: Self, offsets: Self) -> Self {
        Self(from_fn(|lane| {
            let [own, factors, offsets] = [self, factors, offsets].map(|pairs| halves(pairs.0[lane]));
            let rounded = |half: usize| ((i32::from(own[half]) * i32::from(factors[half]) + (1 << 14)) >> 15) as i16;
            pair(rounded(0).wrapping_add(offsets[0]), rounded(1).wrapping_add(offsets[1]))
        }))
    }

    #[inline(always)]
    unsafe fn add_to(self, totals: &mut Lanes, unit: f32, units: &Lanes) {
        *totals = from_fn(|lane| (self.0[lane] as i32 as f32).mul_add(unit * units[lane], totals[lane]));
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Avx2<const HAS_VNNI: bool>([__m256i; 2]);

// SAFETY, throughout: the caller vouches for the instruction set, and sixteen floats are two registers.
#[cfg(target_arch = "x86_64")]
unsafe impl<const HAS_VNNI: bool> Words for Avx2<HAS_VNNI> {
    #[inline(always)]
    unsafe fn add_products(self, pair: u32, weights: Self) -> Self {
        unsafe { Self(pinned::add_products_256::<HAS_VNNI>(self.0, _mm256_set1_epi32(pair as i32), weights.0)) }
    }

    #[inline(always)]
    unsafe fn field(mut self, shift: i32, mask: i16) -> Self {
        for own in &mut self.0 {
            *own =
                unsafe { _mm256_and_si256(_mm256_sll_epi16(*own, _mm_cvtsi32_si128(shift)), _mm256_set1_epi16(mask)) };
        }
        self
    }

    #[inline(always)]
    unsafe fn rescale(mut self, factors: Self, offsets: Self) -> Self {
        for (index, own) in self.0.iter_mut().enumerate() {
            *own = unsafe { _mm256_add_epi16(_mm256_mulhrs_epi16(*own, factors.0[index]), offsets.0[index]) };
        }
        self
    }

    #[inline(always)]
    unsafe fn add_to(self, totals: &mut Lanes, unit: f32, units: &Lanes) {
        for (index, sums) in self.0.into_iter().enumerate() {
            unsafe {
                let totals = totals.as_mut_ptr().add(8 * index);
                let units = _mm256_mul_ps(_mm256_set1_ps(unit), _mm256_loadu_ps(units.as_ptr().add(8 * index)));
                _mm256_storeu_ps(totals, _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums), units, _mm256_loadu_ps(totals)));
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Avx512<const HAS_VNNI: bool>(__m512i);

// SAFETY, throughout: the caller vouches for the instruction set, and sixteen floats are one register.
#[cfg(target_arch = "x86_64")]
unsafe impl<const HAS_VNNI: bool> Words for Avx512<HAS_VNNI> {
    /// A row is one register, and with fewer than eight the sums would wait for each other.
    const TILE_ROWS: usize = 12;

    #[inline(always)]
    unsafe fn add_products(self, pair: u32, weights: Self) -> Self {
        unsafe { Self(pinned::add_products_512::<HAS_VNNI>(self.0, _mm512_set1_epi32(pair as i32), weights.0)) }
    }

    #[inline(always)]
    unsafe fn field(self, shift: i32, mask: i16) -> Self {
        unsafe { Self(_mm512_and_si512(_mm512_sll_epi16(self.0, _mm_cvtsi32_si128(shift)), _mm512_set1_epi16(mask))) }
    }

    #[inline(always)]
    unsafe fn rescale(self, factors: Self, offsets: Self) -> Self {
        unsafe { Self(_mm512_add_epi16(_mm512_mulhrs_epi16(self.0, factors.0), offsets.0)) }
    }

    #[inline(always)]
    unsafe fn add_to(self, totals: &mut Lanes, unit: f32, units: &Lanes) {
        unsafe {
            let totals = totals.as_mut_ptr();
            let units = _mm512_mul_ps(_mm512_set1_ps(unit), _mm512_loadu_ps(units.as_ptr()));
            _mm512_storeu_ps(totals, _mm512_fmadd_ps(_mm512_cvtepi32_ps(self.0), units, _mm512_loadu_ps(totals)));
        }
    }
}

/// Given intrinsics, the compiler regroups integer sums until they spill from the registers, and splits VNNI's one
/// instruction in two.
#[cfg(target_arch = "x86_64")]
mod pinned {
    use std::arch::asm;
    use std::arch::x86_64::{__m256i, __m512i};

    /// # Safety
    /// With `HAS_VNNI`, the CPU must have AVX-VNNI.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn add_products_256<const HAS_VNNI: bool>(
        [mut left, mut right]: [__m256i; 2],
        pairs: __m256i,
        weights: [__m256i; 2],
    ) -> [__m256i; 2] {
        // SAFETY: it touches only the registers that it names.
        unsafe {
            if HAS_VNNI {
                asm!(
                    "{{vex}} vpdpwssd {left}, {pairs}, {first}",
                    "{{vex}} vpdpwssd {right}, {pairs}, {second}",
                    left = inout(ymm_reg) left, right = inout(ymm_reg) right, pairs = in(ymm_reg) pairs,
                    first = in(ymm_reg) weights[0], second = in(ymm_reg) weights[1],
                    options(nomem, nostack, preserves_flags),
                );
            } else {
                asm!(
                    "vpmaddwd {product}, {pairs}, {first}",
                    "vpmaddwd {pairs}, {pairs}, {second}",
                    "vpaddd {left}, {left}, {product}",
                    "vpaddd {right}, {right}, {pairs}",
                    left = inout(ymm_reg) left, right = inout(ymm_reg) right, pairs = inout(ymm_reg) pairs => _,
                    first = in(ymm_reg) weights[0], second = in(ymm_reg) weights[1], product = out(ymm_reg) _,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
        [left, right]
    }

    /// # Safety
    /// With `HAS_VNNI`, the CPU must have AVX-512 VNNI.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    pub unsafe fn add_products_512<const HAS_VNNI: bool>(
        mut sums: __m512i,
        pairs: __m512i,
        weights: __m512i,
    ) -> __m512i {
        // SAFETY: it touches only the registers that it names.
        unsafe {
            if HAS_VNNI {
                asm!(
                    "vpdpwssd {sums}, {pairs}, {weights}",
                    sums = inout(zmm_reg) sums, pairs = in(zmm_reg) pairs, weights = in(zmm_reg) weights,
                    options(nomem, nostack, preserves_flags),
                );
            } else {
                asm!(
                    "vpmaddwd {pairs}, {pairs}, {weights}",
                    "vpaddd {sums}, {sums}, {pairs}",
                    sums = inout(zmm_reg) sums, pairs = inout(zmm_reg) pairs => _, weights = in(zmm_reg) weights,
                    options(nomem, nostack, preserves_flags),
                );
            }
        }
        sums
    }
}

#[cfg(target_arch = "aarch64")]
pub type Neon = [int16x8_t; 4];

// SAFETY, throughout: every 64-bit Arm CPU has NEON, and sixteen floats are four registers.
#[cfg(target_arch = "aarch64")]
unsafe impl Words for Neon {
    #[inline(always)]
    unsafe fn add_products(mut self, pair: u32, weights: Self) -> Self {
        for first in [0, 2] {
            unsafe {
                let pair = vreinterpret_s16_u32(vdup_n_u32(pair));
                // No instruction adds neighbouring products, so the halves are parted, once for all rows of a tile.
                let low = vuzp1q_s16(weights[first], weights[first + 1]);
                let high = vuzp2q_s16(weights[first], weights[first + 1]);
                let left = vmlal_lane_s16::<0>(vreinterpretq_s32_s16(self[first]), vget_low_s16(low), pair);
                let right = vmlal_high_lane_s16::<0>(vreinterpretq_s32_s16(self[first + 1]), low, pair);
                self[first] = vreinterpretq_s16_s32(vmlal_lane_s16::<1>(left, vget_low_s16(high), pair));
                self[first + 1] = vreinterpretq_s16_s32(vmlal_high_lane_s16::<1>(right, high, pair));
            }
        }
        self
    }

    #[inline(always)]
    unsafe fn field(self, shift: i32, mask: i16) -> Self {
        self.map(|own| unsafe { vandq_s16(vshlq_s16(own, vdupq_n_s16(shift as i16)), vdupq_n_s16(mask)) })
    }

    #[inline(always)]
    unsafe fn rescale(self, factors: Self, offsets: Self) -> Self {
        from_fn(|index| unsafe { vaddq_s16(vqrdmulhq_s16(self[index], factors[index]), offsets[index]) })
    }

    #[inline(always)]
    unsafe fn add_to(self, totals: &mut Lanes, unit: f32, units: &Lanes) {
        for (index, sums) in self.into_iter().enumerate() {
            unsafe {
                let totals = totals.as_mut_ptr().add(4 * index);
                let units = vmulq_n_f32(vld1q_f32(units.as_ptr().add(4 * index)), unit);
                vst1q_f32(totals, vfmaq_f32(vld1q_f32(totals), vcvtq_f32_s32(vreinterpretq_s32_s16(sums)), units));
            }
        }
    }
}
