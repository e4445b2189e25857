//! The kernels, written once for every instruction set. `plain` gives the order of their sums.
//!
//! In a quantised product a vector's lanes are rows, so each lane follows the reference's chain of
//! fused multiply-adds and nothing is summed across lanes.

/// An array of eight values. Unlike a closure, the expression is certain to be inlined.
macro_rules! eight {
    ($index:ident => $value:expr) => {
        eight!(@ $index => $value; 0 1 2 3 4 5 6 7)
    };
    (@ $index:ident => $value:expr; $($number:literal)*) => {
        [$({
            let $index: usize = $number;
            $value
        }),*]
    };
}

mod floats;
mod formats;
mod heads;
mod panel;
mod quantised;

use lodger_gguf::GgmlType;

use crate::Matrix;
use crate::activation::Row;
use crate::matrix::Strip;
use crate::simd::Simd;

pub(crate) use floats::{Bf16, F16, F32, dot, widen};
pub(crate) use heads::{add_weighted, delta_step, score};

/// Multiplies as many rows of `strip` as suit these kernels by each input, and says how many.
/// Meanwhile as many bytes are requested from `next` on.
pub(crate) fn multiply_strip<S: Simd>(
    simd: S,
    strip: Matrix,
    next: &[u8],
    inputs: &[Row],
    out: &mut [Strip],
) -> usize {
    use formats::*;
    let multiply = match strip.ty {
        GgmlType::F32 => floats::multiply_strip::<S, F32>,
        GgmlType::F16 => floats::multiply_strip::<S, F16>,
        GgmlType::BF16 => floats::multiply_strip::<S, Bf16>,
        GgmlType::Q8_0 => quantised::multiply_strip::<S, Q8_0>,
        GgmlType::Q4_0 if strip.width.is_multiple_of(256) => quantised::multiply_strip::<S, Q4_0x8>,
        GgmlType::Q4_0 => quantised::multiply_strip::<S, Q4_0>,
        GgmlType::Q4_1 => quantised::multiply_strip::<S, Q4_1>,
        GgmlType::Q5_0 => quantised::multiply_strip::<S, Q5_0>,
        GgmlType::Q5_1 => quantised::multiply_strip::<S, Q5_1>,
        GgmlType::IQ4_NL => quantised::multiply_strip::<S, Iq4Nl>,
        GgmlType::MXFP4 => quantised::multiply_strip::<S, Mxfp4>,
        GgmlType::Q2_K => quantised::multiply_strip::<S, Q2K>,
        GgmlType::Q3_K => quantised::multiply_strip::<S, Q3K>,
        GgmlType::Q4_K => quantised::multiply_strip::<S, Q4K>,
        GgmlType::Q5_K => quantised::multiply_strip::<S, Q5K>,
        GgmlType::Q6_K => quantised::multiply_strip::<S, Q6K>,
        GgmlType::IQ4_XS => quantised::multiply_strip::<S, Iq4Xs>,
        GgmlType::IQ2_XXS => quantised::multiply_strip::<S, Iq2Xxs>,
        GgmlType::IQ2_XS => quantised::multiply_strip::<S, Iq2Xs>,
        GgmlType::IQ2_S => quantised::multiply_strip::<S, Iq2S>,
        GgmlType::IQ3_XXS => quantised::multiply_strip::<S, Iq3Xxs>,
        GgmlType::IQ3_S => quantised::multiply_strip::<S, Iq3S>,
        other => unreachable!("{other} has no kernel, and is refused at load"),
    };
    multiply(simd, strip, next, inputs, out)
}
