//! Chooses the batch, and how many experts get slots of their own.
//!
//! Plans stand on one ladder, and the highest that fits is taken, so that more memory can only
//! help. First comes the one with a slot for every expert; then the others, from the largest batch down.

use std::iter;

use lodger_model::{Network, Spec};

use super::lending::lent_slots;
use crate::{
    Api, Bytes, Gpu, Host, Machine, Memory, Placement, Plan, PlanRequest, Site, Tokens, Workload,
    buffers,
};

/// Each pass brings the experts in RAM across PCIe anew, and each expert sees only a few of
/// its tokens.
pub(super) const GPU_BATCH: Tokens = Tokens(4096);
/// All that the CPU gains from, and the least at which a plan gets slots of its own.
pub(crate) const MODEST_BATCH: Tokens = Tokens(512);
/// Those to fall back on. Any smaller would make prompts crawl.
const SMALLER_BATCHES: [u32; 7] = [2048, 1024, 512, 256, 128, 64, 32];

/// The batch when memory is no object.
pub(crate) fn usual_batch(spec: &Spec, machine: &Machine) -> Tokens {
    if machine.gpu().is_some() && spec.has_experts() { GPU_BATCH } else { MODEST_BATCH }
}

/// The batches to try, from the `usual` one down.
pub(crate) fn batches(request: &PlanRequest, usual: Tokens) -> impl Iterator<Item = Tokens> {
    let smaller = SMALLER_BATCHES.map(Tokens).into_iter();
    iter::once(usual).chain(smaller.filter(move |&batch| request.batch.is_none() && batch < usual))
}

/// A plan for each GPU that the engine can use, the roomiest first; or else one for the CPU.
pub(crate) fn plans(
    network: &Network,
    machine: &Machine,
    request: &PlanRequest,
    usual: Workload,
) -> Vec<Plan> {
    let first = machine.gpu();
    let is_alike =
        |gpu: &Gpu| first.is_some_and(|it| it.name == gpu.name && it.memory == gpu.memory);
    let others = machine.gpus.iter().filter(|gpu| gpu.suits_lodger() && !is_alike(gpu));
    let gpus = iter::once(first).chain(others.map(Some));
    gpus.map(|gpu| plan(network, gpu, &machine.host, request, usual)).collect()
}

/// The highest plan that fits, or else the one that best shows what is missing.
fn plan(
    network: &Network,
    gpu: Option<&Gpu>,
    host: &Host,
    request: &PlanRequest,
    usual: Workload,
) -> Plan {
    let workloads: Vec<_> =
        batches(request, usual.batch).map(|batch| Workload { batch, ..usual }).collect();
    let modest =
        Workload { batch: request.batch.unwrap_or(MODEST_BATCH).min(usual.batch), ..usual };

    let Some(gpu) = gpu else {
        let on_cpu = |workload| Plan::on_cpu(network, host, workload).with_least_requests(request);
        let best = workloads.into_iter().map(on_cpu).find(Plan::fits);
        return best.unwrap_or_else(|| on_cpu(modest));
    };
    let all = network.total_experts();
    let most = request.cached_experts.unwrap_or(all).min(all);
    // Where VRAM is RAM, an expert that is left off it saves none, so only the GPU's limit is a
    // reason to. CUDA has no such limit.
    let is_within_limit = || {
        gpu.api == Some(Api::Cuda)
            || Plan::on_gpu(network, gpu, host, usual, most..=most).gpus[0].fits()
    };
    let least = if gpu.site == Site::Unified && is_within_limit() { most } else { 0 };
    let ladder = Ladder { network, gpu, host, request, workloads, modest, least, most };

    let mut misfit = None;
    for plan in ladder.resident().chain(ladder.offloading()) {
        if plan.fits() {
            return plan;
        }
        let (gpu, ram) = (&plan.gpus[0], &plan.host);
        if gpu.fits() && plan.workload.batch <= modest.batch {
            // No lower rung can spare more RAM than this.
            let is_hopeless = ram.shortfall() > ram.scratch() + gpu.scratch() + gpu.spare();
            misfit.get_or_insert(plan);
            if is_hopeless {
                break;
            }
        }
    }
    misfit.unwrap_or_else(|| ladder.rung(modest, least))
}

