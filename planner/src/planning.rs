//! From a request to a plan: the defaults that complete the workload, and the best plan for it.

use lodger_model::Spec;

use crate::buffers::MOST_SEQUENCES;
use crate::llama_cpp::{self, MOST_SLOTS, Search, Times};
use crate::{
    Assumption, Decode, EngineKind, Forecast, KvType, Machine, Plan, PlanError, PlanRequest,
    Result, Tokens, Verdict, Workload, own_engine,
};

/// The context of a plan that names none, unless the model's limit is lower.
pub const DEFAULT_CONTEXT: Tokens = Tokens(32 * 1024);
const DEFAULT_KV: KvType = KvType::F16;
const FALLBACK_KV: KvType = KvType::Q8_0;

impl PlanRequest {
    /// Plans with the best defaults that fit; if none do, with the usual ones.
    pub fn plan(&self, spec: &Spec, machine: &Machine) -> Result<Plan> {
        self.plan_for(Verdict::TooBig, spec, machine)
    }

    /// Where two engines compete, the faster one does so only with a verdict of `least` or better.
    fn plan_for(&self, least: Verdict, spec: &Spec, machine: &Machine) -> Result<Plan> {
        let (engine, why) = self.engine(spec, machine)?;
        let on = |engine, machine| {
            let request = Self { engine: Some(engine), ..*self };
            request
                .plan_for_engine(spec, machine)
                .map(|it| request.with_draft_layer(it, spec, machine))
                .map(|it| request.with_parallel_replies(it, spec, machine))
        };
        let with = |engine| on(engine, machine);
        let (mut plan, mut why) = (with(engine)?, why);
        if self.has_two_engines(spec, machine)
            && let Ok(own) = with(EngineKind::Lodger)
            && own.verdict >= least
            && (plan.verdict < least || is_better(&own, &plan, spec, machine))
        {
            (plan, why) = (own, Some("on one GPU, it beats llama.cpp on several".to_owned()));
        }
        if self.may_split(spec, machine)
            && !plan.fits()
            && let Ok(split) = with(EngineKind::LlamaCpp)
        {
            (plan, why) = (split, Some("lodger cannot split a dense model".to_owned()));
        }
        let bare = self.may_spurn_gpus(spec, machine).then(|| machine.without_gpus());
        if let Some(bare) = &bare
            && let Ok(own) = on(EngineKind::Lodger, bare)
            && own.verdict >= least
            && is_better_in_all(&own, &plan, spec, machine)
        {
            let rival = if plan.api.is_some() { "--backend vulkan" } else { "llama.cpp" };
            (plan, why) = (own, Some(format!("on the CPU, it beats {rival} on the GPU")));
        }
        let why = why.map(|why| Assumption::new("--engine", plan.engine(), why));
        plan.assumptions.splice(..0, why);
        Ok(plan)
    }

    pub(crate) fn plan_for_engine(&self, spec: &Spec, machine: &Machine) -> Result<Plan> {
        if self.serving && self.context.is_none() {
            return self.plan_longest(spec, machine);
        }
        let usual = self.usual_workload(spec, machine)?;
        let for_server = self.serving.then(|| self.plan_with_checkpoints(spec, machine)).flatten();
        let mut plan = for_server.map_or_else(|| self.best_that_fits(spec, machine), Ok)?;
        let assumptions = self.assumptions(spec, usual, &plan);
        plan.assumptions.splice(..0, assumptions);
        Ok(plan)
    }

    /// The fastest of the [`candidates`](Self::candidates), or the first of equals.
    pub(crate) fn best_that_fits(&self, spec: &Spec, machine: &Machine) -> Result<Plan> {
        let better = |best, next| if is_better(&next, &best, spec, machine) { next } else { best };
        let plan =
            self.candidates(spec, machine)?.into_iter().reduce(better).expect("there is one");
        Ok(match (&spec.network, plan.engine()) {
            (Ok(network), EngineKind::Lodger) => {
                plan.with_spare_ram_used(network, self, &machine.host)
            }
            _ => plan,
        })
    }

    /// A plan for each choice of GPUs, with the largest batch that fits; and with a coarser KV type
    /// too, if none of those fits whole.
    pub(crate) fn candidates(&self, spec: &Spec, machine: &Machine) -> Result<Vec<Plan>> {
        let (engine, usual) = (self.engine(spec, machine)?.0, self.usual_workload(spec, machine)?);
        let network = match engine {
            EngineKind::Lodger => Some(spec.network.as_ref().map_err(Clone::clone)?),
            EngineKind::LlamaCpp => None,
        };
        let with = |workload| match network {
            Some(network) => own_engine::plans(network, machine, self, workload),
            None => Search { spec, machine, request: self, workload }
                .plans(&Times::forecast(spec, machine, workload)),
        };
        // A coarser KV type is a smaller loss than attention on the CPU.
        let mut plans = with(usual);
        if let Some(kv) = self.coarser_kv(spec, engine)
            && !plans.iter().any(|plan| plan.fits_whole(spec))
        {
            plans.extend(with(Workload { kv, ..usual }).into_iter().filter(Plan::fits));
        }
        Ok(plans)
    }

    /// The plan, if its verdict is `least` or better. A hopeless case is not searched.
    pub fn plan_if(&self, spec: &Spec, machine: &Machine, least: Verdict) -> Result<Option<Plan>> {
        // A window's cache grows with the batch, which the search may cut down.
        let usual = Workload { batch: Tokens(1), ..self.usual_workload(spec, machine)? };
        let coarser =
            self.coarser_kv(spec, EngineKind::LlamaCpp).map(|kv| Workload { kv, ..usual });
        let is_hopeless =
            |workload| !Search { spec, machine, request: self, workload }.may_reach(least);
        let is_for_llama_cpp = self.engine(spec, machine)?.0 == EngineKind::LlamaCpp
            && !self.has_two_engines(spec, machine);
        if is_for_llama_cpp && is_hopeless(usual) && coarser.is_none_or(is_hopeless) {
            return Ok(None);
        }
        Ok(Some(self.plan_for(least, spec, machine)?).filter(|plan| plan.verdict >= least))
    }

