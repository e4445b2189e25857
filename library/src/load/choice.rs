//! Which engine runs a model on this machine.

use std::path::PathBuf;

use lodger_hardware_db::GpuChoice;
use lodger_model::Spec;
use lodger_planner::{EngineKind, PlanError, PlanRequest};

use super::fallback::Setback;
use super::planned::{LoadRequest, PlannedModel};
use super::planning::{reason_for_llama_cpp, surroundings};
use super::switches::Switches;
use crate::llama_cpp::{PlannedServer, Program};
use crate::{Error, Estimate, Listener, ModelInfo, ModelSource, Query, Result, pull};

/// Which model to run on this machine, with either engine.
#[derive(Clone, Debug, Default)]
pub struct EngineRequest {
    /// The model, the machine and the options, which may name the engine.
    pub load: LoadRequest,
    /// The file that the options' [projector](crate::projector) was read from.
    pub mmproj: Option<PathBuf>,
    /// An option of the caller's that only lodger's engine can honour, if one was given.
    pub lodger_option: Option<&'static str>,
}

/// A model on this machine, with a plan that fits it.
pub enum Planned {
    /// For lodger's engine.
    Lodger(Box<PlannedModel>),
    /// For llama-server.
    LlamaCpp(Box<PlannedServer>),
}

impl Planned {
    /// The one that the model comes with, for a conversation that has none of its own.
    pub fn system_prompt(&self) -> Option<&str> {
        let modelfile = match self {
            Self::Lodger(planned) => &planned.modelfile,
            Self::LlamaCpp(planned) => &planned.modelfile,
        };
        modelfile.as_ref()?.system.as_deref()
    }
}

/// Why llama.cpp would run it.
enum Reason {
    Named,
    /// lodger's engine lacks a part of the model: in brief, and in full.
    Unrunnable(String, Error),
    /// It will not do for another reason.
    Needed(String),
    /// It would, but without the GPU.
    Better(String),
}

impl EngineRequest {
    /// As [`LoadRequest::plan`]. Unless the options name the engine, it is llama.cpp where lodger's
    /// cannot run the model; and where that can use no GPU for it, if a llama-server is found.
    pub fn plan(&self, listener: &Listener) -> Result<Planned> {
        let Self { load, .. } = self;
        let (None, Some(name), None | Some(EngineKind::LlamaCpp)) =
            (&load.saved_plan, &load.model, load.options.engine)
        else {
            if load.options.engine == Some(EngineKind::LlamaCpp) && load.saved_plan.is_some() {
                let why = "a saved plan is for lodger's engine; leave out --plan or --engine";
                return Err(Error::WrongPlan(why.into()));
            }
            return load.plan(listener).map(|it| Planned::Lodger(it.into()));
        };
        let switches = Switches::read()?;
        pull::on_demand(listener, || {
            let source = ModelSource::resolve(name, listener)?;
            let reason = self.reason(&source)?;
            if let Some(why) = reason
                && let Some(server) = self.for_llama_cpp(&source, why, listener)?
            {
                return Ok(Planned::LlamaCpp(server.into()));
            }
            let mut planned = load.plan_afresh(&source, listener)?;
            // If llama.cpp cannot do as is asked either, the load falls back to the CPU.
            let fault = self.vulkan_fault(&mut planned, &switches).map(Reason::Better);
            Ok(match fault.and_then(|why| self.for_llama_cpp(&source, why, listener).ok()?) {
                Some(server) => Planned::LlamaCpp(server.into()),
                None => Planned::Lodger(planned.into()),
            })
        })
    }

    /// Why the GPU is of no use through Vulkan. It may still do for llama.cpp, which asks less of a driver.
    fn vulkan_fault(&self, planned: &mut PlannedModel, switches: &Switches) -> Option<String> {
        let gpu = planned.gpu.filter(|gpu| !gpu.api.is_cuda() && self.is_open(&planned.spec))?;
        Program::find().ok()??;
        match planned.check(gpu, switches) {
            Err(Setback::Unusable(why)) => Some(why),
            _ => None,
        }
    }

    fn is_open(&self, spec: &Spec) -> bool {
        self.lodger_option().is_none() && spec.llama_cpp_refusal.is_none()
    }

