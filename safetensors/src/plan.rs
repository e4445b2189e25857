//! Places a model as transformers or mlx-lm would: whole layers on each GPU in turn, then in RAM.

use lodger_planner::units::exact_size;
use lodger_planner::{
    Assumption, Backend, Bytes, CONTEXT_STEP, DEFAULT_CONTEXT, KvType, LONGEST_CONTEXT, Ledger,
    Needs, Site, Tokens, Verdict, greatest,
};

use crate::config::Config;
use crate::spec::{self, Layer, Spec, Weights, Workload};
use crate::{Engine, Error, Model, Request, Result};

/// The usual batch, and the one to fall back on.
const BATCHES: [Tokens; 2] = [Tokens(512), Tokens(128)];
/// Python, its libraries and the tokenizer. An allowance, not a measurement.
const PROGRAM: Bytes = Bytes::gib(1);
/// Workspaces of kernels, logits, and what an allocator leaves unused. An allowance too.
const WORKSPACE: Bytes = Bytes::mib(256);
/// Where the search for a model with no limit of its own ends.
const LAST_CONTEXT: Tokens = Tokens(1024 * 1024);

/// One model on one machine, with its sums.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The program that it is for.
    pub engine: Engine,
    /// Whether it fits, and how.
    pub verdict: Verdict,
    /// What the caches and the scratch are sized for.
    pub workload: Workload,
    /// The sums on each GPU that is used.
    pub gpus: Vec<Ledger>,
    /// The sums in RAM.
    pub host: Ledger,
    /// How many layers the model has.
    pub layers: usize,
    /// How many of them are on the GPUs.
    pub gpu_layers: usize,
    /// What was chosen for the user.
    pub assumptions: Vec<Assumption>,
    /// What makes it less sure than it looks.
    pub warnings: Vec<String>,
}

/// One change with which a model would fit.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// An option, or more of a memory.
    pub change: String,
    /// How it would fit.
    pub verdict: Verdict,
}

pub(crate) struct Planner<'a> {
    spec: Spec,
    request: &'a Request,
    /// transformers leaves no quantised layer in RAM, and unified memory has nothing to gain.
    can_offload: bool,
}

impl Plan {
    /// The plan for mlx-lm on a Mac, and for transformers on anything else.
    pub fn new(model: &Model, request: &Request) -> Result<Self> {
        let planner = Planner::new(model, request)?;
        let (spec, mut chosen) = (&planner.spec, request.clone());
        if request.serving && request.context.is_none() {
            let usual = planner.best(request)?;
            chosen.context = planner.longest(LONGEST_CONTEXT, usual.verdict.max(Verdict::Cpu));
        }
        let mut plan = planner.best(&chosen)?;
        let why = if plan.workload.batch == BATCHES[1] {
            "a larger batch does not fit"
        } else {
            "fast prompts for little scratch"
        };
        plan.explain(spec, request, why);
        Ok(plan)
    }

    /// The model's own longest context, if it states one.
    pub fn context_limit(model: &Model) -> Result<Option<Tokens>> {
        spec::limit(Config::new(&model.config).keys())
    }

    /// The longest context that fits.
    pub fn longest_context(model: &Model, request: &Request) -> Result<Option<Tokens>> {
        let planner = Planner::new(model, request)?;
        Ok(planner.longest(planner.spec.limit.unwrap_or(LAST_CONTEXT), Verdict::Cpu))
    }

