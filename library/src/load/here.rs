//! The machine that a model is about to be loaded on.

use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_hardware_db::{Description, GpuChoice, Probe, SeenGpu};
use lodger_model::{Network, Spec};
use lodger_planner::{Alternative, Machine, Plan, PlanRequest, Situation, Tokens};
use lodger_runtime::GpuInfo;

use super::planned::{LoadRequest, PlannedModel};
use crate::machine::{mark_usable, through_cuda};
use crate::{Listener, Result, home};

/// This machine, with the GPUs that the CUDA driver offers.
pub(super) struct Here {
    pub machine: Machine,
    offered: Vec<GpuInfo>,
    /// Why the machine has no GPU, if it has none.
    pub no_gpu: Option<String>,
}

impl Here {
    pub fn probe(description: &Description) -> Result<Self> {
        let offered = match description.gpu {
            GpuChoice::None => Err("--gpu none was given".to_owned()),
            _ => {
                lodger_runtime::gpus(lodger_runtime::Api::Cuda).map_err(|reason| reason.to_string())
            }
        };
        let probe = Probe::with_gpus(offered.as_deref().map_err(String::clone).and_then(measure));
        let machine = description.resolve_here(&probe, &home::catalog()?)?.machine;
        Ok(Self { machine, offered: offered.unwrap_or_default(), no_gpu: probe.gpus.err() })
    }

    pub fn remedies(&self, spec: &Spec, request: PlanRequest, plan: &Plan) -> Vec<Alternative> {
        Situation { spec, machine: &self.machine, request, plan, depth: Tokens(0) }.remedies()
    }

    /// The model in `file`, under a `plan` that `request` led to here.
    pub fn planned(
        self,
        (file, network, spec): (Arc<Gguf>, Network, Arc<Spec>),
        (request, plan): (PlanRequest, Plan),
        asked: &LoadRequest,
        listener: &Listener,
    ) -> PlannedModel {
        let Self { mut machine, offered, .. } = self;
        machine.gpus = Vec::from_iter(plan.gpu(&machine).or(machine.gpu()).cloned());
        let uuid = machine.gpu().and_then(|gpu| gpu.uuid.as_ref());
        let gpu = offered.iter().find(|gpu| Some(&gpu.uuid) == uuid).map(|gpu| gpu.id);
        let (threads, asked, listener) = (machine.host.threads, asked.clone(), listener.clone());
        PlannedModel { file, network, spec, plan, gpu, threads, machine, request, asked, listener }
    }
}

/// Takes NVML's figures, as `lodger plan` does. Without them, the driver has to make a context
/// before it tells, so only its first GPU is asked.
fn measure(offered: &[GpuInfo]) -> Result<Vec<SeenGpu>, String> {
    let mut seen = lodger_hardware_db::nvidia_gpus().unwrap_or_default();
    mark_usable(&mut seen, offered);
    seen.retain(|gpu| gpu.has_kernels && gpu.memory.is_some());
    if let Some(first) = offered.first().filter(|_| seen.is_empty()) {
        seen.push(through_cuda(first)?);
    }
    Ok(seen)
}
