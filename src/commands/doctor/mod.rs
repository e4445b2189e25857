//! `lodger doctor`: what this machine is, and whether its card computes as the CPU does.

mod cards;
mod show;

use std::collections::BTreeMap;
use std::env;

use anyhow::{Result, bail, ensure};
use lodger_hardware_db::{Probe, about};
use lodger_planner::Bytes;
use lodger_runtime::Isa;
use lodger_runtime::NoCard;
use serde::Serialize;

use super::Outcome;
use crate::load::switches::{self, Switches};
use crate::output;
use cards::Card;

/// The variables that change how a card is found or driven, or the CPU's kernels.
const SETTINGS: [&str; 9] = [
    switches::DISABLE,
    switches::SELF_CHECK,
    switches::CPU,
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_CACHE_DISABLE",
    "CUDA_FORCE_PTX_JIT",
];
/// Those that hold paths, and so a user's name. The report says only that they are set.
const PATHS: [&str; 4] = ["LODGER_HOME", "CUDA_CACHE_PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"];

/// The arguments of `lodger doctor`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// All that is printed. Nothing in it may identify a person.
#[derive(Serialize)]
struct Report {
    version: &'static str,
    kernels: String,
    os: String,
    cpu: Option<String>,
    architecture: &'static str,
    instruction_set: String,
    cores: usize,
    ram: Option<Bytes>,
    ram_free: Option<Bytes>,
    driver: Option<String>,
    cuda: Option<String>,
    variables: BTreeMap<&'static str, String>,
    cards: Vec<Card>,
    /// Why there are no cards.
    no_card: Option<String>,
}

/// Prints the report, and then fails if anything in it did.
pub fn run(args: &Args) -> Result<Outcome> {
    let (Switches { features, isa, .. }, found) = (Switches::read()?, lodger_runtime::cards());
    let cards = found.iter().flatten().map(|card| Card::examine(card, features));
    let report = Report::of(isa, cards.collect::<Result<_>>()?, found.as_ref().err());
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

impl Report {
    fn of(isa: Isa, cards: Vec<Card>, no_card: Option<&NoCard>) -> Self {
        let Probe { os, ram, cores, .. } = Probe::with_cards(Ok(Vec::new()));
        let value = |name| Some((name, env::var_os(name)?.to_string_lossy().into_owned()));
        let presence = |name| env::var_os(name).map(|_| (name, "(set)".to_owned()));
        let variables = SETTINGS.map(value).into_iter().chain(PATHS.map(presence));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            kernels: lodger_runtime::kernels_hash(),
            os: about::system().unwrap_or(os.to_string()),
            cpu: about::processor(),
            architecture: env::consts::ARCH,
            instruction_set: isa.to_string(),
            cores: cores.get(),
            ram: ram.map(|ram| ram.capacity),
            ram_free: ram.map(|ram| ram.usable()),
            driver: about::nvidia_driver(),
            cuda: lodger_runtime::cuda_version(),
            variables: variables.flatten().collect(),
            cards,
            no_card: no_card.map(NoCard::to_string),
        }
    }
}
