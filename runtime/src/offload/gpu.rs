//! What offloading needs of a GPU: memory, copies and events.

// Copies go on after the call that queued them has returned.
#![allow(unsafe_code)]

use lodger_gguf::Bytes;

use super::memory::{Address, HostMemory, Release, Vram};
use crate::Result;

/// An ordered queue of work. Nothing orders two streams but [`GpuQueue::follow`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stream {
    /// A pass's kernels, and its small copies.
    #[default]
    Compute,
    /// Uploads of experts, which overlap with those.
    Copy,
}

impl Stream {
    /// What failed, if a call on it does.
    pub fn work(self) -> &'static str {
        if self == Self::Compute { "running the model" } else { "copying experts to the GPU" }
    }
}

/// A point in a stream. They are numbered from one, so the default has always passed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Event {
    pub stream: Stream,
    pub number: u64,
}

/// A back end's memory and streams. One with a single queue may put both streams on it.
pub(crate) trait GpuQueue {
    /// Allocates VRAM. No bytes have the null address.
    fn allocate(&self, size: Bytes) -> Result<Vram>;

    /// The most that one allocation may have, if the driver sets a limit.
    fn largest_allocation(&self) -> Option<Bytes> {
        None
    }

    /// Allocates zeroed RAM for copies: pinned if it can, and then `mapped` for kernels if it can.
    fn allocate_host(&self, size: Bytes, mapped: bool) -> Result<HostMemory>;

    /// Lets uploads run straight from these read-only `pages`, unless the driver refuses.
    ///
    /// # Safety
    /// They outlive the result, and share no page with others that are pinned.
    unsafe fn pin(&self, pages: *const [u8]) -> Option<Release>;

    /// Uploads from any RAM, outside the streams. The back end waits for these before the first pass.
    fn load(&self, target: Address, source: &[u8]) -> Result<()>;

    /// Queues a copy to VRAM, from [`HostMemory`] or pinned pages.
    ///
    /// # Safety
    /// Nothing writes or frees `source` until a later event of `stream` has passed.
    unsafe fn upload(&self, stream: Stream, target: Address, source: *const [u8]) -> Result<()>;

    /// Queues a copy to [`HostMemory`] on the compute stream.
    ///
    /// # Safety
    /// Nothing touches or frees `target` until a later event of that stream has passed.
    unsafe fn download(&self, target: *mut [u8], source: Address) -> Result<()>;

    /// Queues a copy within VRAM on the compute stream.
    fn copy(&self, target: Address, source: Address, bytes: usize) -> Result<()>;

    /// The event that will follow the work queued so far.
    fn next_event(&self, stream: Stream) -> Event;

    /// Records that event, so that the host can wait for it without waiting for later work.
    fn record(&self, stream: Stream) -> Result<Event>;

    /// Whether the GPU has passed `event`. It never waits.
    fn has_passed(&self, event: Event) -> bool;

    /// Blocks the host until the GPU has passed `event`, which is recorded first if need be.
    fn wait_for(&self, event: Event) -> Result<()>;

    /// Holds the later work of `stream` back until the other stream's work so far is done.
    fn follow(&self, stream: Stream) -> Result<()>;

    /// Starts the GPU on what is queued, before the host turns to work of its own.
    fn submit(&self, stream: Stream) -> Result<()>;

    /// Waits until `stream` is idle or has failed, so that the memory that it uses can be freed.
    fn finish(&self, stream: Stream);
}
