//! What a stream can be given to do, and doing it.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::host::HostSpan;
use super::queues::{Point, QueueId};
use super::{Driver, Result, Schedule, Status};
use crate::machine::{self, Launch};
use crate::memory::{self, Cell, DeviceMemory};
use crate::{gpu, report};

/// One entry of a stream. The numbers are device addresses.
#[derive(Clone)]
pub enum Work {
    /// Runs a kernel.
    Kernel(Arc<Launch>),
    /// Stands in for a kernel that `CUDA_SIM_FAULT` names.
    Fault,
    /// Uploads bytes that were taken from pageable memory during the call.
    UploadStaged(u64, Vec<u8>),
    /// Uploads pinned memory, as it is by then.
    Upload(u64, HostSpan),
    /// Downloads.
    Download(HostSpan, u64),
    /// Copies within the GPU.
    Copy { to: u64, from: u64, bytes: usize },
    /// Repeats a pattern of bytes.
    Fill { to: u64, bytes: usize, pattern: Vec<u8> },
    /// Frees an allocation.
    Free(u64),
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
}

impl Work {
    /// `delay` is what spilled memory has added to the GPU's clock.
    fn run(self, device: &mut DeviceMemory, delay: &mut Duration) -> Result {
        // Ranges were checked when the work was queued, but may have been freed since.
        let gone = |reason| Status::IllegalAddress.because(format!("a queued copy: {reason}"));
        match self {
            Self::Kernel(launch) => {
                let tally = machine::run(&launch, device, report::is_wanted())
                    .map_err(|(kind, reason)| Status::from(kind).because(reason))?;
                report::count_run(&launch, tally);
            }
            Self::Fault => return Err(Status::LaunchFailed),
            Self::UploadStaged(to, bytes) => {
                memory::write(device.range(to, bytes.len()).map_err(gone)?, &bytes);
            }
            Self::Upload(to, from) => {
                memory::write(device.range(to, from.len()).map_err(gone)?, from.bytes());
            }
            Self::Download(mut to, from) => {
                memory::read(device.range(from, to.len()).map_err(gone)?, to.bytes_mut());
            }
            Self::Copy { to, from, bytes } => {
                let spilled =
                    device.spilled_among(from, bytes).max(device.spilled_among(to, bytes));
                *delay += Duration::from_secs_f64(spilled as f64 / gpu::SPILLED_BYTES_PER_SECOND);
                let cells = device.range(from, bytes).map_err(gone)?.to_vec();
                device.range(to, bytes).map_err(gone)?.copy_from_slice(&cells);
            }
            Self::Fill { to, bytes, pattern } => {
                let cells = device.range(to, bytes).map_err(gone)?;
                match pattern[..] {
                    [byte] => cells.fill(Cell::new(byte)),
                    _ => cells.chunks_mut(pattern.len()).for_each(|it| memory::write(it, &pattern)),
                }
            }
            Self::Free(address) => device.free(address),
            Self::Stamp(time) => drop(time.set(Instant::now() + *delay)),
        }
        Ok(())
    }
}

impl Driver {
    /// Queues work, or keeps it for a graph if the queue is being captured.
    pub(super) fn submit(&mut self, queue: QueueId, work: Work) -> Result {
        if self.captures.holds(queue) {
            return self.captures.keep(queue, work);
        }
        if matches!(work, Work::Kernel(_)) {
            report::LAUNCH_CALLS.add(1);
        }
        self.enqueue(queue, work);
        Ok(())
    }

    /// Counts work and queues it, and returns the point after it.
    pub(super) fn enqueue(&mut self, queue: QueueId, mut work: Work) -> Point {
        match &work {
            Work::UploadStaged(_, bytes) => report::count_upload(bytes.len()),
            Work::Upload(_, span) => report::count_upload(span.len()),
            Work::Download(span, _) => {
                report::COPIES.add(1);
                report::BYTES_TO_HOST.add(span.len() as u64);
            }
            Work::Copy { .. } => report::COPIES.add(1),
            Work::Kernel(_) => {
                report::KERNELS.add(1);
                self.attempts.kernels += 1;
                if self.settings.faults.kernels.contains(&self.attempts.kernels) {
                    work = Work::Fault;
                }
            }
            _ => {}
        }
        let end = self.queues.push(queue, work);
        if self.settings.schedule == Schedule::Eager {
            // As on a GPU, it is a later call that learns of a fault.
            self.finish(end).ok();
        }
        end
    }

    /// Does all the work before `point`.
    pub(super) fn finish(&mut self, point: Point) -> Result {
        self.fault.map_or(Ok(()), Err)?;
        while let Some(work) = self.queues.next_towards(point) {
            work.run(&mut self.memory, &mut self.delay)
                .inspect_err(|&status| self.fault = Some(status))?;
        }
        Ok(())
    }

    /// Empties every queue.
    pub(super) fn finish_all(&mut self) -> Result {
        self.queues.ends().into_iter().try_for_each(|end| self.finish(end))
    }
}
