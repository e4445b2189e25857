//! `lodger serve`: the OpenAI and Anthropic APIs.

mod agents;
mod listening;

use anyhow::{Context, Result};
use lodger::Loader;
use lodger_gguf::Gguf;

use super::Outcome;
use crate::listener;
use crate::options::{DecodingArgs, LoadArgs, ReplyArgs, SamplingArgs};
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
    load: LoadArgs,

    #[command(flatten)]
    sampling: SamplingArgs,

    #[command(flatten)]
    decoding: DecodingArgs,
}

/// Whatever can be refused is refused before the weights are loaded.
pub fn run(mut args: Args) -> Result<Outcome> {
    args.load.serving = true;
    let server = args.listening.bind()?;
    let planned = args.load.planned(&listener::asking())?;
    let name = args.alias.unwrap_or_else(|| name_of(&planned.file));
    let prompter = args.reply.prompter(&planned, &args.sampling, &args.decoding, false)?;
    let directions = Directions {
        address: server.address()?,
        model: name.clone(),
        needs_key: args.listening.has_key(),
        as_json: args.json,
    };
    let (loader, loaded) = Loader::load(planned, &prompter.tokenizer)?;
    let plan = loaded.plan.clone();
    crate::log::detach().context("cannot start the server")?;
    let running =
        server.start(name, prompter, loader, loaded).context("cannot start the server")?;
    // A server is of use even if nobody reads this.
    let _ = directions.print(&plan);
    running.answer().context("cannot go on serving")?;
    Ok(Outcome::Yes)
}

fn name_of(file: &Gguf) -> String {
    file.path().file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
