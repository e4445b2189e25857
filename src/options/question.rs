//! What every planning command asks about.

use std::path::PathBuf;

use anyhow::{Result, bail};
use lodger::{Error, ModelSource, Query, TensorFolder};
use lodger_planner::{EngineKind, PlanError, PlanRequest, Tokens};

use super::engine::EngineArgs;
use super::machine::MachineArgs;
use super::workload::WorkloadArgs;
use crate::listener;

/// A model, a machine and a workload.
#[derive(Debug, clap::Args)]
pub struct Question {
    /// A name from `lodger models` or `lodger list`, a GGUF file, a safetensors or MLX folder, or hf:OWNER/REPO[:QUANT or /FILE]
    #[arg(default_value = "clover")]
    pub model: PathBuf,

    /// The machine.
    #[command(flatten)]
    pub machine: MachineArgs,

    /// The workload.
    #[command(flatten)]
    pub workload: WorkloadArgs,

    /// The context already filled, for the speed forecast
    #[arg(long, value_name = "TOKENS", default_value = "0")]
    pub depth: Tokens,

    /// Take the defaults of `lodger serve`: a longer context, and RAM for more conversations
    #[arg(long)]
    serve: bool,

    /// The engine.
    #[command(flatten)]
    pub engine: EngineArgs,
}

/// What a model's name stands for.
pub enum Offer {
    /// Files that lodger or llama.cpp runs.
    Gguf(Box<ModelSource>),
    /// Weights for other programs.
    Safetensors(Box<TensorFolder>),
}

impl Question {
    /// As [`source`](Self::source), for a command that takes safetensors too.
    pub fn offer(&self) -> Result<Offer> {
        match ModelSource::resolve(&self.model, &listener::showing()) {
            Err(Error::NotGguf(_)) if self.machine.description()?.backend.is_some() => {
                bail!("--backend applies only to GGUF files; leave it out")
            }
            Err(Error::NotGguf(folder)) => Ok(Offer::Safetensors(folder)),
            source => Ok(Offer::Gguf(Box::new(source?))),
        }
    }

    /// The files that the model's name offers.
    pub fn source(&self) -> Result<ModelSource> {
        Ok(ModelSource::resolve(&self.model, &listener::showing())?)
    }

    /// What to plan for, with this `engine` unless the options name another.
    pub fn query(&self, engine: Option<EngineKind>) -> Result<Query> {
        let machine = self.machine.description()?;
        let mut request =
            self.engine.request(PlanRequest { serving: self.serve, ..self.workload.request() })?;
        request.engine = request.engine.or(engine);
        if machine.backend.is_some() {
            let (option, engine) = ("--backend", EngineKind::Lodger);
            if *request.engine.get_or_insert(engine) != engine {
                return Err(PlanError::WrongEngine { option, engine }.into());
            }
        }
        Ok(Query { machine, request, depth: self.depth, mmproj: self.engine.mmproj.clone() })
    }
}
