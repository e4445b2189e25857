//! One timeline of tokens.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lodger_gguf::TokenId;
use lodger_model::Tokens;

/// The tokens that have been run, and a claim on the state that they left in an engine: the KV
/// cache and the recurrent state.
///
/// A plan has room for a few such states, whose KV together fills at most its context. An empty sequence
/// takes one with its first pass. If there is no room, the one that was used longest ago gets
/// [an error](crate::Error::StateLost) until it is rewound to its start.
#[derive(Debug, Default)]
pub struct Sequence {
    /// Those that the state covers, and then those of a pass that has not been committed.
    pub(crate) tokens: Vec<TokenId>,
    pub(crate) position: usize,
    pub(crate) claim: Option<Claim>,
}

impl Sequence {
    /// The tokens that the state covers.
    pub fn tokens(&self) -> &[TokenId] {
        &self.tokens[..self.position]
    }

    /// How many those are, and so where the next one goes.
    pub fn position(&self) -> Tokens {
        Tokens(self.position as u32)
    }
}

/// The right to use something, which holds for as long as the owner has the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Claim(u64);

impl Claim {
    /// One that is unlike any other in the process.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}
