//! What makes a plan less sure than it looks, or stands between it and a running model.

use std::ptr;

use lodger_hardware_db::Os;
use lodger_model::{Spec, SpecError};
use lodger_planner::choice::SOUND_BITS;
use lodger_planner::{
    AGENT_CONTEXT, Backend, Bytes, EngineKind, Forecast, Ledger, Plan, PlanRequest, Site, Verdict,
};

use super::estimate::Estimate;
use crate::resolve::companions::TEMPLATE_FILE;

/// A warning lists no more keys and tensors than this.
const MOST_NAMES: usize = 8;
/// Another order of GPUs is advised where it prefills this many times faster.
const WORTH_REORDERING: f64 = 1.25;

/// The warning for a server whose context is too short for a coding agent.
pub fn about_a_short_context(plan: &Plan, spec: &Spec, request: &PlanRequest) -> Option<String> {
    let context = plan.workload.context;
    let remedy = match request.context {
        _ if context == spec.context_limit => "that is the model's limit",
        Some(_) => "ask for a longer one",
        None => "`lodger plan --ctx 64k` says what that would cost or take",
    };
    (request.serving && plan.fits() && context < AGENT_CONTEXT).then(|| {
        format!(
            "a context of {context} is under the {AGENT_CONTEXT} that coding agents need; {remedy}"
        )
    })
}

fn about_a_table(on_disk: Bytes) -> Option<String> {
    (on_disk > Bytes::ZERO).then(|| {
        format!(
            "a lookup table of {on_disk} stays on disk, and its rows are read as they \
             are needed; keep the file on an SSD"
        )
    })
}

fn about_strangers(names: &[String]) -> Option<String> {
    let (shown, others) = names.split_at(names.len().min(MOST_NAMES));
    let shown = Vec::from_iter(shown.iter().map(|name| format!("{name:?}"))).join(", ");
    let others =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    (!names.is_empty()).then(|| {
        format!(
            "the file has {shown}{others}, which could take memory in a way that is not \
             understood; scratch has a margin for that, and a larger --reserve gives more"
        )
    })
}

