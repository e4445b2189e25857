//! From the arguments of a command that loads a model to a plan that fits this machine.

mod here;
mod saved;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use lodger_gguf::Gguf;
use lodger_hardware_db::{Description, GpuChoice};
use lodger_model::{Network, Spec};
use lodger_planner::{Bandwidth, EngineKind, Machine, Plan, PlanRequest, Workload};
use lodger_runtime::CardId;

use crate::machine::Surroundings;
use crate::model::Shelf;
use crate::options::{MachineArgs, WorkloadArgs};
use crate::report::misfit;
use crate::{home, output};
use here::Here;

/// Which model to load, and how.
#[derive(Debug, clap::Args)]
pub struct LoadArgs {
    /// A GGUF file, any one of its shards, a preset or an hf: name [default: the file that the plan was made from]
    #[arg(required_unless_present = "plan")]
    pub model: Option<PathBuf>,

    /// Run under a plan that `lodger plan -o` saved
    #[arg(long, value_name = "FILE", conflicts_with_all = WorkloadArgs::IDS)]
    pub plan: Option<PathBuf>,

    #[command(flatten)]
    pub machine: MachineArgs,

    #[command(flatten)]
    pub workload: WorkloadArgs,

    /// Whether the defaults are a server's.
    #[arg(skip)]
    pub serving: bool,
}

impl LoadArgs {
    /// What is asked of the model, unless a saved plan decides.
    pub fn request(&self) -> PlanRequest {
        PlanRequest {
            engine: Some(EngineKind::Lodger),
            serving: self.serving,
            ..self.workload.request()
        }
    }

    /// The machine that the model would be loaded on.
    pub fn machine_here(&self) -> Result<Machine> {
        Ok(Here::probe(&self.machine.description()?)?.machine)
    }
}

/// Whether a model can be loaded.
#[expect(clippy::large_enum_variant, reason = "a process makes only one")]
pub enum Prepared {
    /// It can.
    Ready(Ready),
    /// It cannot: by how much, and what would fit.
    DoesNotFit(String),
}

/// All that the runtime needs. Only the file's header has been read.
pub struct Ready {
    /// The mapped file.
    pub file: Arc<Gguf>,
    /// Its sizes and parts.
    pub blueprint: Network,
    /// A plan that fits.
    pub plan: Plan,
    /// The card to use, exactly when the plan has one.
    pub card: Option<CardId>,
    /// The threads that compute.
    pub threads: NonZeroUsize,
    /// What the plan was made from, in case it has to be made again.
    pub basis: Basis,
}

/// What a plan was made from.
pub struct Basis {
    /// This machine.
    pub machine: Machine,
    /// The model.
    pub shape: Arc<Spec>,
    /// What was asked for.
    pub request: PlanRequest,
    /// The file of a saved plan, which is never altered.
    pub saved: Option<PathBuf>,
}

/// Opens the model, and makes or checks its plan for this machine.
pub fn prepare(args: &LoadArgs) -> Result<Prepared> {
    let (description, library) = (args.machine.description()?, home::library()?);
    match (&args.plan, &args.model) {
        (Some(plan), _) => saved::follow(plan, args, description, &library),
        (None, Some(model)) => {
            plan_afresh(&Shelf::of(model, &library)?, &description, args.request())
        }
        (None, None) => bail!("give a model, or a saved plan with --plan"),
    }
}

/// Plans the model that was `first` loaded for the machine as it is now. Clients know its context,
/// and kept conversations have its KV type, so those stay if they can.
pub fn prepare_again(args: &LoadArgs, first: &Ready) -> Result<Prepared> {
    if args.plan.is_some() {
        return prepare(args);
    }
    let (here, shape) = (Here::probe(&args.machine.description()?)?, &first.basis.shape);
    let Workload { context, kv, .. } = first.plan.workload;
    let same_kv = PlanRequest { kv: Some(kv), ..args.request() };
    let mut shortage = String::new();
    for request in [PlanRequest { context: Some(context), ..same_kv }, same_kv, args.request()] {
        let plan = request.plan(shape, &here.machine)?;
        if plan.fits() {
            let basis = here.basis(shape, request, None);
            return Ok(here.ready(first.file.clone(), first.blueprint.clone(), plan, basis));
        }
        shortage = misfit::shortage(&plan);
    }
    Ok(Prepared::DoesNotFit(format!("{shortage}; close programs that use that memory")))
}

fn plan_afresh(shelf: &Shelf, description: &Description, request: PlanRequest) -> Result<Prepared> {
    let here = Here::probe(description)?;
    let model = shelf.model(shelf.choose(&here.machine, &request)?.0)?;
    let (blueprint, shape) = (model.runnable()?, &model.shape);
    let plan = request.plan(shape, &here.machine)?;
    // Only a model that fits is worth a download.
    let file = plan.fits().then(|| model.file_here()).transpose()?;
    let no_card = here.no_card.as_ref().filter(|_| description.gpu != GpuChoice::None);
    let route = "`lodger flags` sets up llama.cpp, which may be faster here";
    match (no_card, reason_for_llama_cpp(shape, description)) {
        (Some(reason), None) => output::note(format!("{reason}; running on the CPU")),
        (Some(reason), Some(_)) => output::note(format!("{reason} ({route}); running on the CPU")),
        (None, Some(reason)) => output::note(format!("{reason}; {route}")),
        (None, None) => {}
    }
    if let Some(file) = file {
        let Workload { context, kv, batch, .. } = plan.workload;
        let at_ease = PlanRequest { context: Some(context), ..request };
        if plan.workload != at_ease.usual_workload(shape, &here.machine)? {
            output::note(format!("memory is tight; using {kv} KV and a batch of {batch}"));
        }
        let basis = here.basis(shape, request, None);
        return Ok(here.ready(file, blueprint, plan, basis));
    }
    let (shortage, advice) = (misfit::shortage(&plan), here.advice(shape, request, &plan));
    Ok(Prepared::DoesNotFit(format!("{} does not fit: {shortage}\n{advice}", model.label)))
}

/// Why `lodger plan` would have planned for llama.cpp, if it would.
fn reason_for_llama_cpp(shape: &Spec, description: &Description) -> Option<String> {
    // No speed is wanted, so none is measured.
    let description = Description { ram_speed: Some(Bandwidth(1.0)), ..description.clone() };
    let resolved = Surroundings::probe(&description.gpu).ok()?.resolve(&description).ok()?;
    PlanRequest::default().engine(shape, &resolved.machine).ok()?.1
}
