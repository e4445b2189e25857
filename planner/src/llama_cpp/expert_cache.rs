//! llama.cpp's cache, on the GPUs, of experts that live in RAM.

use lodger_model::{Experts, Spec};

use super::{Seat, Setup, Split};
use crate::Bytes;

/// A cache that holds less than this share of the experts loses by uploading its misses.
const LEAST_SHARE_FOR_UPLOADS: f64 = 0.45;
/// The share of its misses that such a cache leaves to the CPU.
const SMALL_CACHE_CPU_SHARE: f64 = 0.9;

/// Layers whose experts are of one size, and so share slots.
struct Pool {
    slot: u64,
    /// The experts of all those layers.
    experts: u64,
    /// How many of them a token uses in a layer.
    used: u64,
}

impl Setup {
    /// How much of the experts in RAM the cache has room for, from 0 to 1.
    pub(crate) fn cached_share(&self, spec: &Spec) -> f64 {
        (self.expert_cache.0 as f64 / in_ram(spec, &self.split).0.max(1) as f64).min(1.0)
    }

    /// The share of the cache's misses that the CPU computes; the others are uploaded.
    pub(crate) fn cpu_share(&self, spec: &Spec) -> f64 {
        if self.cached_share(spec) < LEAST_SHARE_FOR_UPLOADS { SMALL_CACHE_CPU_SHARE } else { 0.0 }
    }

    /// What the cache takes on `gpu`: whole slots, and none in a pool too small for one token.
    pub(super) fn expert_cache_on(&self, gpu: usize, spec: &Spec) -> Bytes {
        if self.expert_cache == Bytes::ZERO {
            return Bytes::ZERO;
        }
        let shares = shares(spec, &self.split);
        let budget = self.expert_cache.0 as f64 * shares[gpu] as f64;
        let budget = budget / shares.iter().sum::<usize>().max(1) as f64;
        let pools = pools(gpu, spec, &self.split);
        let all: f64 = pools.iter().map(|pool| pool.slot as f64 * pool.experts as f64).sum();
        let taken = |pool: &Pool| {
            // One slot pads the end, and the CPU's misses are given slots of zeros.
            let spare = 1 + if self.cpu_share(spec) > 0.0 { pool.used } else { 0 };
            let room = (budget * pool.experts as f64 / all) as u64;
            let slots = room.saturating_sub(spare).min(pool.experts);
            if slots < pool.used { Bytes::ZERO } else { Bytes(pool.slot) * (slots + spare) }
        };
        pools.iter().map(taken).sum()
    }
}

/// The largest cache, in whole MiB, whose part on each GPU is within that GPU's `spare` memory.
pub(super) fn largest(spec: &Spec, split: &Split, spare: impl Iterator<Item = Bytes>) -> Bytes {
    let shares = shares(spec, split);
    let all = shares.iter().sum::<usize>() as u64;
    let limits =
        spare.zip(shares).filter_map(|(room, share)| (room * all).0.checked_div(share as u64));
    Bytes::mib(limits.min().unwrap_or(0).min(in_ram(spec, split).0) / Bytes::mib(1).0)
}

fn in_ram(spec: &Spec, split: &Split) -> Bytes {
    split.host_expert_layers(spec).map(|layer| spec.layers[layer].expert_bytes()).sum()
}

/// `-ts` divides the cache among the GPUs that have a use for it.
fn shares(spec: &Spec, split: &Split) -> Vec<usize> {
    let mut shares = vec![0; split.shares.len()];
    for layer in split.host_expert_layers(spec) {
        if let Seat::Gpu(gpu) = split.seat(spec, layer) {
            shares[gpu] = split.shares[gpu];
        }
    }
    shares
}

fn pools(gpu: usize, spec: &Spec, split: &Split) -> Vec<Pool> {
    let layers =
        split.host_expert_layers(spec).filter(|&it| split.seat(spec, it) == Seat::Gpu(gpu));
    let mut pools: Vec<Pool> = Vec::new();
    for layer in layers.map(|layer| &spec.layers[layer]) {
        let Some(Experts { count, used, .. }) = layer.experts() else { continue };
        let slot = layer.parts.routed_matrix_bytes().0 / count as u64;
        match pools.iter_mut().find(|pool| pool.slot == slot) {
            Some(pool) => pool.experts += count as u64,
            None => pools.push(Pool { slot, experts: count as u64, used: used as u64 }),
        }
    }
    pools
}
