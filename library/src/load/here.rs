//! The machine that a model is about to be loaded on.

use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_hardware_db::{Description, GpuChoice, Probe, SeenGpu};
use lodger_model::{Network, Spec};
use lodger_planner::{Alternative, Api, Machine, Plan, PlanRequest, Situation, Tokens};
use lodger_runtime::{GpuInfo, GpuKind};

use super::planned::{LoadRequest, PlannedModel};
use crate::disk::Modelfile;
use crate::gpus::{from_driver, mark_cuda};
use crate::machine::ensure_backend;
use crate::{Gpus, Listener, Result, home};

/// This machine, with the GPUs that lodger's engine can use.
pub(super) struct Here {
    pub machine: Machine,
    offered: Vec<GpuInfo>,
    /// Why the machine has no GPU, if it has none.
    pub no_gpu: Option<String>,
}

impl Here {
    /// It is an error that a back end which is named has no GPU.
    pub fn probe(description: &Description) -> Result<Self> {
        let here = Self::look(description)?;
        ensure_backend(description, &here.machine, here.no_gpu.as_deref().unwrap_or_default())?;
        Ok(here)
    }

    pub fn look(description: &Description) -> Result<Self> {
        let (offered, usable) = usable(description);
        let probe = Probe::with_gpus(usable);
        let machine = description.resolve_here(&probe, &home::catalog()?)?.machine;
        let no_gpu = probe.gpus.map_or_else(Some, |seen| {
            let name = &seen.first().filter(|_| machine.gpus.is_empty())?.name;
            Some(format!("the {name} may be slower than the CPU, and needs --backend vulkan"))
        });
        Ok(Self { machine, offered, no_gpu })
    }

    /// Leaves out a software driver, unless it has this `name`.
    pub fn refuse_software_but(&mut self, name: &str) {
        let is_other = |info: &&GpuInfo| info.kind == GpuKind::Software && info.name != name;
        if let Some(GpuInfo { name, .. }) = self.offered.iter().find(is_other) {
            self.no_gpu = Some(format!("Vulkan offers only the {name}, for --backend vulkan"));
            self.machine.gpus.clear();
        }
    }

    pub fn remedies(&self, spec: &Spec, request: PlanRequest, plan: &Plan) -> Vec<Alternative> {
        Situation { spec, machine: &self.machine, request, plan, depth: Tokens(0) }.remedies()
    }

    /// The model in `file`, under a `plan` that `request` led to here.
    pub fn planned(
        self,
        (file, network, spec, modelfile): (Arc<Gguf>, Network, Arc<Spec>, Option<Modelfile>),
        (request, plan): (PlanRequest, Plan),
        asked: &LoadRequest,
        listener: &Listener,
    ) -> PlannedModel {
        let Self { mut machine, offered, .. } = self;
        machine.gpus = Vec::from_iter(plan.gpu(&machine).or(machine.gpu()).cloned());
        let uuid = machine.gpu().and_then(|gpu| gpu.uuid.as_ref());
        let gpu = offered.iter().find(|gpu| Some(&gpu.uuid) == uuid).map(|gpu| gpu.id);
        let (threads, asked, listener) = (machine.host.threads, asked.clone(), listener.clone());
        PlannedModel {
            file,
            network,
            spec,
            modelfile,
            plan,
            gpu,
            threads,
            machine,
            request,
            trusted: None,
            asked,
            listener,
        }
    }
}

/// What the drivers offer, and the same with their memory or else why there is none.
fn usable(said: &Description) -> (Vec<GpuInfo>, Result<Vec<SeenGpu>, String>) {
    let cuda =
        || lodger_runtime::gpus(Api::Cuda).ok().filter(|_| said.backend != Some(Api::Vulkan));
    let from_cuda = match said.gpu {
        GpuChoice::None => return (Vec::new(), Err("--gpu none was given".to_owned())),
        // Then no other GPU would be taken, and looking for one would delay the start.
        GpuChoice::Any => cuda(),
        GpuChoice::Named(_) => None,
    };
    if let Some(offered) = from_cuda {
        let seen = measure(&offered);
        return (offered, seen);
    }
    let found = Gpus::find(said.backend);
    let (why_none, mut seen) = (found.why_none(), found.present.unwrap_or_default());
    seen.retain(|gpu| gpu.api == Some(Api::Vulkan));
    let by_cuda = Vec::from_iter(found.offered.iter().filter(|it| it.id.api.is_cuda()).cloned());
    let seen = why_none.map_or_else(|| measure(&by_cuda), Err).map(|it| [it, seen].concat());
    (found.offered, seen)
}

/// Takes NVML's figures, as `lodger plan` does. Without them, the driver has to make a context
/// before it tells, so only its first GPU is asked.
fn measure(offered: &[GpuInfo]) -> Result<Vec<SeenGpu>, String> {
    let mut seen = lodger_hardware_db::nvidia_gpus().unwrap_or_default();
    mark_cuda(&mut seen, offered);
    seen.retain(|gpu| gpu.api.is_some() && gpu.memory.is_some());
    if let Some(first) = offered.first().filter(|_| seen.is_empty()) {
        seen.push(from_driver(first)?);
    }
    Ok(seen)
}
