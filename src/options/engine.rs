//! The options of a plan for llama.cpp.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use lodger_planner::{EngineKind, PlanRequest};

use super::given::{Given, given};

/// Any of these but `--engine lodger`, and `--parallel` for a server, makes the plan one for llama.cpp.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "llama.cpp")]
pub struct EngineArgs {
    /// lodger or llama.cpp [default: lodger, unless only llama.cpp runs the model or uses the GPUs]
    #[arg(long, value_name = "NAME")]
    engine: Option<EngineKind>,

    /// Keep the experts of the first N layers in RAM [default: as few as fit]
    #[arg(long, value_name = "N")]
    n_cpu_moe: Option<usize>,

    /// Conversations at once, each with the whole context [default: 1]
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroUsize>,

    /// The replies that a server has in progress at once, in one context between them; for llama.cpp, --slots [default: 4, if there is room]
    #[arg(long, value_name = "N", conflicts_with = "slots", help_heading = "Workload")]
    parallel: Option<NonZeroUsize>,

    /// Make room for this projector for images or sound
    #[arg(long, value_name = "FILE")]
    pub mmproj: Option<PathBuf>,

    /// Cache single experts on the GPU, in place of whole layers
    #[arg(long)]
    moe_cache: bool,
}

impl EngineArgs {
    /// The options that were given, to be typed again, with the `engine` that was asked for.
    pub fn given(&self, engine: Option<EngineKind>) -> Given {
        let mut options = given([
            ("--engine", engine.map(|it| it.to_string())),
            ("--n-cpu-moe", self.n_cpu_moe.map(|it| it.to_string())),
            ("--slots", self.slots.map(|it| it.to_string())),
            ("--parallel", self.parallel.map(|it| it.to_string())),
            ("--mmproj", self.mmproj.as_ref().map(|it| it.display().to_string())),
        ]);
        options.extend(self.moe_cache.then(|| vec!["--moe-cache".to_owned()]));
        options
    }

    /// `workload`, and what these options ask for.
    pub fn request(&self, workload: PlanRequest) -> Result<PlanRequest> {
        let Self { engine, n_cpu_moe, slots, parallel, moe_cache: expert_cache, .. } = *self;
        // Where no server is meant, it is llama.cpp's name for its slots.
        let (slots, parallel) =
            if workload.serving { (slots, parallel) } else { (slots.or(parallel), None) };
        let projector = self.mmproj.as_deref().map(lodger::projector).transpose()?;
        Ok(PlanRequest { engine, n_cpu_moe, slots, parallel, projector, expert_cache, ..workload })
    }
}
