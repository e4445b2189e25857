//! A mixture of experts, shared out between the GPU, PCIe and the CPU.
//!
//! The GPU sorts the choices so that the misses come first. Each choice has its own row of
//! results, so the final sum does not depend on who computed what.

use lodger_buffers::THIN_TOKENS;
use lodger_constants::{EXACT_ROWS, THREADS, VECTOR_WIDTH, WARPS};
use lodger_model::ExpertWeights;

use super::launchers::{Choose, Combine, Coreset, Export, Matrix, NormAndRoute, Route, Routing};
use super::{Gpu, feed_forward};
use crate::offload::{Address, Span};
use crate::{ExpertUse, Result, Stage};

/// How the rows are routed, with nothing for the host.
fn routing(gpu: &Gpu, rows: usize, layer: usize) -> Routing {
    let (buffers, mixture) = (&gpu.buffers, gpu.model.mixture(layer));
    let lookup = gpu.cache.lookup(layer, rows);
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
        rows: rows as u32,
        experts: mixture.experts as u32,
        used: mixture.used as u32,
        staged_from: lookup.staged_from as u32,
        slot_bytes: lookup.slot_bytes as u32,
        ..Routing::default()
    }
}

fn routing_for_handoff(gpu: &mut Gpu, rows: usize, layer: usize) -> Routing {
    let (mut routing, normed) = (routing(gpu, rows, layer), gpu.buffers.normed);
    if !gpu.cache.holds_all(layer)
        && let Some(exports) = gpu.handoff.exports(layer, rows)
    {
        let cells = |row: Span| row.bytes as u64 / 16;
        let export = |source, row: Span| Export { source, target: row.address, cells: cells(row) };
        (routing.verdict, routing.missed_members) = (exports.groups, exports.members);
        routing.values = export(normed.values, exports.values);
        routing.blocks = export(normed.blocks, exports.blocks);
    }
    routing
}

/// Chooses by the projected router scores.
pub(super) fn route(gpu: &mut Gpu, rows: usize, layer: usize, coreset: Option<f32>) -> Result<()> {
    let choosers = [rows.div_ceil(WARPS), 1, 1];
    if let Some(top_p) = coreset {
        let routing = routing(gpu, rows, layer);
        let Routing { scores, score_width, rows, experts, used, choices, .. } = routing;
        gpu.queue.launch(Choose { routing }, choosers)?;
        let narrow = Coreset { scores, score_width, rows, experts, used, choices, top_p };
        gpu.queue.launch(narrow, [1, 1, 1])?;
    }
    let routing = routing_for_handoff(gpu, rows, layer);
    if rows > WARPS {
        gpu.queue.launch(Choose { routing }, choosers)?;
    }
    gpu.queue.launch(Route { routing }, [1, 1, 1])
}

pub(super) fn can_fuse_routing(gpu: &Gpu, rows: usize, weights: &ExpertWeights) -> bool {
    let sizes = gpu.model.sizes();
    !weights.scorers().any(|weight| weight.ty.is_quantised())
        && sizes.streams.is_none()
        && rows <= WARPS.min(THIN_TOKENS)
        && rows * sizes.experts.used <= THREADS
        && sizes.width <= VECTOR_WIDTH
}

/// Norms, scores and routes the rows in one kernel.
pub(super) fn norm_and_route(gpu: &mut Gpu, rows: usize, layer: usize) -> Result<()> {
    let (norm, weights) = (gpu.model.layer(layer).feed_forward_norm, gpu.model.experts(layer));
    let matrices = [Some(weights.router), weights.shared_gate];
    let routing = routing_for_handoff(gpu, rows, layer);
    let [router, gate] = matrices.map(|weight| {
        weight.map(|it| Matrix::new(it, gpu.weights.address(it), 0)).unwrap_or_default()
    });
    let kernel = NormAndRoute {
        norm: gpu.norm_by(Some(norm.weight)),
        residual: gpu.buffers.residual,
        router,
        gate,
        routing,
        ticket: gpu.buffers.tickets.address,
    };
    let blocks = (routing.score_width as usize).div_ceil(WARPS);
    gpu.queue.launch(kernel, [blocks, rows, 1])
}

/// The GPU's share is queued before the host waits for the routing, so all work at once.
pub(super) fn run(gpu: &mut Gpu, rows: usize, layer: usize) -> Result<ExpertUse> {
    let total = (rows * gpu.model.sizes().experts.used) as u64;
    if gpu.cache.holds_all(layer) {
        feed_forward::run_held(gpu, rows, layer)?;
        return Ok(ExpertUse { total, hits: total });
    }
    gpu.handoff.request(layer, rows)?;
    feed_forward::run_held(gpu, rows, layer)?;
    gpu.queue.enter(Stage::Misses)?;
    let share = gpu.handoff.receive(&mut gpu.cache, layer, rows)?;
    if share.staged_tiles > 0 {
        gpu.queue.enter(Stage::Experts)?;
        feed_forward::run_staged(gpu, rows, layer, share.staged_tiles)?;
        gpu.queue.enter(Stage::Misses)?;
    }
    gpu.handoff.compute_misses(layer, rows)?;
    Ok(ExpertUse { total, hits: share.cache_hits as u64 })
}

/// Also applies the norm that comes next, unless only a long pass's last row is likely to need it.
pub(super) fn add(gpu: &mut Gpu, rows: usize, layer: usize) -> Result<()> {
    let draft = gpu.model.draft().filter(|_| layer == gpu.model.layers().len());
    let last =
        (rows <= EXACT_ROWS).then_some(draft.map_or(gpu.model.network.head, |it| it.head).norm);
    let next = gpu.model.layers().get(layer + 1).map(|next| next.mixer_norm).or(last);
    let next = next.filter(|norm| norm.gate.is_none()).map(|norm| norm.weight);
    gpu.normed_ahead = next.map(|weight| (weight, rows));
    let (buffers, mixture) = (&gpu.buffers, gpu.model.mixture(layer));
    let given = |present: bool, address| if present { address } else { Address::NULL };
    let routed_values = rows * mixture.used * mixture.width;
    let combine = Combine {
        norm: gpu.norm_by(next),
        choices: buffers.choices,
        places: buffers.places,
        used: mixture.used as u32,
        missed: buffers.groups,
        missed_results: if gpu.cache.holds_all(layer) {
            buffers.expert_outputs
        } else {
            gpu.handoff.results()
        },
        results: buffers.expert_outputs,
        shared_results: given(mixture.shared, buffers.expert_outputs.after::<f32>(routed_values)),
        shared_gates: given(mixture.shared_gate, buffers.projected.after::<f32>(mixture.experts)),
        score_width: mixture.score_width() as u32,
        scale: mixture.scale,
        residual: buffers.residual,
    };
    gpu.queue.launch(combine, [rows, 1, 1])
}
