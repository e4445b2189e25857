//! What the forward pass cannot run, found before anything is loaded.

use lodger_gguf::Gguf;
use lodger_model::{KvType, Network};

use crate::{Error, Result};

pub(super) fn check(network: &Network, kv: KvType) -> Result<()> {
    let attention = network.geometry.attention;
    if kv == KvType::Q4_0 || !attention.head_width.is_multiple_of(kv.format().block_values()) {
        return Err(Error::WrongPlan(format!(
            "heads of {} values cannot be cached as {kv}",
            attention.head_width
        )));
    }
    Ok(())
}

/// The name of a norm that is all zeros, as no trained one is. A download that reserved the whole
/// file and then stopped has the right length, and leaves such norms.
pub fn blank_norm<'f>(file: &'f Gguf, network: &Network) -> Option<&'f str> {
    let norms = network.layers.iter().flat_map(|layer| [layer.mixer_norm, layer.experts_norm]);
    let mut norms =
        norms.chain([network.output_norm]).filter_map(|norm| file.tensors().get(norm.tensor));
    norms.find(|norm| file.data(norm).iter().all(|&byte| byte == 0)).map(|norm| norm.name.as_str())
}
