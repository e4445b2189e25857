//! llama.cpp's compute buffers.
//!
//! No formula gives their size: it depends on the order of the operations, on what crosses between
//! devices, and on the holes that the allocator leaves. So the pass is laid out, in sizes alone,
//! and played through a model of the scheduler and the allocator.

mod arena;
mod graph;
mod mixers;
mod pass;
mod schedule;

use lodger_gguf::Bytes;
use lodger_model::Spec;

use self::schedule::Devices;
use super::{Setup, uploader};
use crate::{Backend, Card, KvType, Workload};

/// The margin for the small tensors that the model leaves out, which can also shift larger ones.
const MARGIN: Bytes = Bytes::mib(2);
/// The rest of the margin, as one part in so many of the buffer.
const MARGIN_PARTS: u64 = 16;
/// The same for an architecture whose pass is only assumed.
const UNCHECKED_MARGIN_PARTS: u64 = 4;

/// One device's compute buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scratch {
    /// What any device needs.
    pub common: Bytes,
    /// What a real card adds: weights fetched from RAM for a prompt, and KV expanded to f16.
    pub card_only: Bytes,
}

/// The buffer of the host, and then of each card.
pub(super) fn sizes(
    spec: &Spec,
    workload: &Workload,
    setup: &Setup,
    cards: &[Card],
) -> Vec<Scratch> {
    let graph = pass::graph(spec, workload, setup);
    let is_pipelined = setup.split.is_pipelined(spec);
    let plain = Devices { expands_kv: vec![false; cards.len()], uploader: None, is_pipelined };
    let expands = |card: &Card| {
        matches!(card.backend, Backend::Cuda | Backend::Rocm) && workload.kv != KvType::F16
    };
    let real = Devices {
        expands_kv: cards.iter().map(expands).collect(),
        uploader: uploader(cards).filter(|_| !setup.split.is_resident(spec)),
        is_pipelined,
    };
    let common = schedule::peaks(&graph, &plain);
    let differs = real.uploader.is_some() || real.expands_kv.contains(&true);
    let on_cards = if differs { schedule::peaks(&graph, &real) } else { common.clone() };

    let parts = if spec.is_checked { MARGIN_PARTS } else { UNCHECKED_MARGIN_PARTS };
    let with_margin = |peak: Bytes| {
        peak + Bytes(peak.0 / parts) + if peak > Bytes::ZERO { MARGIN } else { Bytes::ZERO }
    };
    let scratch = |(common, on_card)| {
        let common = with_margin(common);
        Scratch { common, card_only: with_margin(on_card).saturating_sub(common) }
    };
    common.into_iter().zip(on_cards).map(scratch).collect()
}
