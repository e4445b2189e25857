//! `lodger run`: one answer, or a chat.

mod chat;
mod generator;
mod keyboard;
mod line;
mod prompt;
mod transcript;

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgGroup;
use lodger::llama_cpp::Chat;
use lodger::{Input, Model, Planned, PlannedModel};
use lodger_chat::{Conversation, Message};
use lodger_runtime::Finish;

use super::Outcome;
use crate::options::{
    DecodingArgs, EitherEngineArgs, ReplyArgs, SamplingArgs, TokenList, with_way_to_convert,
};
use generator::{Engine, Generator};

/// The arguments of `lodger run`.
#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("input").args(["words", "prompt", "file", "tokens"]).multiple(true)))]
pub struct Args {
    /// The same as TEXT
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,

    /// Answer the text in this file and stop; - is stdin
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// Continue these token ids, such as 1,2,3
    #[arg(long, value_name = "IDS", conflicts_with_all = ["words", "prompt", "file"])]
    tokens: Option<TokenList>,

    /// Continue the prompt as it is, with no chat template
    #[arg(long, requires = "input")]
    raw: bool,

    /// The system prompt
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["raw", "tokens"], allow_hyphen_values = true)]
    system: Option<String>,

    #[command(flatten)]
    reply: ReplyArgs,

    /// Print each reply as JSON, once it is whole
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    model: EitherEngineArgs,

    /// Answer this and stop, instead of chatting; what is piped in comes before it
    #[arg(value_name = "TEXT", conflicts_with = "prompt", help_heading = None)]
    words: Vec<String>,

    #[command(flatten)]
    sampling: SamplingArgs,

    #[command(flatten)]
    decoding: DecodingArgs,
}

impl Args {
    fn is_raw(&self) -> bool {
        self.raw || self.tokens.is_some()
    }
}

/// Whatever can be refused is refused before the weights are loaded.
pub fn run(args: &Args) -> Result<Outcome> {
    let text = (!args.words.is_empty()).then(|| args.words.join(" ")).or(args.prompt.clone());
    let prompt = prompt::gather(text.as_deref(), args.file.as_deref())?;
    let Args { reply, sampling, decoding, .. } = args;
    let own = [reply.lodger_option(), sampling.lodger_option(), decoding.lodger_option()];
    let planned = args.model.planned(own.into_iter().flatten().next())?;
    let system =
        args.system.as_deref().or(planned.system_prompt()).map(Message::system).into_iter();
    let conversation = Conversation {
        messages: system.chain(prompt.iter().map(Message::user)).collect(),
        thinking: !reply.no_think,
        ..Conversation::default()
    };
    let input = match (&args.tokens, &prompt) {
        (Some(TokenList(tokens)), _) => Some(Input::Tokens(tokens)),
        (_, Some(text)) if args.raw => Some(Input::Text(text)),
        (_, text) => text.as_ref().map(|_| Input::Conversation(&conversation)),
    };
    let engine = match planned {
        Planned::Lodger(planned) => load(args, *planned, input)?,
        Planned::LlamaCpp(planned) => {
            let chat = Chat::start(&planned, &reply.defaults(&planned, sampling, args.is_raw()));
            Engine::LlamaCpp(chat.map_err(with_way_to_convert)?.into())
        }
    };
    let mut generator = Generator::new(engine, args.json)?;
    let Some(input) = input else { return chat::hold(conversation, generator) };
    let finish = generator.answer(input)?.reply.finish;
    Ok(if finish == Finish::Interrupted { Outcome::Interrupted } else { Outcome::Yes })
}

/// Loads the model into lodger's engine, for one `input` or else for a chat.
fn load(args: &Args, planned: PlannedModel, input: Option<Input>) -> Result<Engine> {
    let prompter = args.reply.prompter(&planned, &args.sampling, &args.decoding, args.is_raw())?;
    let first = input.map(|input| prompter.tokenize(input)).transpose()?;
    if let Some(prompt) = &first {
        lodger_runtime::check_prompt(&prompt.tokens, &planned.network, &planned.plan.workload)?;
    }
    Ok(Engine::Lodger(Model::load_with(planned, prompter, first.is_none())?.into(), first))
}
