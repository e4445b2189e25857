//! Bringing a live sequence as far into a prompt as it can come without a pass.

use std::sync::{Arc, Weak};

use lodger_buffers::PAGE;
use lodger_gguf::TokenId;
use lodger_model::Tokens;
use lodger_planner::StateSize;

use super::checkpoint::{Checkpoint, shared_length};
use super::disk::Found;
use super::{DiskCache, Live, PromptCache};
use crate::{Engine, Result};

/// A token's KV is read from a disk at least this many times as fast as it is computed.
const DISK_LEAD: usize = 16;

/// How far into `prompt` the state after `text` leads.
fn reach(size: StateSize, text: &[TokenId], prompt: &[TokenId]) -> usize {
    match shared_length(text, prompt) {
        shared if size.is_recurrent() && shared < text.len() => 0,
        shared => shared,
    }
}

impl PromptCache {
    fn texts<'a>(&'a self, lives: &'a [Live]) -> impl Iterator<Item = &'a [TokenId]> {
        self.checkpoints.0.iter().map(|it| &it.tokens[..]).chain(lives.iter().map(Live::tokens))
    }

    /// The most tokens that `prompt` shares with any text that is live or kept.
    pub(crate) fn longest_shared(&self, lives: &[Live], prompt: &[TokenId]) -> usize {
        let on_disk = self.disk.as_ref().map(|disk| disk.shared_length(prompt));
        self.texts(lives).map(|text| shared_length(text, prompt)).chain(on_disk).max().unwrap_or(0)
    }

    /// How far into `prompt` a sequence is likely to come.
    pub(crate) fn longest_reach(
        &mut self,
        size: StateSize,
        lives: &[Live],
        prompt: &[TokenId],
    ) -> usize {
        let on_disk =
            self.disk.as_mut().and_then(|disk| disk.find(prompt)).map(|found| found.reach);
        self.texts(lives).map(|text| reach(size, text, prompt)).chain(on_disk).max().unwrap_or(0)
    }

    /// How far into `prompt` a checkpoint leads at most, and which does.
    pub(crate) fn furthest(&self, size: StateSize, prompt: &[TokenId]) -> Option<(usize, u64)> {
        let reaches = self.checkpoints.0.iter().map(|it| (reach(size, &it.tokens, prompt), it.id));
        reaches.max().filter(|&(reached, _)| reached > 0)
    }

    /// Whether the first `tokens` of one live sequence could go to another, by way of RAM.
    pub(crate) fn could_carry(&self, size: StateSize, tokens: usize) -> bool {
        size.recurrent + size.kv(Tokens(tokens.next_multiple_of(PAGE) as u32)) < self.limit
    }

    /// Does that for the one of `lives` that has this `index`.
    pub(crate) fn resume(
        &mut self,
        engine: &mut Engine,
        lives: &mut [Live],
        index: usize,
        prompt: &[TokenId],
    ) -> Result<()> {
        self.requests += 1;
        self.borrow(engine, lives, index, prompt)?;
        let (size, live) = (engine.state_size(), &mut lives[index]);
        while let Some(found) = self.better_on_disk(size, live, prompt) {
            if self.resume_from_disk(engine, live, &prompt[..found.reach], &found)? {
                return Ok(());
            }
        }
        let (reached, source) = self.best_in_ram(size, live, prompt);
        let on_the_way = || Some(self.checkpoints.last_within(&prompt[..reached])?.id);
        if let Some(id) = source.or_else(on_the_way) {
            self.checkpoints.touch(id, self.requests);
        }
        let kept = self.cut(engine, live, &prompt[..reached], source)?;
        let Some(Checkpoint { recurrent, pages, .. }) =
            source.and_then(|id| self.checkpoints.get(id))
        else {
            engine.rewind(&mut live.sequence, Tokens(kept as u32));
            return Ok(());
        };
        engine.restore(&mut live.sequence, &prompt[..reached], &recurrent.bytes)?;
        for page in
            pages[kept / PAGE..reached.div_ceil(PAGE)].iter().flatten().filter(|_| kept < reached)
        {
            engine.restore_kv(&live.sequence, page.positions.clone(), &page.kv.bytes)?;
        }
        let weak = |page: &Option<_>| page.as_ref().map_or_else(Weak::new, Arc::downgrade);
        live.pages.extend(pages[kept / PAGE..reached / PAGE].iter().map(weak));
        Ok(())
    }

