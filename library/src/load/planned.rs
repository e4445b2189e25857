//! What is to be loaded: as it is asked for, and once it has been planned.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lodger_chat::ChatTemplate;
use lodger_gguf::Gguf;
use lodger_hardware_db::Description;
use lodger_model::{Network, Spec};
use lodger_planner::{Bytes, EngineKind, Machine, Plan, PlanRequest};
use lodger_runtime::{Features, GpuId, Sampling};

use crate::disk::Modelfile;
use crate::reply::template;
use crate::resolve::sampling_under;
use crate::{Listener, Result};

/// Which model to load on this machine, and how.
#[derive(Clone, Debug, Default)]
pub struct LoadRequest {
    /// A name, as for [`ModelSource::resolve`](crate::ModelSource::resolve). A saved plan has one
    /// of its own, which this overrides.
    pub model: Option<PathBuf>,
    /// A plan that was saved, to follow in place of making one.
    pub saved_plan: Option<PathBuf>,
    /// Which GPU to take, and how much of the machine.
    pub machine: Description,
    /// What is asked of the model, where no saved plan decides.
    pub options: PlanRequest,
    /// The most disk to keep conversations in, across restarts. Without it, none is stored.
    pub cache_disk: Option<Bytes>,
}

impl LoadRequest {
    /// The model called `name`, with everything else left to the planner.
    pub fn of(name: impl Into<PathBuf>) -> Self {
        Self { model: Some(name.into()), ..Self::default() }
    }

    /// What the planner is asked.
    pub fn plan_request(&self) -> PlanRequest {
        PlanRequest { engine: Some(EngineKind::Lodger), ..self.options }
    }
}

/// A model on this machine, with a plan that fits it. Only the file's header has been read.
pub struct PlannedModel {
    /// The mapped file.
    pub file: Arc<Gguf>,
    /// Its sizes and parts.
    pub network: Network,
    /// The model, as the planner sees it.
    pub spec: Arc<Spec>,
    /// What Ollama keeps beside the weights, if it was named as Ollama's.
    pub modelfile: Option<Modelfile>,
    /// The plan.
    pub plan: Plan,
    /// The GPU to use, exactly when the plan has one.
    pub gpu: Option<GpuId>,
    /// The threads that compute.
    pub threads: NonZeroUsize,
    /// The machine that the plan was made for.
    pub machine: Machine,
    /// What the planner was asked, in case it has to be asked again.
    pub request: PlanRequest,
    /// Once the GPU has been checked, the features that it passed with, or why it is unusable.
    pub(super) trusted: Option<Result<Features, String>>,
    pub(super) asked: LoadRequest,
    pub(crate) listener: Listener,
}

impl PlannedModel {
    /// How its authors, or its Modelfile, would have it sampled.
    pub fn sampling(&self) -> Result<Sampling> {
        Ok(sampling_under(self.modelfile.as_ref(), Sampling::recommended(self.file.metadata())?))
    }

    /// The template in the `given` file, or else the model's own, its companion, or the built-in one.
    pub fn template(&self, given: Option<&Path>) -> Result<ChatTemplate> {
        let template = template::load(&self.file, given, &self.listener)?;
        Ok(if self.network.architecture.calls_by_lines {
            template.with_line_rules()
        } else {
            template
        })
    }
}
