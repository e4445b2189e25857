//! The places that tests run a model in.

use lodger_planner::{Api, Placement};
use lodger_runtime::GpuId;

/// The real Vulkan loader that `LODGER_TEST_VULKAN` names, if it does.
pub fn vulkan_loader() -> Option<String> {
    std::env::var("LODGER_TEST_VULKAN").ok()
}

/// How tests reach their GPU: through that, or else cuda-sim.
pub fn api() -> Api {
    vulkan_loader().map_or(Api::Cuda, |_| Api::Vulkan)
}

/// That GPU, in this process.
pub fn gpu() -> GpuId {
    if api() == Api::Cuda {
        cuda_sim::testing::load_into_this_process();
    }
    lodger_runtime::gpus(api()).unwrap()[0].id
}

/// The orders in which cuda-sim can run two streams. A real driver has only its own.
pub fn schedules() -> &'static [&'static str] {
    &["lazy", "others-first", "eager"][..if api() == Api::Cuda { 3 } else { 1 }]
}

/// Where a model runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Cpu,
    /// An emulated GPU, with at most this many routed experts.
    Gpu(usize),
}

impl Place {
    /// The CPU, and where GPUs can be emulated, one with none, some and all of `experts`.
    pub fn all(experts: usize) -> Vec<Self> {
        let mut gpus = [0, experts.min(experts / 3 + 1), experts].map(Self::Gpu).to_vec();
        gpus.dedup();
        [Self::Cpu]
            .into_iter()
            .chain(gpus.into_iter().filter(|_| cfg!(not(target_os = "macos"))))
            .collect()
    }

    /// With nothing lent.
    pub fn placement(self) -> Placement {
        match self {
            Self::Cpu => Placement::Cpu,
            Self::Gpu(cached) => Placement::Gpu { cached_experts: cached, most_experts: cached },
        }
    }
}
