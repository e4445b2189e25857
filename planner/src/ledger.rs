//! What a plan puts on one device.

use serde::Serialize;

use crate::{Budget, Bytes};

/// A tokenizer's RAM for each entry of the vocabulary, merges included.
const TOKENIZER_BYTES_PER_ENTRY: Bytes = Bytes(200);
/// The RAM that a GPU's driver takes inside the process. An allowance, not a measurement.
pub(crate) const DRIVER_HOST_BYTES: Bytes = Bytes::mib(320);

/// One device's sums. `weights + kv + recurrent + compute + extras == total`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Ledger {
    /// The device's name.
    pub name: String,
    /// What the plan may fill.
    pub usable: Bytes,
    /// All weights held here, routed experts included.
    pub weights: Bytes,
    /// The KV cache, at the full context.
    pub kv: Bytes,
    /// The recurrent state.
    pub recurrent: Bytes,
    /// Scratch buffers and, for lodger's engine, the program and its conversations.
    pub compute: Bytes,
    /// What lies outside the engine's own accounts.
    pub extras: Extras,
    /// All that the plan puts here.
    pub total: Bytes,
    /// The part of `weights` that is routed experts.
    pub experts: Bytes,
    /// The experts that are pinned in RAM, for a GPU to fetch by itself.
    pub pinned_experts: Bytes,
    /// The part of `compute` that is pinned experts which the GPU holds too. It is taken only if spare.
    pub pinned_copies: Bytes,
    /// The part of `compute` that is the program and its tokenizer.
    pub program: Bytes,
    /// The part of `compute` that keeps conversations, so that they need no second prefill.
    pub conversations: Bytes,
    /// The part of `compute` that a server's requests and replies may take.
    pub requests: Bytes,
    /// A table whose rows are read from the file as they are needed. It is no part of `total`.
    pub on_disk: Bytes,
    /// How `usable` comes about.
    #[serde(flatten)]
    pub budget: Budget,
}

/// Memory that a plan needs, and that the engine's own breakdown does not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Extras {
    /// What llama.cpp needs only on a real GPU: its pool, uploads, and KV expanded to f16.
    #[serde(rename = "card_only")]
    pub gpu_only: Bytes,
    /// Its cache of experts that live in RAM.
    pub expert_cache: Bytes,
    /// A projector's weights and scratch.
    pub projector: Bytes,
    /// llama-server itself.
    pub server: Bytes,
    /// Its conversations that have lost their slot.
    pub prompt_cache: Bytes,
    /// Its copies of each slot's state.
    pub checkpoints: Bytes,
    /// In RAM, all that a GPU with unified memory holds.
    pub shared: Bytes,
}

impl Extras {
    /// All of them.
    pub fn total(&self) -> Bytes {
        let on_gpus = self.gpu_only + self.expert_cache + self.projector;
        on_gpus + self.server + self.prompt_cache + self.checkpoints + self.shared
    }
}

impl Ledger {
    /// The weights other than routed experts.
    pub fn dense(&self) -> Bytes {
        self.weights.saturating_sub(self.experts)
    }

    /// The buffers that passes work in, and the small weights of masked-block passes.
    pub fn scratch(&self) -> Bytes {
        let others = self.program + self.conversations + self.requests + self.pinned_copies;
        self.compute.saturating_sub(others)
    }

    /// The usable memory that the plan leaves empty.
    pub fn spare(&self) -> Bytes {
        self.usable.saturating_sub(self.total)
    }

    /// How much more memory the device would need; zero if the plan fits it.
    pub fn shortfall(&self) -> Bytes {
        (self.total + self.budget.taken()).saturating_sub(self.budget.capacity)
    }

    /// Whether the plan stays within the device's budget.
    pub fn fits(&self) -> bool {
        self.total <= self.usable
    }

    /// A device with nothing on it.
    pub fn empty(name: &str, budget: Budget) -> Self {
        Self { name: name.to_owned(), usable: budget.usable(), budget, ..Self::default() }
    }

    pub(crate) fn charge_experts(&mut self, bytes: Bytes) {
        self.weights += bytes;
        self.experts += bytes;
    }

    /// Sets `total` from the parts.
    pub fn add_up(&mut self) {
        self.total = self.weights + self.kv + self.recurrent + self.compute + self.extras.total();
    }
}

pub(crate) fn tokenizer_bytes(vocabulary: usize) -> Bytes {
    TOKENIZER_BYTES_PER_ENTRY * vocabulary as u64
}