impl Estimate<'_> {
    /// All warnings, each of which names the way out.
    pub fn warnings(&self) -> Vec<String> {
        self.all_warnings(true)
    }

    /// Those that are left when lodger converts the file and starts llama-server itself.
    pub(crate) fn warnings_before_a_start(&self) -> Vec<String> {
        let is_local = self.resolved.machine.gpus.iter().any(|gpu| gpu.address().is_none());
        let unseen = (is_local && !self.resolved.is_here).then(|| {
            "the plan is for a GPU that was not found here; without --gpu, --vram and --os \
             it is for this machine"
                .to_owned()
        });
        self.all_warnings(false).into_iter().chain(unseen).collect()
    }

    fn all_warnings(&self, is_by_hand: bool) -> Vec<String> {
        let is_for_llama_cpp = self.plan.engine() == EngineKind::LlamaCpp;
        let programs = if is_for_llama_cpp { self.about_loading(is_by_hand) } else { Vec::new() };
        let table = vec![about_a_table(self.plan.host.on_disk)];
        let all =
            [self.about_the_file(), table, programs, self.about_memory(), self.about_options()];
        all.into_iter().flatten().flatten().chain(self.model.spec.guesses.clone()).collect()
    }

    /// Those that matter before a download.
    pub fn warnings_about_the_file(&self) -> Vec<String> {
        self.about_the_file().into_iter().flatten().collect()
    }

    fn about_the_file(&self) -> Vec<Option<String>> {
        let (model, label) = (self.model, &self.model.label);
        let is_coarse = self.choice.is_some() && model.bits < SOUND_BITS;
        let unconfirmed =
            model.download.as_ref().filter(|it| it.is_unconfirmed && model.file.is_none());
        let own = [
            model.spec.network.as_ref().err().and_then(|fault| match fault {
                SpecError::Inconsistent(_) => Some(format!("{label}: {fault}")),
                _ if self.query.request.engine.is_some() => None,
                _ => Some(format!("{}, so this plan is for llama.cpp", fault.brief())),
            }),
            model.is_estimated.then(|| {
                format!(
                    "the recipe or the size of {label} is unpublished, so its figures are \
                     estimated; plan again from the file once you have it"
                )
            }),
            (is_coarse && self.plan.fits()).then(|| {
                format!(
                    "only a {}-bit file fits, and those answer visibly worse; \
                     more RAM or a shorter --ctx may make room for a 4-bit one",
                    model.bits
                )
            }),
            unconfirmed.map(|download| {
                let (name, repo) = (download.file.name(), download.file.repo());
                format!("the name {name} is unconfirmed; `lodger pull` looks it up in {repo}")
            }),
        ];
        self.source.warnings().into_iter().map(Some).chain(own).collect()
    }

    fn about_loading(&self, is_by_hand: bool) -> Vec<Option<String>> {
        let (model, label) = (self.model, &self.model.label);
        let needs_conversion = is_by_hand && model.spec.needs_conversion;
        let kv = self.plan.workload.kv;
        vec![
            model.spec.llama_cpp_refusal.as_ref().map(|why| {
                let ours = model.spec.network.as_ref().map_or("", |_| ", or `lodger run`");
                format!("llama.cpp refuses {label}: {why}; use a file from its own converter{ours}")
            }),
            model.spec.aborts_llama_cpp_with(kv).then(|| {
                let architecture = &model.spec.architecture;
                format!("llama-server f5e6915 aborts on {architecture} with {kv} KV; use --kv f16")
            }),
            needs_conversion.then(|| {
                format!(
                    "mainline llama.cpp refuses or misreads {label}; \
                     `lodger convert FILE -o OUT` writes a copy that it loads, and this plan is for that"
                )
            }),
            model.spec.quirks.llama_cpp_since.filter(|_| is_by_hand).map(|commit| {
                format!(
                    "llama.cpp builds before {commit}, Ollama and LM Studio do not load {} models; \
                     use a current llama.cpp{}",
                    model.spec.architecture,
                    if model.spec.network.is_ok() { ", or `lodger run`" } else { "" }
                )
            }),
            about_strangers(&model.spec.strangers),
            self.about_mixed_makers(),
            self.about_the_order(),
            (is_by_hand && !model.has_template).then(|| {
                let source = match self.template_source() {
                    Some(source) => format!("download {source} from the hub and add"),
                    None => "get the model's own and add".to_owned(),
                };
                let other = if needs_conversion { ", or let `lodger convert` add one" } else { "" };
                format!(
                    "{label} has no chat template, so llama-server would guess one; \
                     {source} --chat-template-file {TEMPLATE_FILE}{other}"
                )
            }),
        ]
    }

    fn about_mixed_makers(&self) -> Option<String> {
        let local = self.resolved.machine.gpus.iter().filter(|gpu| gpu.address().is_none());
        let backends = Vec::from_iter(local.map(|gpu| gpu.backend));
        backends.windows(2).any(|pair| pair[0] != pair[1]).then(|| {
            let ask = "check that `llama-server --list-devices` lists them in this order";
            format!(
                "these GPUs need a llama.cpp that drives them all, such as its Vulkan build; {ask}"
            )
        })
    }

    /// GPUs that were named are in llama.cpp's order, which only the user can change.
    fn about_the_order(&self) -> Option<String> {
        let (spec, mut machine) = (&*self.model.spec, self.resolved.machine.clone());
        let remote = machine.gpus.iter().take_while(|gpu| gpu.address().is_some()).count();
        let local = &mut machine.gpus[remote..];
        let first = local.first()?.name.clone();
        local.sort_by(|a, b| b.speed.teraflops.total_cmp(&a.speed.teraflops));
        let best = Some(local[0].name.clone()).filter(|best| *best != first)?;
        let request = PlanRequest { engine: Some(EngineKind::LlamaCpp), ..self.query.request };
        let plan = request.plan(spec, &machine).ok()?;
        let prefill = Forecast::of(&plan, spec, &machine, self.query.depth).ok()??.prefill_tps;
        self.forecast.is_none_or(|now| prefill > WORTH_REORDERING * now.prefill_tps).then(|| {
            format!(
                "llama.cpp's first GPU prefills all that is in RAM; with the {best} before the \
                 {first}, in --gpu and in its -dev, this fits and prefills {prefill:.0} tokens a second"
            )
        })
    }

    fn about_memory(&self) -> Vec<Option<String>> {
        let gpus = &self.resolved.machine.gpus;
        let has = |backend| gpus.iter().any(|it| it.site == Site::Unified && it.backend == backend);
        let short = self.plan.gpus.iter().find(|gpu| !gpu.fits());
        let is_spilled =
            self.resolved.os == Os::Windows && self.plan.engine() == EngineKind::LlamaCpp;
        vec![
            short.filter(|_| is_spilled).map(|_| {
                "on Windows this would still load, spill into RAM, and run as slowly as the CPU \
                 alone or worse; a successful load is no proof that it fits"
                    .to_owned()
            }),
            short.filter(|_| has(Backend::Metal)).map(|gpu| self.about_the_wired_limit(gpu)),
        ]
    }

    fn about_the_wired_limit(&self, gpu: &Ledger) -> String {
        let limit = gpu.budget.capacity;
        if !self.plan.host.fits() {
            return format!(
                "macOS lets the GPU use {limit}; raising iogpu.wired_limit_mb would not be enough, \
                 as RAM is short too"
            );
        }
        let needed = (limit + gpu.shortfall()).0.div_ceil(Bytes::mib(1).0);
        format!(
            "macOS lets the GPU use {limit}; `sudo sysctl iogpu.wired_limit_mb={needed}` raises that \
             until the next restart, and --vram {needed}MiB plans for it"
        )
    }

    fn about_options(&self) -> Vec<Option<String>> {
        let (plan, request, gpus) = (&self.plan, &self.query.request, &self.resolved.machine.gpus);
        let is_capped = |asked| {
            let real = gpus.iter().filter(|gpu| gpu.is_real());
            let gpu = real.into_iter().find(|gpu| gpu.memory.is_smaller_than(asked))?;
            Some(format!(
                "--vram can only cap the {} here, which has {}; \
                 name another GPU with --gpu to plan for {asked}",
                gpu.name, gpu.memory.capacity
            ))
        };
        let has_no_cache = plan.setup().is_some_and(|setup| setup.expert_cache == Bytes::ZERO);
        let has_experts = self.model.spec.has_experts();
        let idle = match (request.cached_experts, request.n_cpu_moe) {
            (Some(1..), _) if plan.gpus.is_empty() => Some("--cached-experts"),
            (_, Some(_)) if plan.gpus.is_empty() || !has_experts => Some("--n-cpu-moe"),
            _ => None,
        };
        vec![
            self.query.machine.vram.and_then(is_capped),
            (self.query.machine.vram.is_some() && gpus.is_empty())
                .then(|| "--vram has no effect with --gpu none".to_owned()),
            idle.map(|option| format!("{option} has no effect without a GPU and experts")),
            (request.expert_cache && has_no_cache && plan.fits()).then(|| {
                let why = match plan.verdict {
                    Verdict::Resident => "no expert is in RAM",
                    _ => "no GPU has room to cache any experts",
                };
                format!("--moe-cache has no effect, as {why}")
            }),
            plan.setup().filter(|_| plan.fits()).and_then(|setup| {
                let idle = gpus.iter().zip(&setup.split.shares).filter(|(_, share)| **share == 0);
                let names =
                    Vec::from_iter(idle.map(|(gpu, _)| gpu.name.as_str())).join(" and the ");
                (!names.is_empty())
                    .then(|| format!("the {names} would only slow decode, and so gets no layers"))
            }),
            (plan.gpus.len() < gpus.len()).then(|| {
                let used = plan.gpu(&self.resolved.machine);
                let unused = gpus.iter().filter(|&it| !used.is_some_and(|used| ptr::eq(used, it)));
                format!(
                    "this plan leaves out one {}: lodger's engine uses one GPU, through CUDA or \
                     else Vulkan; --engine llama.cpp plans for all of this machine",
                    Vec::from_iter(unused.map(|gpu| gpu.name.as_str())).join(" and one ")
                )
            }),
            about_a_short_context(plan, &self.model.spec, request),
        ]
    }
}
