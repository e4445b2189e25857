//! The one way from a conversation or a text to a request for the engine.

use std::sync::Arc;

use lodger_chat::{ChatTemplate, Conversation, Prompt, ReplyStream, THINK_START, Tokenizer};
use lodger_gguf::{Metadata, TokenId};
use lodger_planner::{Decode, Tokens};
use lodger_runtime::{Decoding, Request, Sampling};

use crate::Result;

/// A model's side of the text, with the defaults for its requests. It needs no weights.
pub struct Prompter {
    /// Its tokenizer.
    pub tokenizer: Arc<Tokenizer>,
    /// Its chat template.
    pub template: ChatTemplate,
    /// How tokens are sampled.
    pub sampling: Sampling,
    /// Whether they are found one by one, by speculative decoding or by diffusion.
    pub decoding: Decoding,
    /// The most tokens in a reply.
    pub limit: Tokens,
    /// Whether it is to reason first.
    pub thinking: bool,
}

/// What a model is to continue.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// A conversation, through the chat template.
    Conversation(&'a Conversation),
    /// A text, as it is.
    Text(&'a str),
    /// Tokens, as they are.
    Tokens(&'a [TokenId]),
}

/// The same, as lodger's engine takes it.
pub struct TokenizedPrompt {
    /// Its tokens.
    pub tokens: Vec<TokenId>,
    /// Whether the reply starts as reasoning; `None` if it is plain text throughout.
    pub opens_in_reasoning: Option<bool>,
    /// Where a later prompt is likely to differ from it.
    pub turns: Vec<Tokens>,
}

impl Prompter {
    /// One that reasons, samples as the model's authors recommend, and goes on while there is room.
    pub fn new(metadata: &Metadata, template: ChatTemplate) -> Result<Self> {
        Ok(Self {
            tokenizer: Arc::new(Tokenizer::from_metadata(metadata)?),
            template,
            sampling: Sampling::recommended(metadata)?,
            decoding: Decoding::by(Decode::Auto),
            limit: Tokens(u32::MAX),
            thinking: true,
        })
    }

    /// Any kind of `input`.
    pub fn tokenize(&self, input: Input) -> Result<TokenizedPrompt, lodger_chat::Error> {
        match input {
            Input::Conversation(conversation) => self.chat(conversation),
            Input::Text(text) => self.text(text),
            Input::Tokens(tokens) => Ok(self.tokens(tokens.to_vec())),
        }
    }

    /// A conversation, up to where the reply begins.
    pub fn chat(&self, conversation: &Conversation) -> Result<TokenizedPrompt, lodger_chat::Error> {
        self.chat_continuing(conversation, "", "")
    }

    /// The same, with the start of the `reasoning` and of the `answer` already written.
    pub fn chat_continuing(
        &self,
        conversation: &Conversation,
        reasoning: &str,
        answer: &str,
    ) -> Result<TokenizedPrompt, lodger_chat::Error> {
        let Prompt { mut tokens, mut opens_in_reasoning } =
            self.template.prompt(conversation, &self.tokenizer)?;
        let tokenizer = &self.tokenizer;
        if opens_in_reasoning {
            // A template that puts no line break after the one tag puts none around the other.
            let is_bare = tokens.last().copied() == tokenizer.find(THINK_START);
            tokenizer.begin_reply(&mut tokens, Tokenizer::check_length(reasoning)?);
            if !answer.is_empty() {
                tokens.extend(tokenizer.encode(if is_bare {
                    "</think>"
                } else {
                    "\n</think>\n\n"
                }));
                opens_in_reasoning = false;
            }
        }
        tokenizer.begin_reply(&mut tokens, Tokenizer::check_length(answer)?);
        Ok(TokenizedPrompt { opens_in_reasoning: Some(opens_in_reasoning), ..self.tokens(tokens) })
    }

    /// A text, to be continued as it is. What spells a control token here is that token.
    pub fn text(&self, text: &str) -> Result<TokenizedPrompt, lodger_chat::Error> {
        Ok(self.tokens(self.tokenizer.encode_prompt(Tokenizer::check_length(text)?)))
    }

    /// Tokens, to be continued as they are.
    pub fn tokens(&self, tokens: Vec<TokenId>) -> TokenizedPrompt {
        let mut starts = self.tokenizer.turn_starts(&tokens);
        // A text without turns is most likely to come again whole, with another continuation.
        starts.extend(tokens.len().checked_sub(1).filter(|_| starts.is_empty()));
        let turns = starts.into_iter().map(|start| Tokens(start as u32)).collect();
        TokenizedPrompt { tokens, opens_in_reasoning: None, turns }
    }

    /// What a session is asked for the reply to `prompt`.
    pub fn request<'a>(&'a self, prompt: &'a TokenizedPrompt) -> Request<'a> {
        Request {
            prompt: &prompt.tokens,
            turns: &prompt.turns,
            limit: self.limit,
            stop: self.tokenizer.stop_tokens(),
            think_end: self.tokenizer.pending_think_end(&prompt.tokens),
            sampling: self.sampling,
            bias: &[],
            logprobs: None,
            decoding: self.decoding,
        }
    }

    /// What turns that reply's tokens into text.
    pub fn stream(&self, prompt: &TokenizedPrompt) -> ReplyStream<'_> {
        match prompt.opens_in_reasoning {
            Some(opens) => ReplyStream::new(&self.tokenizer, opens),
            None => ReplyStream::raw(&self.tokenizer),
        }
    }
}
