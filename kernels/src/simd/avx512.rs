//! AVX-512 with VNNI: Ice Lake, Zen 4 and later.

use std::arch::asm;
use std::arch::x86_64::*;
use std::sync::atomic::AtomicU32;

use bytemuck::{cast, pod_read_unaligned};

use super::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni")
            && is_x86_feature_detected!("avx512vbmi2");
        present.then_some(Self(()))
    }

    intrinsics! {
        // Halves the sums of 16 lanes in `a` and `b`, which end up side by side.
        fn fold_sixteens(a: __m512, b: __m512) -> __m512 {
            _mm512_add_ps(_mm512_shuffle_f32x4::<0x44>(a, b), _mm512_shuffle_f32x4::<0xee>(a, b))
        }
        fn fold_eights(a: __m512, b: __m512) -> __m512 {
            _mm512_add_ps(_mm512_shuffle_f32x4::<0x88>(a, b), _mm512_shuffle_f32x4::<0xdd>(a, b))
        }
    }
}

impl Simd for Avx512 {
    const LANES: usize = 16;
    const UNSIGNED_BYTES: bool = true;

    type Ints = __m512i;
    type Floats = __m512;

    #[inline(always)]
    fn enable(self, work: impl FnOnce()) {
        enable!("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512vbmi2", work);
    }

    intrinsics! {
        fn splat(value: i32) -> __m512i { _mm512_set1_epi32(value) }
        fn and(a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn or(a: __m512i, b: __m512i) -> __m512i { _mm512_or_si512(a, b) }
        fn xor(a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn add(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi32(a, b) }
        fn multiply(a: __m512i, b: __m512i) -> __m512i { _mm512_mullo_epi32(a, b) }
        fn shift_left(a: __m512i, count: i32) -> __m512i {
            _mm512_sllv_epi32(a, _mm512_set1_epi32(count))
        }
        fn shift_right(a: __m512i, count: i32) -> __m512i {
            _mm512_srlv_epi32(a, _mm512_set1_epi32(count))
        }
        fn shift_right_signed(a: __m512i, count: i32) -> __m512i {
            _mm512_srav_epi32(a, _mm512_set1_epi32(count))
        }
        fn look_up(table: [u8; 16], bytes: __m512i) -> __m512i {
            _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(table)), bytes)
        }
        fn dot_step(_bits: u32, run: __m512i, weights: __m512i, inputs: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(run, weights, inputs)
        }

        fn to_floats(a: __m512i) -> __m512 { _mm512_cvtepi32_ps(a) }
        fn low_halves(a: __m512i) -> __m512 { _mm512_cvtph_ps(_mm512_cvtepi32_epi16(a)) }
        fn load_halves(bytes: &[u8]) -> __m512 { _mm512_cvtph_ps(pod_read_unaligned(&bytes[..32])) }
        fn load_words(bytes: &[u8]) -> __m512i {
            _mm512_cvtepu16_epi32(pod_read_unaligned(&bytes[..32]))
        }
        fn splat_float(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn add_floats(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn multiply_floats(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn multiply_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn load_shared(words: &[AtomicU32]) -> __m512 { load(words[..16].as_ptr()) }
        fn store_shared(words: &[AtomicU32], values: __m512) -> () {
            store(words[..16].as_ptr(), values)
        }
    }

    #[inline(always)]
    fn sum_each(self, [a, b, c, d, e, f, g, h]: [__m512; 8]) -> [f32; 8] {
        let low = self.fold_eights(self.fold_sixteens(a, b), self.fold_sixteens(c, d));
        let high = self.fold_eights(self.fold_sixteens(e, f), self.fold_sixteens(g, h));
        // SAFETY: `self` proves the features.
        unsafe {
            let twos = _mm512_add_ps(
                _mm512_shuffle_ps::<0x44>(low, high),
                _mm512_shuffle_ps::<0xee>(low, high),
            );
            let ones = _mm512_add_ps(twos, _mm512_movehdup_ps(twos));
            let order = _mm512_castsi256_si512(_mm256_setr_epi32(0, 4, 8, 12, 2, 6, 10, 14));
            cast(_mm512_castps512_ps256(_mm512_permutexvar_ps(order, ones)))
        }
    }

    #[inline(always)]
    unsafe fn gather(self, table: &[u32], indices: __m512i) -> __m512i {
        // SAFETY: `self` proves the features, and the caller the bounds.
        unsafe { _mm512_i32gather_epi32::<4>(indices, table.as_ptr().cast()) }
    }

    #[inline(always)]
    unsafe fn quads(self, row: impl Fn(usize) -> *const u8) -> [__m512i; 4] {
        // SAFETY: `self` proves the features, and the caller the bounds.
        unsafe {
            let mut rows = [_mm512_setzero_si512(); 4];
            for (first, four) in rows.iter_mut().enumerate() {
                let at = |group: usize| row(first + 4 * group).cast();
                *four = _mm512_castsi128_si512(_mm_loadu_si128(at(0)));
                *four = _mm512_inserti32x4::<1>(*four, _mm_loadu_si128(at(1)));
                *four = _mm512_inserti32x4::<2>(*four, _mm_loadu_si128(at(2)));
                *four = _mm512_inserti32x4::<3>(*four, _mm_loadu_si128(at(3)));
            }
            let [a, b, c, d] = rows;
            let (ab_low, ab_high) = (_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
            [
                _mm512_unpacklo_epi64(ab_low, cd_low),
                _mm512_unpackhi_epi64(ab_low, cd_low),
                _mm512_unpacklo_epi64(ab_high, cd_high),
                _mm512_unpackhi_epi64(ab_high, cd_high),
            ]
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn load(words: *const AtomicU32) -> __m512 {
    let values;
    // SAFETY: the caller has 16 aligned words, and x86 tears none of them.
    unsafe {
        asm!("vmovups {}, [{}]", out(zmm_reg) values, in(reg) words, options(nostack, readonly))
    }
    values
}

#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn store(words: *const AtomicU32, values: __m512) {
    // SAFETY: as for `load`.
    unsafe { asm!("vmovups [{}], {}", in(reg) words, in(zmm_reg) values, options(nostack)) }
}
