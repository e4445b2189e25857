//! The requests that wait for the engine.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use lodger_planner::Tokens;
use tokio::sync::{mpsc, oneshot};

use crate::memory::Lease;
use crate::{Order, Refusal, Result, Update, lock};

/// A client that leaves closes its end. A reply may lie in the channel whole, so a slow reader never
/// holds up the engine.
#[derive(Clone)]
pub struct Client {
    updates: mpsc::UnboundedSender<Update>,
    pub lease: Arc<Lease>,
}

impl Client {
    pub fn send(&self, update: Update) {
        /// A token's text, as the allocator rounds it, and its copy in the whole reply.
        const TEXT_BYTES: usize = 48;
        self.lease.grow(size_of::<Update>() + TEXT_BYTES);
        let _ = self.updates.send(update);
    }

    pub fn is_closed(&self) -> bool {
        self.updates.is_closed()
    }
}

pub enum Task {
    Answer(Box<Order>, Client),
    /// These wait to hear that it is done.
    Unload(Vec<oneshot::Sender<()>>),
    Stop,
}

#[derive(Default)]
struct Waiting {
    tasks: VecDeque<Task>,
    /// The replies in progress, and the most that may share a pass.
    running: usize,
    parallel: usize,
    is_stopping: bool,
}

impl Waiting {
    /// Forgets the tasks whose clients have left.
    fn prune(&mut self) {
        self.tasks.retain(|task| match task {
            Task::Answer(_, client) => !client.is_closed(),
            Task::Unload(askers) => askers.iter().any(|asker| !asker.is_closed()),
            Task::Stop => true,
        });
    }

    fn orders(&mut self) -> usize {
        self.prune();
        self.tasks.iter().filter(|task| matches!(task, Task::Answer(..))).count()
    }
}

pub struct Queue {
    capacity: usize,
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, waiting: Mutex::default(), changed: Condvar::new() }
    }

    /// How many requests wait, and how many are being answered.
    pub fn counts(&self) -> (usize, usize) {
        let mut waiting = lock(&self.waiting);
        (waiting.orders(), waiting.running)
    }

    pub fn set_parallel(&self, parallel: usize) {
        lock(&self.waiting).parallel = parallel;
    }

    pub fn push(
        &self,
        mut order: Order,
        lease: Arc<Lease>,
    ) -> Result<mpsc::UnboundedReceiver<Update>> {
        let mut waiting = lock(&self.waiting);
        if waiting.is_stopping {
            return Err(Refusal::stopping());
        }
        let ahead = waiting.orders() + waiting.running;
        if ahead >= self.capacity.saturating_add(waiting.parallel) {
            let message =
                "the server is busy and its queue is full; try again shortly, or raise --queue";
            return Err(Refusal::busy(message));
        }
        if ahead >= waiting.parallel {
            order.constraint = None;
        }
        let (sender, updates) = mpsc::unbounded_channel();
        let client = Client { updates: sender, lease };
        waiting.tasks.push_back(Task::Answer(Box::new(order), client));
        self.changed.notify_one();
        Ok(updates)
    }

    /// Has the model unloaded once all that waits has been answered.
    pub fn ask_to_unload(&self) -> oneshot::Receiver<()> {
        let (asker, done) = oneshot::channel();
        let mut waiting = lock(&self.waiting);
        if !waiting.is_stopping {
            match waiting.tasks.back_mut() {
                Some(Task::Unload(askers)) => {
                    askers.retain(|asker| !asker.is_closed());
                    askers.push(asker);
                }
                _ => waiting.tasks.push_back(Task::Unload(vec![asker])),
            }
            self.changed.notify_one();
        }
        done
    }

    /// Hangs up on all that waits, and refuses all that is to come.
    pub fn stop(&self) {
        let mut waiting = lock(&self.waiting);
        waiting.tasks.clear();
        waiting.is_stopping = true;
        self.changed.notify_one();
    }

    pub fn is_stopping(&self) -> bool {
        lock(&self.waiting).is_stopping
    }

    /// Frees the place of a reply under way. That comes before its last update, so that its
    /// client's next request finds room.
    pub fn make_way(&self) {
        lock(&self.waiting).running -= 1;
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.waiting).tasks.is_empty()
    }

    /// The next task, if it is an order that can join the replies under way, in their `context`. Those that
    /// are `crowded_out` of it leave their places to others, up to as many again.
    pub fn next_to_join(&self, context: Tokens, crowded_out: usize) -> Option<Task> {
        let mut waiting = lock(&self.waiting);
        waiting.prune();
        let has_room = waiting.running < waiting.parallel + crowded_out.min(waiting.parallel);
        let can_join = |task: &mut Task| {
            has_room
                && matches!(task, Task::Answer(order, _) if order.prompt.tokens.len() <= context.get())
        };
        waiting.tasks.pop_front_if(can_join).inspect(|_| waiting.running += 1)
    }

    /// Waits for the next task. If none comes within `patience`, the task is to unload.
    pub fn next(&self, patience: Option<Duration>) -> Task {
        let is_idle = |it: &mut Waiting| it.tasks.is_empty() && !it.is_stopping;
        let patience = patience.unwrap_or(Duration::MAX);
        let waited = self.changed.wait_timeout_while(lock(&self.waiting), patience, is_idle);
        let mut waiting = waited.unwrap_or_else(PoisonError::into_inner).0;
        if waiting.is_stopping {
            return Task::Stop;
        }
        let task = waiting.tasks.pop_front().unwrap_or(Task::Unload(Vec::new()));
        waiting.running += usize::from(matches!(task, Task::Answer(..)));
        task
    }
}
