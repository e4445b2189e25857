//! The one sizing function. A plan adds up this list, and the runtime allocates it.

mod lending;
mod role;
mod scratch;
mod streaming;

use lodger_gguf::Bytes;
use lodger_model::{Experts, Geometry, Mixer, Network, Weight};

pub use lending::{in_use, lendable_slots, lending_end, lent_slot_bytes};
pub use role::{Buffer, Memory, Role};
pub use scratch::{
    ATTENTION_SPLIT, BLOCK_BYTES, BLOCK_VALUES, BUSY_ROWS, EXACT_ROWS, GROUPS_HEADER, LOGIT_ROWS,
    PARTIAL_ROWS, SHORTLIST, SHORTLIST_SPAN, TILE_TOKENS, most_tiles, padded, short_pass_splits,
};
pub(crate) use streaming::CROWDED_TOKENS;
pub use streaming::{RING_SEGMENTS, SEGMENT_EXPERTS, Streaming, THIN_TOKENS};

use self::scratch::words;
use crate::workload::Workload;

/// Every matrix on the card starts on a multiple of this.
const CARD_ALIGNMENT: u64 = 256;
/// A driver rounds an allocation of more than this up to 2 MiB, so such buffers share one.
pub const LARGE_BUFFER: Bytes = Bytes::mib(1);

/// Where the model runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// On the CPU alone.
    Cpu,
    /// On one card; the CPU computes the routed experts that the card does not hold.
    Card {
        /// How many routed experts have a slot that is never taken back, over all layers.
        cached_experts: usize,
        /// The most that the card may hold while idle buffers are lent out as further slots.
        most_experts: usize,
    },
}

/// Every buffer that running `network` takes. A buffer that would be empty is left out.
pub fn list(network: &Network, workload: &Workload, placement: Placement) -> Vec<Buffer> {
    use Role::*;

    let mut all = Vec::new();
    let mut add = |memory, role, mut bytes: Bytes| {
        if memory == Memory::Card && bytes > LARGE_BUFFER {
            bytes = Bytes(bytes.0.div_ceil(CARD_ALIGNMENT)) * CARD_ALIGNMENT;
        }
        if bytes > Bytes::ZERO {
            all.push(Buffer { role, memory, bytes });
        }
    };
    let home = if placement == Placement::Cpu { Memory::Host } else { Memory::Card };
    let scratch = |role| match home {
        Memory::Card => scratch::on_card(role, network, workload),
        _ => scratch::on_cpu(role, network, workload),
    };
    let beside_card = |role| scratch::beside_card(role, network, workload);

    for (role, bytes) in state(network, workload) {
        add(home, role, bytes);
    }
    let mixing = [Angles, Residual, Normed, NormedBlocks, Projected, Prepared, Partials, Mixed];
    let routing = [Choices, Places, Members, Groups, Hidden, HiddenBlocks, ExpertOutputs];
    for role in mixing.into_iter().chain(routing).chain([MixedBlocks, Logits]) {
        add(home, role, scratch(role));
    }

    let Placement::Card { cached_experts, .. } = placement else {
        let experts = mapped_experts(network, 0);
        add(Memory::Mapped, Weights, network.weight_bytes.saturating_sub(experts));
        add(Memory::Mapped, Experts, experts);
        return all;
    };
    add(Memory::Card, Weights, network.dense().iter().map(card_bytes).sum());
    for (slot, count) in slot_pools(network, cached_experts) {
        add(Memory::Card, Slots(slot), slot * count as u64);
    }
    for role in [SlotTable, Position, Tiles, Tickets, PickRules, Shortlist] {
        add(Memory::Card, role, scratch(role));
    }
    for role in [SlotTable, Position, Angles, Residual, Logits, PickRules, Shortlist] {
        add(Memory::Pinned, role, beside_card(role));
    }
    if cached_experts < network.total_experts() {
        for role in [Staging(0), Staging(1)] {
            add(Memory::Card, role, scratch(role));
        }
        let handoff = [Normed, NormedBlocks, Members, Groups, ExpertOutputs];
        for role in handoff.into_iter().chain((0..RING_SEGMENTS).map(Ring)) {
            add(Memory::Pinned, role, beside_card(role));
        }
        for role in [Hidden, HiddenBlocks] {
            add(Memory::Host, role, beside_card(role));
        }
    }
    add(Memory::Mapped, Weights, network.embedding.bytes());
    add(Memory::Mapped, Experts, mapped_experts(network, cached_experts));
    all
}

