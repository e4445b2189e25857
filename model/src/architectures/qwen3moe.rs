//! Qwen3 mixtures of experts: plain attention with normed heads, and no shared expert.

use crate::Architecture;
use crate::keys::EPSILON;

pub const ARCHITECTURE: Architecture = Architecture {
    name: "qwen3moe",
    has_head_norms: true,
    is_checked: true,
    llama_cpp_keys: &["context_length", EPSILON],
    llama_cpp_fuses_experts: false,
    ..Architecture::RUNNABLE
};
