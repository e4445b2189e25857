//! The machine that a plan is for: what was said about it, completed by a look at this one.

use std::num::NonZeroUsize;

use lodger_hardware_db::{Catalog, Description, GpuChoice, Probe, Resolved};
use lodger_planner::Machine;

use crate::home::{self, calibration, ram_rate};
use crate::{Error, Gpus, Result};

/// More threads than any machine has cores is a slip of the finger.
const MOST_THREADS: usize = 1024;

/// This machine, and the GPUs that are known by name.
pub struct Surroundings {
    /// What is here.
    pub probe: Probe,
    catalog: Catalog,
    /// Why lodger's engine can use no GPU here.
    no_gpu: Option<String>,
}

impl Surroundings {
    /// Looks at this machine, and at its GPUs unless the `description` rules them out.
    pub fn probe(description: &Description) -> Result<Self> {
        let found = (description.gpu != GpuChoice::None).then(|| Gpus::find(description.backend));
        let no_gpu = found.as_ref().and_then(Gpus::why_none);
        let gpus = found.map_or(Ok(Vec::new()), |found| found.present);
        let probe = Probe { ram_rate: ram_rate::known, ..Probe::with_gpus(gpus) };
        Ok(Self { probe, catalog: home::catalog()?, no_gpu })
    }

    /// The machine to plan for.
    pub fn resolve(&self, description: &Description) -> Result<Resolved> {
        let mut resolved = description.resolve(&self.probe, &self.catalog)?;
        let why = self.no_gpu.as_deref().unwrap_or("none was named for that system");
        ensure_backend(description, &resolved.machine, why)?;
        if calibration::is_this_machine(description, &resolved.machine) {
            resolved.machine.calibrations = calibration::known(&resolved.machine.host);
        }
        Ok(resolved)
    }
}

/// Whoever names a back end would not have the CPU take over unasked.
pub fn ensure_backend(description: &Description, machine: &Machine, why_none: &str) -> Result<()> {
    match (description.backend, machine.gpu()) {
        (Some(api), None) if description.gpu != GpuChoice::None => Err(Error::Gpu(format!(
            "--backend {} has no GPU: {why_none}; install or update the GPU's driver, \
             or leave out --backend",
            api.word()
        ))),
        _ => Ok(()),
    }
}

/// Reads a number of threads.
pub fn parse_threads(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.trim().parse::<NonZeroUsize>().ok().filter(|n| n.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("expected a number of threads from 1 to {MOST_THREADS}"))
}
