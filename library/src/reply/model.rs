//! A loaded model that answers one prompt at a time.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lodger_chat::{Conversation, Piece, ReplyStream};
use lodger_planner::{Bytes, Tokens};
use lodger_runtime::{Decoding, Event, Listener, PromptCache, Reply, Session, TokenMask};

use super::{Prompter, TokenizedPrompt};
use crate::{Loaded, Loader, PlannedModel, Result};

/// A model in memory. It stays on the thread that loaded it.
pub struct Model {
    /// Its tokenizer and template, and how it samples.
    pub prompter: Prompter,
    /// Its engine, and the conversations that it keeps.
    pub session: Session,
    loader: Loader,
}

/// A step towards an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update<'a> {
    /// Prefill has come this far.
    Prefill {
        /// The tokens behind it.
        done: Tokens,
        /// All that the prompt cache lacked.
        total: Tokens,
    },
    /// More of what the model thinks first.
    Reasoning(&'a str),
    /// More of its answer.
    Answer(&'a str),
}

/// A whole reply.
#[derive(Clone, Debug)]
pub struct Answer {
    /// What the model said.
    pub text: String,
    /// What it thought first.
    pub reasoning: String,
    /// The tokens, why they ended, and what they cost.
    pub reply: Reply,
}

impl Model {
    /// Loads the model with its own template and its authors' sampling.
    pub fn load(planned: PlannedModel) -> Result<Self> {
        let prompter = Prompter {
            decoding: Decoding::by(planned.request.decode.unwrap_or_default()),
            sampling: planned.sampling()?,
            ..Prompter::new(planned.file.metadata(), planned.template(None)?)?
        };
        Self::load_with(planned, prompter, true)
    }

    /// Loads it with this `prompter`. A prompt cache pays only if it is to get `later_turns`.
    pub fn load_with(planned: PlannedModel, prompter: Prompter, later_turns: bool) -> Result<Self> {
        let (loader, Loaded { engine, prompt_cache, disk, .. }) =
            Loader::load(planned, &prompter.tokenizer)?;
        let mut cache = PromptCache::new(if later_turns { prompt_cache } else { Bytes::ZERO });
        cache.set_disk(disk);
        Ok(Self { prompter, session: Session::new(engine, cache), loader })
    }

    /// Answers `conversation`, and gives each step to `hear`. Earlier turns are not prefilled again.
    pub fn chat(
        &mut self,
        conversation: &Conversation,
        hear: impl FnMut(Update),
    ) -> Result<Answer> {
        self.generate(&self.prompter.chat(conversation)?, &AtomicBool::new(false), hear)
    }

    /// Continues `prompt`, until the reply ends or `stop` is set.
    pub fn generate(
        &mut self,
        prompt: &TokenizedPrompt,
        stop: &AtomicBool,
        mut hear: impl FnMut(Update),
    ) -> Result<Answer> {
        let (mut text, mut reasoning) = (String::new(), String::new());
        let mut hear = |update: Update| {
            match update {
                Update::Reasoning(more) => reasoning.push_str(more),
                Update::Answer(more) => text.push_str(more),
                Update::Prefill { .. } => {}
            }
            hear(update);
        };
        let mut request = self.prompter.request(prompt);
        request.think_end.take_if(|_| !self.prompter.thinking);
        // The mask token stands for a blank, and is never text.
        let allowed = TokenMask::barring(self.prompter.tokenizer.mask_token());
        let mut relay =
            Relay { stream: self.prompter.stream(prompt), allowed, stop, hear: &mut hear };
        let reply = self.session.reply(request, &mut relay);
        pass_on(relay.stream.finish(), relay.hear);
        let reply = reply?;
        while self.session.write_some()? {}
        self.loader.after_reply(&mut self.session);
        Ok(Answer { text, reasoning, reply })
    }
}

struct Relay<'a> {
    stream: ReplyStream<'a>,
    allowed: TokenMask,
    stop: &'a AtomicBool,
    hear: &'a mut dyn FnMut(Update),
}

fn pass_on(piece: Option<Piece>, hear: &mut dyn FnMut(Update)) {
    match piece {
        Some(Piece::Reasoning(text)) => hear(Update::Reasoning(&text)),
        Some(Piece::Answer(text)) => hear(Update::Answer(&text)),
        None => {}
    }
}

impl Listener for Relay<'_> {
    fn hear(&mut self, event: Event, _: &Session) {
        match event {
            Event::Prefill { done, total } => (self.hear)(Update::Prefill { done, total }),
            Event::Token { token, .. } => pass_on(self.stream.push(token), self.hear),
        }
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.allowed)
    }

    fn is_exact(&self) -> bool {
        self.stream.is_exact()
    }

    fn has_left(&self) -> bool {
        self.stop.load(Relaxed)
    }
}
