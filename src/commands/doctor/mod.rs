//! `lodger doctor`: what this machine is, and whether its GPU computes as the CPU does.

mod gpus;
mod report;

use anyhow::{Result, bail, ensure};
use lodger::{Switches, present_gpus};
use lodger_hardware_db::Probe;
use lodger_runtime::NoGpu;

use super::Outcome;
use crate::output;
use gpus::Gpu;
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
    let (Switches { features, isa, .. }, found) =
        (Switches::read()?, lodger_runtime::gpus(lodger_runtime::Api::Cuda));
    let probe = Probe::with_gpus(present_gpus());
    let gpus = found.iter().flatten().map(|gpu| Gpu::examine(gpu, features));
    let report = Report::of(isa, probe, gpus.collect(), found.as_ref().err());
    output::even_if_unread(match args.json {
        true => output::print_json(&report),
        false => output::print(report.text()),
    })?;

    if let Err(trouble @ NoGpu::Failed(_)) = found {
        bail!("{trouble}; restart the machine if the driver was just updated, or install it again");
    }
    let checks = || report.gpus.iter().flat_map(|gpu| &gpu.checks);
    let failed = checks().filter(|check| !check.passed).count();
    ensure!(
        failed == 0,
        "{failed} of {} checks failed; please file this report as a bug. `--gpu none` runs without the GPU",
        checks().count()
    );
    match report.gpus.iter().find_map(|gpu| gpu.unchecked.as_ref()) {
        Some(reason) => bail!("a GPU could not be checked: {reason}"),
        None => Ok(Outcome::Yes),
    }
}
