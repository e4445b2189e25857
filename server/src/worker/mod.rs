//! The thread that has the engine: it loads, answers a few requests at a time, and unloads.

mod bounds;
mod relay;

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_library::{Listener, Loaded, Loader, statistics};
use lodger_runtime::{Error, Generation, InProgress, PromptCache, Session};

use crate::queue::{Client, Task};
use crate::status::Activity;
use crate::{Order, Refusal, Result, Shared, Update, lock};
use relay::Relay;

/// The replies in progress, in order of arrival.
type Replies<'a> = Vec<(Generation, Relay<'a>)>;

pub(crate) struct Worker {
    shared: Arc<Shared>,
    loader: Loader,
    log: Listener,
    session: Option<Session>,
    /// The conversations, while there is no session to hold them.
    parked: PromptCache,
    /// The file whose weights they were prefilled with.
    file: Arc<Gguf>,
}

impl Worker {
    pub fn new(shared: Arc<Shared>, loader: Loader, loaded: Loaded) -> Self {
        let (parked, file) = (PromptCache::default(), loaded.file.clone());
        let mut worker =
            Self { shared, log: loader.listener().clone(), loader, session: None, parked, file };
        worker.session = Some(worker.start(loaded));
        worker.show_rest();
        worker
    }

    pub fn run(mut self) {
        let (shared, mut replies) = (self.shared.clone(), Replies::new());
        loop {
            match self.next_task(&mut replies) {
                None => self.or_recover(&mut replies, None, Self::step),
                Some(Task::Answer(_, client)) if client.is_closed() => {
                    lock(&shared.metrics).abandoned += 1;
                    shared.queue.make_way();
                }
                Some(Task::Answer(order, client)) => {
                    self.or_recover(&mut replies, Some(&client), |it, replies| {
                        it.begin(*order, &client, &shared, replies)
                    })
                }
                Some(Task::Unload(askers)) => {
                    self.unload();
                    askers.into_iter().for_each(|asker| _ = asker.send(()));
                }
                Some(Task::Stop) => return,
            }
        }
    }

    /// Only with no reply in progress does it wait for one. Until then the disk cache catches up.
    fn next_task(&mut self, replies: &mut Replies) -> Option<Task> {
        if let Some(session) = self.session.as_ref().filter(|_| !replies.is_empty()) {
            let crowded_out = replies.iter().filter(|(it, _)| it.is_crowded_out()).count();
            return self
                .shared
                .queue
                .next_to_join(session.engine().workload().context, crowded_out);
        }
        self.or_recover(replies, None, |Self { session, shared, loader, .. }, _| {
            let Some(session) = session else { return Ok(()) };
            while shared.queue.is_empty() && session.write_some()? {}
            loader.pass_on_warnings(session);
            Ok(())
        });
        let patience = self.shared.settings.idle_unload.filter(|_| self.session.is_some());
        Some(self.shared.queue.next(patience))
    }

