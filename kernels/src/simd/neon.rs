//! NEON with the dot-product extension: every Apple M chip, and Cortex-A75 and later.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};
use std::sync::atomic::AtomicU32;

use bytemuck::{cast, pod_read_unaligned};

use super::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }

    intrinsics! {
        // Halves the sums of 4 lanes in `a` and `b`, which end up side by side.
        fn fold_fours(a: float32x4_t, b: float32x4_t) -> float32x4_t {
            let low = vcombine_f32(vget_low_f32(a), vget_low_f32(b));
            vaddq_f32(low, vcombine_f32(vget_high_f32(a), vget_high_f32(b)))
        }
        fn fold_twos(a: float32x4_t, b: float32x4_t) -> float32x4_t { vpaddq_f32(a, b) }
        fn widen(halves: int16x4_t) -> float32x4_t {
            let floats;
            asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack));
            floats
        }
    }
}

impl Simd for Neon {
    const LANES: usize = 4;
    const UNSIGNED_BYTES: bool = false;

    type Ints = int32x4_t;
    type Floats = float32x4_t;

    #[inline(always)]
    fn enable(self, work: impl FnOnce()) {
        enable!("dotprod", work);
    }

    intrinsics! {
        fn splat(value: i32) -> int32x4_t { vdupq_n_s32(value) }
        fn and(a: int32x4_t, b: int32x4_t) -> int32x4_t { vandq_s32(a, b) }
        fn or(a: int32x4_t, b: int32x4_t) -> int32x4_t { vorrq_s32(a, b) }
        fn xor(a: int32x4_t, b: int32x4_t) -> int32x4_t { veorq_s32(a, b) }
        fn add(a: int32x4_t, b: int32x4_t) -> int32x4_t { vaddq_s32(a, b) }
        fn multiply(a: int32x4_t, b: int32x4_t) -> int32x4_t { vmulq_s32(a, b) }
        fn shift_left(a: int32x4_t, count: i32) -> int32x4_t { vshlq_s32(a, vdupq_n_s32(count)) }
        fn shift_right(a: int32x4_t, count: i32) -> int32x4_t {
            cast(vshlq_u32(cast(a), vdupq_n_s32(-count)))
        }
        fn shift_right_signed(a: int32x4_t, count: i32) -> int32x4_t {
            vshlq_s32(a, vdupq_n_s32(-count))
        }
        fn look_up(table: [u8; 16], bytes: int32x4_t) -> int32x4_t {
            cast(vqtbl1q_u8(cast(table), cast(bytes)))
        }
        fn dot_step(_bits: u32, run: int32x4_t, weights: int32x4_t, inputs: int32x4_t) -> int32x4_t {
            dot(run, weights, inputs)
        }

        fn to_floats(a: int32x4_t) -> float32x4_t { vcvtq_f32_s32(a) }
        fn load_words(bytes: &[u8]) -> int32x4_t { cast(vmovl_u16(pod_read_unaligned(&bytes[..8]))) }
        fn splat_float(value: f32) -> float32x4_t { vdupq_n_f32(value) }
        fn add_floats(a: float32x4_t, b: float32x4_t) -> float32x4_t { vaddq_f32(a, b) }
        fn multiply_floats(a: float32x4_t, b: float32x4_t) -> float32x4_t { vmulq_f32(a, b) }
        fn multiply_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
            vfmaq_f32(c, a, b)
        }

        // Each element of these two instructions is a single-copy atomic access.
        fn load_shared(words: &[AtomicU32]) -> float32x4_t {
            let at = words[..4].as_ptr();
            let values;
            asm!("ld1 {{{:v}.4s}}, [{}]", out(vreg) values, in(reg) at, options(nostack, readonly));
            values
        }
        fn store_shared(words: &[AtomicU32], values: float32x4_t) -> () {
            let at = words[..4].as_ptr();
            asm!("st1 {{{:v}.4s}}, [{}]", in(vreg) values, in(reg) at, options(nostack))
        }
    }

    #[inline(always)]
    fn low_halves(self, a: int32x4_t) -> float32x4_t {
        // SAFETY: `self` proves the features.
        self.widen(unsafe { vmovn_s32(a) })
    }

    #[inline(always)]
    fn load_halves(self, bytes: &[u8]) -> float32x4_t {
        self.widen(pod_read_unaligned(&bytes[..8]))
    }

    #[inline(always)]
    fn sum_each(self, [a, b, c, d, e, f, g, h]: [float32x4_t; 8]) -> [f32; 8] {
        cast([
            self.fold_twos(self.fold_fours(a, b), self.fold_fours(c, d)),
            self.fold_twos(self.fold_fours(e, f), self.fold_fours(g, h)),
        ])
    }

    #[inline(always)]
    unsafe fn gather(self, table: &[u32], indices: int32x4_t) -> int32x4_t {
        // SAFETY: the caller proves the bounds.
        let entry = |index: u32| unsafe { *table.get_unchecked(index as usize) };
        cast(cast::<_, [u32; 4]>(indices).map(entry))
    }

    #[inline(always)]
    unsafe fn quads(self, row: impl Fn(usize) -> *const u8) -> [int32x4_t; 4] {
        // SAFETY: `self` proves the features, and the caller the bounds.
        unsafe {
            let row = |index: usize| row(index).cast::<int32x4_t>().read_unaligned();
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            let (ac_low, ac_high) = (vzip1q_s32(a, c), vzip2q_s32(a, c));
            let (bd_low, bd_high) = (vzip1q_s32(b, d), vzip2q_s32(b, d));
            [
                vzip1q_s32(ac_low, bd_low),
                vzip2q_s32(ac_low, bd_low),
                vzip1q_s32(ac_high, bd_high),
                vzip2q_s32(ac_high, bd_high),
            ]
        }
    }
}

/// `vdotq_s32`, which stable Rust lacks.
#[inline]
#[target_feature(enable = "dotprod")]
fn dot(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack),
        );
    }
    sums
}
