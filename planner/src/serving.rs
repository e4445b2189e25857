//! The context of a server that was given none.

use crate::alternative::CONTEXT_STEP;
use crate::own_engine::CHAT_CHECKPOINTS;
use crate::plan::greatest;
use crate::{Assumption, Bytes, Machine, Plan, PlanError, Shape, StateSize, Tokens, Wishes};

/// With less than this, a coding agent's own instructions leave it little room to work.
pub const AGENT_CONTEXT: Tokens = Tokens(64 * 1024);
const LONGEST_CONTEXT: Tokens = Tokens(128 * 1024);

impl Wishes {
    /// The plan with the longest context that fits beside a few checkpoints, without which every
    /// turn would be read from the start.
    pub(crate) fn plan_longest(&self, shape: &Shape, machine: &Machine) -> Result<Plan, PlanError> {
        let longest = LONGEST_CONTEXT.min(shape.context_limit);
        let with = |context| Self { context: Some(context), ..*self }.plan(shape, machine);
        let serves = |plan: &Plan| {
            let state = shape.blueprint.as_ref().map(|it| StateSize::of(it, &plan.workload));
            let few = state.map_or(Bytes::ZERO, |state| state.recurrent * CHAT_CHECKPOINTS);
            plan.fits() && plan.prompt_cache() >= few.min(self.cache_ram.unwrap_or(few))
        };
        let mut plan = with(longest)?;
        let reason = if !serves(&plan) {
            let context = |steps| Tokens(steps as u32 * CONTEXT_STEP);
            let most_steps = |holds: &dyn Fn(&Plan) -> bool| {
                let most = (longest.0 / CONTEXT_STEP) as usize;
                greatest(most, |steps| with(context(steps)).is_ok_and(|plan| holds(&plan)))
            };
            let steps = match most_steps(&serves) {
                0 => most_steps(&Plan::fits).max(1),
                steps => steps,
            };
            plan = with(context(steps).min(longest))?;
            if plan.fits() { "the longest that fits" } else { "not even this fits" }
        } else if longest == LONGEST_CONTEXT {
            "room for a coding agent"
        } else {
            "the model's limit"
        };
        plan.assumptions.insert(0, Assumption::new("--ctx", plan.workload.context, reason));
        Ok(plan)
    }
}
