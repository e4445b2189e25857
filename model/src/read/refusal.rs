//! The files that llama.cpp's loader is known to refuse.

use lodger_gguf::TensorInfo;

use crate::keys::{Keys, ROPE_SECTIONS};
use crate::parts::is_bundled;
use crate::{Architecture, layer_and_part};

/// Why llama.cpp would not load this header, if that is known. Clover's dialects are judged apart.
pub(crate) fn by_llama_cpp(
    keys: &Keys,
    architecture: &Architecture,
    tensors: &[TensorInfo],
) -> Option<String> {
    let with_part = |part: &str| {
        tensors.iter().find(|it| layer_and_part(&it.name).is_some_and(|(_, it)| it == part))
    };
    let sections = keys.metadata.ints(&keys.full(ROPE_SECTIONS)).ok().flatten().map(|it| it.len());
    let ollamas = [
        (sections == Some(3)).then(|| format!("three {ROPE_SECTIONS}")),
        with_part("ssm_dt").map(|it| format!("{} with no .bias", it.name)),
        tensors.iter().find(|it| is_bundled(&it.name)).map(|it| format!("{} bundled in", it.name)),
        (keys.architecture == "gptoss").then(|| "the architecture gptoss".to_owned()),
    ];
    if let Some(sign) = ollamas.into_iter().flatten().next() {
        return Some(format!("it is in Ollama's own layout, with {sign}"));
    }
    if let Some(key) = architecture.llama_cpp_keys.iter().find(|key| !keys.has(key)) {
        return Some(format!("it lacks the key {}", keys.full(key)));
    }
    let fused =
        with_part("ffn_gate_up_exps.weight").filter(|_| !architecture.llama_cpp_fuses_experts);
    fused
        .map(|it| format!("{} is fused, which it does not read for {}", it.name, architecture.name))
}
