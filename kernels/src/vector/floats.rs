//! Products of floats. A few vectors hold the 32 strided sums of each.

use bytemuck::Pod;

use crate::Matrix;
use crate::activation::Row;
use crate::matrix::Strip;
use crate::plain::LANES;
use crate::simd::{Ahead, Floats, Ints, Simd};

/// A way to store floats.
pub(crate) trait Float {
    const BYTES: usize;
    /// The bytes of 32 values.
    type Run: Pod + AsRef<[u8]>;

    /// The first `count` runs in `bytes`.
    #[inline(always)]
    fn runs(bytes: &[u8], count: usize) -> &[Self::Run] {
        &bytemuck::cast_slice(&bytes[..count * size_of::<Self::Run>()])[..count]
    }

    /// The values that `bytes` starts with.
    fn read<S: Simd>(simd: S, bytes: &[u8]) -> Floats<S>;
}

pub(crate) struct F32;
pub(crate) struct F16;
pub(crate) struct Bf16;

impl Float for F32 {
    const BYTES: usize = 4;
    type Run = [u8; 128];

    #[inline(always)]
    fn read<S: Simd>(simd: S, bytes: &[u8]) -> Floats<S> {
        Floats::read(simd, bytes)
    }
}

impl Float for F16 {
    const BYTES: usize = 2;
    type Run = [u8; 64];

    #[inline(always)]
    fn read<S: Simd>(simd: S, bytes: &[u8]) -> Floats<S> {
        Floats(simd, simd.load_halves(bytes))
    }
}

impl Float for Bf16 {
    const BYTES: usize = 2;
    type Run = [u8; 64];

    #[inline(always)]
    fn read<S: Simd>(simd: S, bytes: &[u8]) -> Floats<S> {
        (Ints(simd, simd.load_words(bytes)) << 16).as_floats()
    }
}

/// Reads `bytes` into the whole runs of 32 in `out`.
#[inline(always)]
pub(crate) fn widen<S: Simd, F: Float>(simd: S, bytes: &[u8], out: &mut [f32]) {
    for (bytes, out) in bytes.chunks_exact(LANES * F::BYTES).zip(out.as_chunks_mut::<LANES>().0) {
        for lane in (0..LANES / S::LANES).map(|part| part * S::LANES) {
            F::read(simd, &bytes[lane * F::BYTES..]).store(&mut out[lane..]);
        }
    }
}

/// The dot product of the whole runs of 32 in `row` with `input`. `each_run` is called before each.
#[inline(always)]
pub(crate) fn dot<S: Simd, F: Float>(
    simd: S,
    row: &[u8],
    input: &[f32],
    mut each_run: impl FnMut(),
) -> f32 {
    let mut sums = [Floats::splat(simd, 0.0); 8];
    for (row, input) in row.chunks_exact(LANES * F::BYTES).zip(input.as_chunks::<LANES>().0) {
        each_run();
        for (part, sum) in sums[..LANES / S::LANES].iter_mut().enumerate() {
            let (weights, input) = (&row[part * S::LANES * F::BYTES..], &input[part * S::LANES..]);
            *sum = F::read(simd, weights).mul_add(Floats::load(simd, input), *sum);
        }
    }
    let mut lanes = [0.0; LANES];
    for (lanes, sum) in lanes.chunks_exact_mut(S::LANES).zip(sums) {
        sum.store(lanes);
    }
    crate::plain::sum_lanes(lanes)
}

/// The eight dot products of `INPUTS` inputs with `8 / INPUTS` rows of `width` values, which
/// `rows` starts with, input by input. `width` is a multiple of 32.
#[inline(always)]
pub(super) fn dots<S: Simd, F: Float, const INPUTS: usize>(
    simd: S,
    inputs: [&[f32]; INPUTS],
    rows: &[u8],
    width: usize,
) -> [f32; 8] {
    let (runs, count) = (width / LANES, 8 / INPUTS);
    let inputs = eight!(index => &inputs[index / count].as_chunks::<LANES>().0[..runs]);
    let rows = eight!(index => F::runs(&rows[index % count * width * F::BYTES..], runs));
    // One vector of each product's 32 sums at a time, so that eight chains fit any register file.
    macro_rules! part {
        ($part:expr) => {{
            let (lane, mut sums) = ($part * S::LANES, [Floats::splat(simd, 0.0); 8]);
            for run in 0..runs {
                sums = eight!(index => F::read(simd, &rows[index][run].as_ref()[lane * F::BYTES..])
                    .mul_add(Floats::load(simd, &inputs[index][run][lane..]), sums[index]));
            }
            sums
        }};
    }
    let sums = match LANES / S::LANES {
        2 => add(part!(0), part!(1)),
        4 => add(add(part!(0), part!(2)), add(part!(1), part!(3))),
        _ => add(
            add(add(part!(0), part!(4)), add(part!(2), part!(6))),
            add(add(part!(1), part!(5)), add(part!(3), part!(7))),
        ),
    };
    simd.sum_each(eight!(index => sums[index].1))
}

#[inline(always)]
fn add<S: Simd>(a: [Floats<S>; 8], b: [Floats<S>; 8]) -> [Floats<S>; 8] {
    eight!(index => a[index] + b[index])
}

/// Multiplies `strip` if its rows are whole runs of 32, and says how many rows it did.
pub(super) fn multiply_strip<S: Simd, F: Float>(
    simd: S,
    strip: Matrix,
    next: &[u8],
    inputs: &[Row],
    out: &mut [Strip],
) -> usize {
    let (width, stride) = (strip.width, strip.row_bytes);
    if !width.is_multiple_of(LANES) {
        return 0;
    }
    let pairs = inputs.as_chunks::<2>().0;
    simd.enable(
        #[inline(always)]
        || {
            let mut ahead = Ahead::new(next);
            for (index, rows) in strip.bytes.chunks_exact(4 * stride).enumerate() {
                for ([a, b], out) in pairs.iter().zip(out.as_chunks_mut::<2>().0) {
                    ahead.request(rows.len() / pairs.len());
                    let results = dots::<S, F, 2>(simd, [a.values, b.values], rows, width);
                    for (out, results) in out.iter_mut().zip(results.as_chunks().0) {
                        out.as_chunks_mut::<4>().0[index] = *results;
                    }
                }
            }
            // What is left over goes a row at a time, as does all of a single token.
            let step = if pairs.is_empty() { LANES * F::BYTES } else { 0 };
            for (token, (input, out)) in inputs.iter().zip(out).enumerate() {
                let done = if token < 2 * pairs.len() { strip.rows / 4 * 4 } else { 0 };
                for (row, out) in strip.bytes.chunks_exact(stride).zip(&mut **out).skip(done) {
                    *out = dot::<S, F>(simd, row, input.values, || ahead.request(step));
                }
            }
        },
    );
    strip.rows
}
