//! What a plan of lodger's gets unasked, as far as that costs it no context, precision, batch or verdict.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use lodger_model::{Network, Spec};

use crate::{
    Assumption, Decode, EngineKind, Gpu, Host, Machine, Plan, PlanRequest, StateSize, Workload,
};

/// The replies that a server has in progress at once: an agent's own, its side requests and a subagent or two.
const USUAL_PARALLEL: usize = 4;

impl PlanRequest {
    /// `plan`, with the model's draft layer if that is left open.
    pub(crate) fn with_draft_layer(&self, mut plan: Plan, spec: &Spec, machine: &Machine) -> Plan {
        let is_open = self.draft_layer.is_none() && self.decode.unwrap_or_default() == Decode::Auto;
        let has_one = spec.network.as_ref().is_ok_and(|network| network.draft.is_ok());
        if !(is_open && has_one && plan.engine() == EngineKind::Lodger && plan.fits()) {
            return plan;
        }
        Self { draft_layer: Some(true), ..*self }
            .at_no_cost_to(&plan, spec, machine)
            .unwrap_or_else(|| {
                let why = "without the draft layer, for which there is no room";
                plan.assumptions.push(Assumption::new("--decode", Decode::Auto, why));
                plan
            })
    }

    /// A server's `plan`, with room for several replies at once if their number is left open.
    pub(crate) fn with_parallel_replies(&self, plan: Plan, spec: &Spec, machine: &Machine) -> Plan {
        if !(self.serving
            && self.parallel.is_none()
            && plan.engine() == EngineKind::Lodger
            && plan.fits())
        {
            return plan;
        }
        let draft_layer = Some(plan.workload.draft_layer);
        let with = |count| Self { parallel: NonZeroUsize::new(count), draft_layer, ..*self };
        let roomier =
            (2..=USUAL_PARALLEL).rev().find_map(|it| with(it).at_no_cost_to(&plan, spec, machine));
        let mut plan = roomier.unwrap_or(plan);
        let why = match plan.workload.parallel {
            USUAL_PARALLEL => "replies at once, which share the context",
            _ => "there is no room for more replies at once",
        };
        plan.assumptions.push(Assumption::new("--parallel", plan.workload.parallel, why));
        plan
    }

    /// Its plan with the sizes of `plan`, if that is no worse.
    fn at_no_cost_to(&self, plan: &Plan, spec: &Spec, machine: &Machine) -> Option<Plan> {
        let Workload { context, kv, batch, .. } = plan.workload;
        let alike = Self { context: Some(context), kv: Some(kv), batch: Some(batch), ..*self };
        let mut with = alike.best_that_fits(spec, machine).ok()?;
        let is_new = |it: &&Assumption| with.assumptions.iter().all(|own| own.option != it.option);
        let earlier = Vec::from_iter(plan.assumptions.iter().filter(is_new).cloned());
        with.assumptions.splice(..0, earlier);
        self.is_no_worse(&with, plan, spec).then_some(with)
    }

    fn is_no_worse(&self, plan: &Plan, other: &Plan, spec: &Spec) -> bool {
        let room = |plan| self.checkpoints_in(plan, spec);
        plan.fits() && plan.verdict >= other.verdict && room(plan) >= room(other)
    }

    /// The plan for a `workload` that has been settled, on the CPU or with so many experts on a GPU. A
    /// server's further recurrent states may take the place of slots, since they are lent back while idle.
    pub fn follow(
        &self,
        spec: &Spec,
        network: &Network,
        workload: Workload,
        host: &Host,
        gpu: Option<(&Gpu, RangeInclusive<usize>)>,
    ) -> Plan {
        let judge = |parallel, spared| {
            let workload = Workload { parallel, ..workload };
            let plan = match &gpu {
                None => Plan::on_cpu(network, host, workload),
                Some((gpu, experts)) => {
                    let experts = experts.start().saturating_sub(spared)..=*experts.end();
                    Plan::on_gpu(network, gpu, host, workload, experts)
                }
            };
            plan.with_least_requests(self).with_spare_ram_used(network, self, host)
        };
        let (state, settled) =
            (StateSize::of(network, &workload).recurrent.0, judge(workload.parallel, 0));
        let counts = match self.parallel {
            None if self.serving => 2..=USUAL_PARALLEL,
            _ => workload.parallel.max(2)..=workload.parallel,
        };
        let mut roomier = counts.rev().flat_map(|count| {
            let slots = (state * (count as u64 - 1)).checked_div(network.lent_slot_bytes().0);
            [0, slots.map_or(0, |it| it as usize + 1)].map(|spared| judge(count, spared))
        });
        roomier.find(|plan| self.is_no_worse(plan, &settled, spec)).unwrap_or(settled)
    }
}
