//! The machine that a plan is for: what was said about it, completed by a look at this one.

use std::num::NonZeroUsize;

use lodger_hardware_db::{Catalog, Description, GpuChoice, Probe, Resolved, SeenGpu};
use lodger_runtime::GpuInfo;

use crate::Result;
use crate::home::{self, calibration, ram_rate};

/// More threads than any machine has cores is a slip of the finger.
const MOST_THREADS: usize = 1024;

/// This machine, and the GPUs that are known by name.
pub struct Surroundings {
    /// What is here.
    pub probe: Probe,
    catalog: Catalog,
}

impl Surroundings {
    /// Looks at this machine, and at its GPUs unless `choice` rules them out.
    pub fn probe(choice: &GpuChoice) -> Result<Self> {
        let gpus = match choice {
            GpuChoice::None => Ok(Vec::new()),
            _ => present_gpus(),
        };
        let probe = Probe { ram_rate: ram_rate::known, ..Probe::with_gpus(gpus) };
        Ok(Self { probe, catalog: home::catalog()? })
    }

    /// The machine to plan for.
    pub fn resolve(&self, description: &Description) -> Result<Resolved> {
        let mut resolved = description.resolve(&self.probe, &self.catalog)?;
        if calibration::is_this_machine(description, &resolved.machine) {
            resolved.machine.calibrations = calibration::known(&resolved.machine.host);
        }
        Ok(resolved)
    }
}

/// The GPUs of every maker that this process may use, or in one line why there are none.
pub fn present_gpus() -> Result<Vec<SeenGpu>, String> {
    let offered = lodger_runtime::gpus(lodger_runtime::Api::Cuda).unwrap_or_default();
    let mut gpus = lodger_hardware_db::visible_gpus();
    mark_usable(gpus.as_deref_mut().unwrap_or_default(), &offered);
    // A container can have CUDA without NVML.
    let lacks_nvml = || {
        !gpus.iter().flatten().any(|gpu| gpu.uuid.is_some())
            && lodger_hardware_db::nvidia_gpus().is_err()
    };
    match offered.first().filter(|_| lacks_nvml()).map(through_cuda) {
        Some(Ok(first)) => Ok([vec![first], gpus.unwrap_or_default()].concat()),
        _ => gpus,
    }
}

/// A GPU as CUDA alone describes it, which takes a context.
pub fn through_cuda(GpuInfo { id, name, uuid, total, .. }: &GpuInfo) -> Result<SeenGpu, String> {
    let free = id.free_memory().map_err(|error| format!("{name} cannot be used ({error})"))?;
    Ok(SeenGpu::with_context(name.clone(), uuid.clone(), *total, free))
}

/// Marks those of NVML's GPUs that the CUDA driver offers to lodger. The two number them differently.
pub fn mark_usable(seen: &mut [SeenGpu], offered: &[GpuInfo]) {
    for gpu in seen {
        let info = offered.iter().find(|info| Some(&info.uuid) == gpu.uuid.as_ref());
        gpu.has_kernels = info.is_some();
        // Asking takes a context, but NVML does not show the limit that a daemon has set.
        let limited = info.filter(|_| lodger_hardware_db::is_under_mps());
        if let Some(free) = limited.and_then(|info| info.id.free_memory().ok()) {
            gpu.limit_by_mps(free);
        }
    }
}

/// Reads a number of threads.
pub fn parse_threads(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.trim().parse::<NonZeroUsize>().ok().filter(|n| n.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("expected a number of threads from 1 to {MOST_THREADS}"))
}
