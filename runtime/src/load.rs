//! Loading a model under a plan, on the back end that the plan is for.

use std::num::NonZeroUsize;
use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_kernels::{Isa, Kernels};
use lodger_model::Network;
use lodger_planner::{Layout, Placement, Plan, buffers};

use crate::allocation::Unallocated;
use crate::cpu::Cpu;
use crate::cuda::{Assignment, CardId, Cuda};
use crate::loading::{Meter, Progress};
use crate::model::{Device, Model};
use crate::offload::CacheSettings;
use crate::{Engine, Error, Features, Profile};

/// What a plan runs on.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// The GPU, for a plan that uses one.
    pub card: Option<CardId>,
    /// The CPU threads.
    pub threads: NonZeroUsize,
    /// The instructions that they use.
    pub isa: Isa,
    /// What the GPU may use.
    pub features: Features,
}

impl Engine {
    /// Loads `file` as `plan` says, and tells `watcher` how far it has come.
    pub fn load(
        file: Arc<Gguf>,
        plan: &Plan,
        hardware: Hardware,
        watcher: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        Self::load_warm(file, plan, hardware, None, watcher)
    }

    /// The same, but a GPU starts with the experts that an earlier run's `profile` used most.
    pub fn load_warm(
        file: Arc<Gguf>,
        plan: &Plan,
        hardware: Hardware,
        profile: Option<&Profile>,
        watcher: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        let Layout::Lodger { placement, ref buffers } = plan.layout else {
            return Err(Error::WrongPlan("it is for llama.cpp".into()));
        };
        let blueprint = Network::read(file.metadata(), file.tensors())?;
        if *buffers != buffers::list(&blueprint, &plan.workload, placement) {
            return Err(Error::WrongPlan("its buffers have other sizes".into()));
        }
        if placement == Placement::Cpu {
            file.prefer_huge_pages();
        }
        let model = Arc::new(Model::new(file, blueprint, plan.workload.kv)?);
        let kernels = Kernels::new(hardware.threads, hardware.isa).map_err(Error::Threads)?;
        let (mut list, meter) = (Unallocated::new(buffers), Meter::new(&model, watcher));
        let device: Box<dyn Device> = match placement {
            Placement::Cpu => Box::new(Cpu::load(model.clone(), kernels, &mut list, &meter)?),
            Placement::Card { cached_experts, most_experts } => {
                let assignment = Assignment {
                    card: hardware
                        .card
                        .ok_or_else(|| Error::WrongPlan("it needs a card".into()))?,
                    features: hardware.features,
                    cache: CacheSettings {
                        workload: plan.workload,
                        most_lent: most_experts.saturating_sub(cached_experts),
                        pinned_layers: plan.pinned_layers(&model.blueprint),
                        profile,
                    },
                };
                Box::new(Cuda::load(model.clone(), kernels, assignment, &mut list, &meter)?)
            }
        };
        list.finish()?;
        Ok(Self::new(model, device, plan.workload, placement != Placement::Cpu))
    }
}
