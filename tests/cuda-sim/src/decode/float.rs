//! Float arithmetic, to the bit.
//!
//! Only instructions whose results the PTX ISA fixes are accepted. With `.approx`, or without a
//! rounding (which lets the assembler fuse operations), a kernel could match the CPU here and
//! differ on a GPU.

use super::Decoded;
use super::rounding::{Format, Rounding};
use super::site::Site;
use crate::machine::Step;
use crate::ptx::Type::Float;

/// The GPU's arithmetic gives one NaN, whatever went in.
#[inline(always)]
pub fn canonical(value: f32) -> f32 {
    const NAN: u32 = 0x7FFF_FFFF;
    // Tested as an integer: the optimiser takes all NaNs for equal, and would drop `is_nan`.
    let bits = value.to_bits();
    f32::from_bits(if bits & NAN > f32::INFINITY.to_bits() { NAN } else { bits })
}

/// The operations of one type that round to nearest, or not at all. `$finish` tidies NaNs.
macro_rules! nearest {
    ($site:ident, $float:ty, $finish:expr) => {{
        // A NaN gives way to a number, and -0 is less than +0.
        let lesser = |a: $float, b: $float| (a < b) | ((a == b) & a.is_sign_negative());
        match $site.mnemonic {
            "add" => $site.binary(|a: $float, b: $float| $finish(a + b)),
            "sub" => $site.binary(|a: $float, b: $float| $finish(a - b)),
            "mul" => $site.binary(|a: $float, b: $float| $finish(a * b)),
            "div" => $site.binary(|a: $float, b: $float| $finish(a / b)),
            "fma" | "mad" => $site.multiply_add(1, |a: $float, b, c| $finish(a.mul_add(b, c))),
            "sqrt" => $site.unary(|a: $float| $finish(a.sqrt())),
            "rcp" => $site.unary(|a: $float| $finish(a.recip())),
            "min" => $site
                .binary(move |a, b: $float| $finish(if lesser(a, b) | b.is_nan() { a } else { b })),
            "max" => $site
                .binary(move |a, b: $float| $finish(if lesser(b, a) | b.is_nan() { a } else { b })),
            "abs" => $site.unary(<$float>::abs),
            "neg" => $site.unary(|a: $float| -a),
            "copysign" => $site.binary(|sign: $float, size: $float| size.copysign(sign)),
            _ => $site.unsupported(),
        }
    }};
}

/// Any arithmetic on f32, and on f64 if it rounds to nearest.
pub fn decode(site: &mut Site<'_, '_>) -> Decoded<Step> {
    let float = site.take_type()?;
    let rounding = match site.mnemonic {
        "min" | "max" | "abs" | "neg" | "copysign" => Some(Rounding::Nearest),
        _ => site.take_as(Rounding::named),
    };
    match (float, rounding) {
        (Float(32), Some(Rounding::Nearest)) => nearest!(site, f32, canonical),
        (Float(64), Some(Rounding::Nearest)) => nearest!(site, f64, std::convert::identity),
        (Float(32), Some(rounding)) => directed(site, rounding),
        (Float(32 | 64), None) => Err("without a rounding its bits vary between GPUs".to_owned()),
        _ => site.unsupported(),
    }
}

/// A product of two f32 is exact in f64. An inexact quotient or root lies too far from every f32
/// for the f64 to round onto one.
fn directed(site: &mut Site<'_, '_>, rounding: Rounding) -> Decoded<Step> {
    let round = move |value: f64| Format::F32.round(value, rounding);
    let wide = f64::from;
    match site.mnemonic {
        "add" => site.binary(move |a: f32, b: f32| round(rounding.sum(wide(a), wide(b)))),
        "sub" => site.binary(move |a: f32, b: f32| round(rounding.sum(wide(a), -wide(b)))),
        "mul" => site.binary(move |a: f32, b: f32| round(wide(a) * wide(b))),
        "div" => site.binary(move |a: f32, b: f32| round(wide(a) / wide(b))),
        "fma" | "mad" => site.multiply_add(1, move |a: f32, b: f32, c: f32| {
            round(rounding.sum(wide(a) * wide(b), wide(c)))
        }),
        "sqrt" => site.unary(move |a: f32| round(wide(a).sqrt())),
        "rcp" => site.unary(move |a: f32| round(wide(a).recip())),
        _ => site.unsupported(),
    }
}
