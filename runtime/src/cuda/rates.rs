//! How fast VRAM and PCIe really are, by timing copies.

// The timed copies run from memory that the compiler thinks is at rest.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use lodger_gguf::Bytes;
use lodger_planner::Bandwidth;

use super::driver::{Doing, DriverError, Stream};
use super::gpus::GpuId;
use super::memory::{allocate, allocate_host};
use crate::Result;

const MEASURING: &str = "measuring the GPU";
/// Source and target together are four times the largest GPU's cache.
const VRAM_SAMPLE: Bytes = Bytes::mib(256);
const PCIE_SAMPLE: Bytes = Bytes::mib(32);
/// An idle GPU and its PCIe link run slowly, and take a moment to wake.
const DURATION: Duration = Duration::from_millis(250);

/// What a GPU was measured to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuRates {
    /// The bytes read and written by a copy within VRAM.
    pub memory: Bandwidth,
    /// A copy from pinned RAM to VRAM, unless pinning is refused.
    pub link: Option<Bandwidth>,
}

impl GpuRates {
    /// Takes half a second, and no more than `room` of VRAM, which it gives back.
    pub fn measure(gpu: GpuId, room: Bytes) -> Result<Self> {
        let (context, free) = (gpu.context()?, gpu.free_memory()?);
        let sample = VRAM_SAMPLE.min(Bytes(room.0.min(free.0 / 2) / 2));
        let vram = [allocate(&context, sample)?, allocate(&context, sample)?];
        let [source, target] = vram.each_ref().map(|vram| vram.span);
        let stream = Stream::new(&context).doing(MEASURING)?;
        stream.fill(source.address, 1, source.bytes).doing(MEASURING)?;
        let within = || stream.copy(target.address, source.address, source.bytes);
        let memory = best_rate(&stream, 2 * source.bytes, within).doing(MEASURING)?;

        let sample = sample.min(PCIE_SAMPLE);
        let link = allocate_host(&context, sample, false).ok().map(|pinned| {
            let bytes = sample.0 as usize;
            // SAFETY: `best_rate` outwaits its copies.
            let across = || unsafe { stream.upload(target.address, pinned.part(0..bytes)) };
            best_rate(&stream, bytes, across).doing(MEASURING)
        });
        Ok(Self { memory, link: link.transpose()? })
    }
}

/// The fastest of many runs of a `copy` that moves `bytes`.
fn best_rate(
    stream: &Stream,
    bytes: usize,
    mut copy: impl FnMut() -> Result<(), DriverError>,
) -> Result<Bandwidth, DriverError> {
    let (started, mut best) = (Instant::now(), rate(stream, bytes, &mut copy)?);
    while started.elapsed() < DURATION {
        best.0 = best.0.max(rate(stream, bytes, &mut copy)?.0);
    }
    Ok(best)
}

/// The rate of a `copy` that moves `bytes`, by the GPU's own clock. It is over on return.
pub(super) fn rate(
    stream: &Stream,
    bytes: usize,
    mut copy: impl FnMut() -> Result<(), DriverError>,
) -> Result<Bandwidth, DriverError> {
    let mut timed = || {
        // This one keeps the GPU busy while the timed one is queued.
        copy()?;
        let start = stream.now()?;
        copy()?;
        start.until(&stream.now()?)
    };
    let time = timed();
    stream.synchronize().and(time).map(|time| Bandwidth(bytes as f64 / time.as_secs_f64() / 1e9))
}
