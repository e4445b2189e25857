//! One request for a reply, in any protocol: whole, or as a stream of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use lodger_chat::Part;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout_at};

use super::counted::prepare;
use super::intake::Place;
use super::leased;
use crate::memory::{Lease, size_once_written};
use crate::protocols::{self, Aligner, Entry, Events, Protocol};
use crate::{Refusal, Result, Shared, Update, Usage};

pub async fn answer<P: Protocol>(
    State(shared): State<Arc<Shared>>,
    request: Request,
) -> Result<Response> {
    let ((order, protocol, lease), place) = prepare(&shared, request, |shared, body| {
        let (job, protocol) = P::read(body, &shared.model, &shared.responses)?;
        let order = (shared.model.order(job, shared.context))
            .map_err(|refusal| protocols::explain_overflow(body, refusal))?;
        // Logprobs need a copy of a row of logits.
        let row = order.reports.logprobs.map_or(0, |_| shared.model.prompter.tokenizer.len());
        let lease =
            shared.replies.lease(order.bytes() + protocol.bytes() + row * size_of::<f32>())?;
        Ok((order, protocol, lease))
    })
    .await?;
    let (streamed, times_tokens) = (order.streamed, order.reports.timings);
    let aligner =
        order.reports.logprobs.map(|_| Aligner::new(shared.model.prompter.tokenizer.clone()));
    let updates = shared.queue.push(order, lease.clone())?;
    let exchange = Exchange {
        protocol,
        updates,
        aligner,
        logprob_bytes: 0,
        times_tokens,
        so_far: None,
        is_over: false,
        shared,
        lease,
        _place: place,
    };
    if streamed { exchange.stream().await } else { exchange.whole().await }
}

/// Dropping it tells the engine that the client has left.
struct Exchange<P> {
    protocol: P,
    updates: UnboundedReceiver<Update>,
    aligner: Option<Aligner>,
    /// The RAM of the logprobs that are kept for the end, and of their JSON there.
    logprob_bytes: usize,
    times_tokens: bool,
    /// The reply up to its last token, if each is timed.
    so_far: Option<Usage>,
    is_over: bool,
    shared: Arc<Shared>,
    lease: Arc<Lease>,
    _place: Place,
}

impl<P: Protocol> Exchange<P> {
    async fn whole(mut self) -> Result<Response> {
        while !self.is_over {
            self.next(&mut Events::discarded()).await?;
        }
        Ok(leased::response(leased::written(self.protocol.whole())?, self.lease))
    }

    /// The headers wait for the first event, so that an early failure still has its own status.
    async fn stream(mut self) -> Result<Response> {
        let first = self.next_events().await?;
        let rest = stream::unfold((self, Some(first)), async |(mut this, first)| {
            let text = match first {
                Some(text) => text,
                None if this.is_over => return None,
                None => this.next_events().await.unwrap_or_else(|refusal| {
                    let mut events = Events::new();
                    this.protocol.fail(&refusal, &mut events);
                    events.into_text()
                }),
            };
            Some((Ok::<_, Infallible>(text), (this, None)))
        });
        let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
        Ok((headers, [("x-accel-buffering", "no")], Body::from_stream(rest)).into_response())
    }

    /// Waits for something to send, which after a silence is a keep-alive.
    async fn next_events(&mut self) -> Result<String> {
        const LONGEST: Duration = Duration::from_secs(24 * 3600);
        let deadline = Instant::now() + self.shared.settings.keep_alive.min(LONGEST);
        let mut events = Events::new();
        while events.is_empty() && !self.is_over {
            match timeout_at(deadline, self.next(&mut events)).await {
                Ok(outcome) => outcome?,
                Err(_) => self.protocol.keep_alive(&mut events),
            }
        }
        Ok(events.into_text())
    }

    async fn next(&mut self, events: &mut Events) -> Result<()> {
        let update = self.updates.recv().await;
        let aligning = |this: &Self| this.aligner.as_ref().map_or(0, Aligner::bytes);
        let before = update.as_ref().map_or(0, Update::bytes_in_transit) + aligning(self);
        let update = update.unwrap_or_else(|| Update::Failed(Refusal::stopping()));
        let is_last = matches!(update, Update::Ended(..));
        let outcome = self.take(update, events);
        self.is_over = is_last || outcome.is_err();
        self.lease.grow(aligning(self));
        self.lease.shrink(before);
        outcome
    }

    fn take(&mut self, update: Update, events: &mut Events) -> Result<()> {
        match update {
            Update::Started(usage) => self.protocol.start(usage, events),
            Update::Prefilled(processed, usage) => {
                events
                    .extras
                    .insert("prompt_progress".into(), protocols::progress(processed, usage));
                self.protocol.keep_alive(events);
                events.extras.clear();
            }
            Update::Token(logprobs, usage) => {
                self.so_far = self.times_tokens.then_some(usage);
                if let Some((aligner, logprobs)) = self.aligner.as_mut().zip(logprobs) {
                    aligner.push(logprobs);
                }
            }
            Update::Part(part) => match self.aligner.as_mut() {
                Some(aligner) => {
                    aligner.add(part).into_iter().try_for_each(|it| self.add(it, events))?
                }
                None => self.add((part, Vec::new()), events)?,
            },
            Update::Ended(ending, usage) => {
                if let Some(rest) = self.aligner.as_mut().and_then(Aligner::release) {
                    self.add(rest, events)?;
                }
                self.protocol.end(ending, usage, events);
            }
            Update::Failed(refusal) => return Err(refusal),
        }
        Ok(())
    }

    fn add(&mut self, (part, entries): (Part, Vec<Entry>), events: &mut Events) -> Result<()> {
        self.make_room(&entries, P::logprob_copies(&part, !events.are_discarded()))?;
        events.extras.extend(self.so_far.map(|it| ("timings".into(), protocols::timings(it))));
        self.protocol.add(part, entries, events);
        events.extras.clear();
        Ok(())
    }

    /// Leases what `entries` will take if they are kept, with so many `copies` as JSON.
    fn make_room(&mut self, entries: &[Entry], copies: usize) -> Result<()> {
        if copies == 0 || entries.is_empty() {
            return Ok(());
        }
        let bytes = entries.iter().map(|it| it.bytes() + copies * size_once_written(it)).sum();
        self.logprob_bytes += bytes;
        let remedy = "ask for logprobs of fewer tokens or alternatives, or stream a completion";
        self.shared.replies.check_size(self.logprob_bytes, remedy)?;
        self.lease.grow(bytes);
        self.lease.check()
    }
}
