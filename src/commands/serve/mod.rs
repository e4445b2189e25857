//! `lodger serve`: the OpenAI and Anthropic APIs.

mod agents;
#[path = "../../../library/src/load/loader.rs"]
mod keeper;
mod listening;

use anyhow::{Context, Result};
use lodger::Previews;
use lodger_chat::Tokenizer;
use lodger_gguf::Gguf;
use lodger_runtime::Sampling;
use lodger_server::Model;

use super::Outcome;
use crate::listener;
use crate::options::{DecodingArgs, LoadArgs, ReplyArgs, SamplingArgs};
use agents::Directions;
use keeper::Keeper;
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
    let (metadata, name) =
        (planned.file.metadata(), args.alias.unwrap_or_else(|| name_of(&planned.file)));
    let tokenizer = Tokenizer::from_metadata(metadata)?;
    let previews = Previews::find(&planned, tokenizer.mask_token())?;
    let mut model = Model::new(name.clone(), tokenizer, args.reply.template(&planned.file)?);
    model.decoding = args.decoding.under(&planned.request)?;
    model.sampling = args.sampling.over(Sampling::recommended(metadata)?);
    (model.limit, model.thinking) = (args.reply.limit(), args.reply.thinking());

    let directions = Directions {
        address: server.address()?,
        model: name,
        needs_key: args.listening.has_key(),
        as_json: args.json,
    };
    let (mut keeper, loaded) = Keeper::load(planned, previews, directions)?;
    crate::log::detach().context("cannot start the server")?;
    server.run(model, loaded, &mut keeper).context("cannot start the server")?;
    Ok(Outcome::Yes)
}

fn name_of(file: &Gguf) -> String {
    file.path().file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
