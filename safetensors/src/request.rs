//! What is asked of a model, and the program that would run it.

use std::cmp::Reverse;

use lodger_planner::{Backend, Gpu, KvType, Machine, PlanRequest, Site, Tokens};

use crate::{Error, Result};

/// A program that runs safetensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Engine {
    /// Hugging Face's library, with `device_map="auto"`.
    Transformers,
    /// Apple's, on a Mac.
    MlxLm,
    /// A server for NVIDIA's and AMD's GPUs.
    Sglang,
}

/// A machine and a workload, with gaps that the plan fills.
#[derive(Clone, Debug)]
pub struct Request {
    /// The machine, with only the GPUs that these programs would use together, the roomiest first.
    pub machine: Machine,
    /// The lowest compute capability among those GPUs, if any is known.
    pub capability: Option<f64>,
    /// The longest conversation.
    pub context: Option<Tokens>,
    /// How the KV cache is stored.
    pub kv: Option<KvType>,
    /// The most tokens in a pass.
    pub batch: Option<Tokens>,
    /// The conversations at once.
    pub slots: Option<u64>,
    /// Whether the context is to be a server's: the longest that fits.
    pub serving: bool,
    /// The GPUs that were left out.
    pub unused: Vec<String>,
}

impl Request {
    /// What `request` means for such a model. `capability` gives a GPU's, where that is known.
    pub fn new(
        request: &PlanRequest,
        machine: &Machine,
        capability: impl Fn(&Gpu) -> Option<f64>,
    ) -> Result<Self> {
        let foreign = [
            ("--engine", request.engine.is_some()),
            ("--cached-experts", request.cached_experts.is_some()),
            ("--decode", request.decode.is_some()),
            ("--block", request.block.is_some()),
            ("--cache-ram", request.cache_ram.is_some()),
            ("--n-cpu-moe", request.n_cpu_moe.is_some()),
            ("--mmproj", request.projector.is_some()),
            ("--moe-cache", request.expert_cache),
        ];
        if let Some((option, _)) = foreign.into_iter().find(|(_, is_given)| *is_given) {
            return Err(Error::GgufOption(option));
        }
        // One build of PyTorch drives one maker's GPUs, and none has llama.cpp's RPC.
        let local = machine.gpus.iter().filter(|gpu| gpu.address().is_none());
        let best = local.max_by_key(|gpu| (gpu.site == Site::Slot, gpu.memory.usable()));
        let is_used =
            |gpu: &Gpu| best.is_some_and(|it| (it.backend, &it.site) == (gpu.backend, &gpu.site));
        let (mut gpus, unused): (Vec<_>, Vec<_>) = machine.gpus.iter().cloned().partition(is_used);
        gpus.sort_by_key(|gpu| Reverse(gpu.memory.usable()));
        Ok(Self {
            capability: gpus.iter().filter_map(capability).reduce(f64::min),
            machine: Machine { gpus, ..machine.clone() },
            context: request.context,
            kv: request.kv,
            batch: request.batch,
            slots: request.slots.or(request.parallel).map(|slots| slots.get() as u64),
            serving: request.serving,
            unused: unused.into_iter().map(|gpu| gpu.name).collect(),
        })
    }

    pub(crate) fn has(&self, backend: Backend) -> bool {
        self.machine.gpus.iter().any(|gpu| gpu.backend == backend)
    }
}
