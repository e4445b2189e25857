//! Why no amount of memory would make a plan.

use lodger_model::SpecError;

use crate::buffers::MOST_SEQUENCES;
use crate::llama_cpp::MOST_SLOTS;
use crate::{Decode, EngineKind, KvType, Tokens};

/// A result whose error is this crate's.
pub type Result<T, E = PlanError> = std::result::Result<T, E>;

/// A request that the model or the engine cannot meet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// A size is zero.
    #[error("a {0} of 0 tokens holds nothing; give 1 or more")]
    Empty(&'static str),
    /// The context is longer than the model was trained for.
    #[error(
        "a context of {asked} tokens is beyond this model's {limit}; use --ctx {limit} or less"
    )]
    ContextTooLong {
        /// What was asked for.
        asked: Tokens,
        /// The model's limit.
        limit: Tokens,
    },
    /// A way of decoding was asked of a model that has no such pass.
    #[error(
        "--decode {0} needs Clover's masked-block pass, which this model lacks; use auto or lookup"
    )]
    NoMaskedPass(Decode),
    /// The model has no draft layer that lodger can use.
    #[error(
        "--decode mtp needs a draft layer, but {0}; name a file that keeps it, or use --decode auto"
    )]
    NoDraftLayer(String),
    /// A block was given for decoding that has none.
    #[error("--decode causal makes one token a pass; leave out --block")]
    NoBlocks,
    /// A pass cannot have this many rows.
    #[error("--decode {decode} cannot have a block of {}; give --block {allowed}", .block.0)]
    Block {
        /// What was asked for.
        block: Tokens,
        /// The way of decoding.
        decode: Decode,
        /// What it can have, in words.
        allowed: String,
    },
    /// A speed was asked for at a place that the context does not reach.
    #[error(
        "a depth of {depth} tokens is beyond the context of {context}; lower --depth or raise --ctx"
    )]
    DepthTooGreat {
        /// What was asked for.
        depth: Tokens,
        /// The plan's context.
        context: Tokens,
    },
    /// A head is not a whole number of the KV type's blocks.
    #[error(
        "{kv} KV comes in blocks of {}, and this model's heads are {head_width} wide; use --kv f16",
        kv.format().block_values()
    )]
    KvBlocks {
        /// What was asked for.
        kv: KvType,
        /// The width of the model's heads.
        head_width: usize,
    },
    /// llama.cpp cannot hold so many conversations.
    #[error("llama.cpp holds at most {MOST_SLOTS} conversations; lower --slots")]
    TooManySlots,
    /// Nor can lodger's engine.
    #[error(
        "lodger has at most {MOST_SEQUENCES} replies in progress; lower --parallel, and raise --queue"
    )]
    TooManySequences,
    /// An option belongs to the other engine.
    #[error(
        "{option} applies only to {engine}'s engine; leave it out, or plan with --engine {engine}"
    )]
    WrongEngine {
        /// What was given.
        option: &'static str,
        /// Whose it is.
        engine: EngineKind,
    },
    /// lodger's engine was asked for, and cannot run the model.
    #[error(transparent)]
    Unrunnable(#[from] SpecError),
}
