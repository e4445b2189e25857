//! What is left to do with the last pass.

use std::ops::Range;

use arrayvec::ArrayVec;
use lodger_buffers::MOST_SEQUENCES;
use lodger_gguf::TokenId;

use crate::device::Batch;
use crate::sequence::Claim;

/// The pass whose logits can still be read.
#[derive(Default)]
pub(super) struct LastPass {
    /// The batches that may yet be committed, and whose they are.
    pub open: ArrayVec<(Option<Claim>, Batch), MOST_SEQUENCES>,
    /// Whether it was the draft layer's.
    pub is_draft: bool,
    /// The runs of rows that may be scored.
    pub scored: ArrayVec<Range<usize>, MOST_SEQUENCES>,
    /// The first rows, which the residual lacks.
    pub retired: usize,
    /// The rows whose logits the device holds, as yet untouched.
    pub unused: Range<usize>,
    /// The row that the device's logits start with.
    pub first_logit_row: usize,
}

/// The rows of the last pass that the draft layer has yet to see. It would overwrite their residual, so it
/// waits until their logits are no longer wanted.
#[derive(Default)]
pub(super) struct Backlog {
    /// In the order of their rows, so that none overwrites a later one.
    pub batches: Vec<Batch>,
    /// Each row's.
    pub tokens: Vec<TokenId>,
}

impl Backlog {
    pub fn note(&mut self, batch: Batch, tokens: &[TokenId]) {
        self.batches.insert(self.batches.partition_point(|it| it.first < batch.first), batch);
        self.tokens.resize(self.tokens.len().max(batch.rows().end), TokenId(0));
        self.tokens[batch.rows()].copy_from_slice(tokens);
    }
}
