//! Replies to prompts: a whole prompt goes in, and the session decides what to reuse.

mod cache;
mod checkpoint;
mod diffusion;
mod pauses;
mod reply;
mod rounds;
mod saved;
mod writer;

use std::time::Instant;

use lodger_gguf::TokenId;
use lodger_planner::{Decode, Tokens};

pub use cache::{CacheUse, PromptCache};
use pauses::{INTERVAL, Reading};
pub use reply::{Drafting, Event, Filled, Finish, Listener, Reply, Request};
use rounds::Rounds;
use writer::Writer;

use crate::decode::Tactician;
use crate::{Engine, Error, ExpertUse, check_prompt};

/// An engine, and all that it has read.
pub struct Session {
    engine: Engine,
    cache: PromptCache,
    tactician: Tactician,
}

impl Session {
    /// Takes over `engine`. Whatever it has read is forgotten at the first reply.
    pub fn new(engine: Engine, mut cache: PromptCache) -> Self {
        cache.attach(&engine);
        Self { tactician: Tactician::new(engine.is_on_card()), engine, cache }
    }

    /// The engine behind it.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The conversations that it keeps.
    pub fn cache(&self) -> &PromptCache {
        &self.cache
    }

    /// The logits that follow the last prompt, if no token was asked of it.
    pub fn last_logits(&mut self) -> Result<&[f32], Error> {
        self.engine.last_logits().map(|logits| &*logits)
    }

    /// As [`Engine::take_warnings`].
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.engine.take_warnings()
    }

    /// Frees the engine, and keeps its conversations for another. If the engine has failed, the
    /// one that it held is lost.
    pub fn unload(mut self) -> PromptCache {
        if self.cache.park(&mut self.engine, 0, None).is_err() {
            self.cache.forget_live();
        }
        self.cache
    }

    /// The same for an engine whose state cannot be trusted.
    pub fn abandon(mut self) -> PromptCache {
        self.cache.forget_live();
        self.cache
    }

    /// Generates a reply, and tells `listener` of each step as it happens.
    pub fn reply(
        &mut self,
        request: Request,
        listener: &mut impl Listener,
    ) -> Result<Reply, Error> {
        check_prompt(request.prompt, self.engine.blueprint(), self.engine.workload())?;
        if request.decoding.method.needs_previews() {
            self.engine.mask_token()?;
        }
        self.generate(request, listener).inspect_err(|_| self.cache.forget_live())
    }

    fn generate(&mut self, request: Request, listener: &mut impl Listener) -> Result<Reply, Error> {
        let started = Instant::now();
        let (cached, experts) = self.read_prompt(request, listener)?;
        let read = Tokens(self.engine.position().0 - cached.0);
        let is_whole = self.engine.position().get() == request.prompt.len();

        let mut writer = Writer::new(self, request, listener, experts);
        let finish = match request.decoding.method {
            _ if !is_whole => Finish::Interrupted,
            Decode::Diffusion if !writer.listener.is_constrained() => diffusion::run(&mut writer)?,
            Decode::Diffusion => Rounds::new(&mut writer, Decode::Draft).run()?,
            method => Rounds::new(&mut writer, method).run()?,
        };
        let (tokens, Writer { experts, drafting, began, .. }) = (writer.reply().to_vec(), writer);
        let began = began.unwrap_or_else(Instant::now);
        let (prefill_time, decode_time) = (began - started, began.elapsed());
        Ok(Reply { tokens, finish, cached, read, prefill_time, decode_time, experts, drafting })
    }

    /// Reads what no earlier request has, until `listener` leaves. Says how much it was spared.
    fn read_prompt(
        &mut self,
        Request { prompt, turns, .. }: Request,
        listener: &mut impl Listener,
    ) -> Result<(Tokens, ExpertUse), Error> {
        // The last token is always read, since its logits are needed.
        let earlier = &prompt[..prompt.len() - 1];
        let fork = self.cache.longest_shared(earlier);
        let cached = self.cache.resume(&mut self.engine, earlier)?;
        let capacity = self.cache.capacity(self.engine.state_size());
        let (unread, on_card) = (cached..prompt.len(), self.engine.is_on_card());
        let pauses = Reading { unread, turns, fork, capacity, on_card }.pauses();

        let (mut position, mut marked, mut experts) = (cached, cached, ExpertUse::default());
        while position < prompt.len() && !listener.has_left() {
            if pauses.contains(&position) || capacity > 0 && position >= marked + INTERVAL {
                self.cache.mark(&mut self.engine, None)?;
                marked = position;
            }
            let [done, total] = [position, prompt.len()].map(|at| Tokens((at - cached) as u32));
            listener.hear(Event::Reading { done, total }, self);
            let pause = pauses.range(position + 1..).next().map_or(prompt.len(), |&pause| pause);
            let end = pause.min(position + self.engine.workload().batch.get());
            experts += self.feed(&prompt[position..end])?;
            position = end;
        }
        Ok((Tokens(cached as u32), experts))
    }

    fn feed(&mut self, tokens: &[TokenId]) -> Result<ExpertUse, Error> {
        let used = self.engine.read(tokens)?;
        self.cache.extend(tokens);
        Ok(used)
    }
}
