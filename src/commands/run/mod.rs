//! `lodger run`: one answer, or a chat.

mod chat;
mod generator;
mod prompt;
mod transcript;

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgGroup;
use lodger::Model;
use lodger_chat::{Conversation, Message};
use lodger_runtime::Finish;

use super::Outcome;
use crate::listener;
use crate::options::{DecodingArgs, LoadArgs, ReplyArgs, SamplingArgs, TokenList};
use generator::Generator;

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
    let planned = args.load.planned(&listener::asking())?;
    let is_raw = args.raw || args.tokens.is_some();
    let prompter = args.reply.prompter(&planned, &args.sampling, &args.decoding, is_raw)?;
    let mut conversation = Conversation {
        messages: args.system.iter().map(Message::system).collect(),
        thinking: prompter.thinking,
        ..Conversation::default()
    };
    let prompt = match (prompt.as_deref(), &args.tokens) {
        (_, Some(TokenList(tokens))) => prompter.tokens(tokens.clone()),
        (Some(text), _) if args.raw => prompter.text(text)?,
        (Some(text), _) => {
            conversation.messages.push(Message::user(text));
            prompter.chat(&conversation)?
        }
        (None, None) => {
            let model = Model::load_with(planned, prompter, true)?;
            return chat::hold(conversation, Generator::new(model, args.json)?);
        }
    };
    lodger_runtime::check_prompt(&prompt.tokens, &planned.network, &planned.plan.workload)?;
    let model = Model::load_with(planned, prompter, false)?;
    let finish = Generator::new(model, args.json)?.answer(&prompt)?.reply.finish;
    Ok(if finish == Finish::Interrupted { Outcome::Interrupted } else { Outcome::Yes })
}
