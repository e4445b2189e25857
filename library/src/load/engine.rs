//! Loading a model, behind a progress bar, and what to do if the card lets the plan down.

mod checked;
mod fallback;
#[path = "../home/passed.rs"]
pub mod passed;
mod previews;
pub mod switches;

use anyhow::{Error, Result};
use lodger_hardware_db::Os;
use lodger_runtime::{CardId, Engine, Hardware, Progress};

use crate::model::Absent;
use crate::profile::ProfileFile;
use crate::request::{self, LoadArgs, Prepared, Ready};
use crate::shell::{Command, Shell};
use crate::{output, progress, pull};
pub use fallback::NoLongerFits;
use fallback::{Fallback, Setback};
pub use previews::Previews;
use switches::Switches;

/// As [`plan_from_disk`], but offers to download a model that fits and is not here.
pub fn plan(args: &LoadArgs) -> Result<Option<Ready>> {
    pull::on_demand(|| plan_from_disk(args))
}

/// The model and its plan, or `None` after telling the user that it does not fit.
pub fn plan_from_disk(args: &LoadArgs) -> Result<Option<Ready>> {
    // A slip in these is refused before any work is done.
    Switches::read()?;
    Ok(match request::prepare(args).map_err(|error| with_pull_command(error, args))? {
        Prepared::Ready(ready) => Some(ready),
        Prepared::DoesNotFit(explanation) => {
            output::note(explanation);
            None
        }
    })
}

/// `pull` plans too, and could refuse the model for another machine or context, so it gets the options.
fn with_pull_command(error: Error, args: &LoadArgs) -> Error {
    let Some(Absent { label, .. }) = error.downcast_ref() else { return error };
    let options = [args.machine.given(), args.workload.given()].concat().concat();
    let words = ["lodger", "pull", label].map(str::to_owned).into_iter().chain(options).collect();
    let pull = Shell::usual_on(Os::current()).line(&Command { words, ..Command::default() });
    error.context(format!("run `{pull}`"))
}

/// Loads the weights. If the card lets the plan down, this says so and changes `ready` to what is used.
pub fn engine(ready: &mut Ready) -> Result<Engine> {
    if let Some(name) = lodger_runtime::blank_norm(&ready.file, &ready.blueprint) {
        output::note(format!(
            "warning: {name} is all zeros, so the download may be unfinished; check its SHA-256"
        ));
    }
    let (mut switches, mut fallback) = (Switches::read()?, Fallback::default());
    let mut engine = loop {
        let Some(card) = ready.card else { break weights(ready, &switches)? };
        match on_card(ready, card, &mut switches) {
            Ok(engine) => break engine,
            Err(error) => fallback.plan_again(ready, Setback::behind(error)?)?,
        }
    };
    output::warn(&engine.take_warnings());
    Ok(engine)
}

fn on_card(ready: &Ready, card: CardId, switches: &mut Switches) -> Result<Engine> {
    if switches.self_check {
        switches.features = checked::features(ready, card, switches.features)?;
    }
    fallback::ensure_room(&ready.plan, card.free_memory()?)?;
    weights(ready, switches)
}

fn weights(ready: &Ready, switches: &Switches) -> Result<Engine> {
    let bar = progress::bar("Loading {wide_bar} {binary_bytes} of {binary_total_bytes}")?;
    let watcher = |Progress { loaded, total }| {
        bar.update(|state| {
            state.set_len(total.0);
            state.set_pos(loaded.0);
        });
    };
    let Switches { isa, features, .. } = *switches;
    let hardware = Hardware { card: ready.card, threads: ready.threads, isa, features };
    let profile = ready.card.and_then(|_| ProfileFile::of(&ready.file)?.load());
    Ok(Engine::load_warm(ready.file.clone(), &ready.plan, hardware, profile.as_ref(), &watcher)?)
}
