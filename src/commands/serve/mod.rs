//! `lodger serve`: the OpenAI and Anthropic APIs.

mod agents;
mod listening;
mod llama_cpp;
#[cfg(unix)]
mod secret;

use std::path::Path;

use anyhow::{Context, Result};
use lodger::{Loader, Planned};
use lodger_gguf::Gguf;

use super::Outcome;
use crate::options::{DecodingArgs, EitherEngineArgs, ReplyArgs, SamplingArgs};
use agents::Directions;
use listening::ListeningArgs;

/// The arguments of `lodger serve`.
#[derive(clap::Args)]
pub struct Args {
    /// What clients call the model; it answers to any other name too [default: the file's name]
    #[arg(long, value_name = "NAME")]
    alias: Option<String>,

    /// Print the address and the plan as a line of JSON, in place of the directions for agents
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reply: ReplyArgs,

    #[command(flatten)]
    listening: ListeningArgs,

    #[command(flatten)]
    model: EitherEngineArgs,

    #[command(flatten)]
    sampling: SamplingArgs,

    #[command(flatten)]
    decoding: DecodingArgs,
}

/// Whatever can be refused is refused before the weights are loaded.
pub fn run(mut args: Args) -> Result<Outcome> {
    #[cfg(unix)]
    secret::take_off_the_command_line(args.listening.api_key.as_deref());
    (args.model.load.serving, args.model.load.cache_disk) = (true, args.listening.cache_disk);
    let Args { listening, sampling, decoding, reply, .. } = &args;
    let server = listening.bind()?;
    let own = [
        listening.lodger_option(),
        reply.lodger_option(),
        sampling.lodger_option(),
        decoding.lodger_option(),
    ];
    let planned = args.model.planned(own.into_iter().flatten().next())?;
    if planned.system_prompt().is_some() {
        crate::output::note(
            "the model's system prompt in Ollama is not added; clients send their own",
        );
    }
    let address = server.address()?;
    let directions = |file: &Gguf| Directions {
        address,
        model: args
            .alias
            .clone()
            .unwrap_or_else(|| name_of(file, args.model.load.model.as_deref())),
        needs_key: listening.api_key.is_some(),
        as_json: args.json,
    };
    let planned = match planned {
        Planned::Lodger(planned) => *planned,
        Planned::LlamaCpp(planned) => {
            let replies = reply.defaults(&planned, sampling, false);
            return llama_cpp::serve(&planned, &replies, server, &directions(&planned.file));
        }
    };
    let directions = directions(&planned.file);
    let prompter = reply.prompter(&planned, sampling, decoding, false)?;
    let (loader, loaded) = Loader::load(planned, &prompter.tokenizer)?;
    let (name, plan) = (directions.model.clone(), loaded.plan.clone());
    crate::log::detach().context("cannot start the server")?;
    let running =
        server.start(name, prompter, loader, loaded).context("cannot start the server")?;
    // A server is of use even if nobody reads this.
    let _ = directions.print(&plan);
    running.answer().context("cannot go on serving")?;
    Ok(Outcome::Yes)
}

/// The name of `file`, or the one that was `typed` for a blob, which has only a hash.
fn name_of(file: &Gguf, typed: Option<&Path>) -> String {
    let typed = typed.filter(|name| file.path().extension().is_none() && !name.exists());
    let stem = || file.path().file_stem().unwrap_or_default();
    typed.map_or_else(stem, Path::as_os_str).to_string_lossy().into_owned()
}
