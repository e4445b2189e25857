//! `mma` and `ldmatrix`, for which a warp holds a matrix between its lanes.

use super::float::canonical;
use super::site::Site;
use super::tiles::{across_lines, add_products, small_whole_number, transposed, unpack};
use super::{Decoded, half};
use crate::machine::lanes::{self, LANES, Mask, Row};
use crate::machine::program::Action;
use crate::machine::registers::Register;
use crate::machine::{Context, Fault, FaultKind, Outcome, step};
use crate::ptx::{Operand, Space};

/// `mma`, in the two forms that every GPU from Turing on has, and one from Ampere on.
pub fn multiply(site: &mut Site<'_, '_>, target: (u32, u32)) -> Decoded<Action> {
    if site.take_exactly("sync.aligned.m8n8k16.row.col.s32.s8.s8.s32") {
        multiply_bytes::<2, 1, 1>(site)
    } else if site.take_exactly("sync.aligned.m16n8k32.row.col.s32.s8.s8.s32") {
        if target < (8, 0) {
            return Err("this form needs a target of sm_80".to_owned());
        }
        multiply_bytes::<4, 4, 2>(site)
    } else if site.take_exactly("sync.aligned.m16n8k8.row.col.f32.f16.f16.f32") {
        multiply_halves(site)
    } else {
        Err("this form is not supported".to_owned())
    }
}

/// The numbers are each fragment's registers. One of A or B is a tile of 8 by 16, and those of A
/// go down before they go along. Up to 32 products of bytes add up exactly in an f32.
fn multiply_bytes<const C: usize, const A: usize, const B: usize>(
    site: &mut Site<'_, '_>,
) -> Decoded<Action> {
    let [d, a, b, c] = site.operands()?;
    let (d, c) = (results::<C>(site, d)?, sources::<C>(site, c)?);
    let (a, b) = (sources::<A>(site, a)?, sources::<B>(site, b)?);
    Ok(whole_warp(
        site,
        #[inline(always)]
        move |context| {
            let registers = &mut context.registers;
            let byte = |word: u32, index| ((word << (24 - 8 * index)) as i32 >> 24) as f32;
            let mut tiles = [[0.0; _]; 2];
            for (a, b) in a.chunks(A / B).zip(b) {
                let b = unpack::<4>(&across_lines(registers.row(b.low)), byte);
                for (sums, a) in tiles.iter_mut().zip(a) {
                    add_products(sums, &unpack::<4>(registers.row(a.low), byte), &b);
                }
            }
            let c = c.map(|c| *registers.row(c.low));
            for (index, (c, d)) in c.iter().zip(d).enumerate() {
                let sum = |lane: usize| small_whole_number(tiles[index / 2][2 * lane + index % 2]);
                let row = Row::from_fn(|lane| c[lane].wrapping_add(sum(lane)));
                registers.set_row(d.low, &row, Mask::MAX);
            }
            context.memories.meter.tally.mma += 8 * 8 * 16 * A as u64;
            Ok(())
        },
    ))
}

/// The ISA leaves the order and rounding of the sum open. Here it starts from C and takes the
/// products in ascending order, rounding to nearest after each.
fn multiply_halves(site: &mut Site<'_, '_>) -> Decoded<Action> {
    let [d, a, b, c] = site.operands()?;
    let (d, c) = (results::<4>(site, d)?, sources::<4>(site, c)?);
    let (a, [b]) = (sources::<2>(site, a)?, sources(site, b)?);
    Ok(whole_warp(
        site,
        #[inline(always)]
        move |context| {
            let registers = &mut context.registers;
            let half = |word: u32, index| half::to_single(word >> (16 * index));
            let b = unpack::<2>(&across_lines(registers.row(b.low)), half);
            let mut tiles = [[0.0; _]; 2];
            for ((sums, a), c) in tiles.iter_mut().zip(a).zip(c.as_chunks().0) {
                let [even, odd] = c.map(|c| registers.row(c.low));
                for lane in 0..LANES {
                    sums[2 * lane] = f32::from_bits(even[lane]);
                    sums[2 * lane + 1] = f32::from_bits(odd[lane]);
                }
                add_products(sums, &unpack::<2>(registers.row(a.low), half), &b);
            }
            for (sums, d) in tiles.iter().zip(d.as_chunks::<2>().0) {
                for (index, d) in d.iter().enumerate() {
                    let row = Row::from_fn(|lane| canonical(sums[2 * lane + index]).to_bits());
                    registers.set_row(d.low, &row, Mask::MAX);
                }
            }
            context.memories.meter.tally.mma += 16 * 8 * 8;
            Ok(())
        },
    ))
}

/// `ldmatrix`.
pub fn load(site: &mut Site<'_, '_>) -> Decoded<Action> {
    let (count, is_transposed) = (site.take_any(&["x1", "x2", "x4"]), site.take("trans"));
    if !site.take_exactly("sync.aligned.m8n8.shared.b16") {
        return Err("this form is not supported".to_owned());
    }
    match count {
        Some("x1") => load_tiles::<1>(site, is_transposed),
        Some("x2") => load_tiles::<2>(site, is_transposed),
        Some(_) => load_tiles::<4>(site, is_transposed),
        None => site.unsupported(),
    }
}

fn load_tiles<const N: usize>(site: &mut Site<'_, '_>, is_transposed: bool) -> Decoded<Action> {
    let [destinations, address] = site.operands()?;
    let destinations = results::<N>(site, destinations)?;
    let address = site.address(address, Some(Space::Shared))?;
    Ok(whole_warp(
        site,
        #[inline(always)]
        move |context| {
            let mut tiles = [Row::splat(0); N];
            context.load_lines(address, &mut tiles)?;
            for (tile, destination) in tiles.iter_mut().zip(destinations) {
                if is_transposed {
                    *tile = transposed(tile);
                }
                context.registers.set_row(destination.low, tile, Mask::MAX);
            }
            Ok(())
        },
    ))
}

/// An instruction that is undefined unless all 32 lanes execute it.
fn whole_warp(
    site: &mut Site<'_, '_>,
    body: impl Fn(&mut Context<'_>) -> Outcome + Send + Sync + 'static,
) -> Action {
    let step = step(
        #[inline(always)]
        move |context, active| {
            if active == Mask::MAX {
                return body(context);
            }
            let reason = format!("needs the whole warp, but lanes {:#x} are gone", !active);
            Err(Fault::new(FaultKind::Failed, lanes::first(active), reason))
        },
    );
    Action::Collective { members: site.constant(Mask::MAX.into()), step }
}

fn sources<const N: usize>(site: &mut Site<'_, '_>, list: &Operand<'_>) -> Decoded<[Register; N]> {
    fragment(list, |operand| site.source(operand))
}

fn results<const N: usize>(site: &mut Site<'_, '_>, list: &Operand<'_>) -> Decoded<[Register; N]> {
    fragment(list, |operand| site.destination(operand, 32))
}

fn fragment<const N: usize>(
    list: &Operand<'_>,
    resolve: impl FnMut(&Operand<'_>) -> Decoded<Register>,
) -> Decoded<[Register; N]> {
    let Operand::List(operands) = list else { return Err("expected a vector".to_owned()) };
    let registers = operands.iter().map(resolve).collect::<Decoded<Vec<_>>>()?;
    registers.try_into().map_err(|_| "the vector has the wrong length".to_owned())
}
