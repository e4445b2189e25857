//! A sequence that an engine holds now.

use std::sync::{Arc, Weak};

use lodger_gguf::TokenId;

use super::checkpoint::Page;
use crate::Sequence;
use crate::sequence::Claim;

pub(crate) struct Live {
    pub sequence: Sequence,
    /// The reply that has it, or that had it last.
    pub owner: Claim,
    /// The step in which it was last wanted.
    pub used: u64,
    /// What checkpoints know it by.
    pub(super) id: Claim,
    /// Its whole pages that are in RAM already, if a checkpoint still holds them.
    pub(super) pages: Vec<Weak<Page>>,
}

impl Live {
    pub fn new(owner: Claim) -> Self {
        Self {
            sequence: Sequence::default(),
            owner,
            used: 0,
            id: Claim::fresh(),
            pages: Vec::new(),
        }
    }

    pub fn tokens(&self) -> &[TokenId] {
        self.sequence.tokens()
    }

    pub(super) fn page_in_ram(&self, number: usize) -> Option<Arc<Page>> {
        self.pages.get(number)?.upgrade()
    }
}
