//! A stream, as batches of commands on one of the GPU's queues.
//!
//! Whatever changes from token to token lies in VRAM, so the same batches recur. Each is recorded when
//! it is first seen.

// Pools, buffers and semaphores are C handles.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::take;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use lru::LruCache;

use super::commands::{self, Command};
use super::context::{Context, lock};
use crate::Result;
use crate::offload::Stream;

/// The most commands in a batch: the GPU starts on a pass while the host lists the rest of it.
const BATCH_COMMANDS: usize = 32;
/// Each length of pass has its own, two a layer. This is room for a dozen lengths of Clover's.
const MOST_KEPT: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// How far the host may get ahead, in batches that are not kept.
const MOST_SPARE: usize = 64;

/// A semaphore's value.
pub type Mark = (vk::Semaphore, u64);

/// A semaphore that counts.
#[derive(Clone, Copy, Default)]
struct Counter {
    semaphore: vk::Semaphore,
    /// What it will reach with the batches so far.
    queued: u64,
    /// What the host has seen it reach.
    reached: u64,
}

/// A command buffer, and the last batch that has it.
type Recorded = (vk::CommandBuffer, u64);

/// One that has been closed, and has yet to be submitted.
struct Batch {
    after: Option<Mark>,
    buffer: Option<vk::CommandBuffer>,
    signals: [Option<Mark>; 2],
}

#[derive(Clone, Copy)]
enum Counted {
    Batches,
    Events,
}

pub struct Timeline {
    context: Arc<Context>,
    stream: Stream,
    pool: vk::CommandPool,
    counters: [Counter; 2],
    /// The last batch that the driver has taken.
    submitted: u64,
    /// Whether the batches that follow will recur.
    pub keeps: bool,
    /// Whether each dispatch ends its batch. A GPU that spends two seconds on a submission may be reset.
    pub is_slow: bool,
    /// The open batch, and what it waits for.
    open: Vec<Command>,
    after: Option<Mark>,
    closed: Vec<Batch>,
    kept: LruCache<Vec<Command>, Recorded>,
    spare: VecDeque<Recorded>,
}

impl Timeline {
    pub fn new(context: &Arc<Context>, stream: Stream) -> Result<Self> {
        let (pool, counters, submitted, keeps, is_slow, open, after, closed, spare) =
            Default::default();
        let (context, kept) = (Arc::clone(context), LruCache::new(MOST_KEPT));
        let mut timeline = Self {
            context,
            stream,
            pool,
            counters,
            submitted,
            keeps,
            is_slow,
            open,
            after,
            closed,
            kept,
            spare,
        };
        let made = timeline.create_handles();
        timeline.context.check("making a stream", made).map(|()| timeline)
    }

    fn create_handles(&mut self) -> VkResult<()> {
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(self.context.queue(self.stream).0);
        let mut counts =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let semaphore = vk::SemaphoreCreateInfo::default().push_next(&mut counts);
        // SAFETY: the structures are complete, and `drop` takes null handles too.
        unsafe {
            self.pool = self.context.device.create_command_pool(&pool, None)?;
            for counter in &mut self.counters {
                counter.semaphore = self.context.device.create_semaphore(&semaphore, None)?;
            }
        }
        Ok(())
    }

    pub fn push(&mut self, command: Command) -> Result<()> {
        let is_last = self.is_slow && matches!(command, Command::Dispatch { .. });
        self.open.push(command);
        if is_last || self.open.len() == BATCH_COMMANDS { self.submit().map(drop) } else { Ok(()) }
    }

    /// How many events have been recorded.
    pub fn events(&self) -> u64 {
        self.counters[Counted::Events as usize].queued
    }

    /// The event is submitted with the work that follows it.
    pub fn record_event(&mut self) -> Result<()> {
        self.close(true)
    }

    pub fn has_passed(&mut self, event: u64) -> bool {
        self.has_reached(Counted::Events, event)
    }

    pub fn wait_for(&mut self, event: u64) -> Result<()> {
        if event > self.events() {
            self.record_event()?;
        }
        self.wait_until(Counted::Events, event)
    }

    /// Holds later work back until the other stream has reached a `mark` that it has submitted.
    pub fn follow(&mut self, mark: Mark) -> Result<()> {
        self.close(false)?;
        self.after = Some(mark);
        Ok(())
    }

