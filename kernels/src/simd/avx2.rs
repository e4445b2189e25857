//! AVX2 with FMA and F16C, and the same with AVX-VNNI: Alder Lake and later.

use std::arch::asm;
use std::arch::x86_64::*;
use std::sync::atomic::AtomicU32;

use bytemuck::{cast, pod_read_unaligned};

use super::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && (!VNNI || is_x86_feature_detected!("avxvnni"));
        present.then_some(Self(()))
    }

    intrinsics! {
        // Halves the sums of 8 lanes in `a` and `b`, which end up side by side.
        fn fold_eights(a: __m256, b: __m256) -> __m256 {
            _mm256_add_ps(_mm256_blend_ps::<0xf0>(a, b), _mm256_permute2f128_ps::<0x21>(a, b))
        }
        fn fold_fours(a: __m256, b: __m256) -> __m256 {
            _mm256_add_ps(_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xee>(a, b))
        }
        fn fold_twos(a: __m256, b: __m256) -> __m256 {
            _mm256_add_ps(_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b))
        }
    }
}

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const LANES: usize = 8;
    const UNSIGNED_BYTES: bool = VNNI;

    type Ints = __m256i;
    type Floats = __m256;

    #[inline(always)]
    fn enable(self, work: impl FnOnce()) {
        if VNNI { enable!("avx2,fma,f16c,avxvnni", work) } else { enable!("avx2,fma,f16c", work) }
    }

    #[inline(always)]
    fn is_roomy(self) -> bool {
        false
    }

    /// Without VNNI a run is summed in 16 bits, each step adding two products.
    #[inline(always)]
    fn dot_run(bits: u32) -> usize {
        if VNNI { 8 } else { (128 >> bits).clamp(1, 8) }
    }

    intrinsics! {
        fn splat(value: i32) -> __m256i { _mm256_set1_epi32(value) }
        fn and(a: __m256i, b: __m256i) -> __m256i { _mm256_and_si256(a, b) }
        fn or(a: __m256i, b: __m256i) -> __m256i { _mm256_or_si256(a, b) }
        fn xor(a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn add(a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi32(a, b) }
        fn multiply(a: __m256i, b: __m256i) -> __m256i { _mm256_mullo_epi32(a, b) }
        fn shift_left(a: __m256i, count: i32) -> __m256i {
            _mm256_sllv_epi32(a, _mm256_set1_epi32(count))
        }
        fn shift_right(a: __m256i, count: i32) -> __m256i {
            _mm256_srlv_epi32(a, _mm256_set1_epi32(count))
        }
        fn shift_right_signed(a: __m256i, count: i32) -> __m256i {
            _mm256_srav_epi32(a, _mm256_set1_epi32(count))
        }
        fn look_up(table: [u8; 16], bytes: __m256i) -> __m256i {
            _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(table)), bytes)
        }

        fn dot_start(total: __m256i) -> __m256i { if VNNI { total } else { _mm256_setzero_si256() } }
        fn dot_step(bits: u32, run: __m256i, weights: __m256i, inputs: __m256i) -> __m256i {
            if VNNI {
                _mm256_dpbusd_avx_epi32(run, weights, inputs)
            } else if bits == 8 {
                // The instruction wants one side unsigned, so the weights' signs move to the inputs.
                let inputs = _mm256_sign_epi8(inputs, weights);
                _mm256_add_epi16(run, _mm256_maddubs_epi16(_mm256_abs_epi8(weights), inputs))
            } else {
                in_order(_mm256_add_epi16(run, _mm256_maddubs_epi16(weights, inputs)))
            }
        }
        fn dot_end(total: __m256i, run: __m256i) -> __m256i {
            if VNNI {
                run
            } else {
                in_order(_mm256_add_epi32(total, _mm256_madd_epi16(run, _mm256_set1_epi16(1))))
            }
        }

        fn to_floats(a: __m256i) -> __m256 { _mm256_cvtepi32_ps(a) }
        fn low_halves(a: __m256i) -> __m256 {
            let low = _mm256_and_si256(a, _mm256_set1_epi32(0xffff));
            let words = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low));
            _mm256_cvtph_ps(words)
        }
        fn load_halves(bytes: &[u8]) -> __m256 { _mm256_cvtph_ps(pod_read_unaligned(&bytes[..16])) }
        fn load_words(bytes: &[u8]) -> __m256i {
            _mm256_cvtepu16_epi32(pod_read_unaligned(&bytes[..16]))
        }
        fn splat_float(value: f32) -> __m256 { _mm256_set1_ps(value) }
        fn add_floats(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn multiply_floats(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn multiply_add(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        fn load_shared(words: &[AtomicU32]) -> __m256 { load(words[..8].as_ptr()) }
        fn store_shared(words: &[AtomicU32], values: __m256) -> () { store(words[..8].as_ptr(), values) }
    }

    #[inline(always)]
    fn sum_each(self, [a, b, c, d, e, f, g, h]: [__m256; 8]) -> [f32; 8] {
        let first = self.fold_fours(self.fold_eights(a, e), self.fold_eights(b, f));
        let second = self.fold_fours(self.fold_eights(c, g), self.fold_eights(d, h));
        cast(self.fold_twos(first, second))
    }

    #[inline(always)]
    unsafe fn gather(self, table: &[u32], indices: __m256i) -> __m256i {
        // SAFETY: `self` proves the features, and the caller the bounds.
        unsafe { _mm256_i32gather_epi32::<4>(table.as_ptr().cast(), indices) }
    }

    #[inline(always)]
    unsafe fn quads(self, row: impl Fn(usize) -> *const u8) -> [__m256i; 4] {
        // SAFETY: `self` proves the features, and the caller the bounds.
        unsafe {
            let mut rows = [_mm256_setzero_si256(); 4];
            for (first, pair) in rows.iter_mut().enumerate() {
                *pair = _mm256_loadu2_m128i(row(first + 4).cast(), row(first).cast());
            }
            let [a, b, c, d] = rows;
            let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
            [
                _mm256_unpacklo_epi64(ab_low, cd_low),
                _mm256_unpackhi_epi64(ab_low, cd_low),
                _mm256_unpacklo_epi64(ab_high, cd_high),
                _mm256_unpackhi_epi64(ab_high, cd_high),
            ]
        }
    }
}

/// Keeps sums in the order in which they are written. The compiler would finish one at a time, and
/// keep all their operands on the stack meanwhile.
#[inline]
#[target_feature(enable = "avx")]
fn in_order(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) }
    sum
}

#[inline]
#[target_feature(enable = "avx")]
unsafe fn load(words: *const AtomicU32) -> __m256 {
    let values;
    // SAFETY: the caller has 8 aligned words, and x86 tears none of them.
    unsafe {
        asm!("vmovups {}, [{}]", out(ymm_reg) values, in(reg) words, options(nostack, readonly))
    }
    values
}

#[inline]
#[target_feature(enable = "avx")]
unsafe fn store(words: *const AtomicU32, values: __m256) {
    // SAFETY: as for `load`.
    unsafe { asm!("vmovups [{}], {}", in(reg) words, in(ymm_reg) values, options(nostack)) }
}
