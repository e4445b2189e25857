//! Whether memory that the driver gave is really VRAM.
//!
//! Windows' driver refuses no allocation. What does not fit goes to RAM, and is read across PCIe.

use std::time::{Duration, Instant};

use lodger_gguf::Bytes;

use super::driver::{Attribute, Context, Doing};
use crate::gpu::{Queue, rate};
use crate::offload::Span;
use crate::{Error, Result};

const CHECKING: &str = "checking that the model is in VRAM";
/// Memory is timed in pieces of at least this, beside which the start of a copy takes no time.
const PIECE: usize = 32 << 20;
/// A copy within VRAM is expected to reach most of its peak rate, and one across PCIe an eighth at most.
const LEAST_SHARE: f64 = 0.15;
/// An idle GPU is as slow as that, and a busy one is now and then.
const PATIENCE: Duration = Duration::from_secs(1);

fn may_spill(context: &Context) -> Result<bool> {
    Ok(context.device.attribute(Attribute::ConcurrentManagedAccess).doing(CHECKING)? == 0)
}

pub(super) fn ensure_free(context: &Context, needed: Bytes, total: Bytes) -> Result<()> {
    let is_short = may_spill(context)? && context.free_memory().doing(CHECKING)? <= needed;
    if is_short { Err(Error::OutOfVram(total)) } else { Ok(()) }
}

pub(super) fn ensure_fast(context: &Context, queue: &dyn Queue, memory: Span) -> Result<()> {
    let is_slow = may_spill(context)? && has_slow_piece(context, queue, memory)?;
    if is_slow { Err(Error::OutOfVram(Bytes(memory.bytes as u64))) } else { Ok(()) }
}

fn has_slow_piece(context: &Context, queue: &dyn Queue, memory: Span) -> Result<bool> {
    let attribute = |name| context.device.attribute(name).map(|value| value as f64).doing(CHECKING);
    // Memory moves data on both edges of its clock.
    let peak =
        2e3 * attribute(Attribute::MemoryKilohertz)? * attribute(Attribute::MemoryBusBits)? / 8.0;
    let pieces = memory.bytes / PIECE;
    for piece in 0..pieces {
        let half = memory.bytes / pieces / 512 * 256;
        let (start, since) = (memory.address.after::<u8>(2 * half * piece), Instant::now());
        let copy = || queue.copy(start.after::<u8>(half), start, half);
        while rate(queue, 2 * half, copy)?.bytes_per_second() < LEAST_SHARE * peak {
            if since.elapsed() > PATIENCE {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