    /// Hands the driver all that is queued, in one call, and gives the mark that follows it.
    pub fn submit(&mut self) -> Result<Mark> {
        self.close(false)?;
        let Counter { semaphore, queued, .. } = self.counters[Counted::Batches as usize];
        if self.closed.is_empty() {
            return Ok((semaphore, queued));
        }
        let at = |(semaphore, value)| {
            let all = vk::PipelineStageFlags2::ALL_COMMANDS;
            vk::SemaphoreSubmitInfo::default().semaphore(semaphore).value(value).stage_mask(all)
        };
        let parts = Vec::from_iter(self.closed.iter().map(|batch| {
            let buffer =
                batch.buffer.map(|it| vk::CommandBufferSubmitInfo::default().command_buffer(it));
            (
                batch.after.map(at),
                buffer,
                Vec::from_iter(batch.signals.into_iter().flatten().map(at)),
            )
        }));
        let batches = Vec::from_iter(parts.iter().map(|(after, buffer, signals)| {
            vk::SubmitInfo2::default()
                .wait_semaphore_infos(after.as_slice())
                .command_buffer_infos(buffer.as_slice())
                .signal_semaphore_infos(signals)
        }));
        let queue = lock(&self.context.queue(self.stream).1);
        // SAFETY: the handles are live, the queue is locked, and no buffer is pending.
        self.check(unsafe {
            self.context.device.queue_submit2(*queue, &batches, vk::Fence::null())
        })?;
        // After a refusal they stay, so that a later wait fails too and does not hang.
        self.closed.clear();
        self.submitted = queued;
        Ok((semaphore, queued))
    }

    /// Drops the open batch and waits for the others, so that their memory can be freed.
    pub fn abandon(&mut self) {
        self.open.clear();
        // A failed GPU has reported its error already, and runs no more.
        let _ = self.submit();
        let _ = self.outwait(Counted::Batches, self.submitted);
    }

    fn close(&mut self, is_event: bool) -> Result<()> {
        if self.open.is_empty() && !is_event {
            return Ok(());
        }
        let commands = take(&mut self.open);
        let buffer = if commands.is_empty() { None } else { Some(self.buffer_for(commands)?) };
        let mut count = |counted: Counted| {
            let counter = &mut self.counters[counted as usize];
            counter.queued += 1;
            (counter.semaphore, counter.queued)
        };
        let signals = [Some(count(Counted::Batches)), is_event.then(|| count(Counted::Events))];
        self.closed.push(Batch { after: self.after.take(), buffer, signals });
        Ok(())
    }

    /// A buffer with these `commands`, for the next batch.
    fn buffer_for(&mut self, commands: Vec<Command>) -> Result<vk::CommandBuffer> {
        let batch = self.counters[Counted::Batches as usize].queued + 1;
        let known = self.kept.peek(&commands).copied();
        let buffer = match known {
            Some((buffer, last)) if self.has_reached(Counted::Batches, last) => buffer,
            _ => {
                let buffer = self.idle_buffer()?;
                // SAFETY: it is idle, and from this stream's pool.
                unsafe { commands::record(&self.context, self.stream, buffer, &commands) }?;
                if known.is_some() || !self.keeps {
                    self.spare.push_back((buffer, batch));
                    return Ok(buffer);
                }
                buffer
            }
        };
        let displaced = self.kept.push(commands, (buffer, batch)).map(|(_, recorded)| recorded);
        self.spare.extend(displaced.filter(|&(other, _)| other != buffer));
        Ok(buffer)
    }

    fn idle_buffer(&mut self) -> Result<vk::CommandBuffer> {
        if let Some(&(buffer, last)) = self.spare.front() {
            if self.spare.len() >= MOST_SPARE && last <= self.submitted {
                self.outwait(Counted::Batches, last)?;
            }
            if self.has_reached(Counted::Batches, last) {
                self.spare.pop_front();
                return Ok(buffer);
            }
        }
        let one = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: the pool is live, and is this thread's alone.
        Ok(self.check(unsafe { self.context.device.allocate_command_buffers(&one) })?[0])
    }

    fn has_reached(&mut self, counted: Counted, value: u64) -> bool {
        let counter = &mut self.counters[counted as usize];
        if value > counter.reached {
            // SAFETY: the semaphore is live.
            let now = unsafe { self.context.device.get_semaphore_counter_value(counter.semaphore) };
            // A lost device may count anything. The next wait or submission reports it.
            counter.reached =
                now.ok().filter(|&now| now <= counter.queued).unwrap_or(counter.reached);
        }
        value <= counter.reached
    }

    fn wait_until(&mut self, counted: Counted, value: u64) -> Result<()> {
        if value <= self.counters[counted as usize].reached {
            return Ok(());
        }
        self.submit()?;
        self.outwait(counted, value)
    }

    /// Only for a `value` that has been submitted.
    fn outwait(&mut self, counted: Counted, value: u64) -> Result<()> {
        let (semaphores, values) = ([self.counters[counted as usize].semaphore], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is live.
        self.check(unsafe { self.context.device.wait_semaphores(&info, u64::MAX) })?;
        let reached = &mut self.counters[counted as usize].reached;
        *reached = value.max(*reached);
        Ok(())
    }

    fn check<T>(&self, outcome: VkResult<T>) -> Result<T> {
        self.context.check(self.stream.work(), outcome)
    }
}

impl Drop for Timeline {
    /// Its owner has abandoned both streams, as each may wait for the other's semaphore.
    fn drop(&mut self) {
        let device = &self.context.device;
        // SAFETY: the GPU has done with them.
        unsafe {
            self.counters.iter().for_each(|it| device.destroy_semaphore(it.semaphore, None));
            device.destroy_command_pool(self.pool, None);
        }
    }
}
