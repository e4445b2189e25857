//! What the model is asked to do, as far as that costs memory.

use std::fmt;

use lodger_gguf::GgmlType;
use serde::{Deserialize, Serialize};

use crate::buffers::LOGIT_ROWS;

/// A number of tokens.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Tokens(pub u32);

impl Tokens {
    /// The count, for sizing and indexing.
    pub const fn get(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Tokens {
    /// `32k` for whole multiples of 1024, as people type them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            count if count > 0 && count % 1024 == 0 => f.pad(&format!("{}k", count / 1024)),
            count => count.fmt(f),
        }
    }
}

/// How cached keys and values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KvType {
    /// 32-bit floats.
    F32,
    /// IEEE half floats.
    F16,
    /// Brain floats.
    Bf16,
    /// Blocks of 32 bytes that share a scale.
    Q8_0,
    /// Blocks of 32 half bytes that share a scale. Only llama.cpp has it.
    Q4_0,
}

impl KvType {
    /// The block format of one head's key or value.
    pub const fn format(self) -> GgmlType {
        match self {
            Self::F32 => GgmlType::F32,
            Self::F16 => GgmlType::F16,
            Self::Bf16 => GgmlType::BF16,
            Self::Q8_0 => GgmlType::Q8_0,
            Self::Q4_0 => GgmlType::Q4_0,
        }
    }

    /// Whether its values come in blocks.
    pub const fn is_quantised(self) -> bool {
        self.format().is_quantised()
    }
}

impl fmt::Display for KvType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.format().name().to_lowercase())
    }
}

/// The settings that size the KV cache and the scratch buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// The longest conversation, prompt and reply together.
    pub context: Tokens,
    /// How the KV cache is stored.
    pub kv: KvType,
    /// The most tokens in one pass over a prompt.
    pub batch: Tokens,
    /// The most tokens in a pass that verifies a draft or previews a block; zero if none does.
    pub tentative: Tokens,
}

impl Workload {
    /// The most tokens in a pass of any kind.
    pub fn widest_pass(&self) -> Tokens {
        self.batch.max(self.tentative)
    }

    /// The most rows of logits that are computed at once.
    pub fn logit_rows(&self) -> usize {
        self.batch.get().min(LOGIT_ROWS).max(self.tentative.get())
    }
}
