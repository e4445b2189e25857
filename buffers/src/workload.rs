//! What the model is asked to do, as far as that costs memory.

use lodger_model::{KvType, Tokens};

/// The most rows of a prompt whose logits are computed at once.
pub const LOGIT_ROWS: usize = 8;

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
}

impl Workload {
    /// The most tokens in a pass of any kind.
    pub fn widest_pass(&self) -> Tokens {
        self.batch.max(self.tentative)
    }

    /// The most rows of logits that are computed at once.
    pub fn logit_rows(&self) -> usize {
        self.batch.get().min(LOGIT_ROWS).max(self.tentative.get())
    }
}
