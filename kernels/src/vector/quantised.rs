//! The matrix loops that all quantised formats share.

use arrayvec::ArrayVec;
use lodger_constants::BLOCK_VALUES;

use super::formats::{Format, Sink};
use super::panel::{Grid, Panel};
use crate::activation::Row;
use crate::matrix::Strip;
use crate::simd::{Ahead, Floats, Interleaved, Simd, Tile};
use crate::{Block, Matrix};

/// The tiles that a batch unpacks together, so that each input is loaded once for both.
const TILES: usize = 2;
/// The most panels of each that it unpacks at a time. They must stay in the L1 cache, so with the
/// widest vectors it takes a third as many.
const PANELS: usize = 24;
/// The tokens whose sums share the registers.
const TOKENS: usize = 4;

/// Multiplies the whole tiles of `strip`, and says how many rows they hold.
pub(super) fn multiply_strip<S: Simd, F: Format<S>>(
    simd: S,
    strip: Matrix,
    next: &[u8],
    inputs: &[Row],
    out: &mut [Strip],
) -> usize {
    let whole = |unit: usize| strip.rows / unit * unit;
    if let ([first, second], [left, right]) = (inputs, &mut *out) {
        let (rows, inputs) = (strip.slice(0..whole(S::LANES)), [first.blocks, second.blocks]);
        simd.enable(
            #[inline(always)]
            move || fused::<S, F, 2>(simd, rows, next, inputs, [&mut left[..], &mut right[..]]),
        );
        return whole(S::LANES);
    }
    let paired = if inputs.len() > 1 { whole(TILES * S::LANES) } else { 0 };
    if paired > 0 {
        simd.enable(
            #[inline(always)]
            || batch::<S, F>(simd, strip.slice(0..paired), next, inputs, out),
        );
    }
    if paired < whole(S::LANES) {
        let rest = paired..whole(S::LANES);
        for (input, out) in inputs.iter().zip(out) {
            let (rows, out) = (strip.slice(rest.clone()), &mut out[rest.clone()]);
            simd.enable(
                #[inline(always)]
                move || fused::<S, F, 1>(simd, rows, next, [input.blocks], [out]),
            );
        }
    }
    whole(S::LANES)
}

/// The bytes of one tile's panel in the file.
const fn panel_bytes<S: Simd, F: Format<S>>() -> usize {
    S::LANES * BLOCK_VALUES * F::TYPE.block_bytes() / F::TYPE.block_values()
}

/// The panels that the format unpacks at a time.
const fn block_panels<S: Simd, F: Format<S>>() -> usize {
    F::BLOCKS * F::TYPE.block_values() / BLOCK_VALUES
}

/// One token or two: each panel is used as it is unpacked, and never leaves the registers.
#[inline(always)]
fn fused<S: Simd, F: Format<S>, const N: usize>(
    simd: S,
    rows: Matrix,
    next: &[u8],
    inputs: [&[Block]; N],
    out: [&mut [f32]; N],
) {
    let (stride, per_block) = (rows.row_bytes, const { block_panels::<S, F>() });
    let (tiles, blocks) = (rows.rows / S::LANES, rows.width / BLOCK_VALUES / per_block);
    let inputs = inputs.map(|input| &input[..blocks * per_block]);
    let mut ahead = Interleaved::new(next, tiles * blocks * per_block);
    for index in 0..tiles {
        let tile = Tile::new(simd, &rows.bytes[index * S::LANES * stride..], stride);
        let mut totals = [[Floats::splat(simd, 0.0)]; N];
        for block in 0..blocks {
            let mut own = inputs;
            for token in 0..N {
                own[token] = &inputs[token][block * per_block..][..per_block];
            }
            let (totals, ahead) = (&mut totals, &mut ahead);
            let mut sink =
                Fused { totals, inputs: own, ahead, step: const { panel_bytes::<S, F>() } };
            F::unpack(tile.column(block, const { F::BLOCKS * F::TYPE.block_bytes() }), &mut sink);
        }
        for token in 0..N {
            totals[token][0].store(&mut out[token][index * S::LANES..][..S::LANES]);
        }
    }
}

struct Fused<'a, S: Simd, const N: usize> {
    totals: &'a mut Grid<Floats<S>, 1, N>,
    inputs: [&'a [Block]; N],
    ahead: &'a mut Interleaved,
    step: usize,
}

impl<S: Simd, P: Panel<S>, const N: usize> Sink<P> for Fused<'_, S, N> {
    #[inline(always)]
    fn take(&mut self, panel: P) {
        // A panel's worth at a time: a longer burst would stall the core.
        self.ahead.step(self.step);
        let mut firsts = [&self.inputs[0][0]; N];
        for (first, input) in firsts.iter_mut().zip(&mut self.inputs) {
            (*first, *input) = (&input[0], &input[1..]);
        }
        P::add_to([&panel], firsts, self.totals);
    }
}

