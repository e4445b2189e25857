//! The files that llama.cpp's loader is known to refuse.

use lodger_gguf::TensorInfo;

use super::{is_bundled, layer_and_part};
use crate::keys::Keys;

const SECTIONS: &str = "rope.dimension_sections";
const EPSILON: &str = "attention.layer_norm_rms_epsilon";

/// Why llama.cpp would not load this header, if that is known. Clover's dialects are judged apart.
pub(super) fn by_llama_cpp(keys: &Keys, tensors: &[TensorInfo]) -> Option<String> {
    let with_part = |part: &str| {
        tensors.iter().find(|it| layer_and_part(&it.name).is_some_and(|(_, it)| it == part))
    };
    let sections = keys.metadata.ints(&keys.full(SECTIONS)).ok().flatten().map(|it| it.len());
    let ollamas = [
        (sections == Some(3)).then(|| format!("three {SECTIONS}")),
        with_part("ssm_dt").map(|it| format!("{} with no .bias", it.name)),
        tensors.iter().find(|it| is_bundled(&it.name)).map(|it| format!("{} bundled in", it.name)),
        (keys.architecture == "gptoss").then(|| "the architecture gptoss".to_owned()),
    ];
    if let Some(sign) = ollamas.into_iter().flatten().next() {
        return Some(format!("it is in Ollama's own layout, with {sign}"));
    }
    // lodger has a default for each of these, or does without.
    let required: &[&str] = match keys.architecture {
        "qwen35moe" => &["context_length", EPSILON, "ssm.inner_size", SECTIONS],
        "clover_moe" => &["context_length", EPSILON, "ssm.inner_size"],
        "granitemoe" => &["context_length", EPSILON, "logit_scale"],
        _ => &[],
    };
    if let Some(key) = required.iter().find(|key| !keys.has(key)) {
        return Some(format!("it lacks the key {}", keys.full(key)));
    }
    let fused = with_part("ffn_gate_up_exps.weight").filter(|_| keys.is_granite());
    fused.map(|it| format!("{} is fused, which it does not read for granitemoe", it.name))
}
