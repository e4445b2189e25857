//! The sizes of what the layers remember between passes.

use lodger_gguf::Bytes;
use lodger_model::{Geometry, LayerWeights, MixerWeights, Network};

use crate::scratch::{padded, words};
use crate::{PAGE, Role, Workload};

/// The KV that one position takes in one attention layer.
pub fn kv_entry_bytes(geometry: &Geometry, workload: &Workload) -> Bytes {
    let head = workload.kv.format().row_bytes(geometry.attention.head_width);
    Bytes(head as u64) * (2 * geometry.attention.kv_heads) as u64
}

/// The floats in each part of [`Role::Recurrent`], for the `layer` of this `index`.
///
/// First comes the mixer's: DeltaNet's matrices and convolution history, or an indexer's latest raw
/// keys. Then the n-gram convolution's latest inputs, or for a draft layer the model's last final state.
pub fn recurrent_parts(network: &Network, index: usize, layer: &LayerWeights) -> [usize; 2] {
    let sizes @ Geometry { attention, delta_net, ngrams, .. } = &network.geometry;
    let mixer = match layer.mixer {
        MixerWeights::Attention(_) => {
            attention.indexer.map_or(0, |it| it.ring_rows() * it.head_width)
        }
        MixerWeights::DeltaNet(_) => delta_net.state_values() + delta_net.history_values(),
    };
    let beside = match ngrams {
        _ if index == network.layers.len() => padded(sizes.streams_width()),
        Some(ngrams) if ngrams.layer == index => ngrams.ring_rows() * sizes.streams_width(),
        _ => 0,
    };
    [mixer, beside]
}

/// One sequence's share of [`Role::Recurrent`].
pub fn recurrent_bytes(network: &Network, workload: &Workload) -> Bytes {
    let layers = workload.layers(network).enumerate();
    words(1, layers.flat_map(|(index, layer)| recurrent_parts(network, index, layer)).sum())
}

/// The keys that an indexer has room for beside this many `positions` of the KV pool. Each page has
/// room for its own, since a sequence may start there.
pub fn index_keys(geometry: &Geometry, positions: usize) -> usize {
    let keys = |pool| positions / PAGE * PAGE.div_ceil(pool) + (positions % PAGE).div_ceil(pool);
    geometry.attention.indexer.map_or(0, |it| keys(it.pool()))
}

pub(crate) fn index_bytes(geometry: &Geometry, workload: &Workload, positions: usize) -> Bytes {
    let indexer = geometry.attention.indexer;
    indexer.map_or(Bytes::ZERO, |it| it.key_bytes(workload.kv))
        * index_keys(geometry, positions) as u64
}

/// The recurrent states, and each layer's buffers. The draft layer is numbered after the others.
pub(crate) fn list(network: &Network, workload: &Workload) -> Vec<(Role, Bytes)> {
    let delta_net = &network.geometry.delta_net;
    let kv = kv_entry_bytes(&network.geometry, workload) * workload.pool() as u64;
    let keys = index_bytes(&network.geometry, workload, workload.pool());
    let record = words(workload.tentative.get(), delta_net.projected_width());
    let may_mask = network.geometry.masked_block.is_some() && workload.tentative.0 > 0;
    let diffusion = words(may_mask.into(), delta_net.diffusion_values().into_iter().sum());

    let mut all = Vec::with_capacity(2 * network.layers.len() + 3);
    all.push((Role::Recurrent, recurrent_bytes(network, workload) * workload.parallel as u64));
    for (index, layer) in workload.layers(network).enumerate() {
        all.extend(match layer.mixer {
            MixerWeights::Attention(_) => [(Role::Kv(index), kv), (Role::Index(index), keys)],
            MixerWeights::DeltaNet(_) => {
                [(Role::Record(index), record), (Role::DiffusionWeights(index), diffusion)]
            }
        });
    }
    all
}
