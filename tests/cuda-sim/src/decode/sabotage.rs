//! Makes an instruction give wrong results, as a broken GPU or compiler would.

use super::Decoded;
use super::site::Site;
use crate::machine::Step;
use crate::machine::lanes::Row;
use crate::machine::program::Action;

/// Far off for an integer, and for a float a third or a half too much: finite, so that only a
/// comparison finds it. It is added, since two flips of a bit in a chain of sums would cancel.
const ERROR: u32 = 1 << 22;

/// `action`, with an error in every register that it writes.
pub fn spoil(site: &mut Site<'_, '_>, action: Action) -> Decoded<Action> {
    let results = site.results()?;
    let spoil = |step: Step| -> Step {
        Box::new(move |context, active| {
            step(context, active)?;
            for result in &results {
                let right = context.registers.row(result.low);
                let wrong = Row::from_fn(|lane| right[lane].wrapping_add(ERROR));
                context.registers.set_row(result.low, &wrong, active);
            }
            Ok(())
        })
    };
    Ok(match action {
        Action::Compute(step) => Action::Compute(spoil(step)),
        Action::Collective { members, step } => Action::Collective { members, step: spoil(step) },
        without_results => without_results,
    })
}