/// How many of `cached_experts` belong to `layer`: they are spread evenly, early layers first.
pub fn cached_in_layer(network: &Network, cached_experts: usize, layer: usize) -> usize {
    let layers = network.layers.len();
    let share = cached_experts / layers + usize::from(layer < cached_experts % layers);
    share.min(network.geometry.experts.count)
}

/// The room that a matrix takes on the card.
pub fn card_bytes(weight: &Weight) -> Bytes {
    Bytes(weight.bytes().0.div_ceil(CARD_ALIGNMENT)) * CARD_ALIGNMENT
}

/// The size of a slot for one of `experts`: its gate, up and down matrices, one after another.
pub fn slot_bytes(experts: &Experts) -> Bytes {
    experts.routed.parts().iter().map(|stack| card_bytes(&stack.matrix)).sum()
}

/// What one of `experts` takes in the file.
pub(crate) fn expert_bytes(experts: &Experts) -> Bytes {
    experts.routed.parts().iter().map(|stack| stack.matrix.bytes()).sum()
}

/// The KV that one position takes in one attention layer.
pub fn kv_entry_bytes(geometry: &Geometry, workload: &Workload) -> Bytes {
    let head = workload.kv.format().row_bytes(geometry.attention.head_width);
    Bytes(head as u64) * (2 * geometry.attention.kv_heads) as u64
}

/// The state matrices and the convolution history of one recurrent layer.
pub fn recurrent_bytes(geometry: &Geometry) -> Bytes {
    let delta_net = &geometry.delta_net;
    words(delta_net.output_width(), delta_net.head_width)
        + words(delta_net.channels(), delta_net.taps.saturating_sub(1))
}

/// Each slot size with its number of slots. Mixed quants give layers different sizes.
fn slot_pools(network: &Network, cached_experts: usize) -> Vec<(Bytes, usize)> {
    let mut pools: Vec<(Bytes, usize)> = Vec::new();
    for (index, layer) in network.layers.iter().enumerate() {
        let (slot, count) =
            (slot_bytes(&layer.experts), cached_in_layer(network, cached_experts, index));
        match pools.iter_mut().find(|(size, _)| *size == slot) {
            Some((_, slots)) => *slots += count,
            None => pools.push((slot, count)),
        }
    }
    pools
}

fn mapped_experts(network: &Network, cached_experts: usize) -> Bytes {
    let layers = network.layers.iter().enumerate();
    layers
        .map(|(index, layer)| {
            expert_bytes(&layer.experts)
                * (network.geometry.experts.count - cached_in_layer(network, cached_experts, index))
                    as u64
        })
        .sum()
}

/// What each layer remembers between passes.
fn state(network: &Network, workload: &Workload) -> Vec<(Role, Bytes)> {
    let delta_net = &network.geometry.delta_net;
    let kv = kv_entry_bytes(&network.geometry, workload) * workload.context.0.into();
    let recurrent = recurrent_bytes(&network.geometry);
    let record = words(workload.tentative.get(), delta_net.projected_width());
    let may_preview = network.geometry.preview.is_some() && workload.tentative.0 > 0;
    let preview = words(may_preview.into(), delta_net.preview_values().into_iter().sum());

    let mut all = Vec::new();
    for (index, layer) in network.layers.iter().enumerate() {
        match layer.mixer {
            Mixer::Attention(_) => all.push((Role::Kv(index), kv)),
            Mixer::DeltaNet(_) => {
                all.extend([(Role::Recurrent(index), recurrent), (Role::Record(index), record)]);
                all.push((Role::PreviewWeights(index), preview));
            }
        }
    }
    all
}
