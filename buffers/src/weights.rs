//! The room that weights take in VRAM.

use lodger_gguf::Bytes;
use lodger_model::{ExpertWeights, Network, Weight};

/// Every matrix in VRAM starts on a multiple of this.
pub(crate) const ALIGNMENT: u64 = 256;

/// The room that a matrix takes in VRAM.
pub fn vram_bytes(weight: &Weight) -> Bytes {
    Bytes(weight.bytes().0.div_ceil(ALIGNMENT)) * ALIGNMENT
}

/// The size of a slot for one of `experts`: its gate, up and down matrices, one after another.
pub fn slot_bytes(experts: &ExpertWeights) -> Bytes {
    experts.routed.parts().iter().map(|stack| vram_bytes(&stack.matrix)).sum()
}

/// The room that a lent slot takes: enough for an expert of any layer.
pub fn lent_slot_bytes(network: &Network) -> Bytes {
    let layers = network.layers.iter();
    layers.map(|layer| slot_bytes(&layer.experts)).max().unwrap_or(Bytes(ALIGNMENT))
}

/// What one of `experts` takes in the file.
pub fn expert_bytes(experts: &ExpertWeights) -> Bytes {
    experts.routed.parts().iter().map(|stack| stack.matrix.bytes()).sum()
}
