//! How many experts a GPU holds at a given moment, with the slots that idle buffers lend.

use lodger_model::{Network, Spec};

use crate::{Buffer, Layout, Memory, Placement, Plan, Tokens, Workload, buffers};

impl Plan {
    /// How many routed experts have a slot that is never taken back. The memory lines count these.
    pub fn cached_experts(&self) -> usize {
        self.slot_limits().0
    }

    /// The most routed experts that the GPU may hold, lent slots included.
    pub fn most_experts(&self) -> usize {
        self.slot_limits().1
    }

    /// How many the GPU holds while decoding, with `depth` tokens of the context filled.
    pub fn experts_while_decoding(&self, spec: &Spec, depth: Tokens) -> usize {
        self.experts_during_pass(spec, Tokens(1), depth)
    }

    /// How many it holds while it prefills a whole batch that follows `depth` tokens.
    pub fn experts_during_prefill(&self, spec: &Spec, depth: Tokens) -> usize {
        self.experts_during_pass(spec, self.workload.batch, depth)
    }

    pub(crate) fn experts_during_pass(&self, spec: &Spec, rows: Tokens, depth: Tokens) -> usize {
        let (Layout::Lodger { buffers, .. }, Ok(network)) = (&self.layout, &spec.network) else {
            return 0;
        };
        let (own, most) = self.slot_limits();
        most.min(own + lent_slots(network, &self.workload, buffers, rows, depth))
    }

    fn slot_limits(&self) -> (usize, usize) {
        match self.layout {
            Layout::Lodger {
                placement: Placement::Gpu { cached_experts, most_experts }, ..
            } => (cached_experts, most_experts),
            _ => (0, 0),
        }
    }
}

/// The slots that the GPU's part of `list` lends during a pass of `rows` after `depth` tokens.
pub(super) fn lent_slots(
    network: &Network,
    workload: &Workload,
    list: &[Buffer],
    rows: Tokens,
    depth: Tokens,
) -> usize {
    let (slot, end) = (network.lent_slot_bytes(), Tokens(depth.0.saturating_add(rows.0)));
    let lent_by = |&buffer: &Buffer| {
        let in_use = buffers::in_use(buffer, network, workload, buffers::Demand::alone(rows, end));
        buffers::lendable_slots(buffer.bytes, in_use, slot)
    };
    list.iter().filter(|it| it.memory == Memory::Vram && it.bytes >= slot).map(lent_by).sum()
}
