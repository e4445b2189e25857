//! `lodger flags --for sglang`.

use anyhow::{Context, Result, bail};
use lodger::safetensors::sglang::{self, CLOVER_REPOSITORY, Launch};
use lodger::safetensors::{self, Request};
use lodger::{CommandLine, Query, Surroundings, TensorFolder, home};
use lodger_hardware_db::{Description, GpuChoice};
use lodger_hub::Repo;
use lodger_planner::{Backend, Bytes};
use lodger_presets::Named;

use super::subject::{self, Subject, assumptions, shortage};
use crate::options::{Offer, Question};
use crate::output;
use crate::shell::Shell;

const NOT_RUN: &str =
    "this command was not run: it follows SGLang's source and its rules for memory";
const CLOVERS_BRANCH: &str =
    "SGLang 1.0.1 has no Clover: install it from pull request 46927 of sgl-project/sglang";
const OTHER_RADEONS: &str =
    "SGLang may take this machine's other GPUs; hide them with HIP_VISIBLE_DEVICES";
/// How many GPUs are named as examples.
const EXAMPLES: usize = 6;

/// Prints SGLang's command if the model fits, and else says what it would take.
pub fn sglang(question: &Question, shell: Option<Shell>, is_json: bool) -> Result<bool> {
    let (folder, model) = if names_clover(question)? {
        let (repo, (within, files, stale)) = (Repo::new(CLOVER_REPOSITORY)?, Default::default());
        (Box::new(TensorFolder::Remote { repo, within, files, stale }), Some(sglang::clover()))
    } else if let Offer::Safetensors(folder) = question.offer()? {
        (folder, None)
    } else {
        bail!(
            "SGLang's command is for safetensors, and {} is GGUF; name the model's original \
             repository, as hf:OWNER/REPO, or the config.json beside its weights",
            question.model.display()
        );
    };
    let subject = match model {
        Some(model) => Subject { folder: &folder, model },
        None => Subject::read(&folder)?,
    };
    let query = question.query(None)?;
    let surroundings = Surroundings::probe(&query.machine)?;
    let resolved = surroundings.resolve(&query.machine)?;
    let request = subject::request(&query.request, &resolved.machine)?;
    let mut launch = Launch::new(&subject.model, &request).map_err(|why| subject.unusable(why))?;
    let (command, shell) = (command(&subject, &launch)?, shell.unwrap_or(Shell::Bash));
    launch.plan.warnings.extend(warnings(&subject));
    let seen = surroundings.probe.gpus.iter().flatten().filter(|it| it.backend == Backend::Rocm);
    let has_others = resolved.names_devices && seen.count() > launch.plan.gpus.len();
    if has_others && launch.visible.is_none() && launch.plan.fits() {
        launch.plan.warnings.push(OTHER_RADEONS.to_owned());
    }
    let plan = &launch.plan;

    if is_json {
        let mut report = subject.json(plan, &assumptions(&plan.assumptions, &resolved.assumptions));
        report["flags"] = plan.fits().then(|| command.words[3..].to_vec()).into();
        report["command"] = plan.fits().then(|| shell.line(&command)).into();
        report["demands"] = launch.demand.as_str().into();
        report["obstacle"] = launch.obstacle.as_deref().into();
        output::even_if_unread(output::print_json(&report))?;
    } else if plan.fits() {
        output::print_for_reuse(&shell.line(&command))?;
        let (precision, context) = (subject.model.precision(), plan.workload.context);
        output::note(format!("{folder} in {precision} at {context} demands {}", launch.demand));
    } else {
        let why = launch.obstacle.clone().unwrap_or_else(|| shortage(plan));
        output::note(format!("{folder} does not fit in SGLang: {why}"));
        output::note(elsewhere(&subject, &query, &launch, shell)?);
    }
    output::warn(&plan.warnings);
    Ok(plan.fits())
}

/// Clover's presets stand for its original weights, which are the only ones that SGLang takes.
fn names_clover(Question { model, .. }: &Question) -> Result<bool> {
    let presets = home::presets()?;
    let name = model.to_str().filter(|_| !model.is_file());
    Ok(match name.map(|name| presets.find(name)) {
        Some(Ok(Some(Named::Family(family)))) => family.name == "clover",
        Some(Ok(Some(Named::Preset(preset)))) => preset.family.name == "clover",
        _ => false,
    })
}

fn command(subject: &Subject, launch: &Launch) -> Result<CommandLine> {
    let address = subject.address().context(
        "SGLang cannot name a folder within a repository; download it, and give its path",
    )?;
    let mut command =
        CommandLine::of(&["python", "-m", "sglang.launch_server", "--model-path", &address]);
    let revision = subject.revision().into_iter().flat_map(|it| ["--revision", it]);
    let trust = (address == CLOVER_REPOSITORY).then_some("--trust-remote-code");
    command
        .words
        .extend(revision.chain(trust).map(String::from).chain(launch.flags.iter().cloned()));
    command
        .variables
        .extend(launch.visible.iter().map(|uuids| ("CUDA_VISIBLE_DEVICES", uuids.join(","))));
    Ok(command)
}

fn warnings(subject: &Subject) -> Vec<String> {
    let code = if subject.address().as_deref() == Some(CLOVER_REPOSITORY) {
        Some("--trust-remote-code lets SGLang run the Python in Clover's repository")
    } else {
        let has_code = subject.model.config().contains_key("auto_map");
        has_code.then_some("the model brings Python of its own; if SGLang asks for it and you trust it, add --trust-remote-code")
    };
    let branch = sglang::is_clover(&subject.model).then_some(CLOVERS_BRANCH);
    [NOT_RUN].into_iter().chain(branch).chain(code).map(String::from).collect()
}

/// The fewest and smallest known GPUs that would do, with the command for the first.
fn elsewhere(subject: &Subject, query: &Query, here: &Launch, shell: Shell) -> Result<String> {
    let no_gpu = Description { gpu: GpuChoice::None, ..Description::default() };
    let (surroundings, catalog) = (Surroundings::probe(&no_gpu)?, home::catalog()?);
    let mut cards =
        Vec::from_iter(catalog.all().filter(|it| it.backend == Backend::Cuda && !it.is_unified()));
    cards.sort_by_key(|card| card.size());
    for count in [1, 2, 4, 8] {
        let launch_on = |name: String| {
            let gpu = GpuChoice::parse(&vec![name.clone(); count]).ok()?;
            let described =
                Description { gpu, ram: Some(Bytes::gib(64)), ..Description::default() };
            let machine = surroundings.resolve(&described).ok()?.machine;
            let request =
                Request::new(&query.request, &machine, safetensors::capabilities(&catalog)).ok()?;
            Some((name, Launch::new(&subject.model, &request).ok().filter(|it| it.plan.fits())?))
        };
        let names = cards.iter().map(|card| catalog.full_name(card));
        let found = Vec::from_iter(names.filter_map(launch_on).take(EXAMPLES));
        if let Some((first, launch)) = found.first() {
            let names = Vec::from_iter(found.iter().map(|(name, _)| name.as_str())).join(", ");
            let (times, line) = (
                if count > 1 { format!("{count}x") } else { String::new() },
                shell.line(&command(subject, launch)?),
            );
            let demand = &launch.demand;
            return Ok(format!(
                "It demands {demand}. The smallest are: {names}. With --gpu \"{times}{first}\":\n  {line}"
            ));
        }
    }
    Ok(format!("It demands {}. No eight of a known GPU would do.", here.demand))
}
