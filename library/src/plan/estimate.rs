//! A model's plan and forecast on a machine, which need not be this one.

use std::cell::Cell;
use std::path::PathBuf;

use lodger_hardware_db::{Description, Resolved};
use lodger_planner::{
    Alternative, Assumption, Backend, EngineKind, Forecast, Needs, Plan, PlanRequest, Situation,
    Slowdown, Speculation, Tokens,
};

use super::misfit;
use crate::{ModelInfo, ModelSource, Result, Surroundings};

/// Beside the start and the end of the context, speeds are given here.
const MIDDLE_DEPTH: Tokens = Tokens(32 * 1024);
/// How many other files are tried in each direction beside a plan that fits.
const FILES_TRIED: usize = 4;

/// What to plan for. Whatever it leaves open is probed or chosen.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// What is known of the machine.
    pub machine: Description,
    /// What is asked of the model.
    pub request: PlanRequest,
    /// The context already filled, for the forecast.
    pub depth: Tokens,
    /// The file that the request's [projector](crate::projector) was read from, for llama-server.
    pub mmproj: Option<PathBuf>,
}

/// A plan, with all that it was made from.
pub struct Estimate<'a> {
    /// What was asked.
    pub query: Query,
    /// The machine.
    pub resolved: Resolved,
    /// How many NVIDIA GPUs this machine has, whichever the plan is for.
    pub gpus_here: usize,
    /// The file.
    pub model: &'a ModelInfo,
    /// The plan.
    pub plan: Plan,
    /// Its speed at the depth that was asked for, if it fits.
    pub forecast: Option<Forecast>,
    pub(super) source: &'a ModelSource,
    /// The file's place in that.
    index: usize,
    /// Why this file, if none was named.
    pub(super) choice: Option<Assumption>,
}

/// An alternative, and the file that it is if it is another one.
pub type Choice<'a> = (Alternative, Option<&'a ModelInfo>);

/// A coarser file that would decode more slowly, and why.
pub type Slower<'a> = (Choice<'a>, Vec<Slowdown>);

impl<'a> Estimate<'a> {
    /// Plans the file that `source` names, or else its best one for the machine.
    pub fn of(source: &'a ModelSource, query: Query) -> Result<Self> {
        let surroundings = Surroundings::probe(&query.machine)?;
        let resolved = surroundings.resolve(&query.machine)?;
        let (index, chosen) = source.choose(&resolved.machine, &query.request)?;
        let model = source.model(index)?;
        let (plan, choice) = chosen.unzip();
        let plan = plan.map_or_else(|| query.request.plan(&model.spec, &resolved.machine), Ok)?;
        let forecast = Forecast::of(&plan, &model.spec, &resolved.machine, query.depth)?;
        let here = surroundings.probe.gpus.iter().flatten();
        let gpus_here = here.filter(|gpu| gpu.backend == Backend::Cuda).count();
        Ok(Self { query, resolved, gpus_here, model, plan, forecast, source, index, choice })
    }

    /// Every value that the user did not give.
    pub fn assumptions(&self) -> Vec<Assumption> {
        [self.choice.as_slice(), &self.plan.assumptions, &self.resolved.assumptions].concat()
    }

    /// How many routed experts the GPU holds while decoding at `depth`.
    pub fn experts_at(&self, depth: Tokens) -> usize {
        self.plan.experts_while_decoding(&self.model.spec, depth)
    }

    /// The speeds at the start of the context, at 32k, at its end, and where they were asked for.
    pub fn speeds(&self) -> Vec<Forecast> {
        let context = self.plan.workload.context;
        let mut depths = vec![Tokens(0), MIDDLE_DEPTH.min(context), context, self.query.depth];
        depths.sort();
        depths.dedup();
        let at = |depth| Forecast::of(&self.plan, &self.model.spec, &self.resolved.machine, depth);
        depths.into_iter().filter_map(|depth| at(depth).ok()?).collect()
    }

