//! The options of the commands that load a model.

use std::path::PathBuf;

use anyhow::{Error, Result};
use lodger::{CommandLine, Listener, LoadRequest, PlanRequest, PlannedModel};
use lodger_hardware_db::Os;
use lodger_planner::Bytes;

use super::given::Given;
use super::machine::MachineArgs;
use super::workload::WorkloadArgs;
use crate::shell::Shell;

/// Which model to load, and how.
#[derive(Debug, clap::Args)]
pub struct LoadArgs {
    /// A name from `lodger models` or `lodger list`, a GGUF file, or hf:OWNER/REPO[:QUANT or /FILE] [default: the file that the plan was made from]
    #[arg(required_unless_present = "plan")]
    pub model: Option<PathBuf>,

    /// Run under a plan that `lodger plan -o` saved
    #[arg(long, value_name = "FILE", conflicts_with_all = WorkloadArgs::IDS)]
    pub plan: Option<PathBuf>,

    #[command(flatten)]
    pub machine: MachineArgs,

    #[command(flatten)]
    pub workload: WorkloadArgs,

    /// Whether the defaults are a server's.
    #[arg(skip)]
    pub serving: bool,

    /// A server's disk for conversations.
    #[arg(skip)]
    pub cache_disk: Option<Bytes>,
}

impl LoadArgs {
    /// What these options ask for.
    pub fn request(&self) -> Result<LoadRequest> {
        Ok(LoadRequest {
            model: self.model.clone(),
            saved_plan: self.plan.clone(),
            machine: self.machine.description()?,
            options: PlanRequest { serving: self.serving, ..self.workload.request() },
            cache_disk: self.cache_disk,
        })
    }

    /// The model and its plan.
    pub fn planned(&self, listener: &Listener) -> Result<PlannedModel> {
        self.request()?.plan(listener).map_err(|error| self.with_pull_command(error, Given::new()))
    }

    /// `pull` plans too, and could refuse the model for another machine or context, so it gets the options.
    pub(super) fn with_pull_command(&self, error: lodger::Error, more: Given) -> Error {
        let Some(absent) = error.absent() else { return error.into() };
        let mut pull = CommandLine::of(&["lodger", "pull", &absent.label]);
        pull.words.extend([self.machine.given(), self.workload.given(), more].concat().concat());
        Error::from(error).context(format!("run `{}`", Shell::usual_on(Os::current()).line(&pull)))
    }
}
