//! What this machine has, and how much of it is free now.

use std::num::NonZeroUsize;

use lodger_planner::{Bandwidth, Budget};

use crate::cores::cores;
use crate::ram::ram;
use lodger_files::sysroot;

use crate::{Os, SeenGpu};

/// A machine as it was found.
#[derive(Clone, Debug)]
pub struct Probe {
    /// Its system.
    pub os: Os,
    /// Whether that runs inside Windows, whose driver then has the GPUs.
    pub is_wsl: bool,
    /// Its GPUs, or in one line why there are none.
    pub gpus: Result<Vec<SeenGpu>, String>,
    /// Its RAM, if the system tells.
    pub ram: Option<Budget>,
    /// The physical cores that this process may use. On a Mac, only the performance cores.
    pub cores: NonZeroUsize,
    /// How many of those are efficiency cores.
    pub efficiency_cores: usize,
    /// Gives the rate at which they read RAM. It can take a moment, so it is called only if needed.
    pub ram_rate: fn() -> Option<Bandwidth>,
}

impl Probe {
    /// Reads this machine's RAM and cores. Its `gpus` come from whoever will drive them.
    pub fn with_gpus(gpus: Result<Vec<SeenGpu>, String>) -> Self {
        // WSL reaches GPUs through this device, in containers too.
        let is_wsl = sysroot::path("dev/dxg").exists();
        let (os, (cores, efficiency_cores)) = (Os::current(), cores());
        Self { os, is_wsl, gpus, ram: ram(), cores, efficiency_cores, ram_rate: || None }
    }
}
