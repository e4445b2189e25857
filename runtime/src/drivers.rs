//! The GPU drivers, by name.

use lodger_gguf::Bytes;
use lodger_planner::Api;

use crate::cuda::Cuda;
use crate::gpu::{Driver, GpuId, GpuInfo, GpuRates, NoGpu};
use crate::vulkan::Vulkan;
use crate::{Features, Result};

pub(crate) fn driver(api: Api) -> &'static dyn Driver {
    match api {
        Api::Cuda => &Cuda,
        Api::Vulkan => &Vulkan,
    }
}

/// The GPUs that lodger can use through `api`, of which there is at least one. None is opened.
pub fn gpus(api: Api) -> Result<Vec<GpuInfo>, NoGpu> {
    driver(api).gpus()
}

/// Names this build of the kernels for `api`: the start of their SHA-256.
pub fn kernels_hash(api: Api) -> String {
    driver(api).kernels_hash()
}

impl GpuId {
    /// The memory that is free once this process has opened the GPU.
    pub fn free_memory(self) -> Result<Bytes> {
        driver(self.api).free_memory(self.ordinal)
    }

    /// Pins this much RAM, and lets it go again.
    pub fn try_pinning(self, size: Bytes) -> Result<()> {
        driver(self.api)
            .open(self.ordinal, Features::ALL, None)?
            .allocate_pinned(size, false)
            .map(drop)
    }
}

impl GpuRates {
    /// Takes half a second, and no more than `room` of VRAM, which it gives back.
    pub fn measure(gpu: GpuId, room: Bytes) -> Result<Self> {
        let queue = driver(gpu.api).open(gpu.ordinal, Features::ALL, None)?;
        Self::of(&*queue, room.min(Bytes(gpu.free_memory()?.0 / 2)))
    }
}
