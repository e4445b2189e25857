//! Unfilled KV, idle recurrent states and idle scratch, lent out as expert slots between passes.

use lodger_constants::EXACT_ROWS;
use lodger_gguf::Bytes;
use lodger_model::{Network, Tokens, Weight};

use crate::{Buffer, PARTIAL_ROWS, Role, Workload, kv_entry_bytes, scratch, state};

/// What a pass needs of the buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    /// Its tokens.
    pub rows: Tokens,
    /// Where the last sequence in the KV pool ends, once the pass is over.
    pub end: Tokens,
    /// How many of the first recurrent states are in use.
    pub states: usize,
}

impl Demand {
    /// That of a pass of a lone sequence.
    pub const fn alone(rows: Tokens, end: Tokens) -> Self {
        Self { rows, end, states: 1 }
    }
}

/// How much of the start of `buffer`, on the GPU, a pass with this `demand` can touch. The rest may
/// be lent out as expert slots until the next pass. What a draft needs is never lent, lest experts
/// come and go with every round.
pub fn in_use(buffer: Buffer, network: &Network, workload: &Workload, demand: Demand) -> Bytes {
    let Demand { rows, end, states } = demand;
    let widest = rows.max(workload.tentative);
    let end = Tokens(end.0.saturating_add(widest.0 - rows.0).min(workload.pool() as u32));
    match buffer.role {
        Role::Kv(_) => kv_entry_bytes(&network.geometry, workload) * end.0.into(),
        Role::Index(_) => state::index_bytes(&network.geometry, workload, end.get()),
        Role::Partials if widest.get() <= EXACT_ROWS => {
            let splits =
                widest.get().min(PARTIAL_ROWS) * scratch::short_pass_splits(end, workload.context);
            scratch::partials(network.geometry.attention, splits)
        }
        Role::Recurrent => state::recurrent_bytes(network, workload) * states as u64,
        Role::Weights | Role::DiffusionWeights(_) | Role::Slots(_) => buffer.bytes,
        Role::Record(_) | Role::DraftWeights | Role::DraftSlots => buffer.bytes,
        role => scratch::on_gpu(role, network, &Workload { batch: rows, ..*workload }),
    }
}

/// Where the slots lent by a buffer of `bytes` end. They are counted from there downwards.
pub fn lending_end(bytes: Bytes) -> Bytes {
    Bytes(bytes.0 / Weight::VRAM_ALIGNMENT) * Weight::VRAM_ALIGNMENT
}

/// How many slots of `slot` bytes a buffer of `bytes` can lend while `in_use` of it is needed.
pub fn lendable_slots(bytes: Bytes, in_use: Bytes, slot: Bytes) -> usize {
    (lending_end(bytes).saturating_sub(in_use).0 / slot.0) as usize
}