    /// The workload when memory is no object, checked against what the model can do.
    pub fn usual_workload(&self, spec: &Spec, machine: &Machine) -> Result<Workload> {
        let (usual_batch, tentative, draft_layer, parallel) = match self.engine(spec, machine)?.0 {
            EngineKind::Lodger => {
                let (network, decode) =
                    (spec.network.as_ref().map_err(Clone::clone)?, self.decode.unwrap_or_default());
                let width = decode.width(self.block, network.geometry.masked_block)?;
                let drafts = decode == Decode::Mtp
                    || decode == Decode::Auto && self.draft_layer == Some(true);
                if let (true, Err(why)) = (drafts, &network.draft) {
                    return Err(PlanError::NoDraftLayer(why.cause()));
                }
                (
                    own_engine::usual_batch(spec, machine),
                    width,
                    drafts,
                    self.parallel.map_or(1, Into::into),
                )
            }
            EngineKind::LlamaCpp => (llama_cpp::usual_batch(spec, machine), Tokens(0), false, 1),
        };
        let limit = spec.context_limit;
        let context = self.context.unwrap_or(DEFAULT_CONTEXT.min(limit));
        let batch = self.batch.unwrap_or(usual_batch).min(context);
        let kv = self.kv.unwrap_or(DEFAULT_KV);
        if context == Tokens(0) {
            Err(PlanError::Empty("context"))
        } else if batch == Tokens(0) {
            Err(PlanError::Empty("batch"))
        } else if context > limit {
            Err(PlanError::ContextTooLong { asked: context, limit })
        } else if let Some(head_width) = spec.head_unfit_for(kv) {
            Err(PlanError::KvBlocks { kv, head_width })
        } else if parallel > MOST_SEQUENCES {
            Err(PlanError::TooManySequences)
        } else if self.slots().get() > MOST_SLOTS {
            Err(PlanError::TooManySlots)
        } else {
            Ok(Workload {
                context,
                kv,
                batch,
                tentative: tentative.min(context),
                draft_layer,
                parallel,
            })
        }
    }

    /// The KV type to fall back on, if the choice is the planner's.
    pub(crate) fn coarser_kv(&self, spec: &Spec, engine: EngineKind) -> Option<KvType> {
        let aborts = engine == EngineKind::LlamaCpp && spec.aborts_llama_cpp_with(FALLBACK_KV);
        let works = spec.head_unfit_for(FALLBACK_KV).is_none() && !aborts;
        (self.kv.is_none() && works).then_some(FALLBACK_KV)
    }

    fn assumptions(&self, spec: &Spec, usual: Workload, plan: &Plan) -> Vec<Assumption> {
        let (mut all, chosen) = (Vec::new(), plan.workload);
        if self.context.is_none() {
            let reason = match chosen.context {
                DEFAULT_CONTEXT => "room for a long conversation",
                _ => "the model's limit",
            };
            all.push(Assumption::new("--ctx", chosen.context, reason));
        }
        if self.kv.is_none() {
            let reason = if chosen.kv == usual.kv {
                "the usual precision".to_owned()
            } else if plan.spills_layers(spec) {
                format!("{} leaves room for fewer layers", usual.kv)
            } else {
                format!("{} does not fit", usual.kv)
            };
            all.push(Assumption::new("--kv", chosen.kv, reason));
        }
        if self.batch != Some(chosen.batch) {
            let is_kept_resident =
                (plan.engine(), plan.verdict) == (EngineKind::Lodger, Verdict::Resident);
            let reason = if chosen.batch < usual.batch && is_kept_resident {
                "a larger batch leaves no room for some experts"
            } else if chosen.batch < usual.batch {
                "a larger batch does not fit"
            } else if chosen.batch == chosen.context {
                "the whole context"
            } else if chosen.batch > llama_cpp::LEAST_BATCH {
                "experts prefill much faster in large batches"
            } else {
                "fast prompts for little scratch"
            };
            all.push(Assumption::new("--batch", chosen.batch, reason));
        }
        if self.slots.or(self.parallel).is_none() && plan.engine() == EngineKind::LlamaCpp {
            all.push(Assumption::new("--slots", 1, "one conversation at a time"));
        }
        all
    }
}

/// Whether `plan` fits with a longer context than `other`, or else decodes faster.
fn is_better(plan: &Plan, other: &Plan, spec: &Spec, machine: &Machine) -> bool {
    let merit = |plan: &Plan, lead: f64| {
        let forecast = Forecast::of(plan, spec, machine, Tokens(0)).ok().flatten()?;
        Some((plan.workload.context, forecast.decode_tps * lead))
    };
    // Sums in another order differ in their last bits.
    merit(plan, 1.0) > merit(other, 1.0 + 1e-12)
}

/// Whether both fit, and `plan` is faster in decode and in prefill with no less context.
fn is_better_in_all(plan: &Plan, other: &Plan, spec: &Spec, machine: &Machine) -> bool {
    let speeds = |plan| Forecast::of(plan, spec, machine, Tokens(0)).ok().flatten();
    let is_faster = |(ours, theirs): (Forecast, Forecast)| {
        ours.decode_tps > theirs.decode_tps && ours.prefill_tps > theirs.prefill_tps
    };
    plan.workload.context >= other.workload.context
        && speeds(plan).zip(speeds(other)).is_some_and(is_faster)
}
