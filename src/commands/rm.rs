//! `lodger rm`: removes models that lodger stored.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lodger::CommandLine;
use lodger::disk::{self, DiskModel, Kind, Program, Removal};
use lodger_hardware_db::Os;
use lodger_planner::Bytes;
use serde_json::{Value, json};

use super::Outcome;
use crate::shell::Shell;
use crate::{consent, output};

/// The arguments of `lodger rm`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name that `lodger list` shows
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,

    /// Do not ask first
    #[arg(short, long)]
    yes: bool,

    /// Print what was removed as JSON, with sizes in bytes
    #[arg(long)]
    json: bool,
}

/// Removes all of them, or none if any is refused.
pub fn run(args: &Args) -> Result<Outcome> {
    let mut removals: Vec<Removal> = Vec::new();
    for name in &args.models {
        let removal = removal_of(name)?;
        if !removals.iter().any(|other| other.covers(&removal)) {
            removals.retain(|other| !removal.covers(other));
            removals.push(removal);
        }
    }
    let models = || removals.iter().flat_map(|removal| &removal.models);
    for DiskModel { name, bytes, path, .. } in models() {
        output::note(format!("{name}: {bytes} at {}", path.display()));
    }
    let total: Bytes = models().map(|model| model.bytes).sum();
    if !args.yes {
        ensure!(consent::can_ask(), "there is no terminal to ask on; --yes removes {total}");
        let agrees = consent::ask(&format!("Remove {total}?"), false);
        ensure!(agrees, "the answer was no, so nothing was removed");
    }
    removals.iter().try_for_each(Removal::carry_out)?;
    if args.json {
        let entry = |it: &DiskModel| json!({ "name": it.name, "path": it.path.to_string_lossy(), "bytes": it.bytes });
        output::print_json(
            &json!({ "removed": Value::from_iter(models().map(entry)), "bytes": total }),
        )?;
    } else {
        output::print(format!("Removed {total}."))?;
    }
    Ok(Outcome::Yes)
}

fn removal_of(name: &Path) -> Result<Removal> {
    let model = disk::find(name)?.with_context(|| {
        let name = name.display();
        format!("lodger has stored no {name}, and removes only its own; `lodger list` shows them")
    })?;
    let Kind::Other { program, removal } = &model.kind else { return Ok(Removal::of(&model)?) };
    let command = CommandLine { words: removal.clone(), ..CommandLine::default() };
    let command = Shell::usual_on(Os::current()).line(&command);
    let way = match program {
        Program::LmStudio => "delete it there, under My Models".to_owned(),
        _ if removal.is_empty() => format!("delete {} yourself", model.path.display()),
        Program::Ollama => format!("`{command}` removes it"),
        _ => format!("`{command}` removes it, with all else of its repository"),
    };
    bail!("{} belongs to {program}, and lodger removes only its own; {way}", model.name)
}
