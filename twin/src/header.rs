//! A preset's keys and tensor table, with fewer layers, experts or tokens.

use std::ops::RangeInclusive;

use lodger_gguf::{Metadata, TensorInfo};
use lodger_model::{Network, layer_and_part};
use lodger_presets::Preset;

use crate::{Error, Options, vocabulary};

pub(crate) fn cut_down(preset: Preset, options: Options) -> Result<(Metadata, Network), Error> {
    let mut metadata = preset.metadata();
    let mut tensors = preset.tensors();
    let network = Network::read(&metadata, &tensors)?;
    let geometry = network.geometry;
    let key = |name| format!("{}.{name}", preset.family.architecture);

    let tokens = size("tokens", options.vocabulary, vocabulary::LEAST..=geometry.vocabulary)?;
    metadata.insert(key("vocab_size"), tokens as u32);
    for head in [network.embedding, network.output] {
        set_axis(&mut tensors[head.tensor], 1, tokens);
    }

    let routed = geometry.experts;
    let experts = size("experts in a layer", options.experts, routed.used..=routed.count)?;
    metadata.insert(key("expert_count"), experts as u32);
    for layer in &network.layers {
        set_axis(&mut tensors[layer.experts.router.tensor], 1, experts);
        for stack in layer.experts.routed.parts() {
            set_axis(&mut tensors[stack.matrix.tensor], 2, experts);
        }
    }

    let layers = size("layers", options.layers, 1..=network.layers.len())?;
    if layers < network.layers.len() {
        metadata.insert(key("block_count"), layers as u32);
        metadata.remove(&key("nextn_predict_layers"));
        tensors
            .retain(|tensor| layer_and_part(&tensor.name).is_none_or(|(layer, _)| layer < layers));
    }

    let blueprint = Network::read(&metadata, &tensors)?;
    Ok((metadata, blueprint))
}

/// The size that was asked for, or else the preset's own, which is the most that is possible.
fn size(
    what: &'static str,
    asked: Option<usize>,
    possible: RangeInclusive<usize>,
) -> Result<usize, Error> {
    match asked {
        Some(asked) if !possible.contains(&asked) => Err(Error::Size { what, asked, possible }),
        _ => Ok(asked.unwrap_or(*possible.end())),
    }
}

/// A last axis of length 1 may be left out, and can become no shorter.
fn set_axis(tensor: &mut TensorInfo, axis: usize, length: usize) {
    if let Some(dim) = tensor.dims.get_mut(axis) {
        *dim = length as u64;
    }
}
