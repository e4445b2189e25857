//! What the model is asked to do, as far as that costs memory.

use lodger_constants::ATTENTION_SPLIT;
use lodger_model::{DraftWeights, KvType, LayerWeights, Network, Tokens};

/// The most rows of a prompt whose logits are computed at once.
pub const LOGIT_ROWS: usize = 8;
/// The most sequences that an engine holds at once.
pub const MOST_SEQUENCES: usize = 32;
/// Sequences take their room in the KV pool in pages of this many positions.
pub const PAGE: usize = ATTENTION_SPLIT;

/// The settings that size the KV cache and the scratch buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// The longest conversation, prompt and reply together.
    pub context: Tokens,
    /// How the KV cache is stored.
    pub kv: KvType,
    /// The most tokens in one pass over a prompt.
    pub batch: Tokens,
    /// The most tokens in a pass that verifies a draft or scores a masked block; zero if none does.
    pub tentative: Tokens,
    /// Whether the model's draft layer is loaded.
    pub draft_layer: bool,
    /// The sequences that are held at once. Each has a recurrent state, and all share one context's KV.
    pub parallel: usize,
}

impl Workload {
    /// One of a single sequence, with no drafts or masked blocks.
    pub const fn causal(context: Tokens, kv: KvType, batch: Tokens) -> Self {
        Self { context, kv, batch, tentative: Tokens(0), draft_layer: false, parallel: 1 }
    }

    /// The positions in the KV pool. Sequences move within it by whole pages.
    pub fn pool(&self) -> usize {
        self.context.get().next_multiple_of(if self.parallel > 1 { PAGE } else { 1 })
    }

    /// The draft layer of `network`, if that is loaded.
    pub fn draft<'a>(&self, network: &'a Network) -> Option<&'a DraftWeights> {
        network.draft.as_ref().ok().filter(|_| self.draft_layer)
    }

    /// The layers of `network` that are loaded: those of the causal pass, and then that one.
    pub fn layers<'a>(
        &self,
        network: &'a Network,
    ) -> impl Iterator<Item = &'a LayerWeights> + Clone + use<'a> {
        network.layers.iter().chain(self.draft(network).map(|draft| &draft.layer))
    }

    /// The most tokens in a pass of any kind.
    pub fn widest_pass(&self) -> Tokens {
        self.batch.max(self.tentative)
    }

    /// The most rows of logits that are computed at once.
    pub fn logit_rows(&self) -> usize {
        self.batch.get().min(LOGIT_ROWS).max(self.tentative.get())
    }
}
