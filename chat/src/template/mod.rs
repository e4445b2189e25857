//! Chat templates: a conversation to the text, and the tokens, that a model was trained on.

mod calls;
mod digits;
mod disguise;
mod effort;
mod jinja;
mod json;

use std::sync::OnceLock;

use lodger_gguf::{Metadata, TokenId};

use self::calls::Calls;
use self::disguise::Disguise;
use self::effort::Efforts;
use self::jinja::{Jinja, Variables, variables};
use crate::calls::Syntax;
use crate::tokenizer::{MAX_PROMPT_BYTES, has_token, named_token_text};
use crate::{CALL_START, CallForm, Conversation, Error, THINK_END, THINK_START, Tokenizer};

pub(crate) use self::digits::wrap_digits;
pub use self::effort::{EFFORT, EFFORT_LEVELS};

/// A conversation as the model reads it, up to where its reply begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    /// The tokens to prefill.
    pub tokens: Vec<TokenId>,
    /// Whether they end in an open `<think>`, so that the reply starts with reasoning.
    pub opens_in_reasoning: bool,
}

/// A compiled Jinja chat template, which renders as it does in Transformers.
#[derive(Debug)]
pub struct ChatTemplate {
    jinja: Jinja,
    bos_token: Option<String>,
    eos_token: Option<String>,
    /// Without it, no call could meet the line rules.
    has_call_token: bool,
    wants_line_rules: bool,
    /// For a conversation that names none.
    effort: Option<String>,
    calls: OnceLock<Calls>,
    efforts: OnceLock<Efforts>,
}

impl ChatTemplate {
    /// The source of the template for files that have none.
    pub const BUILT_IN: &str = include_str!("built_in.jinja");

    /// The source of the template in a file's `metadata`, unless that is missing or blank.
    pub fn embedded(metadata: &Metadata) -> Result<Option<&str>, Error> {
        Ok(metadata.string("tokenizer.chat_template")?.filter(|source| !source.trim().is_empty()))
    }

    /// The template in `override_source`, or else the file's, or else a built-in one that has
    /// Clover's format for turns, reasoning and tool calls.
    ///
    /// # Errors
    /// If the template is not valid Jinja.
    pub fn for_model(metadata: &Metadata, override_source: Option<&str>) -> Result<Self, Error> {
        let given = match override_source {
            Some(source) => Some(source),
            None => Self::embedded(metadata)?,
        };
        // Editors on Windows add both of these, and either would reach the prompt.
        let source =
            given.unwrap_or(Self::BUILT_IN).trim_start_matches('\u{feff}').replace("\r\n", "\n");

        let mut jinja = Jinja::compile(source)?;
        let (bos, eos) = (named_token_text(metadata, "bos")?, named_token_text(metadata, "eos")?);
        for (text, variable) in [(bos, "bos_token"), (eos, "eos_token")] {
            if let Some(text) = text {
                jinja.define(variable, text);
            }
        }
        // Such a model would never end the reasoning that the built-in format begins.
        if given.is_none() && !has_token(metadata, THINK_END)? {
            jinja.define("cannot_reason", "true");
        }
        Ok(Self {
            jinja,
            bos_token: bos.map(str::to_owned),
            eos_token: eos.map(str::to_owned),
            has_call_token: has_token(metadata, CALL_START)?,
            wants_line_rules: false,
            effort: None,
            calls: OnceLock::new(),
            efforts: OnceLock::new(),
        })
    }

    /// Sets the `reasoning_effort` of a conversation that names none: one of [`EFFORT_LEVELS`].
    pub fn with_effort(self, effort: Option<String>) -> Self {
        Self { effort, ..self }
    }

    /// Holds XML calls to Qwen4's rules: only the `<tool_call>` token opens one, and the other tags
    /// count only on a line of their own. Without this they hold where the template is like
    /// Qwen4's in having the effort `off`.
    pub fn with_line_rules(self) -> Self {
        Self { wants_line_rules: true, calls: OnceLock::new(), ..self }
    }

    /// Its Jinja.
    pub fn source(&self) -> &str {
        self.jinja.source()
    }

    /// What it is given as `bos_token`.
    pub fn bos_token(&self) -> Option<&str> {
        self.bos_token.as_deref()
    }

