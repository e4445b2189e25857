//! The pinned ring through which experts cross PCIe, on the copy stream.
//!
//! A segment is idle, or being filled from the file by other threads, or being copied to VRAM.

// The copies run from memory that the compiler thinks is at rest.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use lodger_buffers::{RING_SEGMENTS, Role, SEGMENT_EXPERTS};
use rayon::prelude::*;

use super::allocator::Allocator;
use super::gpu::{Event, GpuQueue, Stream};
use super::memory::{Address, HostMemory};
use super::pinned_file::PinnedFile;
use super::slots::slot_contents;
use crate::model::MappedModel;
use crate::{Expert, Result};

/// An expert, and where in VRAM it is to go.
pub(super) type Upload = (Expert, Address);

struct Segment {
    memory: HostMemory,
    uploads: Vec<Upload>,
    /// How many of them have yet to start. The event follows the last.
    unsent: usize,
    copied: Event,
}

pub(super) struct Ring {
    model: Arc<MappedModel>,
    gpu: Rc<dyn GpuQueue>,
    /// What needs no segment's memory.
    pub file: PinnedFile,
    cell_bytes: usize,
    idle: Vec<Segment>,
    filling: VecDeque<Receiver<Segment>>,
    copying: VecDeque<Segment>,
    /// Background uploads that a blocking one drove ahead of itself, and that have yet to be collected.
    arrived: Vec<Upload>,
}

impl Ring {
    pub fn allocate(from: &mut Allocator, model: Arc<MappedModel>) -> Result<Self> {
        let segment = |number| {
            let memory = from.host(Role::Ring(number), false)?;
            Ok(Segment { memory, uploads: Vec::new(), unsent: 0, copied: Event::default() })
        };
        Ok(Self {
            idle: (0..RING_SEGMENTS).map(segment).collect::<Result<_>>()?,
            file: PinnedFile::new(model.clone()),
            cell_bytes: model.network.lent_slot_bytes().0 as usize,
            filling: VecDeque::new(),
            copying: VecDeque::new(),
            arrived: Vec::new(),
            model,
            gpu: from.gpu.clone(),
        })
    }

    pub fn has_room(&self) -> bool {
        !self.idle.is_empty()
    }

    /// Has one thread fill a segment with `uploads`, since the others decode. Their copies will wait
    /// for the passes so far, which may read their targets.
    pub fn upload_in_background(&mut self, uploads: Vec<Upload>) -> Result<()> {
        self.gpu.follow(Stream::Copy)?;
        self.fill(uploads, SEGMENT_EXPERTS);
        Ok(())
    }

    /// Starts up to `count` of the background copies, as far as their segments are filled.
    pub fn send(&mut self, count: usize) -> Result<()> {
        let mut any = false;
        for _ in 0..count {
            any |= self.send_next(false)?;
        }
        if any { self.gpu.submit(Stream::Copy) } else { Ok(()) }
    }

    /// The background uploads that have arrived. With `all`, the compute stream is held back for the
    /// rest, so that they count as arrived too.
    pub fn collect(&mut self, all: bool) -> Result<Vec<Upload>> {
        let is_done = |it: &mut Segment| it.unsent == 0 && self.gpu.has_passed(it.copied);
        while let Some(mut segment) = self.copying.pop_front_if(is_done) {
            self.arrived.append(&mut segment.uploads);
            self.idle.push(segment);
        }
        if all {
            self.drain()?;
        }
        Ok(std::mem::take(&mut self.arrived))
    }

