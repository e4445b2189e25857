//! From the arguments of a command that loads a model to a plan that fits this machine.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use lodger_gguf::Gguf;
use lodger_hardware_db::{Description, GpuChoice, Probe, SeenCard};
use lodger_planner::{
    Bandwidth, Blueprint, Engine, Machine, Plan, Shape, Situation, Tokens, Wishes, Workload,
};
use lodger_presets::Library;
use lodger_runtime::{CardId, CardInfo};

use crate::machine::{Surroundings, mark_usable};
use crate::model::{Model, Shelf};
use crate::options::{MachineArgs, WorkloadArgs};
use crate::report::misfit;
use crate::saved::SavedPlan;
use crate::{home, output};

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
    pub fn wishes(&self) -> Wishes {
        Wishes { engine: Some(Engine::Lodger), serving: self.serving, ..self.workload.wishes() }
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
    pub blueprint: Blueprint,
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
    pub shape: Arc<Shape>,
    /// What was asked for.
    pub wishes: Wishes,
    /// The file of a saved plan, which is never altered.
    pub saved: Option<PathBuf>,
}

/// Opens the model, and makes or checks its plan for this machine.
pub fn prepare(args: &LoadArgs) -> Result<Prepared> {
    let (description, library) = (args.machine.description()?, home::library()?);
    match (&args.plan, &args.model) {
        (Some(plan), _) => follow_saved_plan(plan, args, description, &library),
        (None, Some(model)) => {
            plan_afresh(&Shelf::of(model, &library)?, &description, args.wishes())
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
    let same_kv = Wishes { kv: Some(kv), ..args.wishes() };
    let mut shortage = String::new();
    for wishes in [Wishes { context: Some(context), ..same_kv }, same_kv, args.wishes()] {
        let plan = wishes.plan(shape, &here.machine)?;
        if plan.fits() {
            let basis = here.basis(shape, wishes, None);
            return Ok(here.ready(first.file.clone(), first.blueprint.clone(), plan, basis));
        }
        shortage = misfit::shortage(&plan);
    }
    Ok(Prepared::DoesNotFit(format!("{shortage}; close programs that use that memory")))
}

fn plan_afresh(shelf: &Shelf, description: &Description, wishes: Wishes) -> Result<Prepared> {
    let here = Here::probe(description)?;
    let model = shelf.model(shelf.choose(&here.machine, &wishes)?.0)?;
    let (blueprint, shape) = (runnable(model)?, &model.shape);
    let plan = wishes.plan(shape, &here.machine)?;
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
        let at_ease = Wishes { context: Some(context), ..wishes };
        if plan.workload != at_ease.usual_workload(shape, &here.machine)? {
            output::note(format!("memory is tight; using {kv} KV and a batch of {batch}"));
        }
        let basis = here.basis(shape, wishes, None);
        return Ok(here.ready(file, blueprint, plan, basis));
    }
    let (shortage, advice) = (misfit::shortage(&plan), here.advice(shape, wishes, &plan));
    Ok(Prepared::DoesNotFit(format!("{} does not fit: {shortage}\n{advice}", model.label)))
}

fn runnable(model: &Model) -> Result<Blueprint> {
    model.shape.blueprint.clone().with_context(|| format!("cannot use {}", model.label))
}

/// Why `lodger plan` would have planned for llama.cpp, if it would.
fn reason_for_llama_cpp(shape: &Shape, description: &Description) -> Option<String> {
    // No speed is wanted, so none is measured.
    let description = Description { ram_speed: Some(Bandwidth(1.0)), ..description.clone() };
    let resolved = Surroundings::probe(&description.gpu).ok()?.resolve(&description).ok()?;
    Wishes::default().engine(shape, &resolved.machine).ok()?.1
}

fn follow_saved_plan(
    path: &Path,
    args: &LoadArgs,
    said: Description,
    library: &Library,
) -> Result<Prepared> {
    let (saved, plan_name) = (SavedPlan::read(path, library)?, path.display());
    let gpu = if saved.card.is_some() { said.gpu } else { GpuChoice::None };
    let mut here =
        Here::probe(&Description { gpu, threads: said.threads.or(saved.threads), ..said })?;
    if let (Some(wanted), None) = (&saved.card, said.reserve) {
        for card in &mut here.machine.cards {
            card.memory.reserve_for_saved_plan(wanted.reserve);
        }
    }
    let (model, wishes) = (args.model.as_deref(), saved.wishes(args.wishes()));
    let explain = |error: anyhow::Error| match model {
        Some(_) => error,
        None => error
            .context(format!("{plan_name} names its model, and a MODEL argument overrides that")),
    };
    let shelf = Shelf::of(model.unwrap_or(&saved.model.path), library).map_err(explain)?;
    let model = shelf.model(shelf.choose(&here.machine, &wishes)?.0).map_err(explain)?;
    let shape = &model.shape;
    if let Some(difference) = saved.identity().difference(&model.identity()) {
        bail!(
            "{plan_name} was made for another file ({}) than {}: {difference}; \
             save a plan for this one with `lodger plan -o`",
            saved.model.path.display(),
            model.label
        );
    }
    let blueprint = runnable(model)?;
    let workload = (wishes.usual_workload(shape, &here.machine))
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
    if plan.fits() {
        let file = model.file_here().map_err(explain)?;
        let (plan, basis) =
            (plan.with_prompt_cache(&blueprint, &wishes), here.basis(shape, wishes, Some(path)));
        return Ok(here.ready(file, blueprint, plan, basis));
    }
    let (shortage, advice) = (misfit::shortage(&plan), advice_to_replan(shape, &here, wishes)?);
    Ok(Prepared::DoesNotFit(format!("{plan_name} does not fit: {shortage}\n{advice}")))
}

/// A saved plan takes no workload options, so what would fit needs a new plan.
fn advice_to_replan(shape: &Shape, here: &Here, wishes: Wishes) -> Result<String> {
    let plan = wishes.plan(shape, &here.machine)?;
    if plan.fits() {
        let count = plan.cached_experts();
        return Ok(format!(
            "Plan again on this machine: it fits with {count} experts on the card."
        ));
    }
    Ok(format!("Plan again on this machine. {}", here.advice(shape, wishes, &plan)))
}

/// This machine, with the cards that the CUDA driver offers.
struct Here {
    machine: Machine,
    offered: Vec<CardInfo>,
    /// Why the machine has no card, if it has none.
    no_card: Option<String>,
}

impl Here {
    fn probe(description: &Description) -> Result<Self> {
        let offered = match description.gpu {
            GpuChoice::None => Err("--gpu none was given".to_owned()),
            _ => lodger_runtime::cards().map_err(|reason| reason.to_string()),
        };
        let probe = Probe::with_cards(offered.as_deref().map_err(String::clone).and_then(measure));
        let machine = description.resolve_here(&probe, &home::catalog()?)?.machine;
        Ok(Self { machine, offered: offered.unwrap_or_default(), no_card: probe.cards.err() })
    }

    fn advice(&self, shape: &Shape, wishes: Wishes, plan: &Plan) -> String {
        let situation = Situation { shape, machine: &self.machine, wishes, plan, depth: Tokens(0) };
        misfit::advice(&situation.remedies())
    }

    fn basis(&self, shape: &Arc<Shape>, wishes: Wishes, saved: Option<&Path>) -> Basis {
        let saved = saved.map(Path::to_owned);
        Basis { machine: self.machine.clone(), shape: shape.clone(), wishes, saved }
    }

    fn ready(&self, file: Arc<Gguf>, blueprint: Blueprint, plan: Plan, basis: Basis) -> Prepared {
        let uuid = self.machine.card().and_then(|card| card.uuid.as_ref());
        let card = self.offered.iter().find(|card| Some(&card.uuid) == uuid).map(|card| card.id);
        let threads = self.machine.host.threads;
        Prepared::Ready(Ready { file, blueprint, plan, card, threads, basis })
    }
}

/// Takes NVML's figures, as `lodger plan` does. Without them, the driver has to make a context
/// before it tells, so only its first card is asked.
fn measure(offered: &[CardInfo]) -> Result<Vec<SeenCard>, String> {
    let mut seen = lodger_hardware_db::installed_cards().unwrap_or_default();
    mark_usable(&mut seen, offered);
    seen.retain(|card| card.has_kernels && card.memory.is_some());
    if let (Some(CardInfo { id, name, uuid, total }), true) = (offered.first(), seen.is_empty()) {
        let free = id.free_memory().map_err(|error| format!("{name} cannot be used ({error})"))?;
        seen.push(SeenCard::with_context(name.clone(), uuid.clone(), *total, free));
    }
    Ok(seen)
}
