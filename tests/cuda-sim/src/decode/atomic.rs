//! `atom` and `red`, on integers only: a sum of floats would depend on the order of arrival.

use super::Decoded;
use super::site::Site;
use crate::machine::Step;
use crate::machine::lanes::Row;
use crate::machine::registers::Value;
use crate::ptx::Type::{Signed, Unsigned};
use crate::ptx::{Operand, Space};

/// `atom`, which returns what memory held, and `red`, which does not.
pub fn decode(site: &mut Site<'_, '_>) -> Decoded<Step> {
    // Threads take turns here, so every scope is the whole GPU.
    site.take("relaxed");
    site.take_any(&["cta", "gpu", "sys"]);
    match site.take_type()? {
        Unsigned(32) => of_type::<u32, 4>(site, u32::wrapping_add),
        Signed(32) => of_type::<i32, 4>(site, i32::wrapping_add),
        Unsigned(64) => of_type::<u64, 8>(site, u64::wrapping_add),
        Signed(64) => of_type::<i64, 8>(site, i64::wrapping_add),
        _ => Err("only integers of 32 or 64 bits are supported".to_owned()),
    }
}

fn of_type<T, const BYTES: usize>(site: &mut Site<'_, '_>, add: fn(T, T) -> T) -> Decoded<Step>
where
    T: Value + Ord + std::ops::BitOr<Output = T>,
{
    let space = site.take_any(&["global", "shared"]).and_then(Space::named);
    let combine: fn(T, T) -> T = match site.take_any(&["add", "min", "max", "or"]) {
        Some("add") => add,
        Some("min") => T::min,
        Some("max") => T::max,
        Some(_) => T::bitor,
        None => return site.unsupported(),
    };
    let (result, address, operand) = if site.mnemonic == "atom" {
        let [result, address, operand] = site.operands()?;
        (result, address, operand)
    } else {
        let [address, operand] = site.operands()?;
        (&Operand::Name("_"), address, operand)
    };
    let result = site.destination(result, 8 * BYTES as u32)?;
    let (address, operand) = (site.address(address, space)?, site.source(operand)?);

    Ok(Box::new(move |context, active| {
        let [low, high] = [operand.low, operand.high].map(|row| *context.registers.row(row));
        let mut held = [Row::splat(0); 2];
        context.update::<T, BYTES>(address, active, |lane, old| {
            (held[0][lane], held[1][lane]) = old.to_words();
            combine(old, T::from_words(low[lane], high[lane]))
        })?;
        context.registers.write::<T>(result, &held, active);
        Ok(())
    }))
}
