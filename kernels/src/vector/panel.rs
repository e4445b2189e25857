//! Unpacked weights, and their products. Every format unpacks to one of these four kinds.

use std::ops::Range;

use crate::Block;
use crate::simd::{Floats, Ints, Simd};

/// 32 bytes of each row: lane `r` of vector `q` is row `r`'s `q`-th four.
pub(super) type Quads<S> = [Ints<S>; 8];

/// Something for each of `TOKENS` tokens in each of `TILES` tiles.
pub(super) type Grid<T, const TILES: usize, const TOKENS: usize> = [[T; TILES]; TOKENS];

/// 32 weights of each row of a tile.
pub(super) trait Panel<S: Simd>: Copy {
    /// The width of the integers.
    const BITS: u32;

    fn quads(&self) -> &Quads<S>;

    /// Adds the product of each panel's rows with each input to its total.
    fn add_to<const TILES: usize, const TOKENS: usize>(
        panels: [&Self; TILES],
        inputs: [&Block; TOKENS],
        totals: &mut Grid<Floats<S>, TILES, TOKENS>,
    );
}

/// Runs `$body` for each place in a [`Grid`].
macro_rules! each {
    ($token:ident, $tile:ident => $body:expr) => {
        #[allow(clippy::needless_range_loop)]
        for $token in 0..TOKENS {
            for $tile in 0..TILES {
                $body;
            }
        }
    };
}

/// Weights worth `scale * (integer - 2^(BITS - 1))`.
#[derive(Clone, Copy)]
pub(super) struct Centred<S: Simd, const BITS: u32> {
    pub quads: Quads<S>,
    pub scale: Floats<S>,
}

/// What turns a signed byte into the form that [`Centred`] holds at 8 bits, by exclusive or.
pub(super) const fn byte_flip<S: Simd>() -> u8 {
    if S::UNSIGNED_BYTES { 128 } else { 0 }
}

impl<S: Simd, const BITS: u32> Panel<S> for Centred<S, BITS> {
    const BITS: u32 = BITS;

    #[inline(always)]
    fn quads(&self) -> &Quads<S> {
        &self.quads
    }

    #[inline(always)]
    fn add_to<const TILES: usize, const TOKENS: usize>(
        panels: [&Self; TILES],
        inputs: [&Block; TOKENS],
        totals: &mut Grid<Floats<S>, TILES, TOKENS>,
    ) {
        let centre = if BITS == 8 { byte_flip::<S>().into() } else { 1 << (BITS - 1) };
        let dots = dots(panels, inputs, 0..8, |input| input.sum.wrapping_mul(-centre));
        each!(token, tile => add_scaled(
            &mut totals[token][tile],
            dots[token][tile],
            panels[tile].scale,
            inputs[token],
        ));
    }
}

/// Weights worth `scale * integer + offset`.
#[derive(Clone, Copy)]
pub(super) struct Offset<S: Simd, const BITS: u32> {
    pub quads: Quads<S>,
    pub scale: Floats<S>,
    pub offset: Floats<S>,
}

impl<S: Simd, const BITS: u32> Panel<S> for Offset<S, BITS> {
    const BITS: u32 = BITS;

    #[inline(always)]
    fn quads(&self) -> &Quads<S> {
        &self.quads
    }

    #[inline(always)]
    fn add_to<const TILES: usize, const TOKENS: usize>(
        panels: [&Self; TILES],
        inputs: [&Block; TOKENS],
        totals: &mut Grid<Floats<S>, TILES, TOKENS>,
    ) {
        let dots = dots(panels, inputs, 0..8, |_| 0);
        each!(token, tile => {
            let (total, panel, input) = (&mut totals[token][tile], panels[tile], inputs[token]);
            add_scaled(total, dots[token][tile], panel.scale, input);
            *total = panel.offset.mul_add(Floats::splat(total.0, input.scaled_sum), *total);
        });
    }
}

/// As [`Centred`], times a whole factor for each 16 weights.
#[derive(Clone, Copy)]
pub(super) struct Factored<S: Simd, const BITS: u32> {
    pub quads: Quads<S>,
    pub scale: Floats<S>,
    pub factors: [Floats<S>; 2],
}

impl<S: Simd, const BITS: u32> Panel<S> for Factored<S, BITS> {
    const BITS: u32 = BITS;

