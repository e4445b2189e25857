//! What else could be done, and at what price. Each suggestion has itself been planned.

use lodger_model::Spec;

use crate::llama_cpp::LEAST_BATCH;
use crate::plan::greatest;
use crate::{
    Api, Bytes, EngineKind, Forecast, KvType, Machine, Plan, PlanRequest, Site, Tokens, Verdict,
};

/// Contexts are suggested in steps of this many tokens.
pub const CONTEXT_STEP: u32 = 1024;
/// A setting is offered beside a plan that fits only if it makes some speed this many times higher.
const NOTABLE_GAIN: f64 = 1.02;

/// One change, and the plan that it leads to, which fits.
#[derive(Clone, Debug, PartialEq)]
pub struct Alternative {
    /// What to do.
    pub change: Change,
    /// What it leads to; never [`Verdict::TooBig`].
    pub verdict: Verdict,
    /// The engine that it leads to.
    pub engine: EngineKind,
    /// The speed that it leads to.
    pub forecast: Forecast,
}

/// A change to the workload, the model or the machine. It shows as what to type, where that is enough.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Change {
    /// The longest context that fits.
    #[display("--ctx {_0}")]
    Context(Tokens),
    /// A smaller KV type.
    #[display("--kv {_0}")]
    Kv(KvType),
    /// A smaller batch.
    #[display("--batch {_0}")]
    Batch(Tokens),
    /// As many experts on the GPU as it has room for.
    #[display("--cached-experts {_0}")]
    CachedExperts(usize),
    /// As few layers' experts in RAM as the GPUs allow.
    #[display("--n-cpu-moe {_0}")]
    CpuMoe(usize),
    /// Less headroom on the GPUs.
    #[display("--reserve {}", crate::units::exact_size(*_0))]
    Reserve(Bytes),
    /// The other engine.
    #[display("--engine {_0}")]
    Engine(EngineKind),
    /// Another file, by name.
    #[display("{_0}")]
    Model(String),
    /// This much more free RAM.
    #[display("{_0} more free RAM")]
    MoreRam(Bytes),
    /// This much more free memory on each GPU.
    #[display("{_0} more free VRAM")]
    MoreVram(Bytes),
    /// Leaving the GPUs out.
    #[display("--gpu none")]
    NoGpu,
}

impl Change {
    /// What it costs, beside speed and what it says itself.
    pub fn price(&self) -> Option<&'static str> {
        match self {
            Self::Context(_) => Some("shorter conversations"),
            Self::Kv(_) => Some("slightly less exact"),
            Self::Reserve(_) => Some("less room for others"),
            Self::Engine(_) => Some("another program"),
            _ => None,
        }
    }
}

/// A plan, with all that it was made from.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The model.
    pub spec: &'a Spec,
    /// The machine.
    pub machine: &'a Machine,
    /// What was asked for.
    pub request: PlanRequest,
    /// What came of it.
    pub plan: &'a Plan,
    /// How much of the context is taken to be filled, for speeds.
    pub depth: Tokens,
}

