//! From a request to load a model to a plan that fits this machine.

use lodger_hardware_db::{Description, GpuChoice};
use lodger_model::Spec;
use lodger_planner::{Api, Bandwidth, EngineKind, Machine, PlanRequest, Workload};

use super::follow::follow;
use super::here::Here;
use super::planned::{LoadRequest, PlannedModel};
use super::switches::Switches;
use crate::llama_cpp::Program;
use crate::{Error, Listener, ModelSource, Result, Surroundings, misfit, pull};

const USUAL_RAM_SPEED: Bandwidth = Bandwidth::of_ddr(5600.0, 2.0);

impl LoadRequest {
    /// Finds the model, and makes or checks its plan for this machine. One that fits and is not here
    /// is downloaded, if the listener [consents](Listener::with_consent).
    pub fn plan(&self, listener: &Listener) -> Result<PlannedModel> {
        // A slip in these is refused before any work is done.
        Switches::read()?;
        pull::on_demand(listener, || match (&self.saved_plan, &self.model) {
            (Some(path), _) => follow(path, self, listener),
            (None, Some(name)) => {
                self.plan_afresh(&ModelSource::resolve(name, listener)?, listener)
            }
            (None, None) => {
                Err(Error::UnknownModel("give a model, or a saved plan with --plan".into()))
            }
        })
    }

    /// The machine that the model would be loaded on.
    pub fn machine_here(&self) -> Result<Machine> {
        Ok(Here::probe(&self.machine)?.machine)
    }

    pub(super) fn plan_afresh(
        &self,
        source: &ModelSource,
        listener: &Listener,
    ) -> Result<PlannedModel> {
        let (here, request) = (Here::probe(&self.machine)?, self.plan_request());
        let model = source.best(&here.machine, &request)?;
        let (network, spec) = (model.runnable()?, &model.spec);
        let plan = request.plan(spec, &here.machine)?;
        // As `lodger plan` does, this leaves out a weak GPU that nobody asked for.
        if (plan.api, self.machine.backend, &self.machine.gpu)
            == (Some(Api::Vulkan), None, &GpuChoice::Any)
            && self.options.plan(spec, &here.machine).is_ok_and(|open| open.gpus.is_empty())
        {
            listener
                .note("the CPU is forecast to beat the GPU, which --backend vulkan takes anyway");
            let machine = Description { gpu: GpuChoice::None, ..self.machine.clone() };
            return Self { machine, ..self.clone() }.plan_afresh(source, listener);
        }
        // Only a model that fits is worth a download.
        let file = plan.fits().then(|| model.file_here()).transpose()?;
        let no_gpu = here.no_gpu.as_ref().filter(|_| self.machine.gpu != GpuChoice::None);
        let route = match Program::find() {
            Ok(Some(_)) => "`lodger run --engine llama.cpp` may do better here".to_owned(),
            _ => format!(
                "llama.cpp may do better here, through `lodger run` or `lodger flags`: {}",
                Program::INSTALL
            ),
        };
        let whole = surroundings(&self.machine).ok().filter(|_| self.options.engine.is_none());
        match (
            no_gpu,
            whole.and_then(|it| reason_for_llama_cpp(spec, &PlanRequest::default(), &it)),
        ) {
            (Some(why), None) => listener.note(format!("{why}; running on the CPU")),
            (Some(why), Some(_)) => listener.note(format!("{why} ({route}); running on the CPU")),
            (None, Some(why)) => listener.note(format!("{why}; {route}")),
            (None, None) => {}
        }
        let Some(file) = file else {
            let remedies = here.remedies(spec, request, &plan);
            return Err(Error::DoesNotFit(misfit::explain(&model.label, &plan, &remedies)));
        };
        let Workload { context, kv, batch, draft_layer, parallel, .. } = plan.workload;
        let at_ease =
            PlanRequest { context: Some(context), draft_layer: Some(draft_layer), ..request };
        if plan.workload != (Workload { parallel, ..at_ease.usual_workload(spec, &here.machine)? })
        {
            listener.note(format!("memory is tight; using {kv} KV and a batch of {batch}"));
        }
        Ok(here.planned(
            (file, network, spec.clone(), model.modelfile.clone()),
            (request, plan),
            self,
            listener,
        ))
    }
}

impl PlannedModel {
    /// Plans it for the machine as that is now. Clients know its context, and kept conversations
    /// have its KV type, so those stay if they can.
    pub fn plan_again(&self) -> Result<Self> {
        let Self { file, network, spec, asked, listener, .. } = self;
        if let Some(path) = &asked.saved_plan {
            return follow(path, asked, listener);
        }
        let (here, open) = (Here::probe(&asked.machine)?, asked.plan_request());
        let Workload { context, kv, .. } = self.plan.workload;
        let same_kv = PlanRequest { kv: Some(kv), ..open };
        let mut shortage = String::new();
        for request in [PlanRequest { context: Some(context), ..same_kv }, same_kv, open] {
            let plan = request.plan(spec, &here.machine)?;
            if plan.fits() {
                let model = (file.clone(), network.clone(), spec.clone(), self.modelfile.clone());
                return Ok(here.planned(model, (request, plan), asked, listener));
            }
            shortage = misfit::shortage(&plan);
        }
        Err(Error::DoesNotFit(format!("{shortage}; close programs that use that memory")))
    }
}

/// The machine as `lodger plan` sees it, with GPUs of every maker.
pub(super) fn surroundings(description: &Description) -> Result<Machine> {
    // Measuring the RAM would delay a run, and its speed seldom decides the engine.
    let ram_speed = description.ram_speed.or(Some(USUAL_RAM_SPEED));
    let description = Description { ram_speed, ..description.clone() };
    Ok(Surroundings::probe(&description)?.resolve(&description)?.machine)
}

/// Why `lodger plan` would have planned for llama.cpp, if it would.
pub(super) fn reason_for_llama_cpp(
    spec: &Spec,
    request: &PlanRequest,
    machine: &Machine,
) -> Option<String> {
    machine.gpus.first()?;
    let plan = request.plan(spec, machine).ok().filter(|it| it.engine() == EngineKind::LlamaCpp)?;
    Some(plan.assumptions.into_iter().find(|it| it.option == "--engine")?.reason)
}
