//! Holding this machine to a plan that was saved.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use lodger_hardware_db::{Description, GpuChoice};
use lodger_model::Spec;
use lodger_planner::{Machine, Plan, PlanRequest};
use lodger_presets::Library;

use super::here::Here;
use super::{LoadArgs, Prepared};
use crate::model::Shelf;
use crate::report::misfit;
use crate::saved::SavedPlan;

pub(super) fn follow(
    path: &Path,
    args: &LoadArgs,
    said: Description,
    library: &Library,
) -> Result<Prepared> {
    let (saved, plan_name) = (SavedPlan::read(path, library)?, path.display());
    ensure!(
        saved.card.is_some() || !matches!(said.gpu, GpuChoice::Named(_)),
        "{plan_name} is a plan for the CPU, and --gpu names a card; leave out one of the two"
    );
    let gpu = if saved.card.is_some() { said.gpu } else { GpuChoice::None };
    let mut here =
        Here::probe(&Description { gpu, threads: said.threads.or(saved.threads), ..said })?;
    if let (Some(wanted), None) = (&saved.card, said.reserve) {
        for card in &mut here.machine.cards {
            card.memory.reserve_for_saved_plan(wanted.reserve);
        }
    }
    let (model, request) = (args.model.as_deref(), saved.request(args.request()));
    let explain = |error: anyhow::Error| match model {
        Some(_) => error,
        None => error
            .context(format!("{plan_name} names its model, and a MODEL argument overrides that")),
    };
    let shelf = Shelf::of(model.unwrap_or(&saved.model.path), library).map_err(explain)?;
    let model = shelf.model(shelf.choose(&here.machine, &request)?.0).map_err(explain)?;
    let shape = &model.shape;
    if let Some(difference) = saved.identity().difference(&model.identity()) {
        bail!(
            "{plan_name} was made for another file ({}) than {}: {difference}; \
             save a plan for this one with `lodger plan -o`",
            saved.model.path.display(),
            model.label
        );
    }
    let blueprint = model.runnable()?;
    let workload = (request.usual_workload(shape, &here.machine))
        .with_context(|| format!("cannot follow {plan_name}"))?;

    let Machine { host, .. } = &here.machine;
    let plan = match (&saved.card, here.machine.card()) {
        (None, _) => Plan::on_cpu(&blueprint, host, workload),
        (Some(wanted), Some(card)) => {
            Plan::on_card(&blueprint, card, host, workload, wanted.experts())
        }
        (Some(wanted), None) => {
            return Ok(Prepared::DoesNotFit(format!(
                "{plan_name} does not fit: it needs a card ({}), but {}\n\
                 Leave out --plan to run on the CPU.",
                wanted.name,
                here.no_card.unwrap_or_default()
            )));
        }
    };
    let plan = plan.with_least_requests(&request);
    if plan.fits() {
        let file = model.file_here().map_err(explain)?;
        let basis = here.basis(shape, request, Some(path));
        let plan = plan.with_spare_ram_used(&blueprint, &request, &basis.machine.host);
        return Ok(here.ready(file, blueprint, plan, basis));
    }
    let (shortage, advice) = (misfit::shortage(&plan), advice_to_replan(shape, &here, request)?);
    Ok(Prepared::DoesNotFit(format!("{plan_name} does not fit: {shortage}\n{advice}")))
}

/// A saved plan takes no workload options, so what would fit needs a new plan.
fn advice_to_replan(shape: &Spec, here: &Here, request: PlanRequest) -> Result<String> {
    let plan = request.plan(shape, &here.machine)?;
    if plan.fits() {
        let count = plan.cached_experts();
        return Ok(format!(
            "Plan again on this machine: it fits with {count} experts on the card."
        ));
    }
    Ok(format!("Plan again on this machine. {}", here.advice(shape, request, &plan)))
}
