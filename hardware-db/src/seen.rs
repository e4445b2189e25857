//! A GPU that is installed here.

use lodger_planner::{Budget, Bytes};
use nvml_wrapper::Device;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::struct_wrappers::device::MemoryInfo;

use crate::allowance;

/// A GPU that is really there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeenGpu {
    /// The driver's name for the model.
    pub name: String,
    /// CUDA's name for this very GPU.
    pub uuid: Option<String>,
    /// Its memory now, with no headroom yet, if the driver tells.
    pub memory: Option<Budget>,
    /// Whether lodger's kernels run on it. Only whoever will drive it can know.
    pub has_kernels: bool,
}

impl SeenGpu {
    /// A GPU on which `free` was read with this process's context already made.
    pub fn with_context(name: String, uuid: String, capacity: Bytes, free: Bytes) -> Self {
        let unavailable = capacity.saturating_sub(free);
        let driver = unavailable.min(allowance::driver(capacity));
        let in_use = unavailable.saturating_sub(driver);
        let memory = Some(Budget { capacity, driver, in_use, reserve: Bytes::ZERO });
        Self { name, uuid: Some(uuid), memory, has_kernels: true }
    }

    pub(crate) fn read(device: &Device) -> Result<Self, NvmlError> {
        let memory = match device.memory_info() {
            // A chip with unified memory answers so, and so may any GPU: it is unknown, not zero.
            Err(NvmlError::NotSupported) => None,
            info => info.map(|info| Some(budget(&info)).filter(|_| info.total > 0))?,
        };
        Ok(Self { name: device.name()?, uuid: Some(device.uuid()?), memory, has_kernels: false })
    }
}

fn budget(info: &MemoryInfo) -> Budget {
    let (capacity, reserved) = (Bytes(info.total), Bytes(info.reserved));
    Budget {
        capacity,
        driver: reserved + allowance::context(capacity),
        in_use: capacity.saturating_sub(reserved + Bytes(info.free)),
        reserve: Bytes::ZERO,
    }
}
