//! What the user asked for.

use std::num::NonZeroUsize;

use crate::llama_cpp::Projector;
use crate::{Bytes, Decode, EngineKind, KvType, Tokens};

/// A request with gaps, which the planner fills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlanRequest {
    /// The program that will run the model.
    pub engine: Option<EngineKind>,
    /// The longest conversation.
    pub context: Option<Tokens>,
    /// How the KV cache is stored.
    pub kv: Option<KvType>,
    /// The most tokens in a pass. More than the context is cut down to it.
    pub batch: Option<Tokens>,
    /// For lodger, the most routed experts to hold on the GPU.
    pub cached_experts: Option<usize>,
    /// For lodger, how the tokens of a reply are found.
    pub decode: Option<Decode>,
    /// For lodger, the rows of a block or of a draft's pass.
    pub block: Option<Tokens>,
    /// For lodger's `auto` decoding, whether to load the model's draft layer.
    pub draft_layer: Option<bool>,
    /// The most RAM to keep conversations in.
    pub cache_ram: Option<Bytes>,
    /// Whether the defaults are a server's: a longer context, and more conversations.
    pub serving: bool,
    /// The replies that a server has in progress at once. llama.cpp gets a slot for each.
    pub parallel: Option<NonZeroUsize>,
    /// For llama.cpp, how many of the first layers keep their experts in RAM.
    pub n_cpu_moe: Option<usize>,
    /// For llama.cpp, the conversations that it holds at once.
    pub slots: Option<NonZeroUsize>,
    /// For llama.cpp, a projector to load beside the model.
    pub projector: Option<Projector>,
    /// For llama.cpp, whether to cache single experts on the GPUs in place of whole layers.
    pub expert_cache: bool,
}

impl PlanRequest {
    pub(crate) fn slots(&self) -> NonZeroUsize {
        self.slots.or(self.parallel).unwrap_or(NonZeroUsize::MIN)
    }
}
