//! The ordered queue of a pass's work on a card, and the host's waits for it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream};

use super::CardId;
use super::driver::{Doing, Launch, Library, describe};
use super::graphs::Graphs;
use super::launchers::{Kernel, MODULES, TENSOR_MODULES};
use crate::timing::Stopwatch;
use crate::{Error, Features, Stage, Timing};

/// The most kernels in a graph: the card starts on a token while the host lists the rest of it.
const GRAPH_KERNELS: usize = 64;

/// A point in the queue that the host can wait for. Later marks are greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mark(u64);

/// It is not `Send`, so it stays on the thread where its context is current. A thread has one current
/// context, and so can drive only one card.
pub(super) struct Queue {
    /// `None` if they are turned off, or have failed.
    graphs: RefCell<Option<Graphs>>,
    /// Whether launches are `gathered` into graphs, up to the next call that needs them queued.
    gathering: Cell<bool>,
    gathered: RefCell<Vec<Launch>>,
    library: Library,
    stream: Arc<CudaStream>,
    /// For copies that the kernels after them need not wait for.
    siding: Arc<CudaStream>,
    diverted: Cell<bool>,
    event: CudaEvent,
    marked: Cell<Mark>,
    reached: Cell<Mark>,
    stopwatch: RefCell<Stopwatch<CudaEvent>>,
    pub warnings: RefCell<Vec<String>>,
}

impl Queue {
    /// Opens `card`, and loads the kernels that `features` allow.
    pub fn open(card: CardId, features: Features) -> Result<Self, Error> {
        let context = card.context().doing("opening the card")?;
        let mut library = Library::new(context.clone());
        let tensor_modules = TENSOR_MODULES.into_iter().filter(|_| features.tensor_cores);
        for ptx in MODULES.into_iter().chain(tensor_modules) {
            library.load(ptx).doing("loading the kernels")?;
        }
        Ok(Self {
            graphs: RefCell::new(features.graphs.then(Graphs::default)),
            gathering: Cell::new(false),
            gathered: RefCell::default(),
            library,
            stream: context.new_stream().doing("making a stream")?,
            siding: context.new_stream().doing("making a stream")?,
            diverted: Cell::new(false),
            event: context.new_event(None).doing("making an event")?,
            marked: Cell::default(),
            reached: Cell::default(),
            stopwatch: RefCell::default(),
            warnings: RefCell::default(),
        })
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    /// The stream, once every launch so far is on it.
    pub fn stream(&self) -> Result<&Arc<CudaStream>, Error> {
        self.flush().map(|()| if self.diverted.get() { &self.siding } else { &self.stream })
    }

    /// Queues `copies` after the work so far, but beside what follows, and marks their end. The host
    /// must wait for that mark before it queues anything that writes what they read.
    pub fn aside(&self, copies: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        self.event
            .record(self.stream()?)
            .and_then(|()| self.siding.wait(&self.event))
            .doing("recording an event")?;
        self.diverted.set(true);
        let marked = copies().and_then(|()| self.mark());
        self.diverted.set(false);
        marked
    }

    /// Says whether the launches that follow will recur, so that graphs of them pay.
    pub fn expect_repeats(&self, repeats: bool) {
        self.gathering.set(repeats && !self.stopwatch.borrow().is_running());
    }

    pub fn launch<K: Kernel>(&self, kernel: K, grid: [usize; 3]) -> Result<(), Error> {
        self.launch_as(K::NAME, kernel, grid)
    }

    /// Launches one of a family of kernels that take the same parameters.
    pub fn launch_as(
        &self,
        name: &str,
        kernel: impl Kernel,
        grid: [usize; 3],
    ) -> Result<(), Error> {
        self.gathered.borrow_mut().push(self.library.prepare(name, &kernel, grid));
        let waits = self.gathering.get() && self.graphs.borrow().is_some();
        if waits && self.gathered.borrow().len() < GRAPH_KERNELS { Ok(()) } else { self.flush() }
    }

    fn flush(&self) -> Result<(), Error> {
        let (launches, mut graphs) = (self.gathered.take(), self.graphs.borrow_mut());
        if let (Some(known), [_, _, ..]) = (&mut *graphs, launches.as_slice()) {
            let Err(error) = known.start(&launches, &self.stream) else { return Ok(()) };
            // If a kernel is to blame, that is the error to report.
            self.stream.synchronize().doing("running the model")?;
            *graphs = None;
            self.warnings.borrow_mut().push(format!(
                "the driver refused a graph ({}), so kernels are launched one by one, which is slower",
                describe(error)
            ));
        }
        launches
            .iter()
            .try_for_each(|launch| launch.start(&self.stream))
            .doing("launching a kernel")
    }

    /// The mark that will follow the work queued so far.
    pub fn next_mark(&self) -> Mark {
        Mark(self.marked.get().0 + 1)
    }

    /// Lets the host wait for the work queued so far without also waiting for what follows.
    fn mark(&self) -> Result<(), Error> {
        self.event.record(self.stream()?).doing("recording an event")?;
        self.marked.set(self.next_mark());
        Ok(())
    }

    /// Returns once the card has passed `mark`, at no cost if it is known to have.
    pub fn wait_for(&self, mark: Mark) -> Result<(), Error> {
        if mark > self.marked.get() {
            self.mark()?;
        }
        if mark > self.reached.get() {
            self.flush()?;
            self.event.synchronize().doing("running the model")?;
            self.reached.set(self.marked.get());
        }
        Ok(())
    }

    /// Waits for all that was launched, so that its memory can be freed, and says whether it ran.
    pub fn finish(&self) -> bool {
        self.gathered.take();
        self.stream.synchronize().and(self.siding.synchronize()).is_ok()
    }

    pub fn start_timing(&self) {
        self.stopwatch.borrow_mut().start();
    }

    pub fn enter(&self, stage: Stage) -> Result<(), Error> {
        self.stopwatch.borrow_mut().enter(stage, || self.now())
    }

    pub fn stop_timing(&self) -> Result<Vec<Timing>, Error> {
        self.stopwatch.borrow_mut().stop(self.now(), |start, end| {
            let milliseconds = start.elapsed_ms(end).doing("timing the card")?;
            Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
        })
    }

    /// The moment at which the card gets here.
    fn now(&self) -> Result<CudaEvent, Error> {
        self.stream()?.record_event(Some(CU_EVENT_DEFAULT)).doing("timing the card")
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.finish();
    }
}
