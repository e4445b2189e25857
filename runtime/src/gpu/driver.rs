//! Finding and opening GPUs, as each maker's driver does it.

use std::rc::Rc;

use lodger_gguf::Bytes;
use lodger_planner::Api;

use super::queue::Queue;
use crate::model::MappedModel;
use crate::{Features, Result};

/// A GPU, by its driver's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuId {
    /// That driver.
    pub api: Api,
    pub(crate) ordinal: usize,
}

/// What a driver computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuKind {
    /// A GPU with memory of its own.
    Discrete,
    /// One that shares the RAM.
    Integrated,
    /// The CPU.
    Software,
}

/// A GPU that lodger can run on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuInfo {
    /// What to load a model on.
    pub id: GpuId,
    /// Its name, as the driver gives it.
    pub name: String,
    /// Its UUID, as NVML and nvidia-smi spell it.
    pub uuid: String,
    /// All of its memory.
    pub total: Bytes,
    /// What it is.
    pub kind: GpuKind,
    /// Its driver's name and version.
    pub driver: String,
}

/// Why a driver offers no GPU that can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoGpu {
    /// It is missing or too old, or so are its GPUs.
    #[error("{0}")]
    Absent(String),
    /// It is installed, and did not start.
    #[error("{0}")]
    Failed(String),
}

pub(crate) trait Driver {
    /// The usable GPUs, of which there is at least one, in the driver's order. None is opened.
    fn gpus(&self) -> Result<Vec<GpuInfo>, NoGpu>;

    /// The start of the kernels' SHA-256.
    fn kernels_hash(&self) -> String;

    /// The memory that is free once this process has opened the GPU.
    fn free_memory(&self, ordinal: usize) -> Result<Bytes>;

    /// A queue with the kernels that `model` needs, or without one a queue for copies.
    fn open(
        &self,
        ordinal: usize,
        features: Features,
        model: Option<&MappedModel>,
    ) -> Result<Rc<dyn Queue>>;
}

/// Spells a UUID as [`GpuInfo`] has it.
pub(crate) fn spell_uuid(prefix: &str, uuid: u128) -> String {
    let hex = format!("{uuid:032x}");
    [prefix, &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
