//! What every planning command asks about.

use std::path::PathBuf;

use anyhow::Result;
use lodger_planner::{PlanRequest, Tokens};

use super::{EngineArgs, MachineArgs, WorkloadArgs};

/// A model, a machine and a workload.
#[derive(Debug, clap::Args)]
pub struct Question {
    /// A preset that `lodger models` lists, a GGUF file, or hf:OWNER/REPO[:QUANT or /FILE]
    #[arg(default_value = "clover")]
    pub model: PathBuf,

    /// The machine.
    #[command(flatten)]
    pub machine: MachineArgs,

    /// The workload.
    #[command(flatten)]
    pub workload: WorkloadArgs,

    /// The context already filled, for the speed forecast
    #[arg(long, value_name = "TOKENS", default_value = "0", allow_negative_numbers = true)]
    pub depth: Tokens,

    /// Take the defaults of `lodger serve`: a longer context, and RAM for more conversations
    #[arg(long)]
    serve: bool,

    /// The engine.
    #[command(flatten)]
    pub engine: EngineArgs,
}

impl Question {
    /// What is asked of the model.
    pub fn request(&self) -> Result<PlanRequest> {
        self.engine.request(PlanRequest { serving: self.serve, ..self.workload.request() })
    }
}