    /// The single changes with which it would fit, if it does not.
    pub fn remedies(&self, model: &Model, request: &Request) -> Result<Vec<Remedy>> {
        if self.fits() {
            return Ok(Vec::new());
        }
        let (planner, mut changes) = (Planner::new(model, request)?, Vec::new());
        if let Some(context) = planner.longest(self.workload.context, Verdict::Cpu) {
            changes.push((
                format!("--ctx {context}"),
                Request { context: Some(context), ..request.clone() },
            ));
        }
        if request.kv.is_none() && planner.spec.quantises_kv() {
            changes.push((
                "--kv q8_0".to_owned(),
                Request { kv: Some(KvType::Q8_0), ..request.clone() },
            ));
        }
        let whole = planner.place(request, self.workload, Some(self.layers));
        let (mut more_ram, mut more_vram) = (request.clone(), request.clone());
        let lack = |device: &Ledger| Needs::STEP * device.shortfall().0.div_ceil(Needs::STEP.0);
        more_ram.machine.host.memory.capacity += lack(&self.host);
        changes.push((format!("{} more free RAM", lack(&self.host)), more_ram));
        if let Some((sums, gpu)) = whole.gpus.last().zip(more_vram.machine.gpus.last_mut()) {
            gpu.memory.capacity += lack(sums);
            let change = match gpu.site {
                Site::Unified => format!("--vram {}", exact_size(gpu.memory.capacity)),
                _ => format!("{} more free VRAM", lack(sums)),
            };
            changes.push((change, more_vram));
        }
        let judge = |(change, request)| {
            let verdict = planner.best(&request).ok()?.verdict;
            (verdict != Verdict::TooBig).then_some(Remedy { change, verdict })
        };
        Ok(changes.into_iter().filter_map(judge).collect())
    }

    /// Whether every device has room.
    pub fn fits(&self) -> bool {
        self.verdict != Verdict::TooBig
    }

    /// The sums of each device in use, the GPUs first.
    pub fn ledgers(&self) -> Vec<&Ledger> {
        self.gpus.iter().chain([&self.host]).collect()
    }

    /// Adds up what has been put on the first GPUs of the machine, and the program in RAM.
    pub(crate) fn sum_up(
        (spec, request): (&Spec, &Request),
        workload: Workload,
        (mut gpus, mut host): (Vec<Ledger>, Ledger),
        gpu_layers: usize,
    ) -> Self {
        for (sums, gpu) in gpus.iter_mut().zip(&request.machine.gpus) {
            sums.add_up();
            if gpu.site == Site::Unified {
                host.extras.shared += sums.total;
            }
        }
        (host.program, host.compute) = (PROGRAM, host.compute + PROGRAM);
        host.add_up();
        let verdict = match gpus.iter().chain([&host]).all(Ledger::fits) {
            false => Verdict::TooBig,
            true if gpus.is_empty() => Verdict::Cpu,
            true if host.weights > Bytes::ZERO => Verdict::Offload,
            true => Verdict::Resident,
        };
        let (engine, layers) = (spec.engine, spec.layers.len());
        let (assumptions, warnings) = Default::default();
        Self { engine, verdict, workload, gpus, host, layers, gpu_layers, assumptions, warnings }
    }

    /// Notes what `request` left open, and the model's warnings.
    pub(crate) fn explain(&mut self, spec: &Spec, request: &Request, why_batch: &str) {
        let Workload { context, kv, batch, slots } = self.workload;
        let why_context = match context {
            _ if Some(context) == spec.limit => "the model's limit",
            _ if context == DEFAULT_CONTEXT => "room for a long conversation",
            _ => "as long as fits, up to 128k",
        };
        let all = [
            (request.context.is_none(), Assumption::new("--ctx", context, why_context)),
            (request.kv.is_none(), Assumption::new("--kv", kv, "the model's own precision")),
            (request.batch.is_none(), Assumption::new("--batch", batch, why_batch)),
            (
                request.slots.is_none(),
                Assumption::new("--slots", slots, "one conversation at a time"),
            ),
        ];
        self.assumptions =
            all.into_iter().filter_map(|(is_open, it)| is_open.then_some(it)).collect();
        self.warnings.clone_from(&spec.warnings);
    }
}

impl<'a> Planner<'a> {
    pub fn new(model: &Model, request: &'a Request) -> Result<Self> {
        let is_mac = request.has(Backend::Metal);
        let engine = if is_mac { Engine::MlxLm } else { Engine::Transformers };
        let spec = Spec::read(model, engine, request)?;
        if model.is_mlx() && !is_mac {
            return Err(Error::NeedsMac);
        }
        Ok(Self {
            spec,
            request,
            can_offload: model.method.is_none() && !request.machine.is_unified(),
        })
    }

    /// The plan with the best verdict, and then with the largest batch.
    pub fn best(&self, request: &Request) -> Result<Plan> {
        let [usual, small] = BATCHES.map(|batch| self.spec.workload(request, batch));
        let [usual, small] = [usual?, small?].map(|workload| self.arrange(request, workload));
        Ok(if small.verdict > usual.verdict { small } else { usual })
    }

