//! `lodger flags`: llama-server's arguments, and nothing else on stdout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lodger::Estimate;
use lodger::companions::{self, TEMPLATE_FILE};
use lodger_planner::{EngineKind, Workload};

use super::Outcome;
use crate::options::Question;
use crate::output;
use crate::report::{Report, speed};
use crate::shell::Shell;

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
    let source = args.question.source()?;
    let estimate = Estimate::of(&source, args.question.query(Some(EngineKind::LlamaCpp))?)?;
    let command = (estimate.command(None, template_at_hand(&estimate).as_deref()))
        .context("flags are for llama.cpp; leave out --engine, or use `lodger plan`")?;
    let command = args.shell.unwrap_or(Shell::usual_on(estimate.resolved.os)).line(&command);
    let (flags, mut warnings) = (estimate.flags().unwrap_or_default(), estimate.warnings());

    if args.json {
        let mut report = Report::on(&estimate, &args.question).json();
        report["command"] = command.into();
        output::even_if_unread(output::print_json(&report))?;
    } else if !estimate.plan.fits() {
        output::note(estimate.misfit());
    } else {
        let is_whole = args.command || args.shell.is_some();
        output::print_for_reuse(&if is_whole { command } else { flags.join(" ") })?;
        output::note(summary(&estimate));
        if !is_whole {
            warnings.extend(what_bare_flags_lose(&estimate, &flags));
        }
    }
    output::warn(&warnings);
    Ok(Outcome::fitting(estimate.plan.fits()))
}

/// The template for a file that has none, if it is a companion or in the current folder.
fn template_at_hand(estimate: &Estimate) -> Option<PathBuf> {
    let found = estimate.model.file.iter().filter_map(|file| companions::find(file, TEMPLATE_FILE));
    let mut places = found.chain([Path::new(TEMPLATE_FILE).to_owned()]);
    places.find(|path| !estimate.model.has_template && path.is_file())
}

/// The flags say neither which file they are for nor which machine.
fn summary(estimate: &Estimate) -> String {
    let (plan, Workload { context, .. }) = (&estimate.plan, estimate.plan.workload);
    let devices: Vec<_> = plan.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    let devices = if devices.is_empty() { "the CPU".to_owned() } else { devices.join(" + ") };
    let rate = estimate.forecast.map(|forecast| speed(forecast.decode_tps)).unwrap_or_default();
    format!(
        "{} on {devices} at {context}: {}, forecast {rate} tokens/s; \
         `lodger plan --engine llama.cpp` shows what was assumed",
        estimate.model.label, plan.verdict
    )
}

fn what_bare_flags_lose(estimate: &Estimate, flags: &[String]) -> Vec<String> {
    let order = estimate.gpus_to_show().map(|uuids| {
        format!("start llama-server with CUDA_VISIBLE_DEVICES={uuids}, as --command does")
    });
    let is_fragile = |c: char| c.is_whitespace() || "*?[".contains(c);
    let fragile = flags.iter().find(|flag| flag.contains(is_fragile));
    let quoting = fragile.map(|flag| format!("a shell would break {flag:?} up; use --command"));
    order.into_iter().chain(quoting).collect()
}
