//! Which engine a request is planned for, and when the other one competes with it.

use lodger_model::{Spec, SpecError};

use crate::{Api, Backend, EngineKind, KvType, Machine, PlanError, PlanRequest, Result};

impl PlanRequest {
    /// The engine to plan for and, if it is llama.cpp's unasked, why. With several GPUs, the plan may
    /// still be for lodger's, where that is faster.
    pub fn engine(&self, spec: &Spec, machine: &Machine) -> Result<(EngineKind, Option<String>)> {
        self.engine_unless(spec.network.as_ref().err(), machine)
    }

    /// As [`engine`](Self::engine), for a model that lodger runs unless there is a `fault`.
    pub(crate) fn engine_unless(
        &self,
        fault: Option<&SpecError>,
        machine: &Machine,
    ) -> Result<(EngineKind, Option<String>)> {
        let (for_lodger, for_llama_cpp) = (self.lodger_option(), self.llama_cpp_option());
        let chosen = match (self.engine, for_lodger, for_llama_cpp) {
            (Some(engine), ..) => (engine, None),
            (None, _, Some(option)) => {
                (EngineKind::LlamaCpp, Some(format!("{option} is for llama.cpp")))
            }
            (None, Some(_), None) => (EngineKind::Lodger, None),
            (None, None, None) => {
                let why = fault.map(SpecError::brief).or_else(|| obstacle(machine));
                (why.as_ref().map_or(EngineKind::Lodger, |_| EngineKind::LlamaCpp), why)
            }
        };
        let (other, stray) = match chosen.0 {
            EngineKind::Lodger => (EngineKind::LlamaCpp, for_llama_cpp),
            EngineKind::LlamaCpp => (EngineKind::Lodger, for_lodger),
        };
        stray.map_or(Ok(chosen), |option| Err(PlanError::WrongEngine { option, engine: other }))
    }

    /// Whether lodger's engine on one of several GPUs competes with llama.cpp on all of them.
    pub(crate) fn has_two_engines(&self, spec: &Spec, machine: &Machine) -> bool {
        self.is_open(spec) && machine.gpus.len() > 1 && machine.gpu().is_some()
    }

    /// Whether it competes on the CPU with cards that it reaches through Vulkan, or not at all.
    pub(crate) fn may_spurn_gpus(&self, spec: &Spec, machine: &Machine) -> bool {
        let has_cards = !machine.gpus.is_empty() && !machine.is_unified();
        let has_cuda = machine.gpu().is_some_and(|gpu| gpu.api == Some(Api::Cuda));
        self.is_open(spec) && has_cards && !has_cuda
    }

    /// Whether llama.cpp takes a dense model that does not fit the GPU whole.
    pub(crate) fn may_split(&self, spec: &Spec, machine: &Machine) -> bool {
        self.is_open(spec) && !spec.has_experts() && machine.gpu().is_some()
    }

    /// Whether neither the model nor an option settles the engine.
    fn is_open(&self, spec: &Spec) -> bool {
        let option = self.lodger_option().or(self.llama_cpp_option());
        self.engine.is_none() && option.is_none() && spec.network.is_ok()
    }

    fn lodger_option(&self) -> Option<&'static str> {
        first_given([
            ("--cached-experts", self.cached_experts.is_some()),
            ("--decode", self.decode.is_some()),
            ("--block", self.block.is_some()),
        ])
    }

    fn llama_cpp_option(&self) -> Option<&'static str> {
        first_given([
            ("--n-cpu-moe", self.n_cpu_moe.is_some()),
            ("--slots", self.slots.is_some()),
            ("--mmproj", self.projector.is_some()),
            ("--moe-cache", self.expert_cache),
            ("--kv q4_0", self.kv == Some(KvType::Q4_0)),
        ])
    }
}

fn first_given(options: impl IntoIterator<Item = (&'static str, bool)>) -> Option<&'static str> {
    options.into_iter().find(|(_, is_given)| *is_given).map(|(option, _)| option)
}

/// Why lodger's engine would leave some of the machine unused, if it would.
fn obstacle(machine: &Machine) -> Option<String> {
    match machine.gpus.as_slice() {
        [] => None,
        [gpu] if gpu.suits_lodger() => None,
        [gpu] if gpu.backend == Backend::Metal && gpu.address().is_none() => {
            Some(format!("lodger takes the {} only with --backend vulkan", gpu.name))
        }
        [gpu] => Some(format!("lodger cannot use the {}", gpu.name)),
        _ => Some("lodger uses only one GPU".to_owned()),
    }
}
