//! Places in conversations that an engine can return to, and which of them matter least.

use std::ops::Range;
use std::sync::Arc;

use lodger_buffers::PAGE;
use lodger_gguf::TokenId;

use super::saved::Saved;
use crate::sequence::Claim;

/// The KV of a run of positions.
pub(super) struct Page {
    pub positions: Range<usize>,
    pub kv: Saved,
}

pub(super) struct Checkpoint {
    pub id: u64,
    /// The nearest checkpoint before it in its conversation.
    pub parent: Option<u64>,
    pub tokens: Vec<TokenId>,
    /// The recurrent state after them.
    pub recurrent: Arc<Saved>,
    /// Their KV. A page is `None` for as long as the engine has its content.
    pub pages: Vec<Option<Arc<Page>>>,
    /// The live sequence that has those.
    pub home: Claim,
    /// The request that last made use of it.
    pub used: u64,
}

impl Checkpoint {
    /// The pages that it would lose if the live sequence `home` kept only `kept` positions.
    pub fn pages_at_risk(&self, home: Claim, kept: usize) -> impl Iterator<Item = usize> {
        let is_at_risk = move |&page: &usize| {
            self.home == home
                && self.pages[page].is_none()
                && self.tokens.len().min((page + 1) * PAGE) > kept
        };
        (kept / PAGE..self.pages.len()).filter(is_at_risk)
    }
}

/// How many tokens two texts start with in common.
pub(crate) fn shared_length(a: &[TokenId], b: &[TokenId]) -> usize {
    let pages = a.chunks_exact(PAGE).zip(b.chunks_exact(PAGE)).take_while(|(a, b)| a == b).count();
    let rest = a[pages * PAGE..].iter().zip(&b[pages * PAGE..]);
    pages * PAGE + rest.take_while(|(a, b)| a == b).count()
}

/// The checkpoints of all conversations. Those with a common beginning form a tree.
#[derive(Default)]
pub(super) struct Checkpoints(pub Vec<Checkpoint>);

impl Checkpoints {
    pub fn get(&self, id: u64) -> Option<&Checkpoint> {
        self.0.iter().find(|it| it.id == id)
    }

    /// The last checkpoint on the way to the end of `tokens`.
    pub fn last_within(&self, tokens: &[TokenId]) -> Option<&Checkpoint> {
        let within = self.0.iter().filter(|it| tokens.starts_with(&it.tokens));
        within.max_by_key(|it| it.tokens.len())
    }

    /// Adds `new`, which may lie between a parent and its children.
    pub fn insert(&mut self, new: Checkpoint) {
        for other in &mut self.0 {
            if other.parent == new.parent && other.tokens.starts_with(&new.tokens) {
                other.parent = Some(new.id);
            }
        }
        self.0.push(new);
    }

    pub fn remove_where(&mut self, unwanted: impl Fn(&Checkpoint) -> bool) {
        while let Some(index) = self.0.iter().position(&unwanted) {
            let gone = self.0.swap_remove(index);
            let orphans = self.0.iter_mut().filter(|it| it.parent == Some(gone.id));
            orphans.for_each(|orphan| orphan.parent = gone.parent);
        }
    }

    /// Notes a use of `id`, and of the first checkpoint of its conversation: new conversations
    /// often share the system prompt.
    pub fn touch(&mut self, id: u64, now: u64) {
        let root = self.get(id).and_then(|it| self.lineage(it).last()).map(|root| root.id);
        let touched = self.0.iter_mut().filter(|it| it.id == id || Some(it.id) == root);
        touched.for_each(|it| it.used = now);
    }

    /// The checkpoint, other than the `spared` one, that saves the least prefill for its age.
    /// So a long conversation loses its older turns first, and outlasts many short ones.
    pub fn least_useful(&self, now: u64, spared: Option<u64>) -> Option<u64> {
        let worth = |it: &Checkpoint| self.saves(it) as f64 / ((now - it.used + 1) as f64).powi(2);
        let candidates = self.0.iter().filter(|it| Some(it.id) != spared);
        let valued = candidates.map(|it| (worth(it), it.id));
        valued.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, id)| id)
    }

    /// The tokens since the checkpoint before; for the last of a branch, those of the whole branch.
    fn saves(&self, checkpoint: &Checkpoint) -> usize {
        let children = |id| self.0.iter().filter(|it| it.parent == Some(id)).count();
        let is_last = children(checkpoint.id) == 0;
        let base = self.lineage(checkpoint).skip(1).find(|it| !is_last || children(it.id) > 1);
        checkpoint.tokens.len() - base.map_or(0, |base| base.tokens.len())
    }

    fn lineage<'a>(&'a self, from: &'a Checkpoint) -> impl Iterator<Item = &'a Checkpoint> {
        std::iter::successors(Some(from), |it| self.get(it.parent?))
    }
}