    /// An engine that fails at its `work` is dropped, with the `replies` and that of any `newcomer`. The next
    /// request loads another.
    fn or_recover<'a>(
        &mut self,
        replies: &mut Replies<'a>,
        newcomer: Option<&Client>,
        work: impl FnOnce(&mut Self, &mut Replies<'a>) -> Result<(), Error>,
    ) {
        let reason = match panic::catch_unwind(AssertUnwindSafe(|| work(self, replies))) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => {
                "lodger has met a fault of its own; please report what the server printed".into()
            }
        };
        self.log.note(format!("a request failed, and the next loads the model again: {reason}"));
        if let Some(session) = self.session.take() {
            self.parked = session.abandon();
        }
        self.show_rest();
        for client in replies.drain(..).map(|(_, relay)| relay.client).chain(newcomer.cloned()) {
            lock(&self.shared.metrics).failed += 1;
            self.end(&client, Update::Failed(Refusal::failed(&reason)));
        }
    }

    /// Adds the reply to `order` to the `replies`, or refuses it.
    fn begin<'a>(
        &mut self,
        mut order: Order,
        client: &Client,
        shared: &'a Shared,
        replies: &mut Replies<'a>,
    ) -> Result<(), Error> {
        self.drop_stale_engine(replies);
        let ready = client.lease.check().and_then(|()| shared.model.constrain(&mut order));
        match ready.and_then(|()| self.session_for(order.prompt.tokens.len())) {
            Ok(session) => replies.push(relay::begin(session, order, client, shared)?),
            Err(refusal) => {
                self.rest_without(replies);
                self.end(client, Update::Failed(refusal));
            }
        }
        Ok(())
    }

    /// One with room for a prompt of this `length`.
    fn session_for(&mut self, length: usize) -> Result<&Session> {
        let context = |session: &Session| session.engine().workload().context;
        // The last plan had to shorten the context, and there may be more room by now.
        if self.session.as_ref().is_some_and(|session| length > context(session).get()) {
            self.unload();
        }
        let session = self.session.take().map_or_else(|| self.load(), Ok)?;
        let (context, session) = (context(&session), self.session.insert(session));
        if length > context.get() { Err(Refusal::too_long(length, context)) } else { Ok(session) }
    }

    /// Advances the `replies`, and lets those go that end.
    fn step(&mut self, replies: &mut Replies) -> Result<(), Error> {
        let Some(session) = &mut self.session else { return Ok(()) };
        session.step(&mut Vec::<InProgress>::from_iter(
            replies.iter_mut().map(|(it, relay)| (it, relay as _)),
        ))?;
        while let Some(index) = replies.iter().position(|(it, _)| it.reply().is_some()) {
            self.drop_stale_engine(replies);
            let (Some(session), Some((generation, relay))) =
                (&mut self.session, replies.get_mut(index))
            else {
                break;
            };
            let Some(reply) = generation.reply() else { break };
            let last = relay.finish(reply, session);
            let mut metrics = lock(&self.shared.metrics);
            metrics.count(reply);
            metrics.abandoned += u64::from(relay.client.is_closed());
            drop(metrics);
            self.loader.after_reply(session);
            self.log.note(statistics(reply, session));
            let (_, relay) = replies.remove(index);
            self.rest_without(replies);
            self.end(&relay.client, last);
        }
        Ok(())
    }

    fn end(&self, client: &Client, last: Update) {
        self.shared.queue.make_way();
        client.send(last);
    }

    /// Drops an engine whose file has been written to, with its conversations, and tells the `replies` why.
    fn drop_stale_engine(&mut self, replies: &mut Replies) {
        let Some(path) = self.file.rewritten().filter(|_| self.session.is_some()) else { return };
        let news = format!("{} was changed while it was loaded", path.display());
        self.session = None;
        self.log.note(format!("{news}; it will be loaded again"));
        self.show_rest();
        for (_, relay) in replies.drain(..) {
            self.end(&relay.client, Update::Failed(Refusal::unavailable(&news)));
        }
    }

    fn load(&mut self) -> Result<Session> {
        lock(&self.shared.status).state = Activity::Loading;
        match self.loader.load_again(self.parked.usage().used) {
            Ok(loaded) => Ok(self.start(loaded)),
            Err(reason) => {
                let message = format!("cannot load the model again: {reason}");
                self.log.note(&message);
                Err(Refusal::unavailable(message))
            }
        }
    }

    fn start(&mut self, Loaded { engine, file, prompt_cache, disk, plan }: Loaded) -> Session {
        lock(&self.shared.metrics).loads += 1;
        lock(&self.shared.status).show_plan(&plan);
        self.shared.queue.set_parallel(plan.workload.parallel);
        if mem::replace(&mut self.file, file).revisions() != self.file.revisions() {
            self.log.note("the model's file has changed, so the prompt cache is emptied");
            self.parked = PromptCache::default();
        }
        self.parked.set_limit(prompt_cache);
        self.parked.set_disk(disk);
        Session::new(engine, mem::take(&mut self.parked))
    }

    fn unload(&mut self) {
        if let Some(session) = self.session.take() {
            self.parked = session.unload();
            self.show_rest();
            let kept = self.parked.usage().used;
            self.log
                .note(format!("unloaded until the next request; conversations keep {kept} of RAM"));
        }
    }

    fn rest_without(&self, replies: &Replies) {
        if replies.is_empty() {
            self.show_rest();
        }
    }

    fn show_rest(&self) {
        let mut status = lock(&self.shared.status);
        status.show_rest(if self.session.is_some() { Activity::Idle } else { Activity::Unloaded });
        match &self.session {
            Some(session) => status.look_at(session),
            None => (status.conversations, status.experts) = (self.parked.usage(), None),
        }
    }
}
