//! The CPU's instruction sets, and running work that was compiled for one of them.

use super::exact::vector::{self, Vector};
use super::fast::words::{self, Words};
use super::lanes::Lanes;

/// An instruction set. Holding one proves that this CPU supports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel(InstructionSet);

/// VNNI multiplies integers and adds the products in one instruction, and does nothing for floats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx2Vnni,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Work on floats that is compiled once for each instruction set.
pub trait FloatTask {
    type Output;

    /// # Safety
    /// The CPU must support `V`.
    unsafe fn run<V: Vector>(self) -> Self::Output;
}

/// Work on integers that is compiled once for each instruction set.
pub trait IntegerTask {
    /// # Safety
    /// The CPU must support `W`.
    unsafe fn run<W: Words>(self);
}

impl Kernel {
    /// The kernels that run here, fastest first. The portable one is always among them.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let sets = {
            let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
            let has_avx512 = has_avx2 && is_x86_feature_detected!("avx512bw");
            [
                (InstructionSet::Avx512Vnni, has_avx512 && is_x86_feature_detected!("avx512vnni")),
                (InstructionSet::Avx512, has_avx512),
                (InstructionSet::Avx2Vnni, has_avx2 && is_x86_feature_detected!("avxvnni")),
                (InstructionSet::Avx2, has_avx2),
            ]
        };
        #[cfg(target_arch = "aarch64")]
        let sets = [(InstructionSet::Neon, true)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let sets = [];
        let present = sets.into_iter().filter_map(|(set, is_present): (_, bool)| is_present.then_some(set));
        present.chain([InstructionSet::Portable]).map(Self).collect()
    }

    #[cfg(test)]
    pub fn is_portable(self) -> bool {
        self.0 == InstructionSet::Portable
    }

    #[inline(always)]
    pub fn on_floats<T: FloatTask>(self, task: T) -> T::Output {
        // SAFETY: `available` found the instruction set.
        unsafe {
            match self.0 {
                InstructionSet::Portable => task.run::<Lanes>(),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2 | InstructionSet::Avx2Vnni => X86::floats_avx2(task),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512 | InstructionSet::Avx512Vnni => X86::floats_avx512(task),
                #[cfg(target_arch = "aarch64")]
                InstructionSet::Neon => task.run::<vector::Neon>(),
            }
        }
    }

    #[inline(always)]
    pub fn on_integers(self, task: impl IntegerTask) {
        // SAFETY: `available` found the instruction set.
        unsafe {
            match self.0 {
                InstructionSet::Portable => task.run::<words::Pairs>(),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2 => X86::integers_avx2(task),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2Vnni => X86::integers_avx2_vnni(task),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512 => X86::integers_avx512(task),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512Vnni => X86::integers_avx512_vnni(task),
                #[cfg(target_arch = "aarch64")]
                InstructionSet::Neon => task.run::<words::Neon>(),
            }
        }
    }

    /// The most rows that share one reading of the weights.
    pub fn tile_rows(self) -> usize {
        self.on_floats(TileRows)
    }

    /// Runs inlined scalar code with this instruction set open to the auto-vectoriser.
    #[inline(always)]
    pub fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        self.on_floats(Scalar(work))
    }
}

#[cfg(target_arch = "x86_64")]
struct X86;

#[cfg(target_arch = "x86_64")]
impl X86 {
    // SAFETY, throughout: each function enables the instruction set that it names.

    #[target_feature(enable = "avx2,fma")]
    fn floats_avx2<T: FloatTask>(task: T) -> T::Output {
        unsafe { task.run::<vector::Avx2>() }
    }

    #[target_feature(enable = "avx512bw")]
    fn floats_avx512<T: FloatTask>(task: T) -> T::Output {
        unsafe { task.run::<vector::Avx512>() }
    }

    #[target_feature(enable = "avx2,fma")]
    fn integers_avx2(task: impl IntegerTask) {
        unsafe { task.run::<words::Avx2<false>>() }
    }

    #[target_feature(enable = "avx2,fma,avxvnni")]
    fn integers_avx2_vnni(task: impl IntegerTask) {
        unsafe { task.run::<words::Avx2<true>>() }
    }

    #[target_feature(enable = "avx512bw")]
    fn integers_avx512(task: impl IntegerTask) {
        unsafe { task.run::<words::Avx512<false>>() }
    }

    #[target_feature(enable = "avx512bw,avx512vnni")]
    fn integers_avx512_vnni(task: impl IntegerTask) {
        unsafe { task.run::<words::Avx512<true>>() }
    }
}

struct TileRows;

impl FloatTask for TileRows {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> usize {
        V::TILE_ROWS
    }
}

struct Scalar<F>(F);

impl<R, F: FnOnce() -> R> FloatTask for Scalar<F> {
    type Output = R;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> R {
        self.0()
    }
}
