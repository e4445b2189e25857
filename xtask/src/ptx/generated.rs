//! The headers that the kernels include, and that are made from Rust.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, NulError};

use lodger_gguf::codebooks;

/// The name and the text of each.
pub type Headers = [(&'static CStr, CString); 2];

pub fn headers() -> Result<Headers, NulError> {
    let constant = |(name, value): &_| format!("constexpr unsigned {name} = {value};\n");
    let constants = String::from_iter(lodger_constants::ALL.iter().map(constant));
    let header = |text| CString::new(format!("#pragma once\n{text}"));
    Ok([(c"constants.cuh", header(constants)?), (c"codebooks.cuh", header(codebooks())?)])
}

/// The `gguf` crate's tables, packed for `prmt`.
fn codebooks() -> String {
    [
        values("IQ4", codebooks::IQ4),
        values("MXFP4", codebooks::MXFP4),
        grid("IQ2_XXS", &codebooks::IQ2_XXS),
        grid("IQ2_XS", &codebooks::IQ2_XS),
        grid("IQ2_S", &codebooks::IQ2_S),
        grid("IQ3_XXS", &codebooks::IQ3_XXS),
        grid("IQ3_S", &codebooks::IQ3_S),
    ]
    .concat()
}

fn values(name: &str, values: [i8; 16]) -> String {
    let bytes = u128::from_le_bytes(values.map(i8::cast_unsigned));
    format!("constexpr ulonglong2 {name}_VALUES = {{{:#x}, {:#x}}};\n", bytes as u64, bytes >> 64)
}

/// No grid has more than eight magnitudes, so a nibble can name each value of a point.
fn grid<const WIDTH: usize>(name: &str, points: &[[u8; WIDTH]]) -> String {
    let magnitudes = BTreeSet::from_iter(points.as_flattened().iter().copied());
    let bytes = magnitudes.iter().rfold(0, |bytes, &next| bytes << 8 | u64::from(next));
    let places = |point: &[u8; WIDTH]| {
        point.iter().rfold(0, |places, value| places << 4 | magnitudes.range(..value).count())
    };
    let points: Vec<_> = points.iter().map(|point| places(point).to_string()).collect();
    let ty = if WIDTH == 4 { "unsigned short" } else { "unsigned" };
    format!(
        "constexpr unsigned long long {name}_MAGNITUDES = {bytes:#x};\n\
         __device__ const {ty} {name}_POINTS[] = {{{}}};\n",
        points.join(", ")
    )
}
