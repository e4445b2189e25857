//! Plans for lodger's own engine: the allocator's list, added up device by device.

mod ladder;
mod lending;
mod pinning;
mod prompt_cache;

use std::ops::RangeInclusive;

use lodger_model::Network;

use crate::ledger::{DRIVER_HOST_BYTES, tokenizer_bytes};
use crate::{
    Buffer, Bytes, Gpu, Host, Layout, Ledger, Memory, Placement, Plan, Role, Tokens, Verdict,
    Workload, buffers,
};

pub(crate) use ladder::{MODEST_BATCH, batches, plans, usual_batch};
pub(crate) use prompt_cache::CHAT_CHECKPOINTS;
pub use prompt_cache::StateSize;

/// The RAM of the program itself: code, stacks, the parsed header and the allocator's slack.
const PROGRAM_BYTES: Bytes = Bytes::mib(48);
/// That has room for one reply. Each further one has a sampler, with lists as long as the vocabulary.
const SAMPLER_BYTES_PER_ENTRY: Bytes = Bytes(24);
/// It has its text too, and so has its sequence.
const TEXT_BYTES_PER_TOKEN: Bytes = Bytes(8);

impl Plan {
    /// Judges running on the CPU alone.
    pub fn on_cpu(network: &Network, host: &Host, workload: Workload) -> Self {
        judge(network, None, host, workload, Placement::Cpu)
    }

    /// Judges running on `gpu` with a number of `experts` there: the least have slots of their
    /// own, and idle buffers lend slots up to the most. Neither counts beyond the model's.
    pub fn on_gpu(
        network: &Network,
        gpu: &Gpu,
        host: &Host,
        workload: Workload,
        experts: RangeInclusive<usize>,
    ) -> Self {
        let most_experts = network.total_experts().min(*experts.end());
        let cached_experts = most_experts.min(*experts.start());
        let placement = Placement::Gpu { cached_experts, most_experts };
        judge(network, Some(gpu), host, workload, placement)
    }
}

fn judge(
    network: &Network,
    gpu: Option<&Gpu>,
    host: &Host,
    workload: Workload,
    placement: Placement,
) -> Plan {
    let buffers = buffers::list(network, &workload, placement);
    let mut on_gpu = gpu.map(|gpu| (Ledger::empty(&gpu.name, gpu.memory), gpu));
    let driver = gpu.map_or(Bytes::ZERO, |_| DRIVER_HOST_BYTES);
    let vocabulary = network.geometry.vocabulary;
    let reply = SAMPLER_BYTES_PER_ENTRY * vocabulary as u64
        + TEXT_BYTES_PER_TOKEN * workload.context.0.into();
    let further_replies = reply * (workload.parallel as u64 - 1);
    let program = PROGRAM_BYTES + tokenizer_bytes(vocabulary) + driver + further_replies;
    let mut in_ram = Ledger { program, compute: program, ..Ledger::empty("RAM", host.memory) };
    in_ram.on_disk = network.ngram_table.as_ref().map_or(Bytes::ZERO, |table| table.weight.bytes());
    for &Buffer { role, memory, bytes } in &buffers {
        let device = match &mut on_gpu {
            Some((sums, _)) if memory == Memory::Vram => sums,
            _ => &mut in_ram,
        };
        match role {
            Role::Weights | Role::DraftWeights | Role::DraftSlots => device.weights += bytes,
            Role::Experts | Role::Slots(_) => device.charge_experts(bytes),
            Role::Kv(_) | Role::Index(_) => device.kv += bytes,
            Role::Recurrent => device.recurrent += bytes,
            _ => device.compute += bytes,
        }
    }
    let all = network.total_experts();
    // What is lent back between prompts counts, if it lasts until the context is full.
    let can_lend = |missing: usize| {
        let idle = on_gpu.as_ref().map_or(Bytes::ZERO, |(sums, _)| sums.compute + sums.recurrent);
        network.lent_slot_bytes() * missing as u64 <= idle
            && lending::lent_slots(network, &workload, &buffers, Tokens(1), workload.context)
                >= missing
    };
    let verdict = match placement {
        Placement::Cpu => Verdict::Cpu,
        Placement::Gpu { cached_experts, most_experts }
            if cached_experts == all || most_experts == all && can_lend(all - cached_experts) =>
        {
            Verdict::Resident
        }
        Placement::Gpu { .. } => Verdict::Offload,
    };
    let layout = Layout::Lodger { placement, buffers };
    let plan = Plan::sum_up(verdict, workload, layout, on_gpu.into_iter().collect(), in_ram);
    Plan { api: gpu.and_then(|gpu| gpu.api), ..plan }
}
