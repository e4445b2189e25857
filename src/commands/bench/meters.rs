//! What is measured beside the model: how fast the memories are, and how much of the GPU's it takes.

use lodger::PlannedModel;
use lodger_hardware_db::quiet;
use lodger_planner::{Bandwidth, Bytes};
use lodger_runtime::{Error, GpuRates};

use crate::{output, progress};

/// Whatever could not be measured is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Meters {
    /// The most that the threads in use can read from RAM.
    pub ram: Option<Bandwidth>,
    /// VRAM and PCIe.
    pub gpu: Option<GpuRates>,
    /// How far free VRAM fell, by the driver's count.
    pub used: Option<Bytes>,
    /// Whether other programs left the tests their cores.
    pub was_quiet: bool,
    free_before: Option<Bytes>,
}

impl Meters {
    /// A GPU that fails here is left for the loader to deal with.
    pub fn before_loading(planned: &PlannedModel) -> Self {
        let _notice = progress::notice("Measuring the memory");
        let ram = lodger_hardware_db::measure_peak_ram_rate(planned.threads);
        let mut meters = Self { ram, ..Self::default() };
        if let Some((gpu, ledger)) = planned.gpu.zip(planned.plan.gpus.first()) {
            let warn = |error: &Error| {
                output::warn([format!("the GPU's rates are unknown: {}", error.cause())]);
            };
            meters.gpu = GpuRates::measure(gpu, ledger.usable).inspect_err(warn).ok();
            meters.free_before = gpu.free_memory().ok();
        }
        meters
    }

    /// Runs the `tests`. Beside a GPU the threads often rest, so their CPU time would say nothing.
    pub fn watch<T>(&mut self, planned: &PlannedModel, tests: impl FnOnce() -> T) -> T {
        let result;
        (result, self.was_quiet) = match planned.gpu {
            Some(_) => quiet::between_glances(planned.threads, tests),
            None => quiet::throughout(planned.threads, tests),
        };
        result
    }

    /// The engine must still be loaded. By now the driver has made all that it makes on demand.
    pub fn after_running(&mut self, planned: &PlannedModel) {
        let free = planned.gpu.and_then(|gpu| gpu.free_memory().ok());
        self.used = self.free_before.zip(free).map(|(before, now)| before.saturating_sub(now));
        self.gpu = planned.gpu.and(self.gpu);
    }
}
