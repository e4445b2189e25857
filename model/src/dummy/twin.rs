//! A real model's keys and tensor table, perhaps with fewer layers, experts or tokens.

use std::ops::RangeInclusive;

use lodger_gguf::{Metadata, TensorInfo, TokenId};

use super::skew::Routers;
use super::weights::Draw;
use super::{Dummy, Label, Skew, vocabulary};
use crate::{LayerWeights, NgramHash, Spec, SpecError, layer_and_part};

/// How a twin differs from its model. Widths and head sizes never do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TwinOptions {
    /// Keeps only this many of the first layers.
    pub layers: Option<usize>,
    /// Keeps only this many routed experts in each layer.
    pub experts: Option<usize>,
    /// Keeps only this many tokens.
    pub vocabulary: Option<usize>,
    /// How unevenly to route. A layer of few experts may not reach it: see [`Label::skew`].
    pub skew: Skew,
    /// The same seed gives the same weights.
    pub seed: u32,
}

/// A dummy model that stands in for a real one.
#[derive(Clone, Debug)]
pub struct Twin {
    /// What its header says of it.
    pub label: Label,
    /// The model.
    pub model: Dummy,
}

/// Why a model has no such twin.
#[derive(Debug, thiserror::Error)]
pub enum TwinError {
    /// lodger cannot run the model.
    #[error(transparent)]
    Unrunnable(#[from] SpecError),
    /// A size is more than the model has, or too little to run.
    #[error("a dummy model of it has from {} to {} {what}, and not {asked}", possible.start(), possible.end())]
    Size {
        /// What was counted.
        what: &'static str,
        /// How many were asked for.
        asked: usize,
        /// How many there can be.
        possible: RangeInclusive<usize>,
    },
}

impl Twin {
    /// That of the `preset` that has this header.
    pub fn of(
        preset: String,
        mut metadata: Metadata,
        mut tensors: Vec<TensorInfo>,
        options: TwinOptions,
    ) -> Result<Self, TwinError> {
        let network = Spec::read(&metadata, &tensors)?.network?;
        let (geometry, key) =
            (network.geometry, |key| format!("{}.{key}", network.architecture.name));

        let tokens = size("tokens", options.vocabulary, vocabulary::LEAST..=geometry.vocabulary)?;
        metadata.insert(key("vocab_size"), tokens as u32);
        let draft = network.draft.as_ref().ok();
        let tables = draft.iter().flat_map(|draft| [draft.embedding, draft.head.output]);
        for table in tables.chain([network.embedding, network.head.output]) {
            set_axis(&mut tensors[table.tensor], 1, tokens);
        }
        // Fewer tokens make fewer pairs of them.
        if let Some((sizes, table)) = geometry.ngrams.zip(network.ngram_table.as_ref())
            && tokens < geometry.vocabulary
        {
            let share = (tokens as f64 / geometry.vocabulary as f64).powi(2);
            let rows = (table.weight.rows as f64 * share / sizes.heads() as f64).ceil();
            let hash = NgramHash::of_size(sizes, rows as u64, TokenId(0));
            hash.write(network.architecture.name, &mut metadata);
            set_axis(&mut tensors[table.weight.tensor], 1, hash.table_rows());
        }

        let routed = geometry.experts;
        let experts = size("experts in a layer", options.experts, routed.used..=routed.count)?;
        let all_layers = network.layers.iter().chain(draft.map(|draft| &draft.layer));
        for layer in all_layers.filter_map(LayerWeights::experts) {
            metadata.insert(key("expert_count"), experts as u32);
            set_axis(&mut tensors[layer.router.tensor], 1, experts);
            for stack in layer.routed.parts() {
                set_axis(&mut tensors[stack.matrix.tensor], 2, experts);
            }
        }

        let fewest = geometry.ngrams.map_or(1, |ngrams| ngrams.layer + 1);
        let layers = size("layers", options.layers, fewest..=network.layers.len())?;
        if layers < network.layers.len() {
            metadata.insert(key("block_count"), layers as u32);
            metadata.remove(&key("nextn_predict_layers"));
            tensors.retain(|it| layer_and_part(&it.name).is_none_or(|(layer, _)| layer < layers));
            // llama.cpp takes no list that is longer than the model.
            let ratios = key("attention.compress_ratios");
            if let Ok(Some(all)) = metadata.ints(&ratios) {
                metadata
                    .insert(ratios, Vec::from_iter(all.iter().take(layers).map(|&it| it as u32)));
            }
        }

        let network = Spec::read(&metadata, &tensors)?.network?;
        let routers = Routers::fit(network.geometry.experts, options.skew);
        let label = Label { preset, skew: routers.skew, seed: options.seed };
        label.write(&mut metadata);
        vocabulary::write(tokens, &mut metadata);
        let draw = Draw::Fast { routers, seed: options.seed };
        Ok(Self { label, model: Dummy { metadata, network, draw } })
    }
}

/// The size that was asked for, or else the model's own, which is the most that is possible.
fn size(
    what: &'static str,
    asked: Option<usize>,
    possible: RangeInclusive<usize>,
) -> Result<usize, TwinError> {
    match asked {
        Some(asked) if !possible.contains(&asked) => Err(TwinError::Size { what, asked, possible }),
        _ => Ok(asked.unwrap_or(*possible.end())),
    }
}

/// A last axis of length 1 may be left out, and can become no shorter.
fn set_axis(tensor: &mut TensorInfo, axis: usize, length: usize) {
    if let Some(dim) = tensor.dims.get_mut(axis) {
        *dim = length as u64;
    }
}
