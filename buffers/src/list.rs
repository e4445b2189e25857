//! The one sizing function.

use lodger_gguf::Bytes;
use lodger_model::{Network, Weight};

use crate::scratch::{self, words};
use crate::state;
use crate::{Buffer, Memory, RING_SEGMENTS, Role, Workload};

/// A driver rounds an allocation of more than this up to 2 MiB, so such buffers share one.
pub const LARGE_BUFFER: Bytes = Bytes::mib(1);

/// Where the model runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// On the CPU alone.
    Cpu,
    /// On one GPU; the CPU computes the routed experts that the GPU does not hold.
    Gpu {
        /// How many routed experts have a slot that is never taken back, over all layers.
        cached_experts: usize,
        /// The most that the GPU may hold while idle buffers are lent out as further slots.
        most_experts: usize,
    },
}

/// Every buffer that running `network` takes. A buffer that would be empty is left out.
pub fn list(network: &Network, workload: &Workload, placement: Placement) -> Vec<Buffer> {
    use Role::*;

    let mut all = Vec::with_capacity(3 * network.layers.len() + 64);
    let mut add = |memory, role, mut bytes: Bytes| {
        if memory == Memory::Vram && bytes > LARGE_BUFFER {
            bytes = Bytes(bytes.0.div_ceil(Weight::VRAM_ALIGNMENT)) * Weight::VRAM_ALIGNMENT;
        }
        if bytes > Bytes::ZERO {
            all.push(Buffer { role, memory, bytes });
        }
    };
    let home = if placement == Placement::Cpu { Memory::Host } else { Memory::Vram };
    let scratch = |role| match home {
        Memory::Vram => scratch::on_gpu(role, network, workload),
        _ => scratch::on_cpu(role, network, workload),
    };
    let beside_gpu = |role| scratch::beside_gpu(role, network, workload);

    for (role, bytes) in state::list(network, workload) {
        add(home, role, bytes);
    }
    let mixing = [Angles, Residual, Normed, NormedBlocks, Projected, Prepared, Partials, Mixed];
    let routing = [Choices, Places, Members, Groups, Hidden, HiddenBlocks, ExpertOutputs];
    for role in mixing.into_iter().chain(routing).chain([MixedBlocks, Logits]) {
        add(home, role, scratch(role));
    }
    for role in [Streams, Gains, Scores, Picks] {
        add(home, role, scratch(role));
    }

    let draft = workload.draft(network);
    let draft_weights = draft.map_or(Vec::new(), |draft| network.dense_of_draft(draft));
    let (draft_experts, count) =
        (draft.and_then(|draft| draft.layer.experts()), network.geometry.experts.count);
    let in_file = draft_experts.map_or(Bytes::ZERO, |it| it.expert_bytes() * count as u64);

    let Placement::Gpu { cached_experts, .. } = placement else {
        let experts = mapped_experts(network, 0);
        add(home, NgramTaps, scratch(NgramTaps));
        add(Memory::Mapped, Weights, network.weight_bytes.saturating_sub(experts));
        add(Memory::Mapped, DraftWeights, draft_weights.iter().map(Weight::bytes).sum());
        add(Memory::Mapped, Experts, experts + in_file);
        return all;
    };
    add(Memory::Vram, Weights, network.dense_vram_bytes);
    add(Memory::Vram, DraftWeights, draft_weights.iter().map(Weight::vram_bytes).sum());
    // A draft reads few experts, so they take no slot from the layers that every token runs.
    let is_whole = cached_experts >= network.total_experts();
    if let Some(experts) = draft_experts {
        let slots = experts.slot_bytes() * if is_whole { count as u64 } else { 0 };
        add(Memory::Vram, DraftSlots, draft_table_bytes(count) + slots);
    }
    for (slot, count) in slot_pools(network, cached_experts) {
        add(Memory::Vram, Slots(slot), slot * count as u64);
    }
    for role in [SlotTable, Position, Tiles, Tickets, Ngrams, SamplerRules, Shortlist] {
        add(Memory::Vram, role, scratch(role));
    }
    for role in [SlotTable, Position, Angles, Residual, Ngrams, Logits, SamplerRules, Shortlist] {
        add(Memory::Pinned, role, beside_gpu(role));
    }
    if !is_whole {
        for role in [Staging(0), Staging(1)] {
            add(Memory::Vram, role, scratch(role));
        }
        let handoff = [Normed, NormedBlocks, Members, Groups, ExpertOutputs];
        for role in handoff.into_iter().chain((0..RING_SEGMENTS).map(Ring)) {
            add(Memory::Pinned, role, beside_gpu(role));
        }
        for role in [Hidden, HiddenBlocks] {
            add(Memory::Host, role, beside_gpu(role));
        }
    }
    add(Memory::Mapped, Weights, network.embedding.bytes());
    let in_file = if is_whole { Bytes::ZERO } else { in_file };
    add(Memory::Mapped, Experts, mapped_experts(network, cached_experts) + in_file);
    all
}

/// How many of `cached_experts` belong to `layer`: they are spread evenly, early layers first.
pub fn cached_in_layer(network: &Network, cached_experts: usize, layer: usize) -> usize {
    let layers = network.layers.len();
    let share = cached_experts / layers + usize::from(layer < cached_experts % layers);
    share.min(network.geometry.experts.count)
}

/// The start of [`Role::DraftSlots`], which has the address of each of `experts`.
pub fn draft_table_bytes(experts: usize) -> Bytes {
    Bytes(words(experts, 2).0.next_multiple_of(Weight::VRAM_ALIGNMENT))
}

/// Each slot size with its number of slots. Mixed quants give layers different sizes.
fn slot_pools(network: &Network, cached_experts: usize) -> Vec<(Bytes, usize)> {
    let mut pools: Vec<(Bytes, usize)> = Vec::new();
    for (index, &slot) in network.slot_bytes.iter().enumerate() {
        let count = cached_in_layer(network, cached_experts, index);
        match pools.iter_mut().find(|(size, _)| *size == slot) {
            Some((_, slots)) => *slots += count,
            None => pools.push((slot, count)),
        }
    }
    pools
}

fn mapped_experts(network: &Network, cached_experts: usize) -> Bytes {
    let count = network.geometry.experts.count;
    let left = |index| (count - cached_in_layer(network, cached_experts, index)) as u64;
    network.expert_bytes.iter().zip(0..).map(|(&each, index)| each * left(index)).sum()
}
