//! The driver's state and rules, in safe Rust but for `host`. There is one GPU with one context.

mod allocations;
mod capture;
mod copies;
mod events;
mod graphs;
mod handles;
mod host;
mod modules;
mod queues;
mod status;
mod streams;
mod work;

use std::collections::HashMap;
use std::time::Duration;

pub use capture::CaptureMode;
pub use copies::Call;
pub use handles::Handle;
pub use host::HostSpan;
pub use queues::Schedule;
pub use status::Status;

use crate::memory::DeviceMemory;
use crate::settings::Settings;
use handles::Table;

/// The result of a driver call.
pub type Result<T = ()> = std::result::Result<T, Status>;

/// The GPU and all that lives in its primary context.
pub struct Driver {
    /// What kind of GPU it is.
    pub settings: &'static Settings,
    /// How many times the context is retained.
    retained: usize,
    /// The first fault of queued work. Every later call fails with it.
    fault: Option<Status>,
    attempts: Attempts,
    memory: DeviceMemory,
    /// How far copies of spilled memory have put the events' clock ahead.
    delay: Duration,
    /// The size of each allocation that the client has made and not yet asked to free.
    allocations: HashMap<u64, u64>,
    pinned: host::Pinned,
    queues: queues::Queues<work::Work>,
    streams: Table<queues::QueueId>,
    events: Table<events::Event>,
    captures: capture::Captures,
    graphs: Table<graphs::Graph>,
    executables: Table<graphs::Graph>,
    modules: Table<modules::Module>,
    functions: Table<modules::Function>,
}

/// How often the process has tried what can be made to fail.
#[derive(Clone, Copy, Default)]
struct Attempts {
    allocations: u64,
    pins: u64,
    kernels: u64,
}

impl Driver {
    /// A GPU with nothing on it.
    pub fn new(settings: &'static Settings) -> Self {
        Self {
            settings,
            retained: 0,
            fault: None,
            attempts: Attempts::default(),
            memory: DeviceMemory::default(),
            delay: Duration::ZERO,
            allocations: HashMap::new(),
            pinned: host::Pinned::default(),
            queues: queues::Queues::new(settings.schedule),
            streams: Table::new("stream"),
            events: Table::new("event"),
            captures: capture::Captures::default(),
            graphs: Table::new("graph"),
            executables: Table::new("instantiated graph"),
            modules: Table::new("module"),
            functions: Table::new("function"),
        }
    }

    /// Takes a reference to the context.
    pub fn retain(&mut self) {
        self.retained += 1;
    }

    /// Gives one back. The last destroys everything in the context, a fault included.
    pub fn release(&mut self) -> Result {
        self.retained = self.retained.checked_sub(1).ok_or(Status::InvalidContext)?;
        if self.retained == 0 {
            // A fault in work that nobody waited for is still worth its line on stderr.
            self.finish_all().ok();
            // The memory remembers its addresses, so that none is handed out twice.
            let mut memory = std::mem::take(&mut self.memory);
            memory.clear();
            *self = Self { memory, attempts: self.attempts, ..Self::new(self.settings) };
        }
        Ok(())
    }

    /// Fails unless the context exists and has not faulted.
    pub fn check_context(&self) -> Result {
        if self.retained == 0 {
            return Err(Status::InvalidContext.because("the context has been released"));
        }
        self.fault.map_or(Ok(()), Err)
    }
}
