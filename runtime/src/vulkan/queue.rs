//! A GPU's two streams, and the pipelines of one model.

use std::cell::{Cell, RefCell, RefMut};
use std::sync::Arc;

use lodger_gguf::Bytes;

use super::commands::Command;
use super::context::{Context, Place};
use super::memory;
use super::pipelines::Pipelines;
use super::stamps::Stamps;
use super::timeline::Timeline;
use crate::Result;
use crate::gpu::Abilities;
use crate::offload::{Address, HostMemory, Stream};
use crate::timing::Stopwatch;

/// A driver copies only between its own buffers, so ordinary memory passes through one of this size.
const BOUNCE: usize = 4 << 20;

pub struct Streams {
    pub context: Arc<Context>,
    pub abilities: Abilities,
    pub pipelines: Pipelines,
    /// Whether batches that recur are recorded only once.
    pub may_keep: bool,
    pub stopwatch: RefCell<Stopwatch<usize>>,
    pub stamps: RefCell<Stamps>,
    timelines: [RefCell<Timeline>; 2],
    bounce: RefCell<HostMemory>,
    /// How much of that has copies under way.
    bounced: Cell<usize>,
}

impl Streams {
    pub fn open(
        context: Arc<Context>,
        abilities: Abilities,
        pipelines: Pipelines,
        may_keep: bool,
    ) -> Result<Self> {
        let timeline = |stream| Timeline::new(&context, stream).map(RefCell::new);
        Ok(Self {
            abilities,
            pipelines,
            may_keep,
            stopwatch: RefCell::default(),
            stamps: RefCell::new(Stamps::new(&context)?),
            timelines: [timeline(Stream::Compute)?, timeline(Stream::Copy)?],
            bounce: RefCell::new(memory::allocate_host(&context, Bytes(BOUNCE as u64), false)?),
            bounced: Cell::new(0),
            context,
        })
    }

    pub fn timeline(&self, stream: Stream) -> RefMut<'_, Timeline> {
        self.timelines[stream as usize].borrow_mut()
    }

    pub fn copy_on(
        &self,
        stream: Stream,
        target: Place,
        source: Place,
        bytes: usize,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let (target, source) =
            (memory::locate(&self.context, target)?, memory::locate(&self.context, source)?);
        self.timeline(stream).push(Command::Copy { target, source, bytes: bytes as u64 })
    }

    /// Returns once the compute stream has done all that is queued.
    pub fn drain(&self) -> Result<()> {
        let mut compute = self.timeline(Stream::Compute);
        let next = compute.events() + 1;
        compute.wait_for(next).map(|()| self.bounced.set(0))
    }

    pub fn bounce_in(&self, target: Address, source: &[u8]) -> Result<()> {
        let mut bounce = self.bounce.borrow_mut();
        for (piece, done) in source.chunks(BOUNCE).zip((0..).step_by(BOUNCE)) {
            if self.bounced.get() + piece.len() > BOUNCE {
                self.drain()?;
            }
            let start = self.bounced.replace(self.bounced.get() + piece.len());
            let room = &mut bounce.bytes()[start..start + piece.len()];
            room.copy_from_slice(piece);
            self.copy_on(
                Stream::Compute,
                Place::Gpu(target.0 + done),
                Place::of(room),
                piece.len(),
            )?;
        }
        Ok(())
    }

    pub fn bounce_out(&self, source: Address, target: &mut [u8]) -> Result<()> {
        let mut bounce = self.bounce.borrow_mut();
        for (piece, done) in target.chunks_mut(BOUNCE).zip((0..).step_by(BOUNCE)) {
            let room = Place::of(bounce.part(0..piece.len()));
            self.copy_on(Stream::Compute, room, Place::Gpu(source.0 + done), piece.len())?;
            self.drain()?;
            piece.copy_from_slice(&bounce.bytes()[..piece.len()]);
        }
        Ok(())
    }

    /// The moment at which the GPU gets here.
    pub fn now(&self) -> Result<usize> {
        let mut stamps = self.stamps.borrow_mut();
        if stamps.is_full() {
            self.drain().and_then(|()| stamps.collect())?;
        }
        let (moment, command) = stamps.next()?;
        self.timeline(Stream::Compute).push(command).map(|()| moment)
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.timelines.iter_mut().for_each(|timeline| timeline.get_mut().abandon());
        self.context.settle();
    }
}
