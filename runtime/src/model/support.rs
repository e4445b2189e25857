//! What the forward pass cannot run, found before anything is loaded.

use lodger_gguf::Gguf;
use lodger_kernels::{MAX_ATTENTION_WIDTH, MAX_DELTA_WIDTH};
use lodger_model::Network;
use lodger_model::limits;
use lodger_planner::{KvType, buffers};

use crate::Error;
use crate::cuda::MAX_EXPERTS;

// The planner sizes buffers for these kernels without depending on them.
const _: () = {
    assert!(buffers::BLOCK_VALUES == lodger_kernels::BLOCK_VALUES);
    assert!(buffers::BLOCK_BYTES == size_of::<lodger_kernels::Block>());
    assert!(limits::MOST_BLOCK_ROWS == lodger_kernels::MAX_BLOCK);
    assert!(buffers::ATTENTION_SPLIT == lodger_kernels::SPLIT);
    assert!(limits::WIDEST_ATTENTION_HEAD == MAX_ATTENTION_WIDTH);
    assert!(limits::WIDEST_DELTA_HEAD == MAX_DELTA_WIDTH);
    assert!(limits::MOST_EXPERTS == MAX_EXPERTS);
};

pub(super) fn check(blueprint: &Network, kv: KvType) -> Result<(), Error> {
    let attention = blueprint.geometry.attention;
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
pub fn blank_norm<'f>(file: &'f Gguf, blueprint: &Network) -> Option<&'f str> {
    let norms = blueprint.layers.iter().flat_map(|layer| [layer.mixer_norm, layer.experts_norm]);
    let mut norms =
        norms.chain([blueprint.output_norm]).filter_map(|norm| file.tensors().get(norm.tensor));
    norms.find(|norm| file.data(norm).iter().all(|&byte| byte == 0)).map(|norm| norm.name.as_str())
}
