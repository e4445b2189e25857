//! What a pass says of the experts that it used.

/// What one layer's router chose in a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routing {
    /// The layer.
    pub layer: usize,
    /// The chosen experts' numbers within it, token after token.
    pub experts: Vec<u32>,
}

/// How often tokens used a routed expert, and how often it was cached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::AddAssign)]
pub struct ExpertUse {
    /// Uses in all.
    pub total: u64,
    /// The cache hits, which leave out the experts that prefill staged.
    pub hits: u64,
}

impl ExpertUse {
    /// What falls to some `rows` of a pass that had `all`.
    pub(crate) fn share(self, rows: usize, all: usize) -> Self {
        let [total, hits] =
            [self.total, self.hits].map(|uses| (uses * rows as u64 + all as u64 / 2) / all as u64);
        Self { total, hits }
    }

    /// The share of uses that hit the cache; zero if there were none.
    pub fn hit_rate(self) -> f64 {
        self.hits as f64 / self.total.max(1) as f64
    }
}
