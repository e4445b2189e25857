//! Copies and fills. Each returns to the host as early as CUDA's rules let it.

use super::work::Work;
use super::{Driver, Handle, HostSpan, Result, Status};

/// Which form of a call was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// The plain one, which works on the default stream.
    Plain,
    /// The `Async` one, on this stream.
    Async(Handle),
}

impl Call {
    fn stream(self) -> Handle {
        match self {
            Self::Plain => 0,
            Self::Async(stream) => stream,
        }
    }
}

impl Driver {
    /// Copies to the GPU. Pageable memory is read during the call, and pinned memory when the
    /// stream gets there.
    pub fn upload(&mut self, to: u64, from: HostSpan, call: Call) -> Result {
        let queue = self.queue(call.stream())?;
        self.check_range(to, from.len())?;
        let is_pinned = self.pinned.holds(&from)?;
        let work = if is_pinned {
            Work::Upload(to, from)
        } else {
            self.captures.forbid_on(queue, "a copy from pageable memory")?;
            Work::UploadStaged(to, from.bytes().to_vec())
        };
        if call != Call::Plain {
            return self.submit(queue, work);
        }
        let before = self.end_for_host(call.stream(), "a blocking copy")?;
        let after = self.enqueue(queue, work);
        // Even the plain call returns once the bytes are staged, maybe before they arrive.
        self.host_wait(if is_pinned { after } else { before })
    }

    /// Copies from the GPU. Only an `Async` copy to pinned memory returns before it is done.
    pub fn download(&mut self, to: HostSpan, from: u64, call: Call) -> Result {
        let queue = self.queue(call.stream())?;
        self.check_range(from, to.len())?;
        if self.pinned.holds(&to)? && call != Call::Plain {
            return self.submit(queue, Work::Download(to, from));
        }
        self.end_for_host(call.stream(), "a blocking copy")?;
        let after = self.enqueue(queue, Work::Download(to, from));
        self.host_wait(after)
    }

    /// Copies within the GPU. The host never waits.
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize, call: Call) -> Result {
        let queue = self.queue(call.stream())?;
        self.check_range(to, bytes)?;
        self.check_range(from, bytes)?;
        if to != from && to.abs_diff(from) < bytes as u64 {
            return Err(Status::InvalidValue.because("the source and the destination overlap"));
        }
        self.submit(queue, Work::Copy { to, from, bytes })
    }

    /// Writes `pattern` `count` times. The host never waits.
    pub fn fill(&mut self, to: u64, pattern: &[u8], count: usize, call: Call) -> Result {
        let queue = self.queue(call.stream())?;
        let bytes = count.saturating_mul(pattern.len());
        self.check_range(to, bytes)?;
        if !to.is_multiple_of(pattern.len() as u64) {
            return Err(Status::InvalidValue.because("the destination of the fill is misaligned"));
        }
        self.submit(queue, Work::Fill { to, bytes, pattern: pattern.to_vec() })
    }

    fn check_range(&mut self, address: u64, bytes: usize) -> Result {
        let range = self.memory.range(address, bytes);
        range.map(drop).map_err(|reason| Status::InvalidValue.because(reason))
    }
}
