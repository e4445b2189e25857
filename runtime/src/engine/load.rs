//! Loading a model under a plan, on the back end that the plan is for.

use std::num::NonZeroUsize;
use std::sync::Arc;

use lodger_buffers::Placement;
use lodger_gguf::Gguf;
use lodger_kernels::{Isa, Kernels};
use lodger_model::Spec;
use lodger_planner::{Layout, Plan, buffers};

use super::pool::Pool;
use crate::allocation::Unallocated;
use crate::cpu::Cpu;
use crate::device::Device;
use crate::drivers::driver;
use crate::gpu::{Assignment, Gpu};
use crate::loading::Meter;
use crate::model::MappedModel;
use crate::offload::CacheSettings;
use crate::{Engine, Error, Features, GpuId, Profile, Progress, Result};

/// What a plan runs on.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// The GPU, for a plan that uses one.
    pub gpu: Option<GpuId>,
    /// The CPU threads.
    pub threads: NonZeroUsize,
    /// The instructions that they use.
    pub isa: Isa,
    /// What the GPU may use.
    pub features: Features,
}

impl Engine {
    /// Loads `file` as `plan` says.
    pub fn load(file: Arc<Gguf>, plan: &Plan, hardware: Hardware) -> Result<Self> {
        Self::load_warm(file, plan, hardware, None, &|_| {})
    }

    /// The same, but a GPU starts with the experts that an earlier run's `profile` used most, and
    /// `watcher` hears how far it has come.
    pub fn load_warm(
        file: Arc<Gguf>,
        plan: &Plan,
        hardware: Hardware,
        profile: Option<&Profile>,
        watcher: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self> {
        let Layout::Lodger { placement, ref buffers } = plan.layout else {
            return Err(Error::WrongPlan("it is for llama.cpp".into()));
        };
        let network = Spec::of(&file)?.network?;
        if *buffers != buffers::list(&network, &plan.workload, placement) {
            return Err(Error::WrongPlan("its buffers have other sizes".into()));
        }
        if placement == Placement::Cpu {
            file.prefer_huge_pages();
        }
        let model = Arc::new(MappedModel::new(file, network, plan.workload)?);
        let kernels = Kernels::new(hardware.threads, hardware.isa).map_err(Error::Threads)?;
        let (mut list, meter) = (Unallocated::new(buffers), Meter::new(&model, watcher));
        let device: Box<dyn Device> = match placement {
            Placement::Cpu => Box::new(Cpu::load(model.clone(), kernels, &mut list, &meter)?),
            Placement::Gpu { cached_experts, most_experts } => {
                let gpu = hardware.gpu.ok_or_else(|| Error::WrongPlan("it needs a GPU".into()))?;
                let assignment = Assignment {
                    queue: driver(gpu.api).open(gpu.ordinal, hardware.features, Some(&model))?,
                    features: hardware.features,
                    is_resident: cached_experts >= model.network.total_experts(),
                    is_apart: plan.gpus.iter().any(|gpu| gpu.total > plan.host.extras.shared),
                    cache: CacheSettings {
                        workload: plan.workload,
                        most_lent: most_experts.saturating_sub(cached_experts),
                        pinned_layers: plan.pinned_layers(&model.network),
                        profile,
                    },
                };
                Box::new(Gpu::load(model.clone(), kernels, assignment, &mut list, &meter)?)
            }
        };
        list.finish()?;
        let (workload, on_gpu) = (plan.workload, placement != Placement::Cpu);
        let pool = Pool::new(
            &workload,
            matches!(placement, Placement::Gpu { cached_experts, most_experts } if cached_experts < most_experts),
        );
        let (last_pass, backlog, mask, traffic) = Default::default();
        Ok(Self { model, device, workload, on_gpu, pool, last_pass, backlog, mask, traffic })
    }
}
