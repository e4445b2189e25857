//! Half floats: conversions without branches, and arithmetic on pairs.

use super::Decoded;
use super::float::canonical;
use super::site::Site;
use crate::machine::Step;

const BIAS_DIFFERENCE: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL: u32 = 0x400;
const INFINITY: u32 = 0x7C00;
/// The GPU's one NaN.
const NAN: u32 = 0x7FFF;
/// The fraction bits that an f32 has and a half lacks.
const EXTRA_BITS: u32 = 13;

/// `add`, `sub` and `mul` on `f16x2`. An f32 has over twice a half's precision, so rounding to one
/// on the way changes nothing.
pub fn pairs(site: &mut Site<'_, '_>) -> Decoded<Step> {
    match (site.take("rn"), site.mnemonic) {
        (false, _) => Err("without a rounding its bits vary between GPUs".to_owned()),
        (true, "add") => on_both(site, |a, b| a + b),
        (true, "sub") => on_both(site, |a, b| a - b),
        (true, _) => on_both(site, |a, b| a * b),
    }
}

fn on_both(
    site: &mut Site<'_, '_>,
    operation: impl Fn(f32, f32) -> f32 + Send + Sync + 'static,
) -> Decoded<Step> {
    site.binary(
        #[inline(always)]
        move |a: u32, b: u32| {
            let low = from_single(operation(to_single(a), to_single(b)));
            low | (from_single(operation(to_single(a >> 16), to_single(b >> 16))) << 16)
        },
    )
}

/// The value of the half in the low bits of `half`.
#[inline(always)]
pub fn to_single(half: u32) -> f32 {
    const SMALLEST: f32 = 1.0 / (1 << 24) as f32;
    let (sign, magnitude) = ((half & 0x8000) << 16, half & 0x7FFF);
    let subnormal = (magnitude as i32 as f32 * SMALLEST).to_bits();
    let widened = magnitude << EXTRA_BITS;
    let finite = if magnitude < SMALLEST_NORMAL { subnormal } else { widened + BIAS_DIFFERENCE };
    let bits = if magnitude < INFINITY { finite } else { widened | f32::INFINITY.to_bits() };
    canonical(f32::from_bits(sign | bits))
}

/// The bits of the nearest half, and of the even one on a tie.
#[inline(always)]
pub fn from_single(value: f32) -> u32 {
    let (sign, magnitude) = ((value.to_bits() >> 16) & 0x8000, value.abs().to_bits());
    // The last place of 0.5 is worth the smallest half, so the addition does the rounding.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let nudge = (1 << (EXTRA_BITS - 1)) - 1 + ((magnitude >> EXTRA_BITS) & 1);
    let normal = (magnitude + nudge).wrapping_sub(BIAS_DIFFERENCE) >> EXTRA_BITS;
    let is_subnormal = magnitude < (SMALLEST_NORMAL << EXTRA_BITS) + BIAS_DIFFERENCE;
    let number = sign | if is_subnormal { subnormal } else { normal.min(INFINITY) };
    if magnitude > f32::INFINITY.to_bits() { NAN } else { number }
}
