//! The texts that an engine has held, and moving its live sequences between them.
//!
//! KV is copied to RAM only when the engine is about to overwrite it, or another sequence wants it, a
//! page at a time, and checkpoints share those pages. So a change to the last turn copies very little.

mod checkpoint;
mod disk;
mod live;
mod resume;
mod saved;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Weak};

use lodger_buffers::PAGE;
use lodger_gguf::{Bytes, TokenId};
use lodger_model::{KvType, Tokens};
use lodger_planner::StateSize;

use crate::{Engine, Result};
use checkpoint::{Checkpoint, Checkpoints, Page};
use saved::Tally;

pub(crate) use checkpoint::shared_length;
pub use disk::DiskCache;
pub(crate) use live::Live;

/// Bounds the time of a search, for a model whose state is tiny.
const MOST_CHECKPOINTS: usize = 256;

/// Conversations that are kept in RAM, within a limit. It outlasts an engine, and suits any other
/// for the same model.
#[derive(Default)]
pub struct PromptCache {
    limit: Bytes,
    /// What decides the layout of a copy: the KV type, and whether there is a draft layer.
    layout: Option<(KvType, bool)>,
    checkpoints: Checkpoints,
    tally: Tally,
    disk: Option<DiskCache>,
    requests: u64,
    next_id: u64,
}

/// How full a [`PromptCache`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct CacheUse {
    /// The RAM that it holds.
    pub used: Bytes,
    /// The most that it may.
    pub limit: Bytes,
    /// The places that it can return to.
    pub checkpoints: usize,
}

impl PromptCache {
    /// An empty cache that will hold no more than `limit`.
    pub fn new(limit: Bytes) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Changes the limit, and forgets what no longer fits.
    pub fn set_limit(&mut self, limit: Bytes) {
        self.limit = limit;
        while self.used() > limit && self.evict(None) {}
    }

    /// Keeps conversations on this `disk` too, from the next engine on.
    pub fn set_disk(&mut self, disk: Option<DiskCache>) {
        self.disk = disk;
    }

    /// How full it is.
    pub fn usage(&self) -> CacheUse {
        CacheUse { used: self.used(), limit: self.limit, checkpoints: self.checkpoints.0.len() }
    }

    /// Starts afresh with `engine`. Whatever only an earlier one held is lost.
    pub(crate) fn attach(&mut self, engine: &Engine) {
        self.reset_live();
        let layout = (engine.workload().kv, engine.has_draft_layer());
        if self.layout.replace(layout) != Some(layout) {
            self.checkpoints.0.clear();
        }
        self.disk.iter_mut().for_each(|disk| disk.attach(engine));
    }

    /// Gives up on the engine's state, which a failure may have left half changed.
    pub(crate) fn reset_live(&mut self) {
        self.checkpoints.remove_where(|it| it.pages.iter().any(Option::is_none));
        self.disk.iter_mut().for_each(DiskCache::abandon);
    }

    pub(crate) fn has_disk(&self) -> bool {
        self.disk.is_some()
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        self.disk.as_mut().map_or_else(Vec::new, DiskCache::take_warnings)
    }

    /// How many checkpoints there is room for; none if the engine can rewind without them.
    pub(crate) fn capacity(&self, size: StateSize) -> usize {
        self.limit.0.checked_div(size.recurrent.0).unwrap_or(0) as usize
    }

    /// Makes a checkpoint at the end of `live`, if there is room for one.
    pub(crate) fn mark(
        &mut self,
        engine: &mut Engine,
        live: &Live,
        spared: Option<u64>,
    ) -> Result<()> {
        let (size, text) = (engine.state_size(), live.tokens());
        let before = self.checkpoints.last_within(text).map(|it| (it.id, it.tokens.len()));
        if let Some((id, _)) = before.filter(|&(_, tokens)| tokens == text.len()) {
            self.checkpoints.touch(id, self.requests);
            return Ok(());
        }
        let needed = size.recurrent + token_bytes(text.len());
        let is_full = |cache: &Self| {
            cache.used() + needed > cache.limit || cache.checkpoints.0.len() >= MOST_CHECKPOINTS
        };
        while needed <= self.limit && is_full(self) && self.evict(spared) {}
        if is_full(self) {
            return Ok(());
        }
        self.next_id += 1;
        let fill = |bytes: &mut [u8]| engine.save_recurrent(&live.sequence, bytes);
        let new = Checkpoint {
            id: self.next_id,
            parent: self.checkpoints.last_within(text).map(|it| it.id),
            tokens: text.to_vec(),
            recurrent: Arc::new(self.tally.save(size.recurrent, fill)?),
            pages: (0..text.len().div_ceil(PAGE)).map(|page| live.page_in_ram(page)).collect(),
            home: live.id,
            used: self.requests,
        };
        self.checkpoints.insert(new);
        // Without a recurrent state, a text stands for all of its beginnings.
        if !size.is_recurrent() {
            let is_within =
                |it: &Checkpoint| it.tokens.len() < text.len() && text.starts_with(&it.tokens);
            self.checkpoints.remove_where(|it| is_within(it) && Some(it.id) != spared);
        }
        Ok(())
    }

