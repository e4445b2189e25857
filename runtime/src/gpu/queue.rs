//! What the forward pass needs of a driver, beyond what offloading does.

// A driver reads imported pages behind the compiler's back.
#![allow(unsafe_code)]

use lodger_gguf::Bytes;
use lodger_kernels::AttentionHeads;

use super::launchers::{Kernel, Launch};
use crate::offload::{Address, GpuQueue, HostMemory, Span, Vram};
use crate::{Result, Stage, Timing};

/// What the launches have to know of a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    pub multiprocessors: usize,
    /// Whether kernels may reach pinned RAM.
    pub maps_host_memory: bool,
    /// Its kernels for a few rows: to project, and to open and to close experts.
    pub batches: [&'static str; 3],
    /// Its kernel for many rows and a quantised matrix.
    pub tiles: &'static str,
    /// Its kernel for a prompt's attention on tensor cores, if it has one for such heads.
    pub prompt_attention: fn(AttentionHeads) -> Option<&'static str>,
}

/// A GPU's kernels and copies. All that is queued here goes to the compute stream, in order.
pub(crate) trait Queue: GpuQueue {
    fn abilities(&self) -> Abilities;

    /// Zeroed and pinned RAM, or the driver's refusal.
    fn allocate_pinned(&self, size: Bytes, mapped: bool) -> Result<HostMemory>;

    /// Lets kernels read these `bytes` where they lie, if the GPU shares the RAM and its driver agrees.
    ///
    /// # Safety
    /// They outlive the result, and nothing writes them.
    unsafe fn import(&self, _bytes: *const [u8]) -> Option<Vram> {
        None
    }

    /// Refuses unless more than `needed` is free, if the driver itself would not. The plan wants `total`.
    fn ensure_free(&self, needed: Bytes, total: Bytes) -> Result<()>;

    /// Refuses `memory` that is not really VRAM. Its contents are lost.
    fn ensure_fast(&self, _memory: Span) -> Result<()> {
        Ok(())
    }

    /// Returns once every [`GpuQueue::load`] has arrived.
    fn finish_loading(&self) -> Result<()>;

    /// Says how many `rows` the launches that follow are for, and whether they will recur, so that
    /// recording them pays.
    fn begin_pass(&self, rows: usize, repeats: bool);

    fn start(&self, launch: Launch) -> Result<()>;

    /// The place and the length are multiples of four.
    fn zero(&self, target: Address, bytes: usize) -> Result<()>;

    /// Copies to ordinary memory, and waits for that.
    fn read(&self, source: Address, target: &mut [u8]) -> Result<()>;

    /// Copies from ordinary memory, which is free again on return.
    fn write(&self, target: Address, source: &[u8]) -> Result<()>;

    /// These three are a [`Clock`](crate::device::Clock)'s.
    fn start_timing(&self);

    fn enter(&self, stage: Stage) -> Result<()>;

    fn stop_timing(&self) -> Result<Vec<Timing>>;

    /// What has had to be done a slower way since the last call.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

impl dyn Queue {
    pub fn launch<K: Kernel>(&self, kernel: K, grid: [usize; 3]) -> Result<()> {
        self.launch_as(K::NAME, kernel, grid)
    }

    /// Launches one of a family of kernels that take the same parameters.
    pub fn launch_as<K: Kernel>(
        &self,
        name: &'static str,
        kernel: K,
        grid: [usize; 3],
    ) -> Result<()> {
        let grid = grid.map(|blocks| blocks.try_into().unwrap_or(u32::MAX));
        self.start(Launch { name, grid, arguments: kernel.arguments() })
    }
}
