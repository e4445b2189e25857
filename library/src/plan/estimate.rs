//! The answer to a planning question: a file, a machine and a plan.

mod warnings;

use anyhow::Result;
use lodger_hardware_db::{Description, Resolved};
use lodger_planner::{
    Alternative, Assumption, EngineKind, Forecast, Plan, PlanRequest, Situation, Tokens,
};
use lodger_presets::Library;

use crate::machine::Surroundings;
use crate::model::{Model, Shelf};
use crate::options::Question;
pub use warnings::about_a_short_context;

/// Beside the start and the end of the context, speeds are given here.
const MIDDLE_DEPTH: Tokens = Tokens(32 * 1024);
/// How many other files are tried in each direction beside a plan that fits.
const FILES_TRIED: usize = 4;

/// A plan, with all that it was made from.
pub struct Answer<'a> {
    /// What was asked.
    pub question: &'a Question,
    /// What was said about the machine.
    pub description: Description,
    /// The machine.
    pub resolved: Resolved,
    /// How many cards this machine has, whichever the plan is for.
    pub cards_here: usize,
    /// What was asked of the model.
    pub request: PlanRequest,
    /// The file.
    pub model: &'a Model,
    /// The plan.
    pub plan: Plan,
    /// Its speed at the depth that was asked for, if it fits.
    pub forecast: Option<Forecast>,
    library: &'a Library,
    shelf: &'a Shelf<'a>,
    /// The file's place on the shelf.
    index: usize,
    /// Why this file, if none was named.
    choice: Option<Assumption>,
}

/// An alternative, and the file that it is if it is another one.
pub type Choice<'a> = (Alternative, Option<&'a Model>);

impl<'a> Answer<'a> {
    /// Plans for `engine` unless the question names another.
    pub fn to(
        question: &'a Question,
        engine: Option<EngineKind>,
        library: &'a Library,
        shelf: &'a Shelf<'a>,
    ) -> Result<Self> {
        let (description, request) = (question.machine.description()?, question.request()?);
        let request = PlanRequest { engine: request.engine.or(engine), ..request };
        let surroundings = Surroundings::probe(&description.gpu)?;
        let resolved = surroundings.resolve(&description)?;
        let (index, chosen) = shelf.choose(&resolved.machine, &request)?;
        let model = shelf.model(index)?;
        let (plan, choice) = chosen.unzip();
        let plan = plan.map_or_else(|| request.plan(&model.shape, &resolved.machine), Ok)?;
        let forecast = Forecast::of(&plan, &model.shape, &resolved.machine, question.depth)?;
        let cards_here = surroundings.probe.cards.map_or(0, |cards| cards.len());
        Ok(Self {
            question,
            description,
            resolved,
            cards_here,
            model,
            plan,
            forecast,
            library,
            shelf,
            index,
            choice,
            request,
        })
    }

    /// Every value that the user did not give.
    pub fn assumptions(&self) -> Vec<Assumption> {
        [self.choice.as_slice(), &self.plan.assumptions, &self.resolved.assumptions].concat()
    }

    /// How many routed experts the card holds while it answers at `depth`.
    pub fn experts_at(&self, depth: Tokens) -> usize {
        self.plan.experts_while_answering(&self.model.shape, depth)
    }

    /// The speeds at the start of the context, at 32k, at its end, and where they were asked for.
    pub fn speeds(&self) -> Vec<Forecast> {
        let context = self.plan.workload.context;
        let mut depths = vec![Tokens(0), MIDDLE_DEPTH.min(context), context, self.question.depth];
        depths.sort();
        depths.dedup();
        let at = |depth| Forecast::of(&self.plan, &self.model.shape, &self.resolved.machine, depth);
        depths.into_iter().filter_map(|depth| at(depth).ok()?).collect()
    }

    /// What llama.cpp would do with the same context, beside a plan of lodger's that fits.
    pub fn llama_cpp_forecast(&self) -> Option<Forecast> {
        self.forecast.filter(|_| self.plan.engine() == EngineKind::Lodger)?;
        let (shape, machine, workload) =
            (&*self.model.shape, &self.resolved.machine, self.plan.workload);
        if shape.llama_cpp_refusal.is_some() || shape.aborts_llama_cpp_with(workload.kv) {
            return None;
        }
        let (context, kv) = (Some(workload.context), Some(workload.kv));
        let request = PlanRequest {
            engine: Some(EngineKind::LlamaCpp),
            context,
            kv,
            ..PlanRequest::default()
        };
        Forecast::of(&request.plan(shape, machine).ok()?, shape, machine, self.question.depth)
            .ok()?
    }

    /// What would fit if the plan does not, and else what else is worth a look.
    pub fn alternatives(&self) -> Vec<Choice<'a>> {
        let (machine, plan) = (&self.resolved.machine, &self.plan);
        let (shape, depth) = (&*self.model.shape, self.question.depth);
        let situation = Situation { spec: shape, machine, request: self.request, plan, depth };
        let offer = |model: &'a Model| {
            Some((situation.with_model(&model.label, &model.shape)?, Some(model)))
        };
        let (bits, mut smaller) = (self.model.bits, self.shelf.smaller(self.index));
        let (settings, files) = if plan.fits() {
            // A file of the same bits is much the same choice.
            let finer = self.shelf.larger(self.index).filter(|other| other.bits > bits);
            let coarser = smaller.filter(|other| other.bits < bits);
            let finer = finer.take(FILES_TRIED).find_map(offer);
            (situation.trade_offs(), [finer, coarser.take(FILES_TRIED).find_map(offer)])
        } else {
            (situation.remedies(), [None, smaller.find_map(offer)])
        };
        let settings = settings.into_iter().map(|alternative| (alternative, None));
        settings.chain(files.into_iter().flatten()).collect()
    }

    /// Where on the hub a template for this model can be had, as `OWNER/REPO/FILE`.
    pub fn template_source(&self) -> Option<&str> {
        let mut families = self.library.families();
        families.find(|it| it.architecture == self.model.shape.architecture)?.template.as_deref()
    }
}
