//! Holding this machine to a plan that was saved.

use std::path::Path;

use lodger_hardware_db::{Description, GpuChoice};
use lodger_model::Spec;
use lodger_planner::{Machine, Plan, PlanRequest, StateSize, USUAL_PARALLEL, Workload};

use super::here::Here;
use super::planned::{LoadRequest, PlannedModel};
use crate::{Error, Listener, ModelSource, Result, SavedPlan, misfit};

pub fn follow(path: &Path, asked: &LoadRequest, listener: &Listener) -> Result<PlannedModel> {
    let (saved, plan_name, said) = (SavedPlan::read(path)?, path.display(), asked.machine.clone());
    if saved.gpu.is_none() && matches!(said.gpu, GpuChoice::Named(_)) {
        return Err(Error::WrongPlan(format!(
            "{plan_name} is a plan for the CPU, and --gpu names a GPU; leave out one of the two"
        )));
    }
    let gpu = if saved.gpu.is_some() { said.gpu } else { GpuChoice::None };
    let mut here =
        Here::probe(&Description { gpu, threads: said.threads.or(saved.threads), ..said })?;
    if let (Some(wanted), None) = (&saved.gpu, said.reserve) {
        for gpu in &mut here.machine.gpus {
            gpu.memory.reserve_for_saved_plan(wanted.reserve);
        }
    }
    let (name, request) = (asked.model.as_deref(), saved.request(asked.plan_request()));
    let explain = |error| match name {
        Some(_) => error,
        None => Error::ModelOfPlan { plan: path.to_owned(), cause: Box::new(error) },
    };
    let source =
        ModelSource::resolve(name.unwrap_or(&saved.model.path), listener).map_err(explain)?;
    let model = source.best(&here.machine, &request).map_err(explain)?;
    let spec = &model.spec;
    if let Some(difference) = saved.identity().difference(&model.identity()) {
        return Err(Error::WrongPlan(format!(
            "{plan_name} was made for another file ({}) than {}: {difference}; \
             save a plan for this one with `lodger plan -o`",
            saved.model.path.display(),
            model.label
        )));
    }
    let network = model.runnable()?;
    let workload = (request.usual_workload(spec, &here.machine))
        .map_err(|why| Error::WrongPlan(format!("cannot follow {plan_name}: {why}")))?;

    let Machine { host, .. } = &here.machine;
    let on_gpu = match (&saved.gpu, here.machine.gpu()) {
        (None, _) => None,
        (Some(wanted), Some(gpu)) => Some((gpu, wanted.experts())),
        (Some(wanted), None) => {
            return Err(Error::DoesNotFit(format!(
                "{plan_name} does not fit: it needs a GPU ({}), but {}\n\
                 Leave out --plan to run on the CPU.",
                wanted.name,
                here.no_gpu.unwrap_or_default()
            )));
        }
    };
    let judge = |workload, spared: usize| {
        let plan = match &on_gpu {
            None => Plan::on_cpu(&network, host, workload),
            Some((gpu, experts)) => {
                let experts = experts.start().saturating_sub(spared)..=*experts.end();
                Plan::on_gpu(&network, gpu, host, workload, experts)
            }
        };
        plan.with_least_requests(&request)
    };
    let as_saved = judge(workload, 0);
    // Further recurrent states may take the place of slots, since they are lent back while they are idle.
    let (state, slot) =
        (StateSize::of(&network, &workload).recurrent.0, network.lent_slot_bytes().0);
    let counts = if request.serving && request.parallel.is_none() {
        2..=USUAL_PARALLEL
    } else {
        workload.parallel..=workload.parallel
    };
    let roomier = counts.rev().flat_map(|parallel| {
        let slots =
            (state * (parallel as u64 - 1)).checked_div(slot).map_or(0, |it| it as usize + 1);
        [0, slots].map(|spared| judge(Workload { parallel, ..workload }, spared))
    });
    let is_no_worse = |plan: &Plan| plan.fits() && plan.verdict >= as_saved.verdict;
    let plan = roomier.filter(|it| it.workload.parallel > 1).find(is_no_worse).unwrap_or(as_saved);
    if plan.fits() {
        let file = model.file_here().map_err(explain)?;
        let plan = plan.with_spare_ram_used(&network, &request, host);
        return Ok(here.planned((file, network, spec.clone()), (request, plan), asked, listener));
    }
    let (shortage, advice) = (misfit::shortage(&plan), advice_to_replan(spec, &here, request)?);
    Err(Error::DoesNotFit(format!("{plan_name} does not fit: {shortage}\n{advice}")))
}

/// A saved plan takes no workload options, so what would fit needs a new plan.
fn advice_to_replan(spec: &Spec, here: &Here, request: PlanRequest) -> Result<String> {
    let plan = request.plan(spec, &here.machine)?;
    if plan.fits() {
        let experts = format!(" with {} experts on the GPU", plan.cached_experts());
        let how = if spec.has_experts() { &experts } else { "" };
        return Ok(format!("Plan again on this machine: it fits{how}."));
    }
    let advice = misfit::advice(&here.remedies(spec, request, &plan));
    Ok(format!("Plan again on this machine. {advice}"))
}
