//! A GPU's two streams, and the launches of a pass on the first.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use lodger_buffers::RING_SEGMENTS;
use lodger_constants::THREADS;

use super::driver::{Context, Doing, Event, Function, Launch, Stream};
use super::graphs::Graphs;
use super::modules::entries;
use super::timeline::Timeline;
use crate::Result;
use crate::gpu::{Abilities, launchers};
use crate::timing::Stopwatch;

/// The most kernels in a graph: the GPU starts on a token while the host lists the rest of it.
const GRAPH_KERNELS: usize = 64;

/// It is not `Send`, so it stays on the thread where its context is current. A thread has one current
/// context, and so can drive only one GPU.
pub(super) struct Streams {
    pub abilities: Abilities,
    /// `None` if they are turned off, or have failed.
    graphs: RefCell<Option<Graphs>>,
    /// Whether launches are `gathered` into graphs, up to the next call that needs them queued.
    pub gathering: Cell<bool>,
    gathered: RefCell<Vec<Launch>>,
    functions: HashMap<&'static str, Function>,
    /// [`Self::stream`] gives its stream for further work.
    pub compute: Timeline,
    pub copy: Timeline,
    /// Makes one stream wait for the other.
    pub fence: Event,
    /// After one refusal, drivers tend to fail later calls too.
    pub may_pin: Cell<bool>,
    pub stopwatch: RefCell<Stopwatch<Event>>,
    pub warnings: RefCell<Vec<String>>,
}

impl Streams {
    /// A queue for the kernels of these `modules`.
    pub fn open(
        context: &Arc<Context>,
        abilities: Abilities,
        modules: impl Iterator<Item = &'static str>,
        graphs: bool,
    ) -> Result<Self> {
        let mut functions = HashMap::new();
        for ptx in modules {
            let names = entries(ptx).map(|(name, _)| name);
            functions.extend(context.functions(ptx, names).doing("loading the kernels")?);
        }
        Ok(Self {
            abilities,
            graphs: RefCell::new(graphs.then(Graphs::default)),
            gathering: Cell::new(false),
            gathered: RefCell::default(),
            functions,
            compute: Timeline::new(context, 1).doing("making a stream")?,
            copy: Timeline::new(context, RING_SEGMENTS).doing("making a stream")?,
            fence: Event::new(context).doing("making an event")?,
            may_pin: Cell::new(true),
            stopwatch: RefCell::default(),
            warnings: RefCell::default(),
        })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.compute.stream.context
    }

    /// The compute stream, once every launch so far is on it.
    pub fn stream(&self) -> Result<&Stream> {
        self.flush().map(|()| &self.compute.stream)
    }

    pub fn gather(
        &self,
        launchers::Launch { name, grid, arguments }: launchers::Launch,
    ) -> Result<()> {
        let (function, threads) = (self.functions[name], THREADS as u32);
        self.gathered.borrow_mut().push(Launch { function, grid, threads, arguments });
        if self.stopwatch.borrow().is_running() {
            let start = self.now()?;
            self.flush()?;
            self.stopwatch.borrow_mut().ran(name, start, self.now()?);
        }
        let waits = self.gathering.get() && self.graphs.borrow().is_some();
        if waits && self.gathered.borrow().len() < GRAPH_KERNELS { Ok(()) } else { self.flush() }
    }

    fn flush(&self) -> Result<()> {
        let (launches, mut graphs) = (self.gathered.take(), self.graphs.borrow_mut());
        if let (Some(known), [_, _, ..]) = (&mut *graphs, launches.as_slice()) {
            let Err(error) = known.start(&launches, &self.compute.stream) else { return Ok(()) };
            // If a kernel is to blame, that is the error to report.
            self.compute.stream.synchronize().doing("running the model")?;
            *graphs = None;
            self.warnings.borrow_mut().push(format!(
                "the driver refused a graph ({error}), so kernels are launched one by one, which is slower"
            ));
        }
        let stream = &self.compute.stream;
        launches.iter().try_for_each(|launch| stream.launch(launch)).doing("launching a kernel")
    }

    /// Drops the gathered launches and waits for the others, so that their memory can be freed.
    pub fn abandon(&self) {
        self.gathered.take();
        // A failed GPU has reported its error already, and runs no more.
        let _ = self.compute.stream.synchronize();
    }

    /// The moment at which the GPU gets here. While it is timed, no launch is held back.
    pub fn now(&self) -> Result<Event> {
        self.compute.stream.now().doing("timing the GPU")
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.abandon();
    }
}
