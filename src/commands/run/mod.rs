//! `lodger run`: one answer, or a chat.

mod chat;
mod prompt;
mod speaker;
mod transcript;

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgGroup;
use lodger_chat::{Conversation, Message, Tokenizer};
use lodger_runtime::Finish;

use super::Outcome;
use crate::listener;
use crate::options::{DecodingArgs, LoadArgs, ReplyArgs, SamplingArgs, TokenList};
use speaker::{Input, Speaker};

/// The arguments of `lodger run`.
#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("input").args(["prompt", "file", "tokens"]).multiple(true)))]
pub struct Args {
    /// Answer this and stop, instead of chatting; what is piped in comes before it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,

    /// Answer the text in this file and stop; - is stdin
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// Continue these token ids, such as 1,2,3
    #[arg(long, value_name = "IDS", conflicts_with_all = ["prompt", "file"])]
    tokens: Option<TokenList>,

    /// Continue the prompt as it is, with no chat template
    #[arg(long, requires = "input")]
    raw: bool,

    /// Standing instructions for the model
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["raw", "tokens"], allow_hyphen_values = true)]
    system: Option<String>,

    #[command(flatten)]
    reply: ReplyArgs,

    /// Print each reply as JSON, once it is whole
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    load: LoadArgs,

    #[command(flatten)]
    sampling: SamplingArgs,

    #[command(flatten)]
    decoding: DecodingArgs,
}

/// Whatever can be refused is refused before the weights are loaded.
pub fn run(args: &Args) -> Result<Outcome> {
    let prompt = prompt::gather(args.prompt.as_deref(), args.file.as_deref())?;
    let mut planned = args.load.planned(&listener::asking())?;
    let metadata = planned.file.metadata();
    let tokenizer = Tokenizer::from_metadata(metadata)?;
    let mut conversation = Conversation {
        messages: args.system.iter().map(Message::system).collect(),
        thinking: args.reply.thinking(),
        ..Conversation::default()
    };
    let input = match (prompt.as_deref(), &args.tokens) {
        (_, Some(TokenList(tokens))) => Input::Raw(tokens.clone()),
        (Some(text), _) if args.raw => {
            Input::Raw(tokenizer.encode_prompt(Tokenizer::check_length(text)?))
        }
        (Some(text), _) => {
            conversation.messages.push(Message::user(text));
            Input::Chat(args.reply.template(&planned.file)?.prompt(&conversation, &tokenizer)?)
        }
        (None, None) => {
            let template = args.reply.template(&planned.file)?;
            return chat::hold(
                conversation,
                &template,
                Speaker::load(&mut planned, &tokenizer, args)?,
            );
        }
    };
    lodger_runtime::check_prompt(input.tokens(), &planned.network, &planned.plan.workload)?;
    let said = Speaker::load(&mut planned, &tokenizer, args)?.answer(&input)?;
    Ok(if said.finish == Finish::Interrupted { Outcome::Interrupted } else { Outcome::Yes })
}
