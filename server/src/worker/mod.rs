//! The thread that has the engine: it loads, answers one request at a time, and unloads.

mod bounds;
mod relay;

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_library::{Listener, Loaded, Loader, statistics};
use lodger_runtime::{Error, PromptCache, Session};

use crate::queue::{Client, Task};
use crate::status::Activity;
use crate::{Order, Refusal, Result, Shared, Update, lock};

pub(crate) struct Worker {
    shared: Arc<Shared>,
    loader: Loader,
    log: Listener,
    session: Option<Session>,
    /// The conversations, while there is no session to hold them.
    parked: PromptCache,
    /// The file whose weights they were read with.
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
        loop {
            let patience = self.shared.settings.idle_unload.filter(|_| self.session.is_some());
            match self.shared.queue.next(patience) {
                Task::Answer(_, client) if client.is_closed() => {
                    lock(&self.shared.metrics).abandoned += 1;
                    self.shared.queue.make_way();
                }
                Task::Answer(order, client) => {
                    let last = self.answer_or_recover(*order, &client);
                    self.show_rest();
                    self.shared.queue.make_way();
                    client.send(last);
                }
                Task::Unload(askers) => {
                    self.unload();
                    askers.into_iter().for_each(|asker| _ = asker.send(()));
                }
                Task::Stop => return,
            }
        }
    }

    /// Gives the reply's last update. An engine that fails is dropped, and the next request loads
    /// another.
    fn answer_or_recover(&mut self, order: Order, client: &Client) -> Update {
        let reason = match panic::catch_unwind(AssertUnwindSafe(|| self.answer(order, client))) {
            Ok(Ok(last)) => return last,
            Ok(Err(error)) => error.to_string(),
            Err(_) => {
                "lodger has met a fault of its own; please report what the server printed".into()
            }
        };
        lock(&self.shared.metrics).failed += 1;
        self.log.note(format!("a request failed, and the next loads the model again: {reason}"));
        if let Some(session) = self.session.take() {
            self.parked = session.abandon();
        }
        Update::Failed(Refusal::failed(reason))
    }

    fn answer(&mut self, order: Order, client: &Client) -> Result<Update, Error> {
        let constraint = client.lease.check().and_then(|()| self.shared.model.constraint(&order));
        let constraint = match constraint {
            Ok(constraint) => constraint,
            Err(refusal) => return Ok(Update::Failed(refusal)),
        };
        self.drop_stale_engine();
        let context = |session: &Session| session.engine().workload().context;
        // The last plan had to shorten the context, and there may be more room by now.
        let length = order.prompt.tokens.len();
        if self.session.as_ref().is_some_and(|session| length > context(session).get()) {
            self.unload();
        }
        let session = match self.session.take().map_or_else(|| self.load(), Ok) {
            Ok(session) => self.session.insert(session),
            Err(refusal) => return Ok(Update::Failed(refusal)),
        };
        let context = context(session);
        if length > context.get() {
            return Ok(Update::Failed(Refusal::too_long(length, context)));
        }
        let (reply, last) = relay::reply(session, order, constraint, client, &self.shared)?;
        let mut metrics = lock(&self.shared.metrics);
        metrics.count(&reply);
        metrics.abandoned += u64::from(client.is_closed());
        drop(metrics);
        self.loader.after_reply(session);
        self.log.note(statistics(&reply, session));
        Ok(self.drop_stale_engine().map_or(last, |news| Update::Failed(Refusal::unavailable(news))))
    }

    /// Drops an engine whose file has been written to, with all that it has read, and says why.
    fn drop_stale_engine(&mut self) -> Option<String> {
        let news = format!("{} was changed while it was loaded", self.file.rewritten()?.display());
        self.session.take()?;
        self.log.note(format!("{news}; it will be loaded again"));
        Some(news)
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

    fn start(&mut self, Loaded { engine, file, prompt_cache, plan }: Loaded) -> Session {
        lock(&self.shared.metrics).loads += 1;
        lock(&self.shared.status).show_plan(&plan);
        if mem::replace(&mut self.file, file).revisions() != self.file.revisions() {
            self.log.note("the model's file has changed, so the prompt cache is emptied");
            self.parked = PromptCache::default();
        }
        self.parked.set_limit(prompt_cache);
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

    fn show_rest(&self) {
        let mut status = lock(&self.shared.status);
        match &self.session {
            Some(session) => status.look_at(session, Activity::Idle),
            None => {
                (status.state, status.conversations) = (Activity::Unloaded, self.parked.usage());
                (status.reading, status.experts) = (None, None);
            }
        }
    }
}