    #[inline(always)]
    fn quads(&self) -> &Quads<S> {
        &self.quads
    }

    #[inline(always)]
    fn add_to<const TILES: usize, const TOKENS: usize>(
        panels: [&Self; TILES],
        inputs: [&Block; TOKENS],
        totals: &mut Grid<Floats<S>, TILES, TOKENS>,
    ) {
        let centre = 1 << (BITS - 1);
        let low = dots(panels, inputs, 0..4, |input| i32::from(input.half_sums[0]) * -centre);
        let high = dots(panels, inputs, 4..8, |input| i32::from(input.half_sums[1]) * -centre);
        each!(token, tile => {
            let dot = weigh(panels[tile].factors, [low[token][tile], high[token][tile]]);
            add_scaled(&mut totals[token][tile], dot, panels[tile].scale, inputs[token]);
        });
    }
}

/// Two-bit weights worth `scale * factor * integer + offset * minimum`, with a whole factor and
/// minimum for each 16.
#[derive(Clone, Copy)]
pub(super) struct FactoredOffset<S: Simd> {
    pub quads: Quads<S>,
    pub scale: Floats<S>,
    pub factors: [Floats<S>; 2],
    pub offset: Floats<S>,
    pub minima: [Floats<S>; 2],
}

impl<S: Simd> Panel<S> for FactoredOffset<S> {
    const BITS: u32 = 2;

    #[inline(always)]
    fn quads(&self) -> &Quads<S> {
        &self.quads
    }

    #[inline(always)]
    fn add_to<const TILES: usize, const TOKENS: usize>(
        panels: [&Self; TILES],
        inputs: [&Block; TOKENS],
        totals: &mut Grid<Floats<S>, TILES, TOKENS>,
    ) {
        let (low, high) = (dots(panels, inputs, 0..4, |_| 0), dots(panels, inputs, 4..8, |_| 0));
        each!(token, tile => {
            let (total, panel, input) = (&mut totals[token][tile], panels[tile], inputs[token]);
            let dot = weigh(panel.factors, [low[token][tile], high[token][tile]]);
            add_scaled(total, dot, panel.scale, input);
            let [first, second] = input.half_sums.map(f32::from);
            let sums = [Floats::splat(total.0, first), Floats::splat(total.0, second)];
            add_scaled(total, weigh(panel.minima, sums), panel.offset, input);
        });
    }
}

/// The exact products over some of the eight `quads`, each with its input's `start` added.
#[inline(always)]
fn dots<S: Simd, P: Panel<S>, const TILES: usize, const TOKENS: usize>(
    panels: [&P; TILES],
    inputs: [&Block; TOKENS],
    quads: Range<usize>,
    start: impl Fn(&Block) -> i32,
) -> Grid<Floats<S>, TILES, TOKENS> {
    let simd = panels[0].quads()[0].0;
    let mut totals = [[simd.splat(0); TILES]; TOKENS];
    each!(token, tile => totals[token][tile] = simd.splat(start(inputs[token])));
    let mut runs = totals;
    let length = S::dot_run(P::BITS).min(quads.len());
    eight!(quad => if quads.contains(&quad) {
        each!(token, tile => {
            let (total, run) = (&mut totals[token][tile], &mut runs[token][tile]);
            if quad.is_multiple_of(length) {
                *run = simd.dot_start(*total);
            }
            let input = simd.splat(inputs[token].quad(quad));
            *run = simd.dot_step(P::BITS, *run, panels[tile].quads()[quad].1, input);
            if (quad + 1).is_multiple_of(length) {
                *total = simd.dot_end(*total, *run);
            }
        });
    });
    let mut floats = [[Floats::splat(simd, 0.0); TILES]; TOKENS];
    each!(token, tile => floats[token][tile] = Ints(simd, totals[token][tile]).to_floats());
    floats
}

/// No format takes this sum of whole numbers past 2²⁴, so floats hold it exactly.
#[inline(always)]
fn weigh<S: Simd>(factors: [Floats<S>; 2], halves: [Floats<S>; 2]) -> Floats<S> {
    factors[1].mul_add(halves[1], factors[0] * halves[0])
}

#[inline(always)]
fn add_scaled<S: Simd>(total: &mut Floats<S>, dot: Floats<S>, scale: Floats<S>, input: &Block) {
    *total = (scale * input.scale).mul_add(dot, *total);
}
