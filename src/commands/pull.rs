//! `lodger pull`: downloads a model that fits, and what goes with it.

use std::path::PathBuf;

use anyhow::Result;
use lodger::{Estimate, pull};
use lodger_gguf::Gguf;
use serde_json::{Value, json};

use super::Outcome;
use crate::options::Question;
use crate::{listener, output};

/// The arguments of `lodger pull`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Do not ask before downloading
    #[arg(short, long)]
    yes: bool,

    /// Download it even if it does not fit
    #[arg(long)]
    force: bool,

    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    question: Question,
}

/// Prints the model's path once it is here.
pub fn run(args: &Args) -> Result<Outcome> {
    let source = args.question.source()?;
    let estimate = Estimate::of(&source, args.question.query(None)?)?;
    output::warn(estimate.warnings_about_the_file());
    let listener = if args.yes { listener::showing() } else { listener::asking() };
    let Some(file) = pull::model(estimate.model, estimate.plan.fits() || args.force, &listener)?
    else {
        return refuse(args, &estimate);
    };
    let companions = pull::companions_of(&file, &listener);
    let json = as_json(&estimate, Some(&file), &companions);
    // Windows deletes a file that was replaced only once nothing has it mapped.
    drop(estimate);
    drop(source);
    if let Ok(settings) = lodger_hub::Settings::from_env() {
        settings.remove_replaced(file.path());
    }
    if args.json {
        output::print_json(&json)?;
    } else {
        output::print_for_reuse(&file.path().to_string_lossy())?;
    }
    Ok(Outcome::Yes)
}

fn refuse(args: &Args, estimate: &Estimate) -> Result<Outcome> {
    if args.json {
        output::even_if_unread(output::print_json(&as_json(estimate, None, &[])))?;
    }
    output::note(format!("{} --force downloads it all the same.", estimate.misfit()));
    Ok(Outcome::DoesNotFit)
}

fn as_json(estimate: &Estimate, file: Option<&Gguf>, companions: &[PathBuf]) -> Value {
    json!({
        "source": estimate.model.label,
        "verdict": estimate.plan.verdict,
        "path": file.map(|file| file.path().to_string_lossy()),
        "bytes": file.map_or(estimate.model.bytes, Gguf::file_bytes),
        "companions": Vec::from_iter(companions.iter().map(|path| path.to_string_lossy())),
    })
}
