//! The forward pass, written once for every architecture and device.

use std::ops::Range;
use std::sync::mpsc::Sender;

use lodger_gguf::TokenId;
use lodger_model::{Attention, DeltaNet, Experts, HeadNorms, Layer, Mixer, Weight};

use super::Model;
use crate::{Error, Expert, ExpertUse, Profile, Routing, Sampler, Stage, Timing, TokenMask};

type Step = Result<(), Error>;

/// Whether a pass changes the model's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// Its tokens join the state.
    Now,
    /// The state is left alone, until [`crate::Engine::commit`] says how many tokens to keep.
    Later,
}

/// What a pass is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Each row sees those before it, and scores the next token.
    Causal(Commit),
    /// Each row sees the whole block, and scores its own token. Nothing joins the state.
    Preview { history_decay: bool },
}

impl Pass {
    pub fn is_preview(self) -> bool {
        matches!(self, Self::Preview { .. })
    }

    pub fn commits(self) -> bool {
        self == Self::Causal(Commit::Now)
    }
}

/// The rows of a pass whose logits may be asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scored {
    All,
    Last,
}

/// Some of what a layer remembers, in the form that devices exchange.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StatePart {
    /// The state matrices, then the convolution history.
    Recurrent,
    /// Position after position from this one: every key head, then every value head.
    KvFrom(usize),
}

/// What a pass did.
pub(crate) struct Passed {
    pub experts: ExpertUse,
    /// The first rows, which the device no longer has. The others have moved up.
    pub retired: usize,
}

/// The operations that a device provides. Each works on all the rows of the current pass, in
/// buffers that the plan named and the device owns; a card only queues the work.
pub(crate) trait Device {
    /// Starts a pass: the residual becomes the embeddings of `tokens`.
    fn begin(&mut self, tokens: &[TokenId], position: usize) -> Step;
    /// These rows of the residual -> normed. Later operations see only them.
    fn norm(&mut self, weight: Weight, rows: Range<usize>) -> Step;
    /// Normed -> projected, with the matrices' results side by side.
    fn project(&mut self, matrices: &[Weight]) -> Step;
    /// Mixed -> added to the residual.
    fn add_mixed(&mut self, output: Weight) -> Step;

    /// Projected -> prepared queries, and the layer's KV cache.
    fn rotate_and_cache(&mut self, layer: usize, norms: Option<HeadNorms>) -> Step;
    /// Caches the keys and values of the first `count` rows of the residual, and takes those rows
    /// out of the pass. Says how many it took, since a device may leave them in.
    fn retire(&mut self, _index: usize, _layer: &Layer, _count: usize) -> Result<usize, Error> {
        Ok(0)
    }
    /// Prepared -> mixed.
    fn attend(&mut self, layer: usize, pass: Pass) -> Step;

    /// Projected -> prepared, and the layer's convolution history.
    fn convolve(&mut self, layer: usize, weights: &DeltaNet, pass: Pass) -> Step;
    /// Prepared -> mixed, and the layer's state matrices.
    fn scan(&mut self, layer: usize, commit: Commit) -> Step;
    /// Prepared -> mixed, for a preview.
    fn blend(&mut self, layer: usize, history_decay: bool) -> Step;
    /// Norms and gates mixed, in place.
    fn gated_norm(&mut self, layer: usize, weight: Weight) -> Step;
    /// All of a causal pass's steps from projected to mixed, if the device has a way to join them.
    fn delta_net_at_once(&mut self, _layer: usize, _commit: Commit) -> Result<bool, Error> {
        Ok(false)
    }
    /// Projected -> the layer's record.
    fn record(&mut self, layer: usize) -> Step;
    /// The first `rows` rows of the layer's record -> projected.
    fn recall(&mut self, layer: usize, rows: usize) -> Step;

    /// Returns once all that has been asked for is done.
    fn wait(&mut self) -> Step {
        Ok(())
    }

    /// Bars the experts outside a preview's coreset, in the projected router scores.
    fn narrow_to_coreset(&mut self, layer: usize, top_p: f32) -> Step;
    /// Projected router scores -> each row's choices, sorted by expert.
    fn route(&mut self, layer: usize) -> Step;
    /// The experts' norm, the router and [`Self::route`], if the device has a way to join them.
    fn route_at_once(&mut self, _layer: usize) -> Result<bool, Error> {
        Ok(false)
    }
    /// Runs the chosen experts on normed, wherever each lies.
    fn run_experts(&mut self, layer: usize) -> Result<ExpertUse, Error>;
    /// Their results -> added to the residual.
    fn add_experts(&mut self, layer: usize) -> Step;

    /// Normed -> logits.
    fn score(&mut self, output: Weight) -> Step;
    /// Some `rows` of those, once they have reached the host.
    fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32], Error>;
    /// The only tokens that `sampler` could pick from a row, if the device can spare it the logits.
    fn shortlist(
        &mut self,
        _row: usize,
        _sampler: &Sampler,
        _allowed: Option<&TokenMask>,
    ) -> Result<Option<Vec<(TokenId, f32)>>, Error> {
        Ok(None)
    }
    /// Takes the weights of `layer`'s previews.
    fn install(&mut self, layer: usize, weights: &[f32]) -> Step;
    /// Zeroes the recurrent state.
    fn forget(&mut self) -> Step;
    /// Copies part of `layer`'s state out.
    fn save(&mut self, layer: usize, part: StatePart, bytes: &mut [u8]) -> Step;
    /// Puts back what any device saved.
    fn restore(&mut self, layer: usize, part: StatePart, bytes: &[u8]) -> Step;
    /// Frees the KV cache before position `end` for [`Self::restore`], until the next pass.
    fn reclaim(&mut self, _end: usize) -> Step {
        Ok(())
    }

    /// Times every stage from now on.
    fn start_timing(&mut self);
    /// Names the stage that the next operations belong to, in case they are timed.
    fn enter(&mut self, stage: Stage) -> Step;
    /// Stops that, and gives the totals.
    fn stop_timing(&mut self) -> Result<Vec<Timing>, Error>;
    /// What has had to be done a slower way since the last call.
    fn take_warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
    /// What a card has learnt of the experts' use.
    fn profile(&self) -> Option<Profile> {
        None
    }
    /// Whether a card holds `expert` now.
    fn holds(&self, _expert: Expert) -> bool {
        false
    }
    /// Sends every later choice of experts `to` a listener.
    fn report_routing(&mut self, _to: Sender<Routing>) -> Step {
        Err(Error::Misuse("only the CPU reports its routing"))
    }
}

