//! A mixture of experts, shared out between the card, the link and the CPU.
//!
//! The card sorts the choices so that the misses come first. Each choice has its own row of
//! results, so the final sum does not depend on who computed what.

use lodger_planner::buffers::THIN_TOKENS;

use super::launchers::{
    BATCH_TOKENS, Choose, Combine, Export, Matrix, NormAndRoute, Route, Routing, THREADS,
    VECTOR_WIDTH, WARPS,
};
use super::{Cuda, feed_forward};
use crate::offload::{Address, Span};
use crate::{Error, ExpertUse, Stage};

/// How the current rows are routed, with nothing for the host.
pub(super) fn routing(cuda: &Cuda, layer: usize) -> Routing {
    let (buffers, mixture) = (&cuda.buffers, cuda.model.mixture(layer));
    let lookup = cuda.cache.lookup(layer, cuda.rows);
    Routing {
        scores: buffers.projected,
        choices: buffers.choices,
        slots: lookup.table,
        staging: lookup.staging,
        places: buffers.places,
        members: buffers.members,
        bounds: buffers.groups,
        tiles: buffers.tiles,
        verdict: buffers.groups,
        missed_members: buffers.members,
        score_width: mixture.score_width() as u32,
        rows: cuda.rows as u32,
        experts: mixture.experts as u32,
        used: mixture.used as u32,
        staged_from: lookup.staged_from as u32,
        slot_bytes: lookup.slot_bytes as u32,
        ..Routing::default()
    }
}

fn routing_for_handoff(cuda: &mut Cuda, layer: usize) -> Routing {
    let (mut routing, normed) = (routing(cuda, layer), cuda.buffers.normed);
    if !cuda.cache.holds_all()
        && let Some(exports) = cuda.handoff.exports(layer, cuda.rows)
    {
        let export = |source, row: Span| Export {
            source,
            target: row.address,
            cells: row.bytes as u64 / 16,
        };
        (routing.verdict, routing.missed_members) = (exports.groups, exports.members);
        routing.values = export(normed.values, exports.values);
        routing.blocks = export(normed.blocks, exports.blocks);
    }
    routing
}

pub(super) fn route(cuda: &mut Cuda, layer: usize) -> Result<(), Error> {
    let routing = routing_for_handoff(cuda, layer);
    if cuda.rows > WARPS {
        cuda.queue.launch(Choose { routing }, [cuda.rows.div_ceil(WARPS), 1, 1])?;
    }
    cuda.queue.launch(Route { routing }, [1, 1, 1])
}

/// Norms, scores and routes the current rows in one kernel, or says that it cannot.
pub(super) fn route_at_once(cuda: &mut Cuda, layer: usize) -> Result<bool, Error> {
    let weights = cuda.model.layers()[layer];
    let matrices = [Some(weights.experts.router), weights.experts.shared_gate];
    let is_quantised = matrices.iter().flatten().any(|weight| weight.ty.is_quantised());
    let sizes = cuda.model.sizes();
    let is_few = cuda.rows <= WARPS.min(THIN_TOKENS) && cuda.rows * sizes.experts.used <= THREADS;
    if is_quantised || !is_few || sizes.width > VECTOR_WIDTH {
        return Ok(false);
    }
    let routing = routing_for_handoff(cuda, layer);
    let [router, gate] = matrices.map(|weight| {
        weight.map(|it| Matrix::new(it, cuda.weights.address(it), 0)).unwrap_or_default()
    });
    let kernel = NormAndRoute {
        norm: cuda.norm_by(Some(weights.experts_norm)),
        residual: cuda.buffers.residual,
        router,
        gate,
        routing,
        ticket: cuda.buffers.tickets.address,
    };
    let blocks = (routing.score_width as usize).div_ceil(WARPS);
    cuda.queue.launch(kernel, [blocks, cuda.rows, 1]).map(|()| true)
}

/// The card's share is queued before the host waits for the router's verdict, so all work at once.
pub(super) fn run(cuda: &mut Cuda, layer: usize) -> Result<ExpertUse, Error> {
    let total = (cuda.rows * cuda.model.sizes().experts.used) as u64;
    if cuda.cache.holds_all() {
        feed_forward::run_held(cuda, layer)?;
        return Ok(ExpertUse { total, on_card: total });
    }
    cuda.handoff.request(layer, cuda.rows)?;
    feed_forward::run_held(cuda, layer)?;
    cuda.queue.enter(Stage::Misses)?;
    let share = cuda.handoff.receive(&mut cuda.cache, layer, cuda.rows)?;
    if share.staged_tiles > 0 {
        cuda.queue.enter(Stage::Experts)?;
        feed_forward::run_staged(cuda, layer, share.staged_tiles)?;
        cuda.queue.enter(Stage::Misses)?;
    }
    cuda.handoff.compute_misses(layer, cuda.rows)?;
    Ok(ExpertUse { total, on_card: share.cache_hits as u64 })
}

/// Also applies the norm that comes next, unless only a long pass's last row is likely to need it.
pub(super) fn add(cuda: &mut Cuda, layer: usize) -> Result<(), Error> {
    let last = (cuda.rows <= BATCH_TOKENS).then_some(cuda.model.blueprint.output_norm);
    cuda.normed_by = cuda.model.layers().get(layer + 1).map(|next| next.mixer_norm).or(last);
    let (buffers, mixture) = (&cuda.buffers, cuda.model.mixture(layer));
    let given = |present: bool, address| if present { address } else { Address::NULL };
    let routed_values = cuda.rows * mixture.used * mixture.width;
    let combine = Combine {
        norm: cuda.norm_by(cuda.normed_by),
        choices: buffers.choices,
        places: buffers.places,
        used: mixture.used as u32,
        missed: buffers.groups,
        missed_results: if cuda.cache.holds_all() {
            buffers.expert_outputs
        } else {
            cuda.handoff.results()
        },
        results: buffers.expert_outputs,
        shared_results: given(mixture.shared, buffers.expert_outputs.after::<f32>(routed_values)),
        shared_gates: given(mixture.shared_gate, buffers.projected.after::<f32>(mixture.experts)),
        score_width: mixture.score_width() as u32,
        scale: mixture.scale,
        residual: buffers.residual,
    };
    cuda.queue.launch(combine, [cuda.rows, 1, 1])
}
