//! `lodger flags`: llama-server's arguments, and nothing else on stdout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lodger_planner::{EngineKind, Workload};

use super::Outcome;
use crate::answer::Answer;
use crate::model::Shelf;
use crate::model::companions::{self, TEMPLATE_FILE};
use crate::options::Question;
use crate::report::{Report, misfit, speed};
use crate::shell::Shell;
use crate::{home, output};

/// The arguments of `lodger flags`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the whole command, quoted
    #[arg(long)]
    command: bool,

    /// The shell to quote it for; implies --command [default: the planned system's]
    #[arg(long, ignore_case = true)]
    shell: Option<Shell>,

    /// Print the whole plan as JSON, with the flags as a list
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    question: Question,
}

/// Prints the flags if the model fits, and else says why it does not.
pub fn run(args: &Args) -> Result<Outcome> {
    let library = home::library()?;
    let shelf = Shelf::of(&args.question.model, &library)?;
    let answer = Answer::to(&args.question, Some(EngineKind::LlamaCpp), &library, &shelf)?;
    let command = (answer.command(None, template_at_hand(&answer).as_deref()))
        .context("flags are for llama.cpp; leave out --engine, or use `lodger plan`")?;
    let command = args.shell.unwrap_or(Shell::usual_on(answer.resolved.os)).line(&command);
    let (flags, mut warnings) = (answer.flags().unwrap_or_default(), answer.warnings());

    if args.json {
        let mut report = Report::on(&answer).json();
        report["command"] = command.into();
        output::even_if_unread(output::print_json(&report))?;
    } else if !answer.plan.fits() {
        let advice = misfit::advice(answer.alternatives().iter().map(|(other, _)| other));
        let shortage = misfit::shortage(&answer.plan);
        output::note(format!("{} does not fit: {shortage}\n{advice}", answer.model.label));
    } else {
        let is_whole = args.command || args.shell.is_some();
        output::print_for_reuse(&if is_whole { command } else { flags.join(" ") })?;
        output::note(summary(&answer));
        if !is_whole {
            warnings.extend(what_bare_flags_lose(&answer, &flags));
        }
    }
    output::warn(&warnings);
    Ok(Outcome::fitting(answer.plan.fits()))
}

/// The template for a file that has none, if it is a companion or in the current folder.
fn template_at_hand(answer: &Answer) -> Option<PathBuf> {
    let found = answer.model.file.iter().filter_map(|file| companions::find(file, TEMPLATE_FILE));
    let mut places = found.chain([Path::new(TEMPLATE_FILE).to_owned()]);
    places.find(|path| !answer.model.has_template && path.is_file())
}

/// The flags say neither which file they are for nor which machine.
fn summary(answer: &Answer) -> String {
    let (plan, Workload { context, .. }) = (&answer.plan, answer.plan.workload);
    let devices: Vec<_> = plan.cards.iter().map(|card| card.name.as_str()).collect();
    let devices = if devices.is_empty() { "the CPU".to_owned() } else { devices.join(" + ") };
    let rate = answer.forecast.map(|forecast| speed(forecast.decode_tps)).unwrap_or_default();
    format!(
        "{} on {devices} at {context}: {}, forecast {rate} tokens/s; \
         `lodger plan --engine llama.cpp` shows what was assumed",
        answer.model.label, plan.verdict
    )
}

fn what_bare_flags_lose(answer: &Answer, flags: &[String]) -> Vec<String> {
    let order = answer.cards_to_show().map(|uuids| {
        format!("start llama-server with CUDA_VISIBLE_DEVICES={uuids}, as --command does")
    });
    let is_fragile = |c: char| c.is_whitespace() || "*?[".contains(c);
    let fragile = flags.iter().find(|flag| flag.contains(is_fragile));
    let quoting = fragile.map(|flag| format!("a shell would break {flag:?} up; use --command"));
    order.into_iter().chain(quoting).collect()
}