    /// What it is given as `eos_token`.
    pub fn eos_token(&self) -> Option<&str> {
        self.eos_token.as_deref()
    }

    /// The form in which it renders a call, or else the one that it asks for.
    pub fn call_form(&self) -> &CallForm {
        &self.calls().form
    }

    /// The text of the prompt. To get its tokens use [`prompt`](Self::prompt), as this text no
    /// longer shows who wrote which part.
    ///
    /// # Errors
    /// If the template refuses the conversation, fails, runs too long or makes too much text.
    pub fn render(&self, conversation: &Conversation) -> Result<String, Error> {
        self.jinja.render(&self.variables(conversation))
    }

    /// The tokens of the prompt, which start with one BOS token if the model wants it.
    ///
    /// Only the template can make a control token such as `<|im_end|>`. Other markup, and the tags
    /// of a call, count as well in the content of system and assistant messages, which teach
    /// and use it, unless the [line rules](Self::with_line_rules) hold. Anywhere else in the
    /// conversation, what spells either kind stays text.
    ///
    /// # Errors
    /// As for [`render`](Self::render).
    pub fn prompt(
        &self,
        conversation: &Conversation,
        tokenizer: &Tokenizer,
    ) -> Result<Prompt, Error> {
        // Rendering makes several copies, so what is plainly too long is refused first.
        let bytes: usize = conversation.messages.iter().map(|it| it.content().len()).sum();
        if bytes > MAX_PROMPT_BYTES {
            return Err(Error::LongPrompt);
        }
        let tokens = tokenizer.with_bos(self.tokens(&self.variables(conversation), tokenizer)?);
        let last_visible = tokens.iter().rfind(|&&t| !tokenizer.bytes(t).trim_ascii().is_empty());
        let opens_in_reasoning =
            last_visible.is_some_and(|&token| tokenizer.find(THINK_START) == Some(token));
        Ok(Prompt { tokens, opens_in_reasoning })
    }

    fn calls(&self) -> &Calls {
        self.calls.get_or_init(|| {
            let mut calls = Calls::probe(&self.jinja);
            calls.form.has_line_rules = calls.form.syntax == Syntax::Xml
                && self.has_call_token
                && (self.wants_line_rules || self.efforts().has_off());
            calls
        })
    }

    fn efforts(&self) -> &Efforts {
        self.efforts.get_or_init(|| Efforts::probe(&self.jinja))
    }

    /// What the template is given for a conversation, in terms that it accepts.
    fn variables(&self, conversation: &Conversation) -> Variables {
        let Conversation { messages, tools, thinking, template_options } = conversation;
        let mut variables = variables(&self.calls().fit(messages), tools);
        variables["enable_thinking"] = (*thinking).into();
        variables.extend(self.effort.as_deref().map(|level| (EFFORT.into(), level.into())));
        let options = template_options
            .iter()
            .filter(|(name, _)| !matches!(name.as_str(), "messages" | "tools"));
        variables.extend(options.map(|(name, value)| (name.clone(), value.clone())));
        self.efforts().fit(&mut variables);
        variables
    }

    fn tokens(&self, variables: &Variables, tokenizer: &Tokenizer) -> Result<Vec<TokenId>, Error> {
        let mut disguise =
            Disguise::new(tokenizer.specials(), self.call_form(), self.jinja.source(), variables)?;
        let disguised = self.jinja.render(&disguise.apply(variables))?;
        Tokenizer::check_length(&disguised)?;

        // A template may look for brackets in harmless text, so it sees the real ones whenever
        // that makes no difference to the markup.
        if !disguise.hid_markup() {
            match self.jinja.render(variables) {
                Ok(plain) if markup(&plain, tokenizer).eq(markup(&disguised, tokenizer)) => {
                    return Ok(tokenizer.encode(&plain));
                }
                // A refusal that needs the brackets has taken someone's text for a tag.
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(tokenizer.encode_with(&disguised, |text| disguise.remove(text).into()))
    }
}

fn markup(text: &str, tokenizer: &Tokenizer) -> impl Iterator<Item = TokenId> {
    let specials = tokenizer.specials().find_in(text).map(|(_, special)| special);
    specials.filter(|special| special.is_markup()).map(|special| special.id)
}
