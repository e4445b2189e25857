//! One reply: tokens from the session, passed on to a client as updates.

use std::time::{Duration, Instant};

use lodger_chat::{Constraint, Part, ReplyReader, Tokenizer, ToolChoice};
use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use lodger_runtime::{
    Error, Event, Finish, Generation, Listener, Logprobs, Reply, Request, Session, TokenMask,
};

use super::bounds::Referee;
use crate::queue::Client;
use crate::status::Progress;
use crate::{Ending, Order, Refusal, Reports, Shared, Update, Usage, lock};

/// How often the status is brought up to date while tokens are generated.
const REFRESH: Duration = Duration::from_millis(200);

const BROKEN_CALL: &str = "the model wrote a malformed tool call, which must not be run; ask \
    again, or ask without streaming to get what it wrote as text";

const ALL_BANNED: &str =
    "`logit_bias` bans every token that may come next; ban fewer, or lower them by less than 100";

/// Begins the reply to `order`. The relay sends all its updates but the last.
pub(super) fn begin<'a>(
    session: &Session,
    order: Order,
    client: &Client,
    shared: &'a Shared,
) -> Result<(Generation, Relay<'a>), Error> {
    let Order { prompt, tools, choice, limit, bounds, sampling, stops, streamed, opening, .. } =
        order;
    let Order { bias, reports, constraint, .. } = order;
    let tools = if choice == ToolChoice::None { Vec::new() } else { tools };
    let prompter = &shared.model.prompter;
    let (tokenizer, stream, form) =
        (&*prompter.tokenizer, prompter.stream(&prompt), prompter.template.call_form());
    let reader = ReplyReader::new(stream.continuing(&opening), form, &tools, &stops);
    let mut relay = Relay {
        shared,
        client: client.clone(),
        tokenizer,
        reader: if streamed { reader.streaming_calls() } else { reader },
        constraint,
        referee: Referee::new(bounds, tokenizer, prompt.opens_in_reasoning),
        allowed: TokenMask::barring([]),
        banned: bias.banned,
        reports,
        logprobs: None,
        broken: None,
        usage: Usage { prompt: Tokens(prompt.tokens.len() as u32), ..Usage::default() },
        has_called: false,
        has_broken_call: false,
        began: Instant::now(),
        phase_began: None,
        refreshed: Instant::now(),
    };
    relay.update_mask();
    let request = Request {
        limit,
        sampling,
        bias: &bias.amounts,
        logprobs: reports.logprobs,
        ..prompter.request(&prompt)
    };
    Ok((Generation::new(session, request)?, relay))
}

pub(super) struct Relay<'a> {
    shared: &'a Shared,
    pub client: Client,
    tokenizer: &'a Tokenizer,
    reader: ReplyReader<'a>,
    constraint: Option<Constraint>,
    referee: Referee<'a>,
    allowed: TokenMask,
    banned: Vec<TokenId>,
    reports: Reports,
    /// Those of the token that is about to come.
    logprobs: Option<Logprobs>,
    /// Why no token can follow.
    broken: Option<Refusal>,
    usage: Usage,
    has_called: bool,
    /// Whether a call that was being streamed has proved to be none. Nothing is sent after that.
    has_broken_call: bool,
    began: Instant,
    /// When prefill began, and later decode.
    phase_began: Option<Instant>,
    refreshed: Instant,
}

