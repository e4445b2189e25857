//! What this machine has, and how much of it is free now.

use std::cmp::Reverse;
use std::env;
use std::num::NonZeroUsize;

use lodger_planner::{Bandwidth, Budget};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use crate::cores::cores;
use crate::ram::ram;
use crate::{Os, SeenGpu, apple, visible};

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
    /// The physical cores that this process may use.
    pub cores: NonZeroUsize,
    /// Gives the rate at which they read RAM. It can take a moment, so it is called only if needed.
    pub ram_rate: fn() -> Option<Bandwidth>,
}

impl Probe {
    /// Reads this machine's RAM and cores. Its `gpus` come from whoever will drive them.
    pub fn with_gpus(gpus: Result<Vec<SeenGpu>, String>) -> Self {
        // WSL reaches GPUs through this device, in containers too.
        let is_wsl = std::path::Path::new("/dev/dxg").exists();
        Self { os: Os::current(), is_wsl, gpus, ram: ram(), cores: cores(), ram_rate: || None }
    }
}

/// Every GPU that NVML lists, in the order that CUDA is expected to number them.
pub fn installed_gpus() -> Result<Vec<SeenGpu>, String> {
    let explain = |error| match error {
        NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound | NvmlError::DriverNotLoaded => {
            "no NVIDIA driver was found".to_owned()
        }
        error => format!("the NVIDIA driver cannot be asked ({error})"),
    };
    let nvml = Nvml::init().map_err(explain)?;
    let (mut gpus, mut reason) = (Vec::new(), "the NVIDIA driver lists no GPU".to_owned());
    for index in 0..nvml.device_count().map_err(explain)? {
        let read = |device: Device| Ok((device.num_cores().ok(), SeenGpu::read(&device)?));
        match nvml.device_by_index(index).and_then(read) {
            Ok(gpu) => gpus.push(gpu),
            Err(error) => reason = explain(error),
        }
    }
    // NVML counts along the bus, but CUDA puts the fastest GPU first unless told otherwise.
    if env::var_os("CUDA_DEVICE_ORDER").is_none_or(|order| order != "PCI_BUS_ID") {
        gpus.sort_by_key(|(cores, gpu)| Reverse((*cores, gpu.memory.map(|it| it.capacity))));
    }
    if gpus.is_empty() { Err(reason) } else { Ok(gpus.into_iter().map(|(_, c)| c).collect()) }
}

/// A Mac's own GPU, or the [installed GPUs](installed_gpus) that `CUDA_VISIBLE_DEVICES` shows.
pub fn visible_gpus() -> Result<Vec<SeenGpu>, String> {
    if Os::current() == Os::Macos {
        return apple::chip().map(|chip| vec![chip]).ok_or("this Mac has no Apple GPU".to_owned());
    }
    let gpus = installed_gpus()?;
    let Some(list) = env::var_os("CUDA_VISIBLE_DEVICES") else { return Ok(gpus) };
    match visible::select(&gpus, |gpu| gpu.uuid.as_deref().unwrap_or(""), &list.to_string_lossy()) {
        none if none.is_empty() => Err("CUDA_VISIBLE_DEVICES hides every GPU".to_owned()),
        visible => Ok(visible.into_iter().cloned().collect()),
    }
}