    /// Saves what would be lost when `live` keeps only its first `kept` tokens.
    pub(crate) fn park(
        &mut self,
        engine: &mut Engine,
        live: &mut Live,
        kept: usize,
        spared: Option<u64>,
    ) -> Result<()> {
        let (size, length, home, limit) =
            (engine.state_size(), live.tokens().len(), live.id, self.limit);
        if kept >= length {
            return Ok(());
        }
        // What could not be kept even alone must not push anything else out.
        let fits_alone = |tokens: usize| {
            let kv: Bytes = (kept / PAGE..tokens.div_ceil(PAGE))
                .map(|page| page_bytes(size, page, length))
                .sum();
            size.recurrent + token_bytes(tokens) + kv <= limit
        };
        if fits_alone(length) {
            self.mark(engine, live, spared)?;
        }
        let is_at_risk = |it: &Checkpoint| it.pages_at_risk(home, kept).next().is_some();
        self.checkpoints
            .remove_where(|it| is_at_risk(it) && !fits_alone(it.tokens.len().min(length)));
        self.save_pages(engine, live, kept..length, spared)?;
        self.checkpoints.remove_where(is_at_risk);
        Ok(())
    }

    /// Gives checkpoints the pages of these `positions` that only `live` has, if there is room for all.
    fn save_pages(
        &mut self,
        engine: &mut Engine,
        live: &mut Live,
        positions: Range<usize>,
        spared: Option<u64>,
    ) -> Result<()> {
        let (size, length, home) = (engine.state_size(), live.tokens().len(), live.id);
        let wanted = loop {
            let at_risk =
                self.checkpoints.0.iter().flat_map(|it| it.pages_at_risk(home, positions.start));
            let wanted: BTreeSet<_> = at_risk.filter(|page| page * PAGE < positions.end).collect();
            let unsaved = wanted.iter().filter(|&&page| live.page_in_ram(page).is_none());
            if self.used() + unsaved.map(|&page| page_bytes(size, page, length)).sum() <= self.limit
            {
                break wanted;
            } else if !self.evict(spared) {
                return Ok(());
            }
        };
        live.pages.resize(length / PAGE, Weak::new());
        for number in wanted {
            let page = match live.page_in_ram(number) {
                Some(page) => page,
                None => {
                    let positions = page_positions(number, length);
                    let fill =
                        |bytes: &mut [u8]| engine.save_kv(&live.sequence, positions.clone(), bytes);
                    Arc::new(Page {
                        kv: self.tally.save(page_bytes(size, number, length), fill)?,
                        positions,
                    })
                }
            };
            live.pages.get_mut(number).into_iter().for_each(|known| *known = Arc::downgrade(&page));
            let is_owner =
                |it: &&mut Checkpoint| it.home == home && it.tokens.len() > positions.start;
            for entry in self
                .checkpoints
                .0
                .iter_mut()
                .filter(is_owner)
                .filter_map(|it| it.pages.get_mut(number))
            {
                entry.get_or_insert_with(|| page.clone());
            }
        }
        Ok(())
    }

    /// Has the disk keep as much of `text` as can be resumed from, and its beginnings that end at `milestones`.
    pub(crate) fn store(&mut self, size: StateSize, text: &[TokenId], milestones: &[usize]) {
        let Some(disk) = &mut self.disk else { return };
        if !size.is_recurrent() {
            return disk.keep(text, Weak::new());
        }
        let last = self.checkpoints.last_within(text).map(|it| it.tokens.len());
        let milestones = milestones.iter().copied().filter(|&end| Some(end) < last);
        for text in last.into_iter().chain(milestones).map(|end| &text[..end]) {
            let checkpoint =
                self.checkpoints.last_within(text).filter(|it| it.tokens.len() == text.len());
            disk.keep(text, checkpoint.map_or_else(Weak::new, |it| Arc::downgrade(&it.recurrent)));
        }
    }

    /// Hands the disk's writer its next file if it is ready for one, or with `patience` once it is. Says
    /// whether there is more to do.
    pub(crate) fn write_some(
        &mut self,
        engine: &mut Engine,
        lives: &[Live],
        patience: bool,
    ) -> Result<bool> {
        let Some(disk) = &mut self.disk else { return Ok(false) };
        let size = engine.state_size();
        disk.write_some(patience, |text, number| {
            if let Some(live) = lives.iter().find(|live| live.tokens().starts_with(text)) {
                let (positions, bytes) =
                    (page_positions(number, text.len()), page_bytes(size, number, text.len()));
                let mut kv = vec![0; bytes.0 as usize];
                engine.save_kv(&live.sequence, positions.clone(), &mut kv)?;
                return Ok(Some((positions.len(), kv)));
            }
            let mut sources = self.checkpoints.0.iter().filter(|it| it.tokens.starts_with(text));
            let page = sources.find_map(|it| it.pages[number].as_ref());
            Ok(page.map(|page| (page.positions.len(), page.kv.bytes.to_vec())))
        })
    }

    fn used(&self) -> Bytes {
        self.tally.total() + token_bytes(self.checkpoints.0.iter().map(|it| it.tokens.len()).sum())
    }

    /// Says whether there was a checkpoint to forget.
    fn evict(&mut self, spared: Option<u64>) -> bool {
        let victim = self.checkpoints.least_useful(self.requests, spared);
        self.checkpoints.remove_where(|it| Some(it.id) == victim);
        victim.is_some()
    }
}

fn token_bytes(count: usize) -> Bytes {
    Bytes((count * size_of::<TokenId>()) as u64)
}

/// Those of the page of this `number`, in a text of this `length`.
fn page_positions(number: usize, length: usize) -> Range<usize> {
    number * PAGE..length.min((number + 1) * PAGE)
}

fn page_bytes(size: StateSize, number: usize, length: usize) -> Bytes {
    size.kv(Tokens(page_positions(number, length).len() as u32))
}