    /// What speculative decoding would make of the forecast.
    pub fn speculation(&self) -> Option<Speculation> {
        let (spec, machine) = (&*self.model.spec, &self.resolved.machine);
        let acceptance = Speculation::USUAL_ACCEPTANCE;
        Some(Speculation::of(&self.forecast?, &self.plan, spec, machine, acceptance))
    }

    /// What llama.cpp would do with the same context, beside a plan of lodger's that fits.
    pub fn llama_cpp_forecast(&self) -> Option<Forecast> {
        self.forecast.filter(|_| self.plan.engine() == EngineKind::Lodger)?;
        let (spec, machine, workload) =
            (&*self.model.spec, &self.resolved.machine, self.plan.workload);
        if spec.llama_cpp_refusal.is_some() || spec.aborts_llama_cpp_with(workload.kv) {
            return None;
        }
        let (context, kv) = (Some(workload.context), Some(workload.kv));
        let engine = Some(EngineKind::LlamaCpp);
        let request = PlanRequest { engine, context, kv, ..PlanRequest::default() };
        Forecast::of(&request.plan(spec, machine).ok()?, spec, machine, self.query.depth).ok()?
    }

    /// The least memory with which this file runs at this context, on this engine.
    pub fn needs(&self) -> Needs {
        let (engine, context) = (self.plan.engine(), Some(self.plan.workload.context));
        let request = PlanRequest { engine: Some(engine), context, ..self.query.request };
        let machine =
            |vram, ram| self.resolved.resized(engine, vram, ram, self.query.machine.reserve);
        Needs::of(&self.model.spec, &request, &machine)
    }

    /// What would fit if the plan does not, and else what else is worth a look. Beside that, the
    /// nearest coarser file if it was passed over for being slower, and why it is.
    pub fn alternatives(&self) -> (Vec<Choice<'a>>, Option<Slower<'a>>) {
        let (machine, plan) = (&self.resolved.machine, &self.plan);
        let (spec, depth) = (&*self.model.spec, self.query.depth);
        let situation = Situation { spec, machine, request: self.query.request, plan, depth };
        let offer = |model: &'a ModelInfo| {
            Some((situation.with_model(&model.label, &model.spec)?, Some(model)))
        };
        let (bits, mut smaller) = (self.model.bits, self.source.smaller(self.index));
        let mut slower = None;
        let (settings, files) = if let Some(now) = self.forecast {
            // A file of the same bits is much the same choice.
            let finer = self.source.larger(self.index).filter(|other| other.bits > bits);
            let finer = finer.take(FILES_TRIED).find_map(offer);
            let below = Cell::new(bits);
            let mut coarser = smaller.filter(|other| other.bits < below.get()).take(FILES_TRIED);
            let coarser = coarser.find_map(|model| {
                let choice @ (Alternative { forecast, engine, .. }, _) = offer(model)?;
                if forecast.decode_tps > now.decode_tps {
                    return Some(choice);
                }
                below.set(model.bits);
                let why = Slowdown::of((&model.spec, engine), (spec, plan.engine()));
                slower.get_or_insert((choice, why));
                None
            });
            (situation.trade_offs(), [finer, coarser])
        } else {
            (situation.remedies(), [None, smaller.find_map(offer)])
        };
        let settings = settings.into_iter().map(|alternative| (alternative, None));
        (settings.chain(files.into_iter().flatten()).collect(), slower)
    }

    /// Where on the hub a template for this model can be had, as `OWNER/REPO/FILE`.
    pub fn template_source(&self) -> Option<&str> {
        self.source.template_for(self.model)
    }

    /// Of a plan that does not fit: by how much, and what would.
    pub fn misfit(&self) -> String {
        let (remedies, _) = self.alternatives();
        misfit::explain(&self.model.label, &self.plan, remedies.iter().map(|(other, _)| other))
    }
}