impl Situation<'_> {
    /// For a plan that does not fit, the single changes of setting or machine that would.
    pub fn remedies(&self) -> Vec<Alternative> {
        let kv = self.request.kv.and_then(|_| self.after(Change::Kv(KvType::Q8_0)));
        let workload = [self.other_split(), self.shorter_context(), kv, self.smaller_batch()];
        let machine = [self.less_reserve(), self.after(Change::NoGpu), self.more_memory()];
        workload.into_iter().chain(machine).flatten().collect()
    }

    /// For a plan that fits, the settings left to the planner that could buy speed.
    pub fn trade_offs(&self) -> Vec<Alternative> {
        let Ok(Some(now)) = Forecast::of(self.plan, self.spec, self.machine, self.depth) else {
            return Vec::new();
        };
        let (request, workload) = (&self.request, self.plan.workload);
        let is_offloaded = self.plan.verdict == Verdict::Offload;
        let may_use_llama_cpp = request.engine.is_none()
            && self.spec.loads_in_llama_cpp()
            && self.plan.setup().is_none();
        let may_use_lodger =
            self.plan.setup().is_some() && request.has_two_engines(self.spec, self.machine);
        // llama.cpp's scratch takes the place of experts, but lodger's is lent to them.
        let may_cut_batch = self.plan.setup().is_some() && workload.batch > LEAST_BATCH;
        let changes = [
            (Change::Kv(KvType::Q8_0), is_offloaded && request.kv.is_none()),
            (Change::Batch(LEAST_BATCH), request.batch.is_none() && may_cut_batch),
            (Change::Engine(EngineKind::LlamaCpp), may_use_llama_cpp),
            (Change::Engine(EngineKind::Lodger), may_use_lodger),
            // A weak GPU prefills faster than the CPU, and can decode more slowly.
            (Change::NoGpu, !self.machine.is_unified() || self.plan.api == Some(Api::Vulkan)),
        ];
        let is_better = |other: &Alternative| {
            let gains = other.verdict > self.plan.verdict
                || other.forecast.decode_tps > NOTABLE_GAIN * now.decode_tps
                || other.forecast.prefill_tps > NOTABLE_GAIN * now.prefill_tps;
            let is_coarser = matches!(other.change, Change::Kv(_));
            gains && !(is_coarser && other.forecast.decode_tps < now.decode_tps)
        };
        let open = changes.into_iter().filter(|(_, is_open)| *is_open);
        open.filter_map(|(change, _)| self.after(change)).filter(is_better).collect()
    }

    /// The file called `name` in place of this one, if it fits and its engine loads it.
    pub fn with_model(&self, name: &str, spec: &Spec) -> Option<Alternative> {
        let other = Situation { spec, ..*self }.after(Change::Model(name.to_owned()))?;
        (other.engine == EngineKind::Lodger || spec.loads_in_llama_cpp()).then_some(other)
    }

    /// What comes of `change`, if that fits.
    fn after(&self, change: Change) -> Option<Alternative> {
        let (mut request, mut machine) = (self.request, self.machine.clone());
        let gpus = machine.gpus.iter_mut().map(|gpu| &mut gpu.memory);
        match change {
            Change::Context(context) => request.context = Some(context),
            Change::Kv(kv) => request.kv = Some(kv),
            Change::Batch(batch) => request.batch = Some(batch),
            Change::CachedExperts(count) => request.cached_experts = Some(count),
            Change::CpuMoe(count) => request.n_cpu_moe = Some(count),
            Change::Reserve(reserve) => gpus.for_each(|memory| memory.reserve = reserve),
            Change::Engine(engine) => request.engine = Some(engine),
            Change::Model(_) => {}
            Change::MoreRam(more) => machine.host.memory.capacity += more,
            Change::MoreVram(more) => gpus.for_each(|memory| memory.capacity += more),
            Change::NoGpu if machine.gpus.is_empty() => return None,
            Change::NoGpu => machine.gpus.clear(),
        }
        let plan = request.plan_if(self.spec, &machine, Verdict::Cpu).ok()??;
        if plan.engine() == EngineKind::LlamaCpp
            && self.spec.aborts_llama_cpp_with(plan.workload.kv)
        {
            return None;
        }
        let depth = self.depth.min(plan.workload.context);
        let forecast = Forecast::of(&plan, self.spec, &machine, depth).ok()??;
        Some(Alternative { change, verdict: plan.verdict, engine: plan.engine(), forecast })
    }

    fn shorter_context(&self) -> Option<Alternative> {
        let request = PlanRequest { context: Some(self.plan.workload.context), ..self.request };
        let longest = request.longest_context(self.spec, self.machine, Verdict::Cpu)?;
        self.after(Change::Context(longest))
    }

    fn smaller_batch(&self) -> Option<Alternative> {
        let with = |power: usize| self.after(Change::Batch(Tokens(1 << power.checked_sub(1)?)));
        let powers = self.plan.workload.batch.0.ilog2() as usize + 1;
        with(1)?;
        with(greatest(powers, |power| with(power).is_some()))
    }

    /// A split that was asked for can leave either memory with too much.
    fn other_split(&self) -> Option<Alternative> {
        self.request.cached_experts.or(self.request.n_cpu_moe)?;
        let engine = Some(self.plan.engine());
        let free = PlanRequest { engine, cached_experts: None, n_cpu_moe: None, ..self.request };
        let plan = free.plan(self.spec, self.machine).ok()?;
        self.after(match plan.setup() {
            Some(setup) => Change::CpuMoe(setup.split.n_cpu_moe),
            None => Change::CachedExperts(plan.experts_while_decoding(self.spec, Tokens(0))),
        })
    }

    fn less_reserve(&self) -> Option<Alternative> {
        let with = |mib: usize| self.after(Change::Reserve(Bytes::mib(mib as u64)));
        let reserve = self.plan.gpus.iter().map(|gpu| gpu.budget.reserve).max()?;
        with(0)?;
        with(greatest((reserve.0 / Bytes::mib(1).0) as usize, |mib| with(mib).is_some()))
    }

    fn more_memory(&self) -> Option<Alternative> {
        let short = self.plan.gpus.iter().filter(|gpu| !gpu.fits());
        let has_own_memory = self.machine.gpus.iter().all(|gpu| gpu.site != Site::Unified);
        let Some(missing) = short.map(|gpu| gpu.shortfall()).max() else {
            return self.after(Change::MoreRam(round_up(self.plan.host.shortfall())));
        };
        // llama.cpp's pool grows with a small GPU, and several GPUs may divide the layers anew.
        let margins = [Bytes::ZERO, Bytes(missing.0 / 16), Bytes::gib(1)];
        let amounts = margins.map(|margin| round_up(missing + margin));
        amounts.into_iter().filter(|_| has_own_memory).find_map(|n| self.after(Change::MoreVram(n)))
    }
}

impl PlanRequest {
    /// The longest context with a verdict of `least` or better, up to the one asked for or else
    /// the model's limit. Below that, it is a multiple of 1024.
    pub fn longest_context(
        &self,
        spec: &Spec,
        machine: &Machine,
        least: Verdict,
    ) -> Option<Tokens> {
        let holds = |context: Tokens| {
            let plan =
                PlanRequest { context: Some(context), ..*self }.plan_if(spec, machine, least);
            plan.is_ok_and(|plan| plan.is_some())
        };
        let most = self.context.unwrap_or(spec.context_limit);
        let in_steps = |steps: usize| Tokens(steps as u32 * CONTEXT_STEP);
        if holds(most) {
            return Some(most);
        }
        let steps = (most.0 / CONTEXT_STEP) as usize;
        (steps > 0 && holds(in_steps(1))).then(|| in_steps(greatest(steps, |n| holds(in_steps(n)))))
    }
}

/// Rounds to a size that prints exactly, so that the printed advice is never just short.
fn round_up(size: Bytes) -> Bytes {
    let step = if size < Bytes::gib(1) { Bytes::mib(1) } else { Bytes::mib(256) };
    step * size.0.div_ceil(step.0)
}