    /// How far `live` can come, and the checkpoint that it would take for that, if any.
    fn best_in_ram(
        &self,
        size: StateSize,
        live: &Live,
        prompt: &[TokenId],
    ) -> (usize, Option<u64>) {
        let (own, kept) =
            (reach(size, live.tokens(), prompt), shared_length(live.tokens(), prompt));
        let reaches = self.checkpoints.0.iter().map(|it| (reach(size, &it.tokens, prompt), it));
        let is_usable = |&(reached, it): &(usize, &Checkpoint)| {
            let is_in_ram =
                || it.pages[kept / PAGE..reached.div_ceil(PAGE)].iter().all(Option::is_some);
            reached > own && (reached <= kept || is_in_ram())
        };
        reaches
            .filter(is_usable)
            .map(|(reached, it)| (reached, Some(it.id)))
            .max()
            .unwrap_or((own, None))
    }

    /// Parks what `live` has beyond its common start with `text`, and says how long that is.
    fn cut(
        &mut self,
        engine: &mut Engine,
        live: &mut Live,
        text: &[TokenId],
        spared: Option<u64>,
    ) -> Result<usize> {
        let kept = shared_length(live.tokens(), text);
        self.park(engine, live, kept, spared)?;
        live.pages.resize(kept / PAGE, Weak::new());
        Ok(kept)
    }

    /// Copies to RAM what another of `lives` has of `prompt`, if that leads furthest.
    fn borrow(
        &mut self,
        engine: &mut Engine,
        lives: &mut [Live],
        index: usize,
        prompt: &[TokenId],
    ) -> Result<()> {
        let size = engine.state_size();
        let (reached, spared) = self.best_in_ram(size, &lives[index], prompt);
        let known = self.furthest(size, prompt).map_or(0, |(reached, _)| reached).max(reached);
        let other = lives.iter().max_by_key(|live| reach(size, live.tokens(), prompt));
        if let Some(other) = other.filter(|live| reach(size, live.tokens(), prompt) > known) {
            self.mark(engine, other, spared)?;
        }
        let kept = shared_length(lives[index].tokens(), prompt);
        if let Some((further, id)) = self.furthest(size, prompt)
            && further > reached
            && let Some(&Checkpoint { home, .. }) = self.checkpoints.get(id)
            && let Some(other) = lives.iter_mut().find(|live| live.id == home)
            && self.could_carry(size, further.saturating_sub(kept))
        {
            self.save_pages(engine, other, kept..further, Some(id))?;
        }
        Ok(())
    }

    /// The files that lead furthest, if that is enough further than RAM does to be worth reading them.
    fn better_on_disk(
        &mut self,
        size: StateSize,
        live: &Live,
        prompt: &[TokenId],
    ) -> Option<Found> {
        let found = self.disk.as_mut()?.find(prompt)?;
        let gain = found.reach.saturating_sub(self.best_in_ram(size, live, prompt).0);
        let read = found.reach.saturating_sub(shared_length(live.tokens(), prompt));
        (gain * DISK_LEAD > read.max(PAGE)).then_some(found)
    }

    /// Says whether the files of `text` were sound. If not, `live` is empty.
    fn resume_from_disk(
        &mut self,
        engine: &mut Engine,
        live: &mut Live,
        text: &[TokenId],
        found: &Found,
    ) -> Result<bool> {
        let kept = self.cut(engine, live, text, None)?;
        let load =
            |disk: &mut DiskCache| disk.load(engine, &mut live.sequence, text, found, kept / PAGE);
        let is_sound = self.disk.as_mut().map_or(Ok(false), load)?;
        if !is_sound {
            self.checkpoints.remove_where(|it| it.pages_at_risk(live.id, 0).next().is_some());
            engine.rewind(&mut live.sequence, Tokens(0));
            live.pages.clear();
        }
        Ok(is_sound)
    }
}
