//! The arguments of `cargo xtask compare`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use lodger_planner::Tokens;

use super::peer::PeerSpec;
use super::results::Measure;

#[derive(clap::Args)]
pub struct Options {
    /// The GGUF files, or twins such as twin8:clover:q4_0, which has that preset's first 8 layers.
    /// Quants of one model go quicker if they are next to each other
    #[arg(required_unless_present = "shallow")]
    pub files: Vec<PathBuf>,

    /// A further file that skips the deep and scaling measures; may be repeated
    #[arg(long, value_name = "FILE")]
    pub shallow: Vec<PathBuf>,

    /// A llama-bench, such as "ik=build/bin/llama-bench -rtr 1"; may be repeated. Where its
    /// arguments list several values, each speed takes the fastest, and its start and memory are left out
    #[arg(
        long = "peer",
        required_unless_present = "baseline",
        value_name = "[NAME=]PROGRAM [ARGUMENTS]"
    )]
    pub peers: Vec<PeerSpec>,

    /// Another lodger to take as a peer, such as the last release
    #[arg(long, value_name = "PROGRAM")]
    pub baseline: Option<PathBuf>,

    /// A lodger that is already built [default: a release build of this checkout]
    #[arg(long, value_name = "PROGRAM")]
    pub lodger: Option<PathBuf>,

    /// What to measure, with commas between [default: all]
    #[arg(long, value_delimiter = ',')]
    pub measures: Vec<Measure>,

    /// How often each program is started for a measure
    #[arg(long, value_name = "N", default_value = "3")]
    pub runs: NonZeroU32,

    /// The same for the deep measures, where each start has to fill the context
    #[arg(long, value_name = "N", default_value = "1")]
    pub deep_runs: NonZeroU32,

    /// How often each of those runs times its tests
    #[arg(long, value_name = "N", default_value = "3")]
    pub deep_repetitions: NonZeroU32,

    /// The threads of every program [default: the physical cores]
    #[arg(short, long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// The tokens that are prefilled
    #[arg(short, long, value_name = "TOKENS", default_value = "512")]
    pub prompt_tokens: Tokens,

    /// The tokens that are decoded
    #[arg(short = 'n', long, value_name = "TOKENS", default_value = "64")]
    pub answer_tokens: Tokens,

    /// The context that is filled before the deep measures
    #[arg(short, long, value_name = "TOKENS", default_value = "8192")]
    pub depth: Tokens,
}

impl Options {
    pub fn wants(&self, measure: Measure) -> bool {
        self.measures.is_empty() || self.measures.contains(&measure)
    }
}
