//! The forward pass, written once for every architecture and device.

use lodger_gguf::TokenId;
use lodger_model::{MixerWeights, Network};

use crate::device::{Batch, Device, Residual};
use crate::{ExpertUse, Result, Stage};

/// The rows of a pass whose logits may be asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scored {
    All,
    Last,
}

/// Runs `tokens` through every layer. The residual that comes out may lack the rows that are not scored.
pub(crate) fn layers(
    network: &Network,
    device: &mut dyn Device,
    tokens: &[TokenId],
    batch: Batch,
    scored: Scored,
) -> Result<(Residual, ExpertUse)> {
    let block = network.geometry.masked_block.filter(|_| batch.pass.is_masked());
    let (coreset, mut uses) = (block.and_then(|block| block.coreset), ExpertUse::default());

    let mut residual = at(device, Stage::Input)?.embed(tokens, batch)?;
    for (index, layer) in network.layers.iter().enumerate() {
        if scored == Scored::Last && index + 1 == network.layers.len() && batch.count > 1 {
            residual = at(device, Stage::Projections)?.retire(residual, index, layer)?;
        }

        let normed = at(device, Stage::Norms)?.norm(residual, layer.mixer_norm)?;
        device.enter(Stage::Projections)?;
        let (mixed, output) = match &layer.mixer {
            MixerWeights::Attention(w) => {
                let projected = device.project(normed, &[w.query, w.key, w.value])?;
                (at(device, Stage::Attention)?.attend(projected, index, w.head_norms)?, w.output)
            }
            MixerWeights::DeltaNet(w) => {
                let projected = device.project(normed, &[w.channels, w.gate, w.alpha, w.beta])?;
                (at(device, Stage::DeltaNet)?.delta_net(projected, index, w)?, w.output)
            }
        };
        at(device, Stage::MixerOutput)?.add_mixed(mixed, output, layer.residual.scale)?;

        let routed = at(device, Stage::Routing)?.route(residual, index, coreset)?;
        let outputs = at(device, Stage::Experts)?.run_experts(routed, index, &mut uses)?;
        at(device, Stage::Combining)?.add_experts(outputs, index)?;
    }
    Ok((residual, uses))
}

/// Computes the logits of these rows of the last pass.
pub(crate) fn lm_head(
    network: &Network,
    device: &mut dyn Device,
    residual: Residual,
) -> Result<()> {
    let normed = at(device, Stage::Norms)?.norm(residual, network.output_norm)?;
    at(device, Stage::Head)?.lm_head(normed, network.output)?;
    device.enter(Stage::Sampling)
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
