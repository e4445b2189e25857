//! A mixture of experts, shared out between the card, the link and the CPU.
//!
//! The card sorts the choices so that the misses come first. Each choice has its own row of
//! results, so the CPU's arrive in one copy and the final sum does not know who computed what.

use lodger_planner::buffers::{GROUPS_HEADER, Streaming, THIN_TOKENS};

use super::handoff::{Bounds, Kind};
use super::launchers::{Choose, Combine, Route, THREADS, WARPS};
use super::memory::Address;
use super::{Cuda, feed_forward};
use crate::{Error, ExpertUse, Stage};

/// The launch that makes each row's choices.
pub(super) fn choose(cuda: &Cuda, layer: usize) -> Choose {
    let (buffers, mixture) = (&cuda.buffers, cuda.model.mixture(layer));
    let [score_width, rows, experts, used] =
        [mixture.score_width(), cuda.rows, mixture.experts, mixture.used].map(|size| size as u32);
    Choose { scores: buffers.projected, score_width, rows, experts, used, choices: buffers.choices }
}

pub(super) fn route(cuda: &Cuda, layer: usize) -> Result<(), Error> {
    let (buffers, choose) = (&cuda.buffers, choose(cuda, layer));
    let Choose { scores, score_width, rows, experts, used, choices } = choose;
    if cuda.rows > WARPS {
        cuda.queue.launch(choose, [cuda.rows.div_ceil(WARPS), 1, 1])?;
    }
    let route = Route {
        scores,
        score_width,
        rows,
        experts,
        used,
        choices,
        slots: cuda.cache.table(layer),
        staged_from: if streaming(cuda) == Streaming::Ahead { 0 } else { THIN_TOKENS as u32 + 1 },
        staging: staging(cuda, layer),
        slot_bytes: cuda.cache.slot_bytes(layer) as u32,
        places: buffers.places,
        members: buffers.members,
        bounds: buffers.groups,
        groups: buffers.groups.after::<Bounds>(GROUPS_HEADER),
        tiles: buffers.tiles,
    };
    cuda.queue.launch(route, [1, 1, 1])
}

/// The card's share is queued before the host waits for the router's verdict, so all work at once.
pub(super) fn run(cuda: &mut Cuda, layer: usize) -> Result<ExpertUse, Error> {
    let total = (cuda.rows * cuda.model.sizes().experts.used) as u64;
    if cuda.cache.holds_all() {
        feed_forward::run_held(cuda, layer)?;
        return Ok(ExpertUse { total, on_card: total });
    }
    let (streaming, staging) = (streaming(cuda), staging(cuda, layer));
    cuda.queue.aside(|| cuda.handoff.request(&cuda.buffers, layer, cuda.rows, streaming))?;
    feed_forward::run_held(cuda, layer)?;

    cuda.queue.enter(Stage::Misses)?;
    cuda.cache.send_promotions()?;
    if streaming == Streaming::Ahead {
        // The card is still at the layer before, whose experts lie in the other buffer.
        let uncached: Vec<_> = cuda.cache.uncached(layer).collect();
        cuda.cache.stage(layer, uncached, staging)?;
    }
    let sorted = cuda.handoff.sorted()?;
    cuda.cache.observe(layer, sorted.groups);
    if streaming == Streaming::OnDemand {
        let busy = sorted.of(Kind::Staged).iter().map(|group| group.expert as usize);
        cuda.cache.stage(layer, busy, staging)?;
    }
    let on_card = sorted.count(Kind::Cached).choices.into();
    let staged_tiles = sorted.count(Kind::Staged).tiles as usize;
    if staged_tiles > 0 {
        cuda.queue.enter(Stage::Experts)?;
        feed_forward::run_staged(cuda, layer, staged_tiles)?;
        cuda.queue.enter(Stage::Misses)?;
    }
    cuda.handoff.compute_misses(layer, cuda.rows, cuda.buffers.expert_outputs)?;
    Ok(ExpertUse { total, on_card })
}

pub(super) fn add(cuda: &Cuda, layer: usize) -> Result<(), Error> {
    let (buffers, mixture) = (&cuda.buffers, cuda.model.mixture(layer));
    let given = |present: bool, address| if present { address } else { Address::NULL };
    let routed_values = cuda.rows * mixture.used * mixture.width;
    let combine = Combine {
        choices: buffers.choices,
        places: buffers.places,
        used: mixture.used as u32,
        results: buffers.expert_outputs,
        shared_results: given(mixture.shared, buffers.expert_outputs.after::<f32>(routed_values)),
        shared_gates: given(mixture.shared_gate, buffers.projected.after::<f32>(mixture.experts)),
        score_width: mixture.score_width() as u32,
        width: mixture.width as u32,
        scale: mixture.scale,
        residual: buffers.residual,
    };
    cuda.queue.launch(combine, [cuda.rows, mixture.width.div_ceil(THREADS), 1])
}

fn streaming(cuda: &Cuda) -> Streaming {
    Streaming::of(cuda.model.sizes().experts, cuda.rows)
}

/// A copy that waits for the router finds the layer before finished, so it needs no second buffer.
fn staging(cuda: &Cuda, layer: usize) -> Address {
    cuda.buffers.staging[if streaming(cuda) == Streaming::Ahead { layer % 2 } else { 0 }]
}
