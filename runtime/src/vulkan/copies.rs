//! The queue's memory, copies and events: all that offloading needs of Vulkan.

// Copies go on after the call that queued them has returned.
#![allow(unsafe_code)]

use lodger_gguf::Bytes;

use super::context::Place;
use super::memory;
use super::queue::Streams;
use crate::Result;
use crate::offload::{Address, Event, GpuQueue, HostMemory, Release, Stream, Vram};

impl GpuQueue for Streams {
    fn allocate(&self, size: Bytes) -> Result<Vram> {
        memory::allocate(&self.context, size)
    }

    fn largest_allocation(&self) -> Option<Bytes> {
        Some(self.context.adapter.largest_allocation)
    }

    fn allocate_host(&self, size: Bytes, mapped: bool) -> Result<HostMemory> {
        if size == Bytes::ZERO {
            HostMemory::pageable(size)
        } else {
            memory::allocate_host(&self.context, size, mapped)
        }
    }

    /// The drivers of most cards take only memory that can be written, which the file's pages are not.
    unsafe fn pin(&self, _: *const [u8]) -> Option<Release> {
        None
    }

    fn load(&self, target: Address, source: &[u8]) -> Result<()> {
        self.bounce_in(target, source)
    }

    unsafe fn upload(&self, stream: Stream, target: Address, source: *const [u8]) -> Result<()> {
        self.copy_on(stream, Place::Gpu(target.0), Place::of(source), source.len())
    }

    unsafe fn download(&self, target: *mut [u8], source: Address) -> Result<()> {
        self.copy_on(Stream::Compute, Place::of(target), Place::Gpu(source.0), target.len())
    }

    fn copy(&self, target: Address, source: Address, bytes: usize) -> Result<()> {
        self.copy_on(Stream::Compute, Place::Gpu(target.0), Place::Gpu(source.0), bytes)
    }

    fn next_event(&self, stream: Stream) -> Event {
        Event { stream, number: self.timeline(stream).events() + 1 }
    }

    fn record(&self, stream: Stream) -> Result<Event> {
        let event = self.next_event(stream);
        self.timeline(stream).record_event().map(|()| event)
    }

    fn has_passed(&self, Event { stream, number }: Event) -> bool {
        self.timeline(stream).has_passed(number)
    }

    fn wait_for(&self, Event { stream, number }: Event) -> Result<()> {
        self.timeline(stream).wait_for(number)
    }

    /// The leader is submitted first, or a queue that has both streams would wait for itself.
    fn follow(&self, stream: Stream) -> Result<()> {
        let leader = if stream == Stream::Compute { Stream::Copy } else { Stream::Compute };
        let mark = self.timeline(leader).submit()?;
        self.timeline(stream).follow(mark)
    }

    fn submit(&self, stream: Stream) -> Result<()> {
        self.timeline(stream).submit().map(drop)
    }

    fn finish(&self, stream: Stream) {
        self.timeline(stream).abandon();
    }
}
