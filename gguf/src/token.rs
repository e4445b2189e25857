//! The number of a token.

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// A row of the vocabulary.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
)]
#[serde(transparent)]
pub struct TokenId(pub u32);

impl TokenId {
    /// The row, for indexing a table of tokens, embeddings or logits.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}
