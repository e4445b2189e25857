//! The client's memory, and which of it is pinned.
#![allow(unsafe_code)] // Queued copies hold raw pointers into it, as a GPU's do.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::slice;

use super::{Driver, Result, Status};
use crate::report;

const PAGE_BYTES: usize = 4096;

/// Host memory that the client has lent for a copy.
#[derive(Clone)]
pub struct HostSpan {
    start: *mut u8,
    len: usize,
}

// SAFETY: the loan is to the driver, whichever thread happens to run its queues.
unsafe impl Send for HostSpan {}

impl HostSpan {
    /// # Safety
    /// Unless `start` is null, the bytes stay valid until the call that they are lent to returns,
    /// or if they are pinned until its copy has run. Nothing else uses them while it does.
    pub unsafe fn new(start: *const u8, len: usize) -> Result<Self> {
        match start.is_null() {
            true => Err(Status::InvalidValue.because("the host pointer is null")),
            false => Ok(Self { start: start.cast_mut(), len }),
        }
    }

    /// Its size.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The source of an upload.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: promised to `new`.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }

    /// The destination of a download.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: promised to `new`.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

/// Pages that the driver allocated for the client.
struct Pages {
    span: HostSpan,
    layout: Layout,
    /// Where kernels reach them, if they were allocated to be mapped.
    mapped_at: Option<u64>,
}

impl Pages {
    fn new(len: usize) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), PAGE_BYTES).ok()?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc(layout) };
        (!start.is_null()).then(|| {
            // SAFETY: so many bytes were just allocated.
            unsafe { start.write_bytes(0xFF, len) };
            Self { span: HostSpan { start, len }, layout, mapped_at: None }
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: allocated in `new` with this layout.
        unsafe { alloc::dealloc(self.span.start, self.layout) }
    }
}

/// The pinned ranges by their first address: each one's size, and its pages if they are ours.
#[derive(Default)]
pub struct Pinned(BTreeMap<usize, (usize, Option<Pages>)>);

impl Pinned {
    /// Whether a copy of `span` is from or to pinned memory. It may not be so in part.
    pub fn holds(&self, span: &HostSpan) -> Result<bool> {
        let (start, end) = (span.start.addr(), span.start.addr().saturating_add(span.len));
        match self.last_overlap(start, end) {
            None => Ok(false),
            Some((first, last)) if first <= start && end <= last => Ok(true),
            Some(_) => Err(Status::InvalidValue.because("the copy overruns its pinned memory")),
        }
    }

    fn last_overlap(&self, start: usize, end: usize) -> Option<(usize, usize)> {
        let (&first, &(len, _)) = self.0.range(..end).next_back()?;
        (first + len > start).then_some((first, first + len))
    }

    fn insert(&mut self, start: usize, len: usize, pages: Option<Pages>) {
        self.0.insert(start, (len, pages));
        report::PINNED_BYTES.raise_to(self.0.values().map(|&(len, _)| len as u64).sum());
    }
}

impl Driver {
    /// Allocates pinned memory, filled with 0xFF.
    pub fn allocate_pinned(&mut self, bytes: usize, is_mapped: bool) -> Result<*mut u8> {
        self.attempt_pin()?;
        let mut pages = Pages::new(bytes).ok_or(Status::OutOfMemory)?;
        if is_mapped {
            pages.mapped_at = self.memory.map(pages.span.clone());
        }
        let start = pages.span.start;
        self.pinned.insert(start.addr(), bytes, Some(pages));
        Ok(start)
    }

    /// The address at which kernels reach the host's `pointer`. They read and write it as they run.
    pub fn mapped_address(&self, pointer: usize) -> Result<u64> {
        let range = self.pinned.last_overlap(pointer, pointer.saturating_add(1));
        let mapped = range.and_then(|(first, _)| {
            Some(self.pinned.0[&first].1.as_ref()?.mapped_at? + (pointer - first) as u64)
        });
        mapped.ok_or_else(|| Status::InvalidValue.because("the memory was not allocated as mapped"))
    }

    /// Frees pinned memory, once no queued copy can touch it.
    pub fn free_pinned(&mut self, start: usize) -> Result {
        match self.pinned.0.get(&start) {
            Some((_, Some(_))) => self.unpin(start),
            _ => Err(Status::InvalidValue.because("the pointer is no pinned allocation")),
        }
    }

    /// Pins the client's own memory.
    pub fn register(&mut self, start: usize, bytes: usize) -> Result {
        let Some(end) = start.checked_add(bytes).filter(|_| start != 0 && bytes != 0) else {
            return Err(Status::InvalidValue.because("there is no memory to register"));
        };
        if self.pinned.last_overlap(start, end).is_some() {
            return Err(Status::AlreadyRegistered);
        }
        if self.settings.faults.registering {
            return Err(Status::NotSupported);
        }
        self.attempt_pin()?;
        self.pinned.insert(start, bytes, None);
        Ok(())
    }

    /// Undoes [`Self::register`], once no queued copy can touch the memory.
    pub fn unregister(&mut self, start: usize) -> Result {
        match self.pinned.0.get(&start) {
            Some((_, None)) => self.unpin(start),
            _ => Err(Status::NotRegistered),
        }
    }

    fn attempt_pin(&mut self) -> Result {
        self.captures.forbid_by_mode("pinning memory")?;
        self.attempts.pins += 1;
        match self.settings.faults.pins_from {
            Some(first) if self.attempts.pins >= first => Err(Status::OutOfMemory),
            _ => Ok(()),
        }
    }

    fn unpin(&mut self, start: usize) -> Result {
        self.captures.forbid_by_mode("unpinning memory")?;
        self.finish_all()?;
        if let Some((_, Some(Pages { mapped_at: Some(address), .. }))) =
            self.pinned.0.remove(&start)
        {
            self.memory.free(address);
        }
        Ok(())
    }
}
