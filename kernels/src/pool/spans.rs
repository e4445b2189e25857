//! Sharing out numbered tasks so that each thread works through neighbours, and so can prefetch.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The tasks that one thread has yet to do. It takes from the front, and idle threads from the back.
/// It has cache lines to itself, so taking a task is no traffic between cores.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Span(AtomicU64);

impl Span {
    pub fn set(&self, tasks: Range<usize>) {
        self.0.store(pack(tasks), Relaxed);
    }

    fn take_first(&self) -> Option<usize> {
        let shorten = |packed| {
            let tasks = unpack(packed);
            (!tasks.is_empty()).then(|| pack(tasks.start + 1..tasks.end))
        };
        self.0.fetch_update(Relaxed, Relaxed, shorten).ok().map(|packed| unpack(packed).start)
    }

    /// The owner keeps its next task, whose weights it has requested already.
    fn take_later_half(&self) -> Option<Range<usize>> {
        let middle = |tasks: &Range<usize>| tasks.end - tasks.len() / 2;
        let shorten = |packed| {
            let tasks = unpack(packed);
            (tasks.len() > 1).then(|| pack(tasks.start..middle(&tasks)))
        };
        let tasks = unpack(self.0.fetch_update(Relaxed, Relaxed, shorten).ok()?);
        Some(middle(&tasks)..tasks.end)
    }
}

fn pack(tasks: Range<usize>) -> u64 {
    (tasks.start as u64) << 32 | tasks.end as u64
}

fn unpack(packed: u64) -> Range<usize> {
    (packed >> 32) as usize..packed as u32 as usize
}

/// The tasks that one thread is to do: its own span, then halves of the others'.
pub(crate) struct Claims<'a> {
    pub(super) spans: &'a [Span],
    pub(super) own: usize,
}

impl Claims<'_> {
    /// The task that comes next, if this thread's span has one.
    pub fn peek(&self) -> Option<usize> {
        unpack(self.spans[self.own].0.load(Relaxed)).next()
    }
}

impl Iterator for Claims<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let own = &self.spans[self.own];
        own.take_first().or_else(|| {
            let mut others = self.spans[self.own + 1..].iter().chain(&self.spans[..self.own]);
            let mut tasks = others.find_map(Span::take_later_half)?;
            let first = tasks.next();
            own.set(tasks);
            first
        })
    }
}