impl Relay<'_> {
    fn update_mask(&mut self) {
        self.allowed = match self.constraint.as_mut().map_or(Ok(None), Constraint::allowed) {
            Ok(Some(bits)) => TokenMask::allowing(bits, self.tokenizer.len()),
            Ok(None) => TokenMask::barring([]),
            Err(error) => return self.broken = Some(error.into()),
        };
        // It stands for a blank, and is never text.
        self.allowed.bar(self.tokenizer.mask_token());
        self.referee.narrow(&mut self.allowed);
        self.allowed.bar(self.banned.iter().copied());
        if !self.banned.is_empty() && self.allowed.bars_all(self.tokenizer.len()) {
            let field = Some("logit_bias".into());
            self.broken = Some(Refusal { field, ..Refusal::invalid(ALL_BANNED) });
        }
    }

    fn note_prefilled(&mut self, tokens: Tokens) {
        self.usage.prefill_time = self.began.elapsed();
        if self.reports.progress {
            self.client.send(Update::Prefilled(tokens, self.usage));
        }
    }

    fn take(&mut self, token: TokenId) {
        match self.usage.generated {
            Tokens(0) => self.note_prefilled(self.usage.prompt),
            _ => self.usage.decode_time = self.began.elapsed() - self.usage.prefill_time,
        }
        self.usage.generated.0 += 1;
        if self.reports.timings || self.logprobs.is_some() {
            self.client.send(Update::Token(self.logprobs.take(), self.usage));
        }
        let parts = self.reader.push(token);
        self.send(parts);
        let is_last = self.tokenizer.stop_tokens().contains(&token);
        if !is_last && self.is_constrained() {
            self.referee.accept(token);
            match self.constraint.as_mut().map_or(Ok(()), |constraint| constraint.accept(token)) {
                Ok(()) => self.update_mask(),
                Err(error) => self.broken = Some(error.into()),
            }
        }
    }

    fn send(&mut self, parts: Vec<Part>) {
        for part in parts {
            self.has_broken_call |= part == Part::BrokenCall;
            match part {
                _ if self.has_broken_call => return,
                Part::Reasoning(_) => self.usage.reasoning = self.usage.generated,
                Part::Call(_) => self.has_called = true,
                Part::Answer(_) | Part::Arguments { .. } | Part::BrokenCall => {}
            }
            // A client that has left is noticed before the next pass.
            self.client.send(Update::Part(part));
        }
    }

    /// Gives the last update.
    pub fn finish(&mut self, reply: &Reply, session: &Session) -> Update {
        let mut status = lock(&self.shared.status);
        status.show_progress(self.began, None);
        status.prefill_tps = Some(reply.prefill_tps());
        status.decode_tps =
            (reply.tokens.len() > 1).then(|| reply.decode_tps()).or(status.decode_tps);
        status.cache_hit_rate = session.engine().caches_experts().then(|| reply.experts.hit_rate());
        drop(status);

        if reply.tokens.is_empty() && reply.finish != Finish::Interrupted {
            self.note_prefilled(self.usage.prompt);
        }
        let was_cut_short = !self.has_broken_call && reply.finish != Finish::Stop;
        let rest = self.reader.finish();
        self.send(rest);
        // Clients complete unfinished JSON and run it, so nothing short of an error withdraws a call.
        if self.has_broken_call && !was_cut_short {
            return Update::Failed(Refusal::failed(BROKEN_CALL));
        }
        let stop = self.reader.stopped_at().filter(|_| !self.has_broken_call);
        let ending = match (stop, reply.finish, self.broken.take()) {
            (Some(stop), ..) => Ending::Stopped(stop.to_owned()),
            (None, Finish::Stop, _) if self.has_called => Ending::Called,
            (None, Finish::Stop, _) => Ending::Answered,
            (None, Finish::Limit, _) => Ending::Limit,
            (None, Finish::ContextFull, _) => Ending::ContextFull,
            (None, Finish::Interrupted, Some(refusal)) => return Update::Failed(refusal),
            (None, Finish::Interrupted, None) => return Update::Failed(Refusal::stopping()),
        };
        Update::Ended(ending, self.usage)
    }
}

impl Listener for Relay<'_> {
    fn hear(&mut self, event: Event, session: &Session) {
        let (shared, now) = (self.shared, Instant::now());
        let rate = |tokens: u32, since: Instant| {
            (tokens > 0).then(|| f64::from(tokens) / (now - since).as_secs_f64())
        };
        match event {
            Event::Prefill { done, total } => {
                if self.phase_began.is_none() {
                    // Its times start with its turn.
                    self.began = now;
                    self.usage.cached = Tokens(self.usage.prompt.0 - total.0);
                    self.client.send(Update::Started(self.usage));
                }
                self.note_prefilled(Tokens(self.usage.cached.0 + done.0));
                let mut status = lock(&shared.status);
                status.look_at(session);
                status.show_progress(self.began, Some(Progress { done, total }));
                status.prefill_tps = rate(done.0, *self.phase_began.get_or_insert(now));
            }
            Event::Token { token, experts } => {
                let earlier = self.usage.generated.0;
                self.take(token);
                if earlier == 0 {
                    self.phase_began = Some(now);
                } else if now - self.refreshed < REFRESH {
                    return;
                }
                self.refreshed = now;
                let mut status = lock(&shared.status);
                status.look_at(session);
                status.show_progress(self.began, None);
                if earlier == 0 {
                    status.prefill_tps =
                        rate(self.usage.prompt.0 - self.usage.cached.0, self.began);
                }
                status.decode_tps =
                    rate(earlier, self.phase_began.unwrap_or(now)).or(status.decode_tps);
                status.cache_hit_rate =
                    session.engine().caches_experts().then(|| experts.hit_rate());
            }
        }
    }

    fn scored(&mut self, logprobs: Logprobs) {
        self.client.lease.grow(size_of_val(&logprobs.top[..]));
        self.logprobs = Some(logprobs);
    }

    fn verified(&mut self, draft: &[TokenId], accepted: Tokens) {
        self.usage.drafted.0 += draft.len() as u32;
        self.usage.accepted.0 += accepted.0;
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.allowed)
    }

    fn is_constrained(&self) -> bool {
        self.constraint.is_some() || self.referee.is_counting()
    }

    fn is_exact(&self) -> bool {
        self.reader.is_exact() || self.constraint.as_ref().is_some_and(Constraint::is_exact)
    }

    fn has_left(&self) -> bool {
        let is_over = self.reader.stopped_at().is_some() || self.broken.is_some();
        let is_unwanted = || self.client.is_closed() || self.shared.queue.is_stopping();
        is_over || self.has_broken_call || is_unwanted()
    }
}
