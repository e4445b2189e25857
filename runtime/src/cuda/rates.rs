//! How fast a card's memory and its link really are, by timing copies.

// cudarc's safe allocations come from a pool, which would keep them from the model that loads next.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUevent_flags::CU_EVENT_DEFAULT};
use cudarc::driver::{CudaStream, DriverError, result};
use lodger_gguf::Bytes;
use lodger_planner::Bandwidth;

use super::CardId;
use super::driver::Doing;
use crate::Error;

/// Source and target together are four times the largest card's cache.
const MEMORY_SAMPLE: Bytes = Bytes::mib(256);
const LINK_SAMPLE: Bytes = Bytes::mib(32);
/// An idle card and its link run slowly, and take a moment to wake.
const DURATION: Duration = Duration::from_millis(250);

/// What a card was measured to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CardRates {
    /// The bytes read and written by a copy within the card.
    pub memory: Bandwidth,
    /// A copy from pinned RAM to the card, unless pinning is refused.
    pub link: Option<Bandwidth>,
}

impl CardRates {
    /// Takes half a second, and no more than `room` of the card's memory, which it gives back.
    pub fn measure(card: CardId, room: Bytes) -> Result<Self, Error> {
        measure(card, room).doing("measuring the card")
    }
}

fn measure(card: CardId, room: Bytes) -> Result<CardRates, DriverError> {
    let stream = card.context()?.new_stream()?;
    let room = (room.0 as usize).min(result::mem_get_info()?.0 / 2);
    let size = (MEMORY_SAMPLE.0 as usize).min(room / 2);
    let (source, target) = (OnCard::filled(&stream, size)?, OnCard::filled(&stream, size)?);
    // SAFETY: both hold `size` bytes.
    let within = || unsafe {
        result::memcpy_dtod_async(target.address, source.address, size, stream.cu_stream())
    };
    let memory = best_rate(&stream, 2 * size, within)?;

    let size = size.min(LINK_SAMPLE.0 as usize);
    let Ok(pinned) = Pinned::filled(&stream, size) else {
        return Ok(CardRates { memory, link: None });
    };
    // SAFETY: both hold `size` bytes, and the pinned ones outlive the copy.
    let across = || unsafe {
        sys::cuMemcpyHtoDAsync_v2(target.address, pinned.start, size, stream.cu_stream()).result()
    };
    Ok(CardRates { memory, link: Some(best_rate(&stream, size, across)?) })
}

/// The fastest of many runs of a `copy` that moves `bytes`, by the card's own clock.
fn best_rate(
    stream: &Arc<CudaStream>,
    bytes: usize,
    copy: impl Fn() -> Result<(), DriverError>,
) -> Result<Bandwidth, DriverError> {
    let (started, mut milliseconds) = (Instant::now(), f32::INFINITY);
    loop {
        // This one keeps the card busy while the timed one is queued.
        copy()?;
        let start = stream.record_event(Some(CU_EVENT_DEFAULT))?;
        copy()?;
        let end = stream.record_event(Some(CU_EVENT_DEFAULT))?;
        milliseconds = milliseconds.min(start.elapsed_ms(&end)?);
        if started.elapsed() >= DURATION {
            return Ok(Bandwidth(bytes as f64 / f64::from(milliseconds) / 1e6));
        }
    }
}

struct OnCard<'a> {
    address: sys::CUdeviceptr,
    stream: &'a CudaStream,
}

impl<'a> OnCard<'a> {
    fn filled(stream: &'a CudaStream, size: usize) -> Result<Self, DriverError> {
        // SAFETY: the host never dereferences the address, and the fill stays within `size`.
        unsafe {
            let buffer = Self { address: result::malloc_sync(size)?, stream };
            result::memset_d8_async(buffer.address, 1, size, stream.cu_stream())?;
            Ok(buffer)
        }
    }
}

impl Drop for OnCard<'_> {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc_sync`, and no queued copy is left to use it.
        let _ = self.stream.synchronize().and_then(|()| unsafe { result::free_sync(self.address) });
    }
}

struct Pinned<'a> {
    start: *mut c_void,
    stream: &'a CudaStream,
}

impl<'a> Pinned<'a> {
    fn filled(stream: &'a CudaStream, size: usize) -> Result<Self, DriverError> {
        // SAFETY: the fill stays within the allocation, which has just succeeded.
        unsafe {
            let start = result::malloc_host(size, 0)?;
            start.cast::<u8>().write_bytes(1, size);
            Ok(Self { start, stream })
        }
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc_host`, and no queued copy is left to read it.
        let _ = self.stream.synchronize().and_then(|()| unsafe { result::free_host(self.start) });
    }
}
