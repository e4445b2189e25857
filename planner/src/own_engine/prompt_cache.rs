//! The RAM that keeps conversations, so that they need no second prefill.

use lodger_model::Network;

use crate::buffers::{kv_entry_bytes, recurrent_bytes};
use crate::{Assumption, Bytes, Plan, PlanRequest, Tokens, Verdict, Workload};

/// Enough for a chat whose last turn changes.
pub(crate) const CHAT_CHECKPOINTS: u64 = 4;
/// Enough for the last dozen turns of an agent, beside a few side requests.
const SERVER_CHECKPOINTS: u64 = 32;
/// A server can park this many conversations that fill the context.
const SERVER_CONTEXTS: u64 = 2;

/// What a server needs to take bodies of 32 MiB. With less, its limits shrink in proportion.
const REQUEST_BYTES: Bytes = Bytes::mib(240);
/// Less would not take an agent's first request.
const LEAST_REQUEST_BYTES: Bytes = Bytes::mib(30);

/// What a copy of a conversation's state takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateSize {
    /// The recurrent state of all layers, however long the conversation is.
    pub recurrent: Bytes,
    /// The KV of all layers, for each token.
    pub kv_per_token: Bytes,
    /// The tokens of an indexer's pool, and the keys of all layers for each.
    index: (usize, Bytes),
}

impl StateSize {
    /// The sizes for a model that runs this `workload`.
    pub fn of(network: &Network, workload: &Workload) -> Self {
        let (layers, indexer) = (workload.layers(network), network.geometry.attention.indexer);
        let attending = layers.filter_map(|layer| layer.attention()).count() as u64;
        Self {
            recurrent: recurrent_bytes(network, workload),
            kv_per_token: kv_entry_bytes(&network.geometry, workload) * attending,
            index: indexer
                .map_or((1, Bytes::ZERO), |it| (it.pool(), it.key_bytes(workload.kv) * attending)),
        }
    }

    /// Whether the model has a state that cannot be rewound.
    pub fn is_recurrent(self) -> bool {
        self.recurrent > Bytes::ZERO
    }

    /// The KV of this many `tokens`.
    pub fn kv(self, tokens: Tokens) -> Bytes {
        let (pool, keys) = self.index;
        self.kv_per_token * tokens.0.into() + keys * tokens.get().div_ceil(pool) as u64
    }
}

impl Plan {
    /// The most RAM that conversations may be kept in.
    pub fn prompt_cache(&self) -> Bytes {
        self.host.conversations
    }

    /// Adds the RAM for requests that a server cannot do without, and judges again.
    #[must_use]
    pub fn with_least_requests(mut self, request: &PlanRequest) -> Self {
        if request.serving {
            self.host.requests = LEAST_REQUEST_BYTES;
            self.host.compute += LEAST_REQUEST_BYTES;
            self.host.add_up();
            if !self.host.fits() {
                self.verdict = Verdict::TooBig;
            }
        }
        self
    }

    /// Sets spare RAM aside for conversations and a server's requests, and says how much they would
    /// take of plenty.
    pub(super) fn keep_conversations(&mut self, network: &Network, request: &PlanRequest) -> Bytes {
        // The least for requests has been counted, and is part of their half.
        let least = self.host.requests;
        let (size, spare) = (StateSize::of(network, &self.workload), self.host.spare() + least);
        let (usual, reason) = if request.serving {
            let parked = size.kv(self.workload.context) * SERVER_CONTEXTS;
            (parked + size.recurrent * SERVER_CHECKPOINTS, "room to park whole conversations")
        } else {
            (size.recurrent * CHAT_CHECKPOINTS, "a few checkpoints of one conversation")
        };
        let for_requests = if request.serving { REQUEST_BYTES } else { Bytes::ZERO };
        let half = Bytes(spare.0 / 2);
        let requests = for_requests.min(half).max(least);
        let room = spare.saturating_sub(requests);
        let (bytes, reason) = match request.cache_ram {
            Some(limit) if limit <= room => (limit, None),
            Some(_) => (room, Some("all the RAM that is spare")),
            None if usual > half.min(room) => (half.min(room), Some("half of the spare RAM")),
            None => (usual, Some(reason).filter(|_| usual > Bytes::ZERO)),
        };
        if self.fits() {
            self.assumptions.extend(reason.map(|why| Assumption::new("--cache-ram", bytes, why)));
            (self.host.conversations, self.host.requests) = (bytes, requests);
            self.host.compute += bytes + requests.saturating_sub(least);
            self.host.add_up();
        }
        request.cache_ram.unwrap_or(usual) + for_requests.saturating_sub(least)
    }
}
