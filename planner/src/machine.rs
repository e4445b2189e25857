//! The computer that a plan is for.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::{Api, Bandwidth, Bytes, Calibration};

/// A computer, real or described.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// The GPUs that may be used, in llama.cpp's order: remote ones first.
    pub gpus: Vec<Gpu>,
    /// The CPU and its RAM.
    pub host: Host,
    /// What lodger's engine was measured to do on this very machine.
    pub calibrations: Vec<Calibration>,
}

/// A GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    /// Its name, for people.
    pub name: String,
    /// If it is really there, its driver's name for this very GPU, such as `GPU-8f6c…`.
    pub uuid: Option<String>,
    /// The same in llama.cpp, such as `Vulkan1`.
    pub device: Option<String>,
    /// Its memory.
    pub memory: Budget,
    /// How fast it is.
    pub speed: GpuSpeed,
    /// What llama.cpp drives it with.
    pub backend: Backend,
    /// Where it is.
    pub site: Site,
    /// How lodger's engine reaches it, if it does.
    pub api: Option<Api>,
}

/// What llama.cpp drives a GPU with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// NVIDIA's.
    Cuda,
    /// AMD's.
    Rocm,
    /// Anyone's.
    Vulkan,
    /// Apple's.
    Metal,
}

/// Where a GPU is, which decides whose memory it uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Site {
    /// In the machine, with memory of its own.
    Slot,
    /// On the processor. What it holds is in RAM, and its budget is only a limit.
    Unified,
    /// In another machine, behind llama.cpp's RPC server at this `HOST:PORT`.
    Remote(String),
}

/// A GPU's peak rates, as its maker states them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuSpeed {
    /// Of its memory.
    pub bandwidth: Bandwidth,
    /// Of PCIe to the host, one way.
    pub link: Bandwidth,
    /// Trillions of f32 operations a second.
    pub teraflops: f64,
    /// What those two peaks are worth.
    pub design: Design,
}

/// The designs of GPU that get more or less from their peak rates than others of their back end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Design {
    /// NVIDIA's from the RTX 30 series on, AMD's, and Apple's M1 and M2.
    #[default]
    Usual,
    /// NVIDIA's without tensor cores.
    Pascal,
    /// NVIDIA's from Volta to the A100, which have an integer unit for each float one.
    Turing,
    /// Intel's.
    Xe,
    /// Apple's M3 and M4.
    Apple9,
    /// Apple's from the M5 on, which also have matrix units.
    Apple10,
}

/// The CPU and its RAM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Host {
    /// The RAM.
    pub memory: Budget,
    /// The RAM's peak rate.
    pub bandwidth: Bandwidth,
    /// The threads that compute, one a core.
    pub threads: NonZeroUsize,
    /// How many of them are on efficiency cores.
    pub efficiency_cores: usize,
    /// Whether the cores are Apple's own.
    pub is_apple: bool,
    /// How programs reach its GPUs.
    pub driver_model: DriverModel,
}

/// What stands between a program and a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DriverModel {
    /// Nothing, as on Linux.
    #[default]
    Direct,
    /// Windows, which batches launches and limits pinning.
    Wddm,
    /// The same, from inside WSL's virtual machine.
    Wsl,
}

/// A device's memory, and the parts of it that a plan must leave alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Budget {
    /// All of it.
    pub capacity: Bytes,
    /// What a GPU's driver keeps for itself and for the engine's context.
    pub driver: Bytes,
    /// What the system, the desktop and other programs hold.
    pub in_use: Bytes,
    /// Headroom, for other programs to grow into.
    pub reserve: Bytes,
}

impl Machine {
    /// The roomiest GPU that lodger's engine can use. A plan may take [another](crate::Plan::gpu).
    pub fn gpu(&self) -> Option<&Gpu> {
        let usable = self.gpus.iter().filter(|gpu| gpu.suits_lodger());
        usable.rev().max_by_key(|gpu| gpu.memory.usable())
    }

    /// The same machine with its CPU alone.
    #[must_use]
    pub fn without_gpus(&self) -> Self {
        Self { gpus: Vec::new(), ..self.clone() }
    }

    /// Whether a GPU shares the RAM.
    pub fn is_unified(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.site == Site::Unified)
    }

    /// The usable memory of all GPUs.
    pub fn usable_vram(&self) -> Bytes {
        self.gpus.iter().map(|gpu| gpu.memory.usable()).sum()
    }
}

impl Gpu {
    /// Whether it is in this machine, and not only described.
    pub fn is_real(&self) -> bool {
        self.uuid.is_some() || self.device.is_some()
    }

    /// Its `HOST:PORT`, if it is in another machine.
    pub fn address(&self) -> Option<&str> {
        match &self.site {
            Site::Remote(address) => Some(address),
            Site::Slot | Site::Unified => None,
        }
    }

    /// Whether lodger's engine can use it.
    pub fn suits_lodger(&self) -> bool {
        self.api.is_some() && self.address().is_none()
    }
}

impl Budget {
    /// What a plan may fill.
    pub fn usable(&self) -> Bytes {
        self.capacity.saturating_sub(self.taken())
    }

    /// Keeps half of the headroom that a plan was `saved` with. That plan filled the GPU to the last
    /// expert, and other programs may since have grown into the room that was left for them.
    pub fn reserve_for_saved_plan(&mut self, saved: Bytes) {
        self.reserve = Bytes(saved.0 / 2);
    }

    /// Whether this is a smaller device than one sold as having `size`, which reports a little less.
    pub fn is_smaller_than(&self, size: Bytes) -> bool {
        self.capacity < Bytes(size.0 / 10 * 9)
    }

    /// What a plan may not fill.
    pub fn taken(&self) -> Bytes {
        self.driver + self.in_use + self.reserve
    }
}
