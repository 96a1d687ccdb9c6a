//! The pieces that a panel of sixteen columns is made of. Each holds its format's weights exactly.

use super::super::lanes::{LANES, Lanes};
use super::vector::{Bf16Lanes, Vector};

/// A quantized group is two halves of this depth.
pub const HALF_GROUP: usize = 16;

pub trait Weights: Sized {
    const DEPTH: usize;

    /// Calls `visit` with each depth in order, and its weights.
    ///
    /// # Safety
    /// As for [`Vector`].
    unsafe fn each<V: Vector>(&self, visit: impl FnMut(usize, V));
}

/// One depth in f32, on one cache line.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
#[repr(C, align(64))]
pub struct Floats(pub Lanes);

impl Weights for Floats {
    const DEPTH: usize = 1;

    #[inline(always)]
    unsafe fn each<V: Vector>(&self, mut visit: impl FnMut(usize, V)) {
        visit(0, V::from_lanes(self.0));
    }
}

impl Weights for Bf16Lanes {
    const DEPTH: usize = 1;

    #[inline(always)]
    unsafe fn each<V: Vector>(&self, mut visit: impl FnMut(usize, V)) {
        // SAFETY: the caller vouches for the instruction set.
        visit(0, unsafe { V::from_bf16(*self) });
    }
}

/// Half a group, at a byte for each weight.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes {
    pub scale: Lanes,
    pub values: [[i8; LANES]; HALF_GROUP],
}

impl Weights for Bytes {
    const DEPTH: usize = HALF_GROUP;

    #[inline(always)]
    unsafe fn each<V: Vector>(&self, mut visit: impl FnMut(usize, V)) {
        for (depth, values) in self.values.iter().enumerate() {
            // SAFETY: the caller vouches for the instruction set.
            visit(depth, unsafe { V::from_bytes(values, &self.scale) });
        }
    }
}

/// A group with an offset, at a byte for each weight.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OffsetBytes {
    pub scale: Lanes,
    pub offset: Lanes,
    pub values: [[i8; LANES]; 2 * HALF_GROUP],
}

impl Weights for OffsetBytes {
    const DEPTH: usize = 2 * HALF_GROUP;

    #[inline(always)]
    unsafe fn each<V: Vector>(&self, mut visit: impl FnMut(usize, V)) {
        for (depth, values) in self.values.iter().enumerate() {
            // SAFETY: the caller vouches for the instruction set.
            visit(depth, unsafe { V::from_bytes(values, &self.scale).add_product(-1.0, V::from_lanes(self.offset)) });
        }
    }
}

/// A group at four bits, with its second half in the high bits of the first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Nibbles {
    pub scale: Lanes,
    pub offset: Lanes,
    pub pairs: [[u8; LANES]; HALF_GROUP],
}

impl Weights for Nibbles {
    const DEPTH: usize = 2 * HALF_GROUP;

    #[inline(always)]
    unsafe fn each<V: Vector>(&self, mut visit: impl FnMut(usize, V)) {
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            for (depth, pairs) in self.pairs.iter().enumerate() {
                visit(depth, V::from_nibbles(pairs, false, &self.scale, &self.offset));
            }
            for (depth, pairs) in self.pairs.iter().enumerate() {
                visit(HALF_GROUP + depth, V::from_nibbles(pairs, true, &self.scale, &self.offset));
            }
        }
    }
}
