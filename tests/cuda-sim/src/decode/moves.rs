//! Instructions that copy bits between registers.

use super::Decoded;
use super::lanewise::lane_by_lane;
use super::site::Site;
use crate::machine::lanes::Row;
use crate::machine::registers::Register;
use crate::machine::{Step, step};
use crate::ptx::{Operand, Space};

/// `mov`, which also packs and unpacks.
pub fn mov(site: &mut Site<'_, '_>) -> Decoded<Step> {
    let bits = site.take_type()?.bits();
    match site.operands()? {
        [Operand::List(parts), whole] => unpack(site, parts, whole, bits),
        [whole, Operand::List(parts)] => pack(site, whole, parts, bits),
        _ => copy(site, bits),
    }
}

/// `cvta`. An address is the same in its own space and in the generic one.
pub fn convert_address(site: &mut Site<'_, '_>) -> Decoded<Step> {
    site.take("to");
    let bits = site.take_type()?.bits();
    match site.take_as(Space::named) {
        Some(_) => copy(site, bits),
        None => site.unsupported(),
    }
}

/// `selp`.
pub fn select(site: &mut Site<'_, '_>) -> Decoded<Step> {
    fn choose<T>(a: T, b: T, first: bool) -> T {
        if first { a } else { b }
    }
    match site.take_type()?.bits() {
        64 => site.ternary(choose::<(u32, u32)>),
        _ => site.ternary(choose::<u32>),
    }
}

/// Copies the second operand, of `bits` bits, to the first.
pub fn copy(site: &mut Site<'_, '_>, bits: u32) -> Decoded<Step> {
    match bits {
        64 => site.unary(|halves: (u32, u32)| halves),
        _ => site.unary(|word: u32| word),
    }
}

fn pack(
    site: &mut Site<'_, '_>,
    whole: &Operand<'_>,
    parts: &[Operand<'_>],
    bits: u32,
) -> Decoded<Step> {
    let mut registers = [Register::ZERO; 5];
    registers[0] = site.destination(whole, bits)?;
    for (register, part) in registers[1..].iter_mut().zip(parts) {
        *register = site.source(part)?;
    }
    let join = |low: u32, high: u32| (low & 0xFFFF) | (high << 16);
    let join_bytes = |low: u32, high: u32| (low & 0xFF) | ((high & 0xFF) << 8);
    Ok(match (bits, parts.len()) {
        (16, 2) => lane_by_lane(registers, move |a, b, (), ()| join_bytes(a, b)),
        (32, 2) => lane_by_lane(registers, move |a, b, (), ()| join(a, b)),
        (32, 4) => {
            lane_by_lane(registers, move |a, b, c, d| join(join_bytes(a, b), join_bytes(c, d)))
        }
        (64, 2) => lane_by_lane(registers, |a: u32, b: u32, (), ()| (a, b)),
        (64, 4) => lane_by_lane(registers, move |a, b, c, d| (join(a, b), join(c, d))),
        _ => return site.unsupported(),
    })
}

fn unpack(
    site: &mut Site<'_, '_>,
    parts: &[Operand<'_>],
    whole: &Operand<'_>,
    bits: u32,
) -> Decoded<Step> {
    if !matches!((bits, parts.len()), (16, 2) | (32 | 64, 2 | 4)) {
        return site.unsupported();
    }
    let part_bits = bits / parts.len() as u32;
    let whole = site.source(whole)?;
    let parts = parts.iter().map(|part| site.destination(part, part_bits));
    let parts = parts.collect::<Decoded<Vec<_>>>()?;
    Ok(step(
        #[inline(always)]
        move |context, active| {
            let registers = &mut context.registers;
            let words = [*registers.row(whole.low), *registers.row(whole.high)];
            for (index, part) in (0..).zip(&parts) {
                let start = index * part_bits;
                let row = Row::from_fn(|lane| words[start as usize / 32][lane] >> (start % 32));
                registers.set_row(part.low, &row, active);
            }
            Ok(())
        },
    ))
}
