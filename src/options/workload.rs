//! The options that size a plan's buffers.

use lodger_planner::units::{exact_size, parse_size};
use lodger_planner::{Bytes, DEFAULT_CONTEXT, Decode, KvType, PlanRequest, Tokens};

use super::given::{Given, given};

/// What is not given, the planner chooses.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Workload")]
pub struct WorkloadArgs {
    /// The longest conversation; k is 1024 [default: 32k, or for a server the longest that fits up to 128k; at most the model's]
    #[arg(long, value_name = "TOKENS")]
    ctx: Option<Tokens>,

    /// The KV cache: f32, f16, bf16, q8_0 or, for llama.cpp, q4_0 [default: f16, or q8_0 where only that fits]
    #[arg(long, value_name = "TYPE")]
    kv: Option<KvType>,

    /// Tokens in one pass; 1 is the decode path [default: 4096 for experts with a GPU, or 2048 in llama.cpp; otherwise 512]
    #[arg(long, value_name = "TOKENS")]
    batch: Option<Tokens>,

    /// Hold at most this many routed experts on the GPU [default: as many as fit]
    #[arg(long, value_name = "N")]
    cached_experts: Option<usize>,

    /// The most RAM to keep conversations in, so that they are not prefilled again [default: 4 checkpoints; for a server, 32 and two full contexts]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    cache_ram: Option<Bytes>,

    /// causal; lookup, mtp or draft, which are speculative decoding with drafts from earlier text, from the model's draft layer or from Clover's masked-block pass; auto, which is whichever of those is winning; or diffusion [default: auto]
    #[arg(long, value_name = "METHOD")]
    decode: Option<Decode>,

    /// The tokens in a block of diffusion, or the most in a draft's pass [default: 32; 16 for draft; 6 for mtp]
    #[arg(long, value_name = "TOKENS")]
    block: Option<Tokens>,
}

impl WorkloadArgs {
    /// The ids of the options that a saved plan settles.
    pub const IDS: [&str; 4] = ["ctx", "kv", "batch", "cached_experts"];

    /// Lengthens the default context, if that is shorter than `needed`.
    pub fn make_room_for(&mut self, needed: Tokens) {
        self.ctx = self.ctx.or((needed > DEFAULT_CONTEXT).then_some(needed));
    }

    /// The options that were given, to be typed again.
    pub fn given(&self) -> Given {
        let Self { ctx, kv, batch, cached_experts, cache_ram, decode, block } = *self;
        given([
            ("--ctx", ctx.map(|it| it.to_string())),
            ("--kv", kv.map(|it| it.to_string())),
            ("--batch", batch.map(|it| it.to_string())),
            ("--cached-experts", cached_experts.map(|it| it.to_string())),
            ("--decode", decode.map(|it| it.to_string())),
            ("--block", block.map(|it| it.to_string())),
            ("--cache-ram", cache_ram.map(exact_size)),
        ])
    }

    /// What these options ask for.
    pub fn request(&self) -> PlanRequest {
        let Self { ctx, kv, batch, cached_experts, cache_ram, decode, block } = *self;
        let (context, rest) = (ctx, PlanRequest::default());
        PlanRequest { context, kv, batch, cached_experts, cache_ram, decode, block, ..rest }
    }
}
