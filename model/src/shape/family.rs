//! The few facts about an architecture that its files do not state.

use crate::keys::Keys;

/// The tensors of a DeltaNet layer that only Clover's preview pass reads.
pub const DIFFUSION_TENSORS: [&str; 4] = [
    "ssm_conv1d.weight_right",
    "ssm_bd_logit_scale.weight",
    "ssm_bd_history.bias",
    "ssm_bd_history.weight",
];

/// The architectures whose plans have been compared with llama-server's own figures.
const CHECKED: [&str; 11] = [
    "clover_moe",
    "deepseek2",
    "gemma3",
    "gpt-oss",
    "granitemoe",
    "lfm2",
    "lfm2moe",
    "llama",
    "qwen3",
    "qwen35moe",
    "qwen3moe",
];

/// In these, the last layer of each run of so many attends to everything, and the others to a window.
const WINDOW_PERIODS: [(&str, usize); 9] = [
    ("afmoe", 4),
    ("cohere2", 4),
    ("exaone4", 4),
    ("gemma2", 2),
    ("gemma3", 6),
    ("gemma3n", 5),
    ("gpt-oss", 2),
    ("lfm2", usize::MAX),
    ("olmo2", 4),
];

pub(super) fn is_checked(architecture: &str) -> bool {
    CHECKED.contains(&architecture)
}

pub(super) fn window_period(architecture: &str) -> Option<usize> {
    WINDOW_PERIODS.iter().find(|(name, _)| *name == architecture).map(|&(_, period)| period)
}

/// The official Clover files lack a key that mainline llama.cpp requires.
pub(super) fn lacks_required_key(keys: &Keys) -> bool {
    keys.architecture == "clover_moe" && !keys.has("expert_shared_count")
}
