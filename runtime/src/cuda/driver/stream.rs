//! Streams, events and graphs. Each holds its context, which must be current when it is used.
//!
//! Errors in dropping them are left: a failed GPU has reported its own already.

// They are C handles.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::api::{self, DriverError, Handle, out};
use super::context::{Context, Function};
use crate::gpu::launchers::Arguments;
use crate::offload::Address;

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
/// Other threads may go on with their own work during a capture.
const THREAD_LOCAL: u32 = 1;

pub struct Stream {
    handle: Handle,
    pub context: Arc<Context>,
}

/// A kernel with all that it is given. Equal launches do the same work.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Launch {
    pub function: Function,
    pub grid: [u32; 3],
    pub threads: u32,
    pub arguments: Arguments,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self, DriverError> {
        // SAFETY: it only writes its result.
        let handle = out(0, |stream| unsafe { api::cuStreamCreate(stream, NON_BLOCKING) })?;
        Ok(Self { handle, context: Arc::clone(context) })
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        unsafe { api::cuStreamSynchronize(self.handle) }
    }

    /// Hands the GPU what is queued. Windows' driver holds launches back in batches until asked.
    pub fn submit(&self) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        match unsafe { api::cuStreamQuery(self.handle) } {
            Err(DriverError::NOT_READY) => Ok(()),
            outcome => outcome,
        }
    }

    /// Holds later work back until `event` has passed.
    pub fn wait(&self, event: &Event) -> Result<(), DriverError> {
        // SAFETY: the handles are live.
        unsafe { api::cuStreamWaitEvent(self.handle, event.handle, 0) }
    }

    /// The moment at which the GPU gets here.
    pub fn now(&self) -> Result<Event, DriverError> {
        let event = Event::with_flags(&self.context, 0)?;
        event.record(self).map(|()| event)
    }

    /// # Safety
    /// Nothing writes or frees `source` until the copy is done.
    pub unsafe fn upload(&self, target: Address, source: *const [u8]) -> Result<(), DriverError> {
        // SAFETY: that is the caller's promise.
        unsafe { api::cuMemcpyHtoDAsync_v2(target.0, source.cast(), source.len(), self.handle) }
    }

    /// # Safety
    /// Nothing touches or frees `target` until the copy is done.
    pub unsafe fn download(&self, target: *mut [u8], source: Address) -> Result<(), DriverError> {
        // SAFETY: that is the caller's promise.
        unsafe { api::cuMemcpyDtoHAsync_v2(target.cast(), source.0, target.len(), self.handle) }
    }

    /// Copies within VRAM.
    pub fn copy(&self, target: Address, source: Address, bytes: usize) -> Result<(), DriverError> {
        // SAFETY: no host memory is involved.
        unsafe { api::cuMemcpyDtoDAsync_v2(target.0, source.0, bytes, self.handle) }
    }

    pub fn fill(&self, target: Address, value: u8, bytes: usize) -> Result<(), DriverError> {
        // SAFETY: no host memory is involved.
        unsafe { api::cuMemsetD8Async(target.0, value, bytes, self.handle) }
    }

    pub fn launch(&self, launch: &Launch) -> Result<(), DriverError> {
        let arguments = launch.arguments.each();
        let mut pointers: Vec<_> = arguments.map(|(bytes, _)| bytes.as_ptr().cast()).collect();
        let Launch { function: Function(function), grid: [x, y, z], threads, .. } = *launch;
        let (stream, pointers, extra) = (self.handle, pointers.as_mut_ptr(), ptr::null_mut());
        // SAFETY: a test holds each launcher's fields to its kernel's parameters, which are only
        // read. Addresses name VRAM, where a wrong one is the driver's to report.
        unsafe { api::cuLaunchKernel(function, x, y, z, threads, 1, 1, 0, stream, pointers, extra) }
    }

    /// A graph of `launches`. None of them is queued.
    pub fn capture(&self, launches: &[Launch]) -> Result<Graph, DriverError> {
        // SAFETY: the handles are live, and the graph is destroyed once it has been instantiated.
        unsafe {
            api::cuStreamBeginCapture_v2(self.handle, THREAD_LOCAL)?;
            let captured = launches.iter().try_for_each(|launch| self.launch(launch));
            let graph = out(0, |graph| api::cuStreamEndCapture(self.handle, graph))?;
            let handle =
                captured.and_then(|()| out(0, |it| api::cuGraphInstantiateWithFlags(it, graph, 0)));
            let _ = api::cuGraphDestroy(graph);
            Ok(Graph { handle: handle?, _context: Arc::clone(&self.context) })
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the driver lets its work finish.
        let _ = unsafe { api::cuStreamDestroy_v2(self.handle) };
    }
}

pub struct Event {
    handle: Handle,
    _context: Arc<Context>,
}

impl Event {
    /// One that orders work, and tells no time.
    pub fn new(context: &Arc<Context>) -> Result<Self, DriverError> {
        Self::with_flags(context, DISABLE_TIMING)
    }

    fn with_flags(context: &Arc<Context>, flags: u32) -> Result<Self, DriverError> {
        // SAFETY: it only writes its result.
        let handle = out(0, |event| unsafe { api::cuEventCreate(event, flags) })?;
        Ok(Self { handle, _context: Arc::clone(context) })
    }

    pub fn record(&self, stream: &Stream) -> Result<(), DriverError> {
        // SAFETY: the handles are live.
        unsafe { api::cuEventRecord(self.handle, stream.handle) }
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        unsafe { api::cuEventSynchronize(self.handle) }
    }

    pub fn has_passed(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { api::cuEventQuery(self.handle) }.is_ok()
    }

    /// Waits for a later moment of the same stream, and says how much later it was.
    pub fn until(&self, end: &Self) -> Result<Duration, DriverError> {
        end.synchronize()?;
        // SAFETY: the handles are live.
        let milliseconds =
            out(0.0, |it| unsafe { api::cuEventElapsedTime(it, self.handle, end.handle) })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver keeps what queued work still needs of it.
        let _ = unsafe { api::cuEventDestroy_v2(self.handle) };
    }
}

/// An instantiated graph.
pub struct Graph {
    handle: Handle,
    _context: Arc<Context>,
}

impl Graph {
    pub fn launch(&self, stream: &Stream) -> Result<(), DriverError> {
        // SAFETY: the handles are live.
        unsafe { api::cuGraphLaunch(self.handle, stream.handle) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the driver lets its launches finish.
        let _ = unsafe { api::cuGraphExecDestroy(self.handle) };
    }
}
