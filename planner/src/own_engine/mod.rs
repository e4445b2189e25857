//! Plans for lodger's own engine: the allocator's list, added up device by device.

mod ladder;
mod lending;
mod pinning;
mod prompt_cache;

use std::ops::RangeInclusive;

use lodger_gguf::Bytes;
use lodger_model::Network;

pub(crate) use ladder::{MODEST_BATCH, batches, plan, usual_batch};
pub(crate) use prompt_cache::CHAT_CHECKPOINTS;
pub use prompt_cache::StateSize;

use crate::ledger::{DRIVER_HOST_BYTES, tokenizer_bytes};
use crate::{
    Buffer, Card, Host, Layout, Ledger, Memory, Placement, Plan, Role, Tokens, Verdict, Workload,
    buffers,
};

/// The RAM of the program itself: code, stacks, the parsed header and the allocator's slack.
const PROGRAM_BYTES: Bytes = Bytes::mib(48);

impl Plan {
    /// Judges running on the CPU alone.
    pub fn on_cpu(network: &Network, host: &Host, workload: Workload) -> Self {
        judge(network, None, host, workload, Placement::Cpu)
    }

    /// Judges running on `card` with a number of `experts` there: the least have slots of their
    /// own, and idle buffers lend slots up to the most. Neither counts beyond the model's.
    pub fn on_card(
        network: &Network,
        card: &Card,
        host: &Host,
        workload: Workload,
        experts: RangeInclusive<usize>,
    ) -> Self {
        let most_experts = network.total_experts().min(*experts.end());
        let cached_experts = most_experts.min(*experts.start());
        let placement = Placement::Card { cached_experts, most_experts };
        judge(network, Some(card), host, workload, placement)
    }
}

fn judge(
    network: &Network,
    card: Option<&Card>,
    host: &Host,
    workload: Workload,
    placement: Placement,
) -> Plan {
    let buffers = buffers::list(network, &workload, placement);
    let mut on_card = card.map(|card| (Ledger::empty(&card.name, card.memory), card));
    let driver = card.map_or(Bytes::ZERO, |_| DRIVER_HOST_BYTES);
    let program = PROGRAM_BYTES + tokenizer_bytes(network.geometry.vocabulary) + driver;
    let mut in_ram = Ledger { program, compute: program, ..Ledger::empty("RAM", host.memory) };
    for &Buffer { role, memory, bytes } in &buffers {
        let device = match &mut on_card {
            Some((sums, _)) if memory == Memory::Card => sums,
            _ => &mut in_ram,
        };
        match role {
            Role::Weights => device.weights += bytes,
            Role::Experts | Role::Slots(_) => device.charge_experts(bytes),
            Role::Kv(_) => device.kv += bytes,
            Role::Recurrent(_) => device.recurrent += bytes,
            _ => device.compute += bytes,
        }
    }
    let all = network.total_experts();
    // What is lent back between prompts counts, if it lasts until the context is full.
    let can_lend = |missing: usize| {
        let scratch = on_card.as_ref().map_or(Bytes::ZERO, |(sums, _)| sums.compute);
        buffers::lent_slot_bytes(network) * missing as u64 <= scratch
            && lending::lent_slots(network, &workload, &buffers, Tokens(1), workload.context)
                >= missing
    };
    let verdict = match placement {
        Placement::Cpu => Verdict::Cpu,
        Placement::Card { cached_experts, most_experts }
            if cached_experts == all || most_experts == all && can_lend(all - cached_experts) =>
        {
            Verdict::Resident
        }
        Placement::Card { .. } => Verdict::Offload,
    };
    let layout = Layout::Lodger { placement, buffers };
    Plan::sum_up(verdict, workload, layout, on_card.into_iter().collect(), in_ram)
}