    fn arrange(&self, request: &Request, workload: Workload) -> Plan {
        let (layers, place) =
            (self.spec.layers.len(), |count| self.place(request, workload, count));
        if request.machine.gpus.is_empty() {
            return place(None);
        }
        let whole = place(Some(layers));
        let has_room = |plan: &Plan| plan.gpus.iter().all(Ledger::fits);
        if has_room(&whole) || !self.can_offload {
            return whole;
        }
        // Even with every layer in RAM, the GPU may lack room.
        let tried = greatest(layers, |count| has_room(&place(Some(count - 1))));
        place(tried.checked_sub(1))
    }

    /// With the first `gpu_layers` on the GPUs, or with no GPU at all.
    fn place(&self, request: &Request, workload: Workload, gpu_layers: Option<usize>) -> Plan {
        let (spec, machine) = (&self.spec, &request.machine);
        let used = machine.gpus.iter().filter(|_| gpu_layers.is_some());
        let mut devices = Vec::from_iter(used.map(|gpu| Ledger::empty(&gpu.name, gpu.memory)));
        let mut host = Ledger::empty("RAM", machine.host.memory);
        let is_on_cpu = devices.is_empty();
        devices.extend(is_on_cpu.then(|| host.clone()));
        let scratch = self.scratch(workload);
        devices.iter_mut().for_each(|device| device.compute = scratch);

        let caches = |layer: &Layer| (spec.kv(layer, workload), layer.state * workload.slots);
        let (near, far) = spec.layers.split_at(gpu_layers.unwrap_or(spec.layers.len()));
        // A layer in RAM is copied to the first GPU for each pass, and its cache stays there.
        devices[0].compute += far.iter().map(|layer| layer.weights.all).max().unwrap_or_default();
        for layer in far {
            charge(&mut host, layer.weights, Default::default());
            charge(&mut devices[0], Weights::default(), caches(layer));
        }
        let outside = spec.outside.iter().map(|&weights| (weights, Default::default()));
        let mut at = 0;
        for (weights, (kv, state)) in outside.chain(near.iter().map(|it| (it.weights, caches(it))))
        {
            let lacks_room = |it: &Ledger| {
                it.weights + it.kv + it.recurrent + it.compute + weights.all + kv + state
                    > it.usable
            };
            while at + 1 < devices.len() && lacks_room(&devices[at]) {
                at += 1;
            }
            charge(&mut devices[at], weights, (kv, state));
        }
        devices.truncate(at + 1);
        let sums = if is_on_cpu { (Vec::new(), devices.remove(0)) } else { (devices, host) };
        Plan::sum_up((spec, request), workload, sums, gpu_layers.unwrap_or(0))
    }

    /// An allowance: a batch's activations, its attention scores as if no kernel fused them, and a
    /// second copy of one layer's cache, which is made whenever that grows.
    fn scratch(&self, workload: Workload) -> Bytes {
        let spec = &self.spec;
        let sizes = || spec.layers.iter().map(|layer| spec.kv(layer, workload));
        let attends = sizes().any(|size| size > Bytes::ZERO);
        let scores = if attends { spec.heads * u64::from(workload.context.0) } else { 0 };
        let row = spec.value() * (16 * spec.hidden + 4 * spec.feed_forward + scores);
        let copy = sizes().max().unwrap_or_default();
        WORKSPACE + row * workload.batch.0.into() + copy + spec.margin(workload)
    }

    /// The longest context up to `most` whose verdict is `least` or better.
    fn longest(&self, most: Tokens, least: Verdict) -> Option<Tokens> {
        let most = most.min(self.spec.limit.unwrap_or(most));
        let context = |steps: usize| Tokens((steps as u32).saturating_mul(CONTEXT_STEP)).min(most);
        let steps = greatest(most.0.div_ceil(CONTEXT_STEP) as usize, |steps| {
            let request = Request { context: Some(context(steps)), ..self.request.clone() };
            self.best(&request).is_ok_and(|plan| plan.verdict >= least)
        });
        (steps > 0).then(|| context(steps))
    }
}

fn charge(device: &mut Ledger, weights: Weights, (kv, state): (Bytes, Bytes)) {
    device.weights += weights.all;
    device.experts += weights.experts;
    device.kv += kv;
    device.recurrent += state;
}
