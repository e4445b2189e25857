//! What one kernel takes on a GPU. Nobody has timed lodger's, so each constant names its source.

use super::loss::Loss;
use crate::grid::BLOCKS_AT_ONCE;
use crate::{DriverModel, Gpu, Stage};

/// The multiprocessors are worked out from the GPU's peak, at the RTX 5070 Ti's 43.9 for 70.
const TERAFLOPS_PER_MULTIPROCESSOR: f64 = 43.9 / 70.0;
/// A trip to the L2 cache and to the memory: 358 and 877 cycles on an RTX 5080 (arXiv 2507.10789), at
/// 2.7 GHz. Older GPUs have about the same in nanoseconds.
const CACHE_SECONDS: f64 = 358.0 / 2.7e9;
const MEMORY_SECONDS: f64 = 877.0 / 2.7e9;
/// The share of the memory's peak that a plain stream reaches: an estimated 800 of 896 GB/s.
const STREAM_SHARE: f64 = 800.0 / 896.0;
/// What a kernel in a graph takes beside its work: an estimated 1.2 µs to start, and as long again for
/// its first loads to arrive and its last sums to leave.
const LAUNCH_SECONDS: f64 = 2.5e-6;
/// What Windows' driver adds to each, as measured under WSL2 (issue 488 of ahrefs/ocannl).
const WDDM_LAUNCH_SECONDS: f64 = 0.58e-6;

/// Where a kernel's loads find their data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trip {
    /// In the L2 cache, where an earlier kernel or a prefetch has put it.
    Cache,
    /// In VRAM.
    Memory,
}

/// One launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    /// The stage that it belongs to.
    pub stage: Stage,
    /// Its name in the source, or how the names of its family start.
    pub name: &'static str,
    /// The blocks that have work.
    pub blocks: usize,
    /// How many of them a multiprocessor has the registers for.
    pub at_once: usize,
    /// The longest chain of waits for memory in one of them, as cuda-sim counts it.
    pub waits: usize,
    /// How far those go.
    pub trip: Trip,
    /// What it reads and writes.
    pub bytes: f64,
    /// Its arithmetic, as the f32 operations that the GPU could do in the same time at its peak.
    pub flops: f64,
}

pub(super) fn multiprocessors(gpu: &Gpu) -> usize {
    (gpu.speed.teraflops / TERAFLOPS_PER_MULTIPROCESSOR).round().max(1.0) as usize
}

impl Kernel {
    /// One that only waits, for the L2 cache.
    pub(super) fn new(stage: Stage, name: &'static str, blocks: usize, waits: usize) -> Self {
        let (at_once, trip) = (BLOCKS_AT_ONCE, Trip::Cache);
        Self { stage, name, blocks, at_once, waits, trip, bytes: 0.0, flops: 0.0 }
    }

    /// Blocks run in waves. Each wave lasts as long as its bytes, its waits or its arithmetic take.
    pub(super) fn seconds(&self, gpu: &Gpu, driver: DriverModel, loss: &Loss) -> f64 {
        let (all, places) = (multiprocessors(gpu), multiprocessors(gpu) * self.at_once);
        let trip = if self.trip == Trip::Cache { CACHE_SECONDS } else { MEMORY_SECONDS };
        let wave = |blocks: usize| {
            let share = blocks as f64 / self.blocks as f64;
            let reading =
                share * self.bytes / (STREAM_SHARE * gpu.speed.bandwidth.bytes_per_second());
            let busy = gpu.speed.teraflops * 1e12 * blocks.min(all) as f64 / all as f64;
            let computing = loss.computing(self.stage) * share * self.flops / busy;
            (loss.reading * reading).max(self.waits as f64 * trip).max(computing)
        };
        let (whole, rest) = (self.blocks / places, self.blocks % places);
        let last = if rest > 0 { wave(rest) } else { 0.0 };
        let batching = if driver == DriverModel::Direct { 0.0 } else { WDDM_LAUNCH_SECONDS };
        loss.launching * LAUNCH_SECONDS + batching + whole as f64 * wave(places) + last
    }
}
