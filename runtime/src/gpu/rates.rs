//! How fast VRAM and PCIe really are, by timing copies.

// The timed copies run from memory that the compiler thinks is at rest.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use lodger_gguf::Bytes;
use lodger_planner::Bandwidth;

use super::queue::Queue;
use crate::offload::Stream;
use crate::{Result, Stage};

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
    pub(crate) fn of(queue: &dyn Queue, room: Bytes) -> Result<Self> {
        let sample = VRAM_SAMPLE.min(Bytes(room.0 / 8 * 4));
        let vram = [queue.allocate(sample)?, queue.allocate(sample)?];
        let [source, target] = vram.each_ref().map(|vram| vram.span);
        queue.zero(source.address, source.bytes)?;
        let within = || queue.copy(target.address, source.address, source.bytes);
        let memory = best_rate(queue, 2 * source.bytes, within)?;

        let sample = sample.min(PCIE_SAMPLE);
        let link = queue.allocate_pinned(sample, false).ok().map(|pinned| {
            let bytes = sample.0 as usize;
            // SAFETY: `best_rate` outwaits its copies.
            let across =
                || unsafe { queue.upload(Stream::Compute, target.address, pinned.part(0..bytes)) };
            best_rate(queue, bytes, across)
        });
        Ok(Self { memory, link: link.transpose()? })
    }
}

/// The fastest of many runs of a `copy` that moves `bytes`.
fn best_rate(queue: &dyn Queue, bytes: usize, copy: impl Fn() -> Result<()>) -> Result<Bandwidth> {
    let (started, mut best) = (Instant::now(), rate(queue, bytes, &copy)?);
    while started.elapsed() < DURATION {
        best.0 = best.0.max(rate(queue, bytes, &copy)?.0);
    }
    Ok(best)
}

/// The rate of a `copy` that moves `bytes`, by the GPU's own clock. It is over on return.
pub(crate) fn rate(
    queue: &dyn Queue,
    bytes: usize,
    copy: impl Fn() -> Result<()>,
) -> Result<Bandwidth> {
    queue.start_timing();
    // The first keeps the GPU busy while the timed one is queued.
    let queued = copy().and_then(|()| queue.enter(Stage::Input)).and_then(|()| copy());
    let laps = queue.stop_timing();
    queue.finish(Stream::Compute);
    let time: Duration = queued.and(laps)?.iter().map(|lap| lap.time).sum();
    Ok(Bandwidth(bytes as f64 / time.as_secs_f64() / 1e9))
}
