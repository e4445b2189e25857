//! The queue's memory, copies and events: all that offloading needs of CUDA.

// Copies go on after the call that queued them has returned.
#![allow(unsafe_code)]

use lodger_gguf::Bytes;

use super::driver::{self, Doing, api};
use super::memory;
use super::queue::Streams;
use super::timeline::Timeline;
use crate::Result;
use crate::offload::{Address, Event, GpuQueue, HostMemory, Release, Stream, Vram};

impl GpuQueue for Streams {
    fn allocate(&self, size: Bytes) -> Result<Vram> {
        memory::allocate(self.context(), size)
    }

    fn allocate_host(&self, size: Bytes, mapped: bool) -> Result<HostMemory> {
        if self.may_pin.get() && size > Bytes::ZERO {
            match memory::allocate_host(self.context(), size, mapped) {
                Ok(memory) => return Ok(memory),
                Err(error) => self.warnings.borrow_mut().push(format!(
                    "the driver refused to pin RAM ({error}), so copies to and from the GPU are slower"
                )),
            }
            self.may_pin.set(false);
        }
        // Copies work from this too, but hold up the host.
        HostMemory::pageable(size)
    }

    unsafe fn pin(&self, pages: *const [u8]) -> Option<Release> {
        let warn = |error| {
            self.warnings.borrow_mut().push(format!(
                "the driver refused to pin the model's experts ({error}), so long prefills are slower"
            ))
        };
        // SAFETY: the caller promises the same.
        let pinned = self.may_pin.get().then(|| unsafe { memory::pin(self.context(), pages) });
        pinned?.map_err(warn).ok()
    }

    fn load(&self, target: Address, source: &[u8]) -> Result<()> {
        // SAFETY: the synchronous call has finished reading `source` when it returns.
        unsafe { api::cuMemcpyHtoD_v2(target.0, source.as_ptr(), source.len()) }
            .doing("loading weights")
    }

    unsafe fn upload(&self, stream: Stream, target: Address, source: *const [u8]) -> Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { self.flushed(stream)?.upload(target, source) }.doing(stream.work())
    }

    unsafe fn download(&self, target: *mut [u8], source: Address) -> Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { self.stream()?.download(target, source) }.doing("copying from the GPU")
    }

    fn copy(&self, target: Address, source: Address, bytes: usize) -> Result<()> {
        self.stream()?.copy(target, source, bytes).doing("copying on the GPU")
    }

    fn next_event(&self, stream: Stream) -> Event {
        Event { stream, number: self.timeline(stream).recorded.get() + 1 }
    }

    fn record(&self, stream: Stream) -> Result<Event> {
        let event = self.next_event(stream);
        self.flushed(stream)?;
        self.timeline(stream).record().doing(stream.work()).map(|()| event)
    }

    fn has_passed(&self, Event { stream, number }: Event) -> bool {
        self.timeline(stream).has_passed(number)
    }

    fn wait_for(&self, Event { stream, number }: Event) -> Result<()> {
        let timeline = self.timeline(stream);
        if number > timeline.recorded.get() {
            self.record(stream)?;
        }
        if number > timeline.reached.get() {
            self.flushed(stream)?;
            timeline.wait_for(number).doing(stream.work())?;
        }
        Ok(())
    }

    fn follow(&self, stream: Stream) -> Result<()> {
        let (compute, copy) = (self.stream()?, &self.copy.stream);
        let (follower, leader) = match stream {
            Stream::Compute => (compute, copy),
            Stream::Copy => (copy, compute),
        };
        let followed = self.fence.record(leader).and_then(|()| follower.wait(&self.fence));
        followed.doing(Stream::Copy.work())
    }

    fn submit(&self, stream: Stream) -> Result<()> {
        self.flushed(stream)?.submit().doing(stream.work())
    }

    fn finish(&self, stream: Stream) {
        match stream {
            Stream::Compute => self.abandon(),
            Stream::Copy => _ = self.copy.stream.synchronize(),
        }
    }
}

impl Streams {
    fn timeline(&self, stream: Stream) -> &Timeline {
        if stream == Stream::Compute { &self.compute } else { &self.copy }
    }

    /// The driver's `stream`, once every launch that is meant for it is on it.
    fn flushed(&self, stream: Stream) -> Result<&driver::Stream> {
        if stream == Stream::Compute { self.stream() } else { Ok(&self.copy.stream) }
    }
}
