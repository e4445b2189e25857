//! MinGW's `fmaf` rounds more than once. Code that is not compiled for the FMA instruction calls it,
//! and would then disagree with the other instruction sets and with every GPU.

// It takes the place of a C function.
#![allow(unsafe_code)]

#[unsafe(no_mangle)]
extern "C" fn fmaf(factor: f32, other: f32, addend: f32) -> f32 {
    libm::fmaf(factor, other, addend)
}
