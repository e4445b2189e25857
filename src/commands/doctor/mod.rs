//! `lodger doctor`: what this machine is, and whether its card computes as the CPU does.

mod cards;
mod report;

use anyhow::{Result, bail, ensure};
use lodger::Switches;
use lodger_runtime::NoCard;

use super::Outcome;
use crate::output;
use cards::Card;
use report::Report;

/// The arguments of `lodger doctor`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Prints the report, and then fails if anything in it did.
pub fn run(args: &Args) -> Result<Outcome> {
    let (Switches { features, isa, .. }, found) = (Switches::read()?, lodger_runtime::cards());
    let cards = found.iter().flatten().map(|card| Card::examine(card, features));
    let report = Report::of(isa, cards.collect(), found.as_ref().err());
    output::even_if_unread(match args.json {
        true => output::print_json(&report),
        false => output::print(report.text()),
    })?;

    if let Err(trouble @ NoCard::Failed(_)) = found {
        bail!("{trouble}; restart the machine if the driver was just updated, or install it again");
    }
    let checks = || report.cards.iter().flat_map(|card| &card.checks);
    let failed = checks().filter(|check| !check.passed).count();
    ensure!(
        failed == 0,
        "{failed} of {} checks failed; please file this report as a bug. `--gpu none` runs without the card",
        checks().count()
    );
    match report.cards.iter().find_map(|card| card.unchecked.as_ref()) {
        Some(reason) => bail!("a card could not be checked: {reason}"),
        None => Ok(Outcome::Yes),
    }
}
