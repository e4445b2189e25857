//! A loaded model that answers on the terminal, until it is done or Ctrl-C is pressed.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use lodger::home::profile::ProfileFile;
use lodger::{PlannedModel, Previews};
use lodger_chat::{Prompt, ReplyStream, Tokenizer};
use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use lodger_runtime::{
    Decoding, Event, Finish, Listener, PromptCache, Reply, Request, Sampling, Session, TokenMask,
};
use serde::Serialize;

use super::Args;
use super::transcript::Transcript;
use crate::commands::INTERRUPTED;
use crate::{aftermath, output, progress};

/// A progress bar for a prompt no longer than this would only flicker.
const QUICK_PROMPT: Tokens = Tokens(64);

/// Clear only while an answer is being made. Ctrl-C sets it, or ends the program if it is set.
static SILENT: AtomicBool = AtomicBool::new(true);

/// What the model is to continue.
pub enum Input {
    /// Tokens as they were given; all of the reply is the answer.
    Raw(Vec<TokenId>),
    /// A rendered conversation, whose reply may start with reasoning.
    Chat(Prompt),
}

impl Input {
    pub fn tokens(&self) -> &[TokenId] {
        match self {
            Self::Raw(tokens) | Self::Chat(Prompt { tokens, .. }) => tokens,
        }
    }
}

/// A reply, as `--json` prints it.
#[derive(Serialize)]
pub struct Said {
    pub text: String,
    pub reasoning: String,
    tokens: Vec<TokenId>,
    pub finish: Finish,
    prompt_tokens: usize,
    /// Those of them that had to be read.
    read_tokens: Tokens,
    /// Passes that score a block of masked positions; causal decoding makes none.
    previews: usize,
    drafted: Tokens,
    accepted: Tokens,
    /// The share of the decoding time that rounds lost which did not pay.
    lost_to_drafts: f64,
    prefill_tps: f64,
    decode_tps: f64,
    cache_hit_rate: f64,
}

pub struct Speaker<'a> {
    pub tokenizer: &'a Tokenizer,
    args: &'a Args,
    session: Session,
    sampling: Sampling,
    decoding: Decoding,
    /// The mask token stands for a blank, and is never text.
    allowed: TokenMask,
    profile_file: Option<ProfileFile>,
}

impl<'a> Speaker<'a> {
    pub fn load(
        planned: &mut PlannedModel,
        tokenizer: &'a Tokenizer,
        args: &'a Args,
    ) -> Result<Self> {
        let sampling = args.sampling.over(Sampling::recommended(planned.file.metadata())?);
        let decoding = args.decoding.under(&planned.request)?;
        let engine = Previews::find(planned, tokenizer.mask_token())?.engine(planned)?;
        // One answer has no later turn to keep anything for.
        let is_chat = args.prompt.is_none() && args.file.is_none() && args.tokens.is_none();
        let cache = if is_chat {
            PromptCache::new(planned.plan.prompt_cache())
        } else {
            PromptCache::default()
        };
        let session = Session::new(engine, cache);
        ctrlc::set_handler(|| {
            if SILENT.swap(true, Relaxed) {
                std::process::exit(INTERRUPTED.into());
            }
        })
        .context("cannot listen for Ctrl-C")?;
        let allowed = TokenMask::barring(tokenizer.mask_token());
        let profile_file = ProfileFile::of(&planned.file);
        Ok(Self { tokenizer, args, session, sampling, decoding, allowed, profile_file })
    }

    /// Streams the reply to `input`, or prints it as JSON.
    pub fn answer(&mut self, input: &Input) -> Result<Said> {
        let stream = match input {
            Input::Raw(_) => ReplyStream::raw(self.tokenizer),
            Input::Chat(prompt) => ReplyStream::new(self.tokenizer, prompt.opens_in_reasoning),
        };
        let turns = self.tokenizer.turn_starts(input.tokens()).into_iter();
        let request = Request {
            prompt: input.tokens(),
            turns: &Vec::from_iter(turns.map(|start| Tokens(start as u32))),
            limit: self.args.reply.limit(),
            stop: self.tokenizer.stop_tokens(),
            think_end: self
                .tokenizer
                .pending_think_end(input.tokens())
                .filter(|_| self.args.reply.thinking()),
            sampling: self.sampling,
            decoding: self.decoding,
        };
        let mut terminal = Terminal {
            stream,
            transcript: Transcript::new(!self.args.json),
            bar: progress::bar("Reading {wide_bar} {pos} of {len} tokens"),
            allowed: &self.allowed,
        };
        SILENT.store(false, Relaxed);
        let reply = self.session.reply(request, &mut terminal);
        SILENT.store(true, Relaxed);
        let ((reasoning, text), reply) = (terminal.finish()?, reply?);

        aftermath::settle(&mut self.session, self.profile_file.as_ref());
        if !self.args.json {
            self.sum_up(&reply);
        }
        let said = Said {
            text,
            reasoning,
            finish: reply.finish,
            prompt_tokens: input.tokens().len(),
            read_tokens: reply.prefilled,
            previews: reply.speculation.masked_passes,
            drafted: reply.speculation.drafted,
            accepted: reply.speculation.accepted,
            lost_to_drafts: reply
                .speculation
                .lost
                .div_duration_f64(reply.decode_time.max(Duration::from_nanos(1))),
            prefill_tps: reply.prefill_tps(),
            decode_tps: reply.decode_tps(),
            cache_hit_rate: reply.experts.hit_rate(),
            tokens: reply.tokens,
        };
        if self.args.json {
            output::print_json(&said)?;
        }
        Ok(said)
    }

    fn sum_up(&self, reply: &Reply) {
        let ending = match reply.finish {
            Finish::Stop => "",
            Finish::Limit => ", stopped at the limit that -n sets",
            Finish::ContextFull => ", stopped because the context is full; raise --ctx",
            Finish::Interrupted => ", interrupted",
        };
        output::aside(&format!("[{}{ending}]\n", aftermath::figures(reply, &self.session)));
    }
}

/// Shows one reply as it is made.
struct Terminal<'a> {
    stream: ReplyStream<'a>,
    transcript: Transcript,
    bar: ProgressBar,
    allowed: &'a TokenMask,
}

impl Terminal<'_> {
    fn finish(mut self) -> io::Result<(String, String)> {
        drop(self.bar);
        self.transcript.add(self.stream.finish());
        self.transcript.finish()
    }
}

impl Listener for Terminal<'_> {
    fn hear(&mut self, event: Event, _: &Session) {
        match event {
            Event::Prefill { done, total } => {
                if total > QUICK_PROMPT {
                    self.bar.set_length(total.0.into());
                    self.bar.set_position(done.0.into());
                }
            }
            Event::Token { token, .. } => {
                if !self.bar.is_finished() {
                    self.bar.finish_and_clear();
                }
                if !self.transcript.add(self.stream.push(token)) {
                    SILENT.store(true, Relaxed);
                }
            }
        }
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(self.allowed)
    }

    fn is_exact(&self) -> bool {
        self.stream.is_exact()
    }

    fn has_left(&self) -> bool {
        SILENT.load(Relaxed)
    }
}
