//! What the forward pass needs of CUDA.

// The copies are C calls.
#![allow(unsafe_code)]

use lodger_gguf::Bytes;

use super::driver::{Doing, api};
use super::queue::Streams;
use super::{memory, residence};
use crate::gpu::launchers::Launch;
use crate::gpu::{Abilities, Queue};
use crate::offload::{Address, HostMemory, Span};
use crate::{Result, Stage, Timing};

impl Queue for Streams {
    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn allocate_pinned(&self, size: Bytes, mapped: bool) -> Result<HostMemory> {
        memory::allocate_host(self.context(), size, mapped).doing("pinning RAM")
    }

    fn ensure_free(&self, needed: Bytes, total: Bytes) -> Result<()> {
        residence::ensure_free(self.context(), needed, total)
    }

    fn ensure_fast(&self, memory: Span) -> Result<()> {
        residence::ensure_fast(self.context(), self, memory)
    }

    /// A load returns once its bytes are staged, and the streams do not wait for them to arrive.
    fn finish_loading(&self) -> Result<()> {
        // SAFETY: zero names the default stream. A wait for the whole context would spoil a graph
        // that another engine is capturing.
        unsafe { api::cuStreamSynchronize(0) }.doing("loading weights")
    }

    fn begin_pass(&self, _: usize, repeats: bool) {
        self.gathering.set(repeats && !self.stopwatch.borrow().is_running());
    }

    fn start(&self, launch: Launch) -> Result<()> {
        self.gather(launch)
    }

    fn zero(&self, target: Address, bytes: usize) -> Result<()> {
        self.stream()?.fill(target, 0, bytes).doing("clearing the state")
    }

    fn read(&self, source: Address, target: &mut [u8]) -> Result<()> {
        let stream = self.stream()?;
        // SAFETY: the copy is over before `target` is given back.
        let queued = unsafe { stream.download(target, source) };
        queued.and_then(|()| stream.synchronize()).doing("saving the state")
    }

    fn write(&self, target: Address, source: &[u8]) -> Result<()> {
        let stream = self.stream()?;
        // SAFETY: the copy is over before `source` is given back.
        let queued = unsafe { stream.upload(target, source) };
        queued.and_then(|()| stream.synchronize()).doing("restoring the state")
    }

    fn start_timing(&self) {
        self.stopwatch.borrow_mut().start();
    }

    fn enter(&self, stage: Stage) -> Result<()> {
        self.stopwatch.borrow_mut().enter(stage, || self.now())
    }

    fn stop_timing(&self) -> Result<Vec<Timing>> {
        self.stopwatch
            .borrow_mut()
            .stop(self.now(), |start, end| start.until(end).doing("timing the GPU"))
    }

    fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }
}
