//! A stream whose events are numbered, as offloading wants them, over a few of the driver's.

use std::cell::Cell;
use std::sync::Arc;

use super::driver::{Context, DriverError, Event, Stream};

pub(super) struct Timeline {
    pub stream: Stream,
    /// They are recorded in turn. A wait for one that has been reused is longer than it need be.
    events: Vec<Event>,
    pub recorded: Cell<u64>,
    /// The last that the host has waited for.
    pub reached: Cell<u64>,
}

impl Timeline {
    /// One whose last `events` can each be waited for exactly.
    pub fn new(context: &Arc<Context>, events: usize) -> Result<Self, DriverError> {
        Ok(Self {
            stream: Stream::new(context)?,
            events: (0..events).map(|_| Event::new(context)).collect::<Result<_, _>>()?,
            recorded: Cell::new(0),
            reached: Cell::new(0),
        })
    }

    pub fn record(&self) -> Result<(), DriverError> {
        let number = self.recorded.get() + 1;
        self.event(number).record(&self.stream).map(|()| self.recorded.set(number))
    }

    pub fn has_passed(&self, number: u64) -> bool {
        number <= self.recorded.get() && self.event(number).has_passed()
    }

    /// Waits for an event that has been recorded.
    pub fn wait_for(&self, number: u64) -> Result<(), DriverError> {
        let recorded = self.recorded.get();
        let reused_as = recorded - (recorded - number) % self.events.len() as u64;
        self.event(number).synchronize().map(|()| self.reached.set(reused_as))
    }

    fn event(&self, number: u64) -> &Event {
        &self.events[number as usize % self.events.len()]
    }
}
