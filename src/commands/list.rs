//! `lodger list`: the models on this machine, and how each fits it.

use anyhow::Result;
use lodger::disk::{self, DiskModel, Kind};
use lodger::{ModelInfo, Surroundings, TensorFolder, safetensors};
use lodger_planner::{Bytes, Machine, PlanRequest, Tokens, Verdict};
use serde_json::{Value, json};

use super::Outcome;
use crate::options::{MachineArgs, WorkloadArgs};
use crate::output;
use crate::report::named;
use crate::report::sheet::{Entry, Sheet};
use crate::report::trial::{self, Trial};
use crate::safetensors::{self as folders, Subject};

const NONE: &str = "There is no model in lodger's folder, or in those of Hugging Face, llama.cpp, \
                    Ollama and LM Studio. `lodger fit --all` ranks those that lodger can download.";

/// The arguments of `lodger list`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON, with sizes in bytes and each model's path
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    machine: MachineArgs,

    #[command(flatten)]
    workload: WorkloadArgs,
}

/// How a model fits.
enum Fit<'a> {
    Gguf(Box<Trial<'a>>),
    Safetensors(Box<safetensors::Plan>),
    /// In a word, and in full.
    Unknown(&'static str, String),
}

/// Prints the models.
pub fn run(args: &Args) -> Result<Outcome> {
    let (description, request) = (args.machine.description()?, args.workload.request());
    let mut models = disk::all()?;
    models.retain(|model| model.program().is_none() || !model.is_accessory());
    let machine = Surroundings::probe(&description)?.resolve(&description)?.machine;
    let headers = Vec::from_iter(models.iter().map(ModelInfo::on_disk));
    let rows = models.iter().zip(&headers);
    let rows = rows.filter_map(|(it, header)| Some((it, fit(it, header, &machine, &request)?)));
    let rows = Vec::from_iter(rows);
    if args.json {
        output::print_json(&Value::from_iter(rows.iter().map(as_json)))?;
    } else if rows.is_empty() {
        output::note(NONE);
    } else {
        output::print(sheet(&rows, &machine).text())?;
    }
    Ok(Outcome::Yes)
}

/// `None` for safetensors that hold no language model.
fn fit<'a>(
    model: &DiskModel,
    header: &'a lodger::Result<ModelInfo>,
    machine: &Machine,
    request: &PlanRequest,
) -> Option<Fit<'a>> {
    let planned = match header {
        _ if !model.is_whole => {
            return Some(Fit::Unknown(
                "unfinished",
                "it broke off, or is still being written".into(),
            ));
        }
        Ok(header) => Trial::of(header, machine, request, Tokens(0)).map(|it| Fit::Gguf(it.into())),
        Err(_) if model.path.is_dir() => {
            let folder = TensorFolder::Local(model.path.clone());
            let subject = Subject::read(&folder).ok()?;
            let plan = |request| Ok(safetensors::Plan::new(&subject.model, &request)?.into());
            folders::request(request, machine).and_then(plan).map(Fit::Safetensors)
        }
        Err(error) => return Some(Fit::Unknown("unusable", error.to_string())),
    };
    Some(planned.unwrap_or_else(|error| Fit::Unknown("no plan", format!("{error:#}"))))
}

fn sheet(rows: &[(&DiskModel, Fit)], machine: &Machine) -> Sheet {
    let row = |(model, fit): &(&DiskModel, Fit)| {
        let none = || Entry::Figure("-".to_owned());
        let [verdict, decode, context] = match fit {
            Fit::Gguf(trial) => {
                let [verdict, decode, _] = trial.outcome();
                [verdict, decode, trial.context()]
            }
            Fit::Safetensors(plan) => {
                let verdict =
                    Entry::Judged(plan.verdict, format!("{} in {}", plan.verdict, plan.engine));
                [verdict, none(), Entry::Figure(plan.workload.context.to_string())]
            }
            Fit::Unknown(word, _) => {
                [Entry::Judged(Verdict::TooBig, (*word).into()), none(), none()]
            }
        };
        let from = model.program().map_or("lodger".to_owned(), |program| program.to_string());
        let size = Entry::Figure(model.bytes.to_string());
        vec![
            Entry::Name(model.name.clone()),
            size,
            Entry::Name(from),
            verdict,
            decode,
            context.aside(),
        ]
    };
    let trials = rows.iter().filter_map(|(_, fit)| match fit {
        Fit::Gguf(trial) => Some(&**trial),
        _ => None,
    });
    let faults = rows.iter().filter_map(|(model, fit)| match fit {
        Fit::Unknown(_, why) if model.is_whole => Some(format!("{}: {why}.", model.name)),
        _ => None,
    });
    let resume = "`lodger pull NAME` resumes an unfinished download.";
    let resume = rows
        .iter()
        .any(|(it, _)| !it.is_whole && matches!(it.kind, Kind::Download(_)))
        .then(|| resume.to_owned());
    let own = rows.iter().filter(|(model, _)| model.program().is_none());
    let own: Bytes = own.map(|(model, _)| model.bytes).sum();
    let own = (own > Bytes::ZERO)
        .then(|| format!("lodger's own take {own}; `lodger rm NAME` removes one."));
    let legend = [Some(trial::LEGEND.to_owned()), trial::notes(trials), resume, own];
    Sheet {
        title: format!("Models on this disk, planned for {}", named(machine)),
        header: ["Name", "Size", "From", "Verdict", "Decode", "Context"].map(String::from).into(),
        rows: rows.iter().map(row).collect(),
        legend: legend.into_iter().flatten().chain(faults).collect(),
        ..Sheet::default()
    }
}

fn as_json((model, fit): &(&DiskModel, Fit)) -> Value {
    let mut entry = json!({
        "name": model.name,
        "source": model.source(),
        "path": model.path.to_string_lossy(),
        "bytes": model.bytes,
        "complete": model.is_whole,
        "verdict": null, "engine": null, "backend": null, "context": null, "kv": null,
        "forecast": null, "error": null,
    });
    match fit {
        Fit::Gguf(trial) => return trial.json(entry),
        Fit::Safetensors(plan) => {
            entry["verdict"] = json!(plan.verdict);
            entry["engine"] = json!(plan.engine.to_string());
            entry["context"] = json!(plan.workload.context);
        }
        Fit::Unknown(_, why) => entry["error"] = json!(why),
    }
    entry
}