    /// Sends `uploads` as fast as it can, and blocks the compute stream until they arrive. Those in
    /// the background go first, which frees their segments.
    pub fn upload_blocking(&mut self, uploads: &[Upload]) -> Result<()> {
        if uploads.is_empty() {
            return Ok(());
        }
        if !self.filling.is_empty() || self.copying.iter().any(|it| !it.uploads.is_empty()) {
            self.drain()?;
        }
        let (direct, through_ring): (Vec<_>, Vec<_>) =
            uploads.iter().partition(|(expert, _)| self.file.holds(*expert));
        for (expert, target) in direct {
            self.file.upload(&*self.gpu, expert, target)?;
        }
        for part in through_ring.chunks(SEGMENT_EXPERTS) {
            while self.filling.len() == RING_SEGMENTS / 2 || self.is_sending() {
                self.send_next(true)?;
            }
            if let Some(oldest) = self.copying.pop_front_if(|_| self.idle.is_empty()) {
                self.gpu.wait_for(oldest.copied)?;
                self.idle.push(oldest);
            }
            self.fill(part.to_vec(), 1);
        }
        while self.send_next(true)? {}
        self.copying.iter_mut().for_each(|segment| segment.uploads.clear());
        self.block_compute()
    }

    /// Holds the compute stream back for the copies that have been started.
    fn block_compute(&self) -> Result<()> {
        self.gpu.follow(Stream::Compute)?;
        self.gpu.submit(Stream::Copy)
    }

    /// Starts all background copies, and holds the compute stream back for them.
    fn drain(&mut self) -> Result<()> {
        while self.send_next(true)? {}
        self.copying.iter_mut().for_each(|segment| self.arrived.append(&mut segment.uploads));
        if self.copying.is_empty() { Ok(()) } else { self.block_compute() }
    }

    fn fill(&mut self, uploads: Vec<Upload>, experts_a_thread: usize) {
        let mut segment = self.idle.pop().expect("room is checked first");
        let (model, cell_bytes) = (self.model.clone(), self.cell_bytes);
        let (sender, receiver) = mpsc::channel();
        let is_direct: Vec<_> =
            uploads.iter().map(|(expert, _)| self.file.holds(*expert)).collect();
        self.filling.push_back(receiver);
        rayon::spawn(move || {
            let cells = segment.memory.bytes().par_chunks_mut(cell_bytes).zip(&uploads);
            let cells = cells.zip(is_direct).with_min_len(experts_a_thread);
            cells.filter(|(_, is_direct)| !is_direct).for_each(|((cell, &(expert, _)), _)| {
                for (bytes, offset) in slot_contents(&model, expert) {
                    cell[offset..][..bytes.len()].copy_from_slice(bytes);
                }
            });
            // The ring waits for its segments even when it is dropped.
            let _ = sender.send(Segment { unsent: uploads.len(), uploads, ..segment });
        });
    }

    fn is_sending(&self) -> bool {
        self.copying.back().is_some_and(|newest| newest.unsent > 0)
    }

    /// Starts the next copy, and says whether there was one. It may `wait` for a segment to be filled,
    /// and then submits whole segments itself.
    fn send_next(&mut self, wait: bool) -> Result<bool> {
        if !self.is_sending() {
            let receive = |oldest: &Receiver<_>| {
                if wait { oldest.recv().ok() } else { oldest.try_recv().ok() }
            };
            if let Some(filled) = self.filling.front().and_then(receive) {
                self.filling.pop_front();
                self.copying.push_back(filled);
            }
        }
        let Some(segment) = self.copying.back_mut().filter(|newest| newest.unsent > 0) else {
            return Ok(false);
        };
        let cell = segment.uploads.len() - segment.unsent;
        let (expert, target) = segment.uploads[cell];
        if self.file.holds(expert) {
            self.file.upload(&*self.gpu, expert, target)?;
        } else {
            let bytes = self.model.network.slot_bytes[expert.layer].0 as usize;
            let start = cell * self.cell_bytes;
            // SAFETY: the segment is neither touched nor freed until its event has passed.
            unsafe {
                self.gpu.upload(Stream::Copy, target, segment.memory.part(start..start + bytes))
            }?;
        }
        segment.unsent -= 1;
        if segment.unsent == 0 {
            segment.copied = self.gpu.record(Stream::Copy)?;
            if wait {
                self.gpu.submit(Stream::Copy)?;
            }
        }
        Ok(true)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.filling.drain(..).for_each(|segment| _ = segment.recv());
        self.gpu.finish(Stream::Copy);
    }
}