struct Ladder<'a> {
    network: &'a Network,
    gpu: &'a Gpu,
    host: &'a Host,
    request: &'a PlanRequest,
    /// One for each batch to try, the largest first.
    workloads: Vec<Workload>,
    /// The one with [`MODEST_BATCH`], or with the batch that was asked for.
    modest: Workload,
    /// The fewest experts that may have slots of their own.
    least: usize,
    /// The most experts that the GPU may hold.
    most: usize,
}

impl Ladder<'_> {
    fn rung(&self, workload: Workload, own_slots: usize) -> Plan {
        Plan::on_gpu(self.network, self.gpu, self.host, workload, own_slots..=self.most)
            .with_least_requests(self.request)
    }

    /// The plans that give every expert a slot of its own. They need no staging, so they can fit where a plan with
    /// fewer experts would not.
    fn resident(&self) -> impl Iterator<Item = Plan> {
        let Network { weight_bytes, embedding, .. } = self.network;
        let may_fit = *weight_bytes <= self.gpu.memory.usable() + embedding.bytes();
        let is_possible = may_fit && self.most == self.network.total_experts();
        // Rather than cut the batch, give up slots: its scratch is lent back for decode.
        let batches = if self.least < self.most { 1 } else { usize::MAX };
        let workloads = self.workloads.iter().take(batches).filter(move |_| is_possible);
        workloads.map(|&workload| self.rung(workload, self.most))
    }

    /// The plans that leave experts in RAM, each with as many slots as the GPU has room for.
    ///
    /// A smaller batch turns lent slots into slots of their own, which spares RAM. It gets no more
    /// than that, though lending wastes a little room, lest it decode faster than the rung above.
    /// Lest it prefill faster, half the batch still streams three quarters as many experts, and below
    /// the modest batch it gets none.
    fn offloading(&self) -> impl Iterator<Item = Plan> {
        let all = self.network.total_experts();
        let most = self.most.min(all.saturating_sub(1));
        let bare = Placement::Gpu { cached_experts: 0, most_experts: self.most };
        let workloads = self.workloads.iter().filter(move |_| self.least <= most && all > 0);
        workloads.scan((usize::MAX, 0_usize), move |(held_above, streamed_above), &workload| {
            let list = buffers::list(self.network, &workload, bare);
            let taken = list.iter().filter(|it| it.memory == Memory::Vram).map(|it| it.bytes).sum();
            let room = self.gpu.memory.usable().saturating_sub(taken);
            let [lent, lent_during_prefill] = [Tokens(1), workload.batch]
                .map(|rows| lent_slots(self.network, &workload, &list, rows, Tokens(0)));
            let streamed = (*streamed_above * 3).div_ceil(4);
            let limits = [
                if workload.batch < self.modest.batch { 0 } else { most },
                held_above.saturating_sub(lent),
                if streamed > 0 { all.saturating_sub(streamed + lent_during_prefill) } else { all },
            ];
            let wanted = limits.into_iter().fold(all, usize::min);
            let own_slots = self.slots_within(room).min(wanted).max(self.least);
            *held_above = own_slots + lent;
            *streamed_above = all.saturating_sub(own_slots + lent_during_prefill);
            Some(self.rung(workload, own_slots))
        })
    }

    /// How many slots `room` holds. They are dealt out to the layers in rounds.
    fn slots_within(&self, room: Bytes) -> usize {
        let sizes = &self.network.slot_bytes;
        let Bytes(round) = sizes.iter().copied().sum();
        let last_round = sizes.iter().scan(room.0 % round, |left, size| {
            *left = left.checked_sub(size.0)?;
            Some(())
        });
        (room.0 / round) as usize * sizes.len() + last_round.count()
    }
}
