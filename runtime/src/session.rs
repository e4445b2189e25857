//! An engine that is handed whole prompts, and decides which of its sequences each gets.

use std::time::Duration;

use lodger_gguf::TokenId;
use lodger_model::Tokens;

use crate::decode::DraftScheduler;
use crate::prompt_cache::{Live, shared_length};
use crate::sequence::Claim;
use crate::{Engine, PromptCache, Result, Sequence};

/// A conversation that has been idle for this many steps gives its room back to the experts.
const IDLE_STEPS: u64 = 256;

/// An engine, the sequences that it holds, and the conversations that it can return to.
pub struct Session {
    pub(crate) engine: Engine,
    pub(crate) lives: Vec<Live>,
    pub(crate) cache: PromptCache,
    pub(crate) scheduler: DraftScheduler,
    /// The time for decoding that is due before a long prompt goes on.
    pub(crate) owed: Duration,
    steps: u64,
}

/// A reply that may take part in a step, and the pages of KV that it may need for that.
#[derive(Clone, Copy)]
pub(crate) struct Tenant {
    pub owner: Claim,
    pub pages: usize,
}

impl Session {
    /// Takes over `engine`, and starts with no sequence.
    pub fn new(engine: Engine, mut cache: PromptCache) -> Self {
        cache.attach(&engine);
        let scheduler = DraftScheduler::new(engine.is_on_gpu(), engine.has_draft_layer());
        Self { engine, lives: Vec::new(), cache, scheduler, owed: Duration::ZERO, steps: 0 }
    }

    /// The engine behind it.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The same, to inspect. A pass that is run on it may cost the session its sequences.
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// That, with the sequence that was last in use.
    pub fn engine_and_sequence(&mut self) -> Option<(&mut Engine, &Sequence)> {
        Some((&mut self.engine, &self.lives.iter().max_by_key(|live| live.used)?.sequence))
    }

    /// The conversations that it keeps.
    pub fn cache(&self) -> &PromptCache {
        &self.cache
    }

    /// What has gone wrong, or has had to be done a slower way, since the last call, in a line each.
    pub fn take_warnings(&mut self) -> Vec<String> {
        [self.engine.take_warnings(), self.cache.take_warnings()].concat()
    }

    /// Waits for a file of the disk cache, and begins the next. Says whether there is more to write.
    /// Steps do the same without waiting, so this is for when no reply is in progress.
    pub fn write_some(&mut self) -> Result<bool> {
        self.cache.write_some(&mut self.engine, &self.lives, true).inspect_err(|_| self.reset())
    }

    /// Frees the engine, and keeps its conversations for another. If the engine has failed, those
    /// that it held are lost.
    pub fn unload(mut self) -> PromptCache {
        while let Ok(true) = self.write_some() {}
        while let Ok(true) = self.park_oldest(None, |_| true) {}
        self.abandon()
    }

    /// The same for an engine whose state cannot be trusted.
    pub fn abandon(mut self) -> PromptCache {
        self.reset();
        self.cache
    }

    /// Gives up on the sequences, which a failure may have left half changed.
    pub(crate) fn reset(&mut self) {
        self.cache.reset_live();
        for mut live in self.lives.drain(..) {
            self.engine.rewind(&mut live.sequence, Tokens(0));
        }
    }

    /// Which of its sequences `owner` has, if any.
    pub(crate) fn live_of(&self, owner: Claim) -> Option<usize> {
        self.lives.iter().position(|live| live.owner == owner)
    }

    /// Gives `owner`, one of the `tenants`, a sequence that has come as far into `text` as the cache can
    /// bring it. A conversation that is not `busy` may have to make way.
    pub(crate) fn seat(
        &mut self,
        owner: Claim,
        text: &[TokenId],
        tenants: &[Tenant],
        is_busy: impl Fn(Claim) -> bool,
    ) -> Result<usize> {
        let size = self.engine.state_size();
        let idle = || self.lives.iter().enumerate().filter(|(_, live)| !is_busy(live.owner));
        let goes_on = |(index, live): (usize, &Live)| {
            let shared = shared_length(live.tokens(), text);
            // Even a small part is worth the rest, if that is the only way to have it.
            let parts =
                if size.is_recurrent() || self.cache.could_carry(size, shared) { 2 } else { 8 };
            (parts * shared >= live.tokens().len()).then_some((shared, index))
        };
        let is_full = self.lives.len() == self.engine.workload().parallel;
        let pages = tenants.iter().find(|it| it.owner == owner).map_or(0, |it| it.pages);
        // One that would have to go anyway can leave behind what it has of the text.
        let must_go = is_full || self.is_crowded(tenants, pages);
        let oldest =
            || idle().min_by_key(|(_, live)| live.used).filter(|_| must_go).map(|(index, _)| index);
        let spared = self.cache.furthest(size, text).map(|(_, id)| id);
        match idle().filter_map(goes_on).max().map(|(_, index)| index).or_else(oldest) {
            Some(index) => self.lives[index].owner = owner,
            None => {
                let is_waiting = |live: &Live| tenants.iter().all(|it| it.owner != live.owner);
                self.park_oldest(spared, |live| is_full && is_waiting(live))?;
                self.lives.push(Live::new(owner));
            }
        }
        self.make_room(tenants, spared)?;
        let index = self.live_of(owner).expect("a tenant keeps its sequence");
        self.cache.resume(&mut self.engine, &mut self.lives, index, text).map(|()| index)
    }

    /// Whether its sequences, with the room that the `tenants` need, leave fewer than these `pages`.
    fn is_crowded(&self, tenants: &[Tenant], pages: usize) -> bool {
        let taken = |live: &Live| match tenants.iter().find(|it| it.owner == live.owner) {
            Some(tenant) => tenant.pages,
            None => self.engine.pages_for(live.tokens().len()),
        };
        self.lives.iter().map(taken).sum::<usize>() + pages > self.engine.pages_for(usize::MAX)
    }

    /// Parks other sequences until the `tenants` that have one have their pages. That does not cost the
    /// cache its `spared` checkpoint.
    pub(crate) fn make_room(&mut self, tenants: &[Tenant], spared: Option<u64>) -> Result<()> {
        self.steps += 1;
        let (now, is_tenant) = (self.steps, |owner| tenants.iter().any(|it| it.owner == owner));
        self.lives.iter_mut().filter(|live| is_tenant(live.owner)).for_each(|live| live.used = now);
        while self.is_crowded(tenants, 0) && self.park_oldest(spared, |live| live.used < now)? {}
        while self.engine.lends()
            && self.park_oldest(spared, |live| now - live.used > IDLE_STEPS)?
        {}
        Ok(())
    }

    /// Moves the sequence that was used longest ago, of those that `may_go`, to the prompt cache. Says
    /// whether there was one.
    fn park_oldest(&mut self, spared: Option<u64>, may_go: impl Fn(&Live) -> bool) -> Result<bool> {
        let candidates = self.lives.iter().enumerate().filter(|(_, live)| may_go(live));
        let Some((index, _)) = candidates.min_by_key(|(_, live)| live.used) else {
            return Ok(false);
        };
        self.cache.park(&mut self.engine, &mut self.lives[index], 0, spared)?;
        self.engine.rewind(&mut self.lives.remove(index).sequence, Tokens(0));
        Ok(true)
    }
}