/// Runs `tokens`, which start at `position`, through every layer.
pub(crate) fn forward(
    model: &Model,
    device: &mut dyn Device,
    tokens: &[TokenId],
    position: usize,
    pass: Pass,
    scored: Scored,
) -> Result<Passed, Error> {
    let mut rows = 0..tokens.len();
    let mut used = ExpertUse::default();
    let coreset = model.sizes().preview.filter(|_| pass.is_preview()).and_then(|it| it.coreset);
    device.enter(Stage::Input)?;
    device.begin(tokens, position)?;
    for (index, layer) in model.layers().iter().enumerate() {
        // A row that is not scored leaves the last layer nothing but its keys and values.
        if scored == Scored::Last && index + 1 == model.layers().len() && rows.len() > 1 {
            device.enter(Stage::Projections)?;
            rows.end -= device.retire(index, layer, rows.len() - 1)?;
        }
        norm(device, layer.mixer_norm, rows.clone())?;
        match &layer.mixer {
            Mixer::Attention(weights) => attention(device, index, weights, pass)?,
            Mixer::DeltaNet(weights) => delta_net(device, index, weights, pass)?,
        }
        device.enter(Stage::Routing)?;
        if coreset.is_some() || !device.route_at_once(index)? {
            norm(device, layer.experts_norm, rows.clone())?;
            route(device, index, &layer.experts, coreset)?;
        }
        device.enter(Stage::Experts)?;
        used += device.run_experts(index)?;
        device.enter(Stage::Combining)?;
        device.add_experts(index)?;
    }
    Ok(Passed { experts: used, retired: tokens.len() - rows.len() })
}

/// Computes the logits of some `rows` of the last pass, which the device then numbers from 0.
pub(crate) fn score(model: &Model, device: &mut dyn Device, rows: Range<usize>) -> Step {
    norm(device, model.blueprint.output_norm, rows)?;
    device.enter(Stage::Head)?;
    device.score(model.blueprint.output)?;
    device.enter(Stage::Picking)
}

/// Makes the first `rows` rows of a pass with [`Commit::Later`] part of the state. Their keys and
/// values are cached already, and the recurrence is replayed without reading any large weight.
pub(crate) fn commit_recorded(model: &Model, device: &mut dyn Device, rows: usize) -> Step {
    for (index, layer) in model.layers().iter().enumerate() {
        if let Mixer::DeltaNet(weights) = &layer.mixer {
            device.recall(index, rows)?;
            if !device.delta_net_at_once(index, Commit::Now)? {
                device.convolve(index, weights, Pass::Causal(Commit::Now))?;
                device.scan(index, Commit::Now)?;
            }
        }
    }
    Ok(())
}

fn norm(device: &mut dyn Device, weight: Weight, rows: Range<usize>) -> Step {
    device.enter(Stage::Norms)?;
    device.norm(weight, rows)
}

fn attention(device: &mut dyn Device, layer: usize, weights: &Attention, pass: Pass) -> Step {
    device.enter(Stage::Projections)?;
    device.project(&[weights.query, weights.key, weights.value])?;

    device.enter(Stage::Attention)?;
    device.rotate_and_cache(layer, weights.head_norms)?;
    device.attend(layer, pass)?;

    device.enter(Stage::MixerOutput)?;
    device.add_mixed(weights.output)
}

fn delta_net(device: &mut dyn Device, layer: usize, weights: &DeltaNet, pass: Pass) -> Step {
    device.enter(Stage::Projections)?;
    device.project(&[weights.channels, weights.gate, weights.alpha, weights.beta])?;

    device.enter(Stage::DeltaNet)?;
    match pass {
        Pass::Causal(commit) if device.delta_net_at_once(layer, commit)? => {}
        _ => delta_net_in_steps(device, layer, weights, pass)?,
    }

    device.enter(Stage::MixerOutput)?;
    device.add_mixed(weights.output)
}

fn delta_net_in_steps(
    device: &mut dyn Device,
    layer: usize,
    weights: &DeltaNet,
    pass: Pass,
) -> Step {
    if pass == Pass::Causal(Commit::Later) {
        device.record(layer)?;
    }
    device.convolve(layer, weights, pass)?;
    match pass {
        Pass::Causal(commit) => device.scan(layer, commit)?,
        Pass::Preview { history_decay } => device.blend(layer, history_decay)?,
    }
    device.gated_norm(layer, weights.norm)
}

fn route(device: &mut dyn Device, layer: usize, weights: &Experts, coreset: Option<f32>) -> Step {
    device.enter(Stage::Routing)?;
    match weights.shared_gate {
        Some(gate) => device.project(&[weights.router, gate])?,
        None => device.project(&[weights.router])?,
    }
    if let Some(top_p) = coreset {
        device.narrow_to_coreset(layer, top_p)?;
    }
    device.route(layer)
}
