//! Clover's files come in three dialects, which neither names nor sizes tell apart.

use std::fmt;

use lodger_gguf::{GgmlType, Gguf};
use lodger_model::DIFFUSION_TENSORS;

use crate::Error;

/// How a Clover file was written. A wrong guess would load without complaint, and then yield noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The official files: `ssm_a` holds the logarithms of the decay rates.
    Preview,
    /// An official file rewritten in place for llama.cpp, with its diffusion keys left in.
    Patched,
    /// What llama.cpp's converter writes.
    Mainline,
}

impl Dialect {
    /// The dialect of `file`, or `None` if it is not a Clover.
    pub fn of(file: &Gguf) -> Result<Option<Self>, Error> {
        let metadata = file.metadata();
        if metadata.string("general.architecture")? != Some("clover_moe") {
            return Ok(None);
        }
        let rates = || file.tensors().iter().filter(|tensor| tensor.name.ends_with(".ssm_a"));
        let expected =
            rates().flat_map(|rate| DIFFUSION_TENSORS.map(|part| rate.name.replace("ssm_a", part)));
        let (present, missing): (Vec<_>, Vec<_>) =
            expected.partition(|name| file.tensor(name).is_some());
        if let (Some(_), Some(name)) = (present.first(), missing.first()) {
            return Err(Error::PartialDiffusionTensors(name.clone()));
        }
        // A rate is never positive. One layer's logarithms can all be negative, so the whole file decides.
        let positive = rates()
            .filter(|tensor| tensor.ty == GgmlType::F32)
            .flat_map(|tensor| file.data(tensor).as_chunks().0)
            .any(|&bytes| f32::from_le_bytes(bytes) > 0.0);
        let has = |key| metadata.get(key).is_some();
        Ok(Some(if positive || (!present.is_empty() && !has("clover_moe.expert_shared_count")) {
            Self::Preview
        } else if has("clover_moe.block_size") {
            Self::Patched
        } else {
            Self::Mainline
        }))
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preview => "preview",
            Self::Patched => "patched",
            Self::Mainline => "mainline",
        })
    }
}
