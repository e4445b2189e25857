//! The forward pass, written once for every architecture and device.

use arrayvec::ArrayVec;
use lodger_buffers::{Demand, MOST_SEQUENCES};
use lodger_model::{DraftWeights, FeedForwardWeights, Head, LayerWeights, MixerWeights, Network};

use crate::device::{Batch, Device, Input, Residual, States};
use crate::{ExpertUse, Result, Stage};

/// The rows of a batch whose logits may be asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scored {
    All,
    Last,
}

/// Runs a batch of each sequence through every layer. The residual that comes out may lack the first
/// rows, unless all of them are `scored`.
pub(crate) fn layers(
    network: &Network,
    device: &mut dyn Device,
    inputs: &[Input],
    demand: Demand,
    scored: Scored,
) -> Result<(Residual, ExpertUse)> {
    let mut batches = ArrayVec::<_, MOST_SEQUENCES>::from_iter(inputs.iter().map(|it| it.batch));
    let mut uses = ExpertUse::default();
    let mut residual = at(device, Stage::Input)?.embed(inputs, demand)?;
    for (index, weights) in network.layers.iter().enumerate() {
        if let Some(ngrams) = &weights.ngrams {
            at(device, Stage::Input)?.add_ngrams(residual, inputs, ngrams, index)?;
        }
        if let ([batch @ Batch { count: 2.., .. }], Scored::Last) = (&mut batches[..], scored)
            && index + 1 == network.layers.len()
        {
            *batch = at(device, Stage::Projections)?.retire(*batch, index, weights)?;
            residual = batch.rows().into();
        }
        layer(network, device, residual, &batches, index, weights, &mut uses)?;
    }
    Ok((residual, uses))
}

fn layer(
    network: &Network,
    device: &mut dyn Device,
    residual: Residual,
    batches: &[Batch],
    index: usize,
    layer: &LayerWeights,
    uses: &mut ExpertUse,
) -> Result<()> {
    let (sizes, scale) = (&network.geometry, layer.residual.scale);
    let normed = at(device, Stage::Norms)?.norm(residual, layer.mixer_norm)?;
    let (mixed, output) = match &layer.mixer {
        MixerWeights::Attention(w) => {
            if let Some(indexer) = &w.indexer {
                let keys = at(device, Stage::Attention)?.project(normed, &[indexer.key])?;
                device.index(keys, batches, index, indexer)?;
                if batches.iter().any(|batch| sizes.attention.leaves_out(batch.end())) {
                    let queries = device.project(normed, &[indexer.query])?;
                    device.pick(queries, batches, index, indexer)?;
                }
            }
            let projected =
                at(device, Stage::Projections)?.project(normed, &[w.query, w.key, w.value])?;
            (
                at(device, Stage::Attention)?.attend(projected, batches, index, w.head_norms)?,
                w.output,
            )
        }
        MixerWeights::DeltaNet(w) => {
            let matrices = [w.channels, w.gate, w.alpha, w.beta];
            let projected = at(device, Stage::Projections)?.project(normed, &matrices)?;
            (at(device, Stage::DeltaNet)?.delta_net(projected, batches, index, w)?, w.output)
        }
    };
    at(device, Stage::MixerOutput)?.add_mixed(mixed, output, scale)?;

    if let FeedForwardWeights::Dense(w) = layer.feed_forward {
        let normed = at(device, Stage::Norms)?.norm(residual, layer.feed_forward_norm)?;
        let hidden = at(device, Stage::FeedForward)?.activate(normed, w)?;
        return device.add_mixed(hidden, w.down, scale);
    }
    let block = sizes.masked_block.filter(|_| batches[0].pass.is_masked());
    let routed =
        at(device, Stage::Routing)?.route(residual, index, block.and_then(|it| it.coreset))?;
    let outputs = at(device, Stage::Experts)?.run_experts(routed, index, uses)?;
    at(device, Stage::Combining)?.add_experts(outputs, index)
}

/// Computes the logits of these rows of the last pass.
pub(crate) fn lm_head(head: Head, device: &mut dyn Device, residual: Residual) -> Result<()> {
    let normed = at(device, Stage::Norms)?.norm(residual, head.norm)?;
    at(device, Stage::Head)?.lm_head(normed, head.output)?;
    device.enter(Stage::Sampling)
}

/// Gives the draft layer the keys and values for a batch of the last pass, and overwrites as many of that
/// pass's first rows. Its position `i` joins the model's state at `i` to token `i + 1`, so the last
/// state has to wait for the next pass.
pub(crate) fn absorb(
    network: &Network,
    draft: &DraftWeights,
    device: &mut dyn Device,
    Input { batch, text }: Input,
) -> Result<()> {
    let (state, has_carried) = (batch.seat.state, batch.position > 0);
    let rows = Some((batch.rows().into(), network.head.norm));
    at(device, Stage::Input)?.gather(States { state, has_carried, rows, carries: true })?;
    let batch =
        Batch::alone(batch.pass, batch.seat, batch.position.saturating_sub(1)..batch.end() - 1);
    if batch.count == 0 {
        return Ok(());
    }
    let residual = device.embed_draft(Input { batch, text }, draft, None)?;
    remember(device, residual, batch, network.layers.len(), &draft.layer)
}

/// Adds what later rows will attend to of `batch` to the layer of this `index`, and does no more.
pub(crate) fn remember(
    device: &mut dyn Device,
    residual: Residual,
    batch: Batch,
    index: usize,
    layer: &LayerWeights,
) -> Result<()> {
    let Some(w) = layer.attention() else { return Ok(()) };
    let normed = device.norm(residual, layer.mixer_norm)?;
    if let Some(indexer) = &w.indexer {
        let keys = device.project(normed, &[indexer.key])?;
        device.index(keys, &[batch], index, indexer)?;
    }
    let projected = device.project(normed, &[w.key, w.value])?;
    device.cache(projected, batch, index, w.head_norms)
}

/// Runs a token through the draft layer, after the state of its `previous` row or else the model's last.
pub(crate) fn draft(
    network: &Network,
    draft: &DraftWeights,
    device: &mut dyn Device,
    previous: Option<Residual>,
    input: Input,
    demand: Demand,
) -> Result<()> {
    let (state, rows) = (input.batch.seat.state, previous.map(|row| (row, draft.head.norm)));
    let states = States { state, has_carried: rows.is_none(), rows, carries: false };
    at(device, Stage::Input)?.gather(states)?;
    let residual = device.embed_draft(input, draft, Some(demand))?;
    let (index, uncounted) = (network.layers.len(), &mut ExpertUse::default());
    layer(network, device, residual, &[input.batch], index, &draft.layer, uncounted)
}

/// Makes the first rows of a pass that was to commit later part of the state. Their keys and values
/// are cached already, and the recurrence is replayed without reading any large weight.
pub(crate) fn commit(network: &Network, device: &mut dyn Device, kept: Batch) -> Result<()> {
    network.layers.iter().enumerate().try_for_each(|(index, layer)| match &layer.mixer {
        MixerWeights::DeltaNet(weights) => device.replay(kept, index, weights),
        MixerWeights::Attention(_) => Ok(()),
    })
}

/// `device`, with its clock at `stage`.
fn at(device: &mut dyn Device, stage: Stage) -> Result<&mut dyn Device> {
    device.enter(stage).map(|()| device)
}