type Unpacked<P> = ArrayVec<P, PANELS>;

struct Kept<'a, P> {
    unpacked: &'a mut Unpacked<P>,
    ahead: &'a mut Ahead,
    step: usize,
}

impl<P> Sink<P> for Kept<'_, P> {
    #[inline(always)]
    fn take(&mut self, panel: P) {
        self.ahead.request(self.step);
        assert!(!self.unpacked.is_full());
        self.unpacked.push(panel);
    }
}

/// More tokens, which share the work of unpacking.
#[inline(always)]
fn batch<S: Simd, F: Format<S>>(
    simd: S,
    rows: Matrix,
    next: &[u8],
    inputs: &[Row],
    out: &mut [Strip],
) {
    let (stride, mut ahead) = (rows.row_bytes, Ahead::new(next));
    let (panels, per_block) = (rows.width / BLOCK_VALUES, const { block_panels::<S, F>() });
    let run = const { if S::LANES > 8 { PANELS / 3 } else { PANELS } };
    let mut unpacked = [Unpacked::<F::Panel>::new(), Unpacked::new()];
    // Unpacking a panel takes about as long as one group of tokens does with it.
    let step = const { panel_bytes::<S, F>() }.div_ceil(1 + inputs.len().div_ceil(TOKENS));
    for row in (0..rows.rows / (TILES * S::LANES)).map(|pair| pair * TILES * S::LANES) {
        for first in (0..panels.div_ceil(run)).map(|index| index * run) {
            for (index, unpacked) in unpacked.iter_mut().enumerate() {
                let tile =
                    Tile::new(simd, &rows.bytes[(row + index * S::LANES) * stride..], stride);
                unpacked.clear();
                for block in first / per_block..panels.min(first + run) / per_block {
                    let mut sink = Kept { unpacked, ahead: &mut ahead, step };
                    F::unpack(
                        tile.column(block, const { F::BLOCKS * F::TYPE.block_bytes() }),
                        &mut sink,
                    );
                }
            }
            let patch = Patch { panels: [&unpacked[0], &unpacked[1]], row, first, step };
            simd.enable(
                #[inline(always)]
                || ahead = patch.multiply(simd, inputs, out, ahead),
            );
        }
    }
}

/// A few panels of neighbouring tiles, and where they lie in the strip.
struct Patch<'a, P> {
    panels: [&'a [P]; TILES],
    row: usize,
    first: usize,
    /// The bytes to request with each use of a panel.
    step: usize,
}

impl<P> Patch<'_, P> {
    #[inline(always)]
    fn multiply<S: Simd>(
        &self,
        simd: S,
        inputs: &[Row],
        out: &mut [Strip],
        mut ahead: Ahead,
    ) -> Ahead
    where
        P: Panel<S>,
    {
        for (inputs, out) in inputs.chunks(TOKENS).zip(out.chunks_mut(TOKENS)) {
            match inputs.len() {
                1 => self.add_to::<S, 1>(simd, inputs, out, &mut ahead),
                2 => self.add_to::<S, 2>(simd, inputs, out, &mut ahead),
                3 => self.add_to::<S, 3>(simd, inputs, out, &mut ahead),
                _ => self.add_to::<S, TOKENS>(simd, inputs, out, &mut ahead),
            }
        }
        ahead
    }

    /// Adds the patch's products with `N` inputs to `out`.
    #[inline(always)]
    fn add_to<S: Simd, const N: usize>(
        &self,
        simd: S,
        inputs: &[Row],
        out: &mut [Strip],
        ahead: &mut Ahead,
    ) where
        P: Panel<S>,
    {
        let count = self.panels[0].len();
        let [left, right] = [self.panels[0], &self.panels[1][..count]];
        let mut blocks = [&inputs[0].blocks[self.first..][..count]; N];
        let mut totals = [[Floats::splat(simd, 0.0); TILES]; N];
        for token in 0..N {
            blocks[token] = &inputs[token].blocks[self.first..][..count];
            let sums = &out[token][self.row..][..TILES * S::LANES];
            if self.first > 0 {
                totals[token] = [Floats::load(simd, sums), Floats::load(simd, &sums[S::LANES..])];
            }
        }
        for index in 0..count {
            ahead.request(TILES * self.step);
            let mut inputs = [&blocks[0][index]; N];
            for (input, blocks) in inputs.iter_mut().zip(blocks) {
                *input = &blocks[index];
            }
            P::add_to([&left[index], &right[index]], inputs, &mut totals);
        }
        for token in 0..N {
            let sums = &mut out[token][self.row..][..TILES * S::LANES];
            totals[token][0].store(sums);
            totals[token][1].store(&mut sums[S::LANES..]);
        }
    }
}
