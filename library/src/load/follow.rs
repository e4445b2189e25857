//! Holding this machine to a plan that was saved.

use std::path::Path;

use lodger_hardware_db::{Description, GpuChoice};
use lodger_model::Spec;
use lodger_planner::{Machine, PlanRequest};

use super::here::Here;
use super::planned::{LoadRequest, PlannedModel};
use crate::{Error, Listener, ModelSource, Result, SavedPlan, misfit};

pub fn follow(path: &Path, asked: &LoadRequest, listener: &Listener) -> Result<PlannedModel> {
    let (saved, plan_name, said) = (SavedPlan::read(path)?, path.display(), asked.machine.clone());
    let for_a_gpu = match said.gpu {
        GpuChoice::Named(_) => Some("--gpu names a GPU"),
        GpuChoice::Any => said.backend.map(|_| "--backend asks for a GPU"),
        GpuChoice::None => None,
    };
    if let (None, Some(option)) = (&saved.gpu, for_a_gpu) {
        return Err(Error::WrongPlan(format!(
            "{plan_name} is a plan for the CPU, and {option}; leave out one of the two"
        )));
    }
    let gpu = if saved.gpu.is_some() { said.gpu } else { GpuChoice::None };
    let backend = said.backend.or(saved.gpu.as_ref().map(|gpu| gpu.backend));
    let threads = said.threads.or(saved.threads);
    let mut here = Here::look(&Description { gpu, backend, threads, ..said })?;
    if let (Some(wanted), None) = (&saved.gpu, said.backend) {
        here.refuse_software_but(&wanted.name);
    }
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
                "{plan_name} does not fit: it needs a GPU ({}) through {}, but {}\n\
                 Leave out --plan to run on the CPU, or to plan for another GPU.",
                wanted.name,
                backend.unwrap_or_default(),
                here.no_gpu.unwrap_or_default()
            )));
        }
    };
    let plan = request.follow(spec, &network, workload, host, on_gpu);
    if plan.fits() {
        let file = model.file_here().map_err(explain)?;
        return Ok(here.planned(
            (file, network, spec.clone(), model.modelfile.clone()),
            (request, plan),
            asked,
            listener,
        ));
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