    fn lodger_option(&self) -> Option<&'static str> {
        self.lodger_option.or(self.load.machine.backend.map(|_| "--backend"))
    }

    fn reason(&self, source: &ModelSource) -> Result<Option<Reason>> {
        let LoadRequest { machine: said, options, .. } = &self.load;
        if options.engine.is_some() {
            return Ok(Some(Reason::Named));
        }
        if let GpuChoice::Named(gpus) = &said.gpu
            && let Some(address) = gpus.iter().find_map(|gpu| gpu.address.as_ref())
        {
            return Ok(Some(Reason::Needed(format!("lodger cannot use a GPU at {address}"))));
        }
        let mut machine = surroundings(said).or_else(|_| self.load.machine_here())?;
        // A further GPU is no reason, unless it is asked for.
        machine.gpus = Vec::from_iter(machine.gpu().or(machine.gpus.first()).cloned());
        let model @ ModelInfo { spec, .. } = source.best(&machine, options)?;
        let no_gpu = machine.without_gpus();
        model.refuse_a_drafter()?;
        if let (Err(fault), Err(error)) = (&spec.network, model.runnable()) {
            if fault.misleads_llama_cpp() {
                return Err(error);
            }
            return Ok(Some(Reason::Unrunnable(fault.brief(), error)));
        } else if let Some(why) = &model.tokenizer_fault {
            return Ok(Some(Reason::Needed(why.clone())));
        } else if let (_, Some(option)) = options.engine(spec, &no_gpu)? {
            return Ok(Some(Reason::Needed(option)));
        }
        let why = options.engine(spec, &machine)?.1;
        let why = why.or_else(|| reason_for_llama_cpp(spec, options, &machine));
        Ok(why.filter(|_| self.is_open(spec)).map(Reason::Better))
    }

    /// `None` if lodger's engine had better run it after all.
    fn for_llama_cpp(
        &self,
        source: &ModelSource,
        reason: Reason,
        listener: &Listener,
    ) -> Result<Option<PlannedServer>> {
        let Self { load: LoadRequest { machine, options, .. }, mmproj, .. } = self;
        let request = PlanRequest { engine: Some(EngineKind::LlamaCpp), ..*options };
        let but = match &reason {
            Reason::Unrunnable(why, _) | Reason::Needed(why) => format!("{why}, and "),
            _ => String::new(),
        };
        let refuse = |option| {
            let way_out = if but.is_empty() { ", or give --engine lodger" } else { "" };
            Error::NotForLlamaCpp(format!("{but}llama.cpp has no {option}; leave it out{way_out}"))
        };
        if let Some(option) = self.lodger_option() {
            return Err(refuse(option));
        }
        let Some(program) = Program::find()? else {
            let start = match reason {
                Reason::Better(_) => return Ok(None),
                Reason::Unrunnable(_, error) => {
                    format!("{error}\nlodger would hand it to llama.cpp, but ")
                }
                Reason::Named | Reason::Needed(_) => but,
            };
            let message = format!("{start}no llama-server was found; {}", Program::INSTALL);
            return Err(Error::LlamaServer { message, exit_code: None });
        };
        let query =
            Query { machine: machine.clone(), request, mmproj: mmproj.clone(), ..Query::default() };
        let estimate = Estimate::of(source, query).map_err(|error| match error {
            Error::Plan(PlanError::WrongEngine { option, .. }) => refuse(option),
            other => other,
        })?;
        if matches!(reason, Reason::Better(_)) && !estimate.plan.fits() {
            return Ok(None);
        }
        let planned = PlannedServer::of(&estimate, program, listener)?;
        match reason {
            Reason::Named => {}
            Reason::Unrunnable(why, _) | Reason::Needed(why) => {
                listener.note(format!("{why}; running it with llama.cpp"))
            }
            Reason::Better(why) => listener.note(format!(
                "{why}; running it with llama.cpp (--engine lodger keeps to lodger's own)"
            )),
        }
        estimate.warnings_before_a_start().iter().for_each(|warning| listener.warn(warning));
        Ok(Some(planned))
    }
}
