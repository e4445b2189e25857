//! `lodger doctor`: what this machine is, and whether its GPU computes as the CPU does.

mod gpus;
mod report;

use anyhow::{Result, bail, ensure};
use lodger::{Gpus, Switches};
use lodger_hardware_db::{Probe, rank_for_lodger};
use lodger_runtime::{GpuInfo, GpuKind, NoGpu};

use super::Outcome;
use crate::options::Backend;
use crate::output;
use gpus::Gpu;
use report::Report;

/// The arguments of `lodger doctor`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Check the GPUs through auto, cuda or vulkan
    #[arg(long, value_name = "NAME", default_value = "auto")]
    backend: Backend,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Prints the report, and then fails if anything in it did.
pub fn run(args: &Args) -> Result<Outcome> {
    let (switches, Backend(backend)) = (Switches::read()?, args.backend);
    let found = Gpus::find(backend);
    // A GPU that ranks after another is not used unasked, so its faults are not the machine's.
    let rank = |gpu: &GpuInfo| rank_for_lodger(Some(gpu.id.api), gpu.kind == GpuKind::Discrete);
    let best = found.offered.iter().map(rank).min();
    let is_used = |gpu: &&GpuInfo| backend.is_some() || Some(rank(gpu)) == best;
    let gpus = found
        .offered
        .iter()
        .filter(is_used)
        .map(|gpu| Gpu::examine(gpu, switches.features(gpu.id.api)));
    let (gpus, no_gpu) = (gpus.collect(), found.why_none());
    let report = Report::of(switches.isa, Probe::with_gpus(found.present), gpus, no_gpu.clone());
    output::even_if_unread(match args.json {
        true => output::print_json(&report),
        false => output::print(report.text()),
    })?;

    if let Some(trouble) = found.refusals.iter().find(|it| matches!(it, NoGpu::Failed(_))) {
        bail!("{trouble}; restart the machine if the driver was just updated, or install it again");
    }
    if let Some((api, why)) = backend.zip(no_gpu) {
        bail!("{api} has no GPU to check: {why}; install or update the GPU's driver");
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
