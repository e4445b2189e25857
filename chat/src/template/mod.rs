//! Chat templates: a conversation to the text, and the tokens, that a model was trained on.

mod digits;
mod disguise;
mod jinja;
mod json;

use std::sync::OnceLock;

use lodger_gguf::{Metadata, TokenId};
use serde_json::{Map, json};

use self::disguise::Disguise;
use self::jinja::{Jinja, Variables};
use crate::calls::Syntax;
use crate::tokenizer::{MAX_PROMPT_BYTES, named_token_text};
use crate::{CallForm, Conversation, Error, Message, THINK_START, Tokenizer, ToolCall};

pub(crate) use self::digits::wrap_digits;

/// A conversation as the model reads it, up to where its reply begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    /// The tokens to read.
    pub tokens: Vec<TokenId>,
    /// Whether they end in an open `<think>`, so that the reply starts with reasoning.
    pub opens_in_reasoning: bool,
}

/// A compiled Jinja chat template, which renders as it does in Transformers.
#[derive(Debug)]
pub struct ChatTemplate {
    jinja: Jinja,
    is_built_in: bool,
    calls: OnceLock<Calls>,
}

/// What a template does with tool calls.
#[derive(Debug)]
struct Calls {
    form: CallForm,
    are_rendered: bool,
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
        for (role, variable) in [("bos", "bos_token"), ("eos", "eos_token")] {
            if let Some(text) = named_token_text(metadata, role)? {
                jinja.define(variable, text);
            }
        }
        Ok(Self { jinja, is_built_in: given.is_none(), calls: OnceLock::new() })
    }

    /// Whether neither the file nor the caller had a template.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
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

    /// The tokens of the prompt.
    ///
    /// Only the template can make a control token such as `<|im_end|>`. Other markup, and the tags
    /// of a call, count as well in the content of system and assistant messages, which teach
    /// and use it. Anywhere else in the conversation, what spells either kind stays text.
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
        let tokens = self.tokens(&self.variables(conversation), tokenizer)?;
        let last_visible = tokens.iter().rfind(|&&t| !tokenizer.bytes(t).trim_ascii().is_empty());
        let opens_in_reasoning =
            last_visible.is_some_and(|&token| tokenizer.find(THINK_START) == Some(token));
        Ok(Prompt { tokens, opens_in_reasoning })
    }

    /// Finds that out by rendering one turn with a call, and one without.
    fn calls(&self) -> &Calls {
        const NAME: &str = "sample_tool";
        const KEY: &str = "sample_key";
        self.calls.get_or_init(|| {
            let render = |reply| {
                let function = json!({"name": NAME, "description": "", "parameters": {"type": "object", "properties": {}}});
                let conversation = Conversation {
                    messages: vec![Message::user("Go."), reply],
                    tools: vec![json!({"type": "function", "function": function})],
                    ..Conversation::default()
                };
                self.jinja.render(&variables(&conversation))
            };
            let arguments = Map::from_iter([(KEY.into(), 1.into())]).into();
            let call = ToolCall { id: Some("call00001".into()), name: NAME.into(), arguments };
            let calling = render(Message::assistant_calling("", "", vec![call]));
            let plain = render(Message::assistant("Done.", "")).unwrap_or_default();
            let shown = calling.as_deref().ok().filter(|prompt| prompt.contains(KEY));
            let form = shown.and_then(|prompt| CallForm::rendered(prompt, &plain, NAME));
            Calls {
                form: form.unwrap_or_else(|| CallForm::described(self.jinja.source())),
                are_rendered: shown.is_some() || calling.is_err(),
            }
        })
    }

    /// A model must see its earlier calls, so those that the template would drop join the content.
    fn variables(&self, conversation: &Conversation) -> Variables {
        let mut variables = variables(conversation);
        for (index, message) in conversation.messages.iter().enumerate() {
            if let Message::Assistant { content, tool_calls, .. } = message
                && !tool_calls.is_empty()
                && let Calls { form, are_rendered: false } = self.calls()
                && form.syntax != Syntax::Xml
            {
                variables["messages"][index]["content"] =
                    format!("{content}{}", form.write(tool_calls)).into();
            }
        }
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

fn variables(conversation: &Conversation) -> Variables {
    let Conversation { messages, tools, thinking, template_options } = conversation;
    let mut variables = Variables::new();
    variables.insert("add_generation_prompt".into(), true.into());
    variables.insert("enable_thinking".into(), (*thinking).into());
    variables.extend(template_options.clone());
    variables.insert("messages".into(), json!(messages));
    variables.insert("tools".into(), json!((!tools.is_empty()).then_some(tools)));
    variables
}
