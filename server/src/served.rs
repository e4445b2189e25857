//! The model's side of the text: from a job to the tokens that the engine gets.

use lodger_chat::{Constraint, Conversation, Demands, Grammars, Message, ToolChoice};
use lodger_library::{Prompter, TokenizedPrompt};
use lodger_planner::Tokens;
use lodger_runtime::{Error, Sampling};
use serde_json::{Value, json};

use crate::memory::size_of_json;
use crate::{Bias, Bounds, Chat, Input, Job, Refusal, Reports, Result};

/// All that is needed of a model while it is not loaded, with the defaults for its requests.
pub struct Served {
    /// What clients are told to call it. It answers to any other name too.
    pub name: String,
    pub prompter: Prompter,
    /// Whether the prompt changes with reasoning turned off, and with a tool offered.
    pub can_switch_thinking: bool,
    pub shows_tools: bool,
    grammars: Grammars,
}

/// A job that is ready for the engine.
pub(crate) struct Order {
    pub prompt: TokenizedPrompt,
    pub tools: Vec<Value>,
    pub strict: Vec<String>,
    pub choice: ToolChoice,
    pub parallel_calls: bool,
    pub schema: Option<Value>,
    pub limit: Tokens,
    pub bounds: Bounds,
    pub sampling: Sampling,
    pub bias: Bias,
    pub reports: Reports,
    pub stops: Vec<String>,
    pub streamed: bool,
    /// The start of the answer, which the prompt ends in.
    pub opening: String,
    /// A compiled grammar takes megabytes, and llguidance does not say how many. So an order that has to
    /// queue loses it, and has it compiled again when its turn comes.
    pub constraint: Option<Constraint>,
}

impl Order {
    /// The RAM that it takes while it waits.
    pub fn bytes(&self) -> usize {
        let json: usize = self.tools.iter().chain(&self.schema).map(size_of_json).sum();
        let texts: usize =
            self.stops.iter().chain(&self.strict).chain([&self.opening]).map(String::len).sum();
        let bias = size_of_val(&self.bias.amounts[..]) + size_of_val(&self.bias.banned[..]);
        size_of_val(&self.prompt.tokens[..])
            + size_of_val(&self.prompt.turns[..])
            + json
            + texts
            + bias
    }
}

impl Served {
    pub fn new(name: String, prompter: Prompter) -> Self {
        let grammars =
            Grammars::new(prompter.tokenizer.clone(), prompter.template.call_form().clone());
        let render = |thinking, tools| {
            let (messages, template_options) = (vec![Message::user("Go.")], Default::default());
            prompter
                .template
                .render(&Conversation { messages, tools, thinking, template_options })
                .ok()
        };
        let usual = render(true, Vec::new());
        let differs = |other: Option<String>| other.is_some() && other != usual;
        let parameters = json!({"type": "object", "properties": {}});
        let function = json!({"name": "f", "description": "", "parameters": parameters});
        let tool = json!({"type": "function", "function": function});
        let can_switch_thinking = differs(render(false, Vec::new()));
        let shows_tools = differs(render(true, vec![tool]));
        Self { name, prompter, can_switch_thinking, shows_tools, grammars }
    }

    pub(crate) fn prompt(&self, chat: &mut Chat) -> Result<TokenizedPrompt> {
        chat.conversation.tidy();
        // A model that is shown tools, and barred from calling one, misspells the tag. Where it has
        // made calls they stay, which keeps an agent's long prompt in the cache.
        let has_calls = |message: &Message| matches!(message, Message::Assistant { tool_calls, .. } if !tool_calls.is_empty());
        if chat.tool_choice == ToolChoice::None && !chat.conversation.messages.iter().any(has_calls)
        {
            chat.unlisted_tools.append(&mut chat.conversation.tools);
        }
        let Chat { conversation, opening_reasoning, opening, .. } = chat;
        Ok(self.prompter.chat_continuing(conversation, opening_reasoning, opening)?)
    }

    /// Refuses whatever can be refused without the engine.
    pub(crate) fn order(&self, job: Job, context: Tokens) -> Result<Order> {
        let Job { input, limit, bounds, sampling, bias, reports, stops, streamed } = job;
        let raw = || Chat { parallel_calls: true, ..Chat::default() };
        let (prompt, chat) = match input {
            Input::Text(text) => (self.prompter.text(&text)?, raw()),
            Input::Tokens(tokens) => (self.prompter.tokens(tokens), raw()),
            Input::Chat(mut chat) => (self.prompt(&mut chat)?, *chat),
        };
        let mut order = Order {
            prompt: check_length(prompt, context)?,
            tools: [chat.conversation.tools, chat.unlisted_tools].concat(),
            strict: chat.strict_tools,
            choice: chat.tool_choice,
            parallel_calls: chat.parallel_calls,
            schema: chat.schema,
            opening: chat.opening,
            limit,
            bounds,
            sampling,
            bias,
            reports,
            stops,
            streamed,
            constraint: None,
        };
        self.constrain(&mut order)?;
        if order.constraint.is_some() && bounds.ignores_end {
            let message = "`ignore_eos` cannot hold with a schema or a limit on calls";
            return Err(Refusal::invalid(message));
        }
        Ok(order)
    }

    /// Gives `order` its constraint, if it needs one and has none.
    pub(crate) fn constrain(&self, order: &mut Order) -> Result<()> {
        if order.constraint.is_none() {
            order.constraint = self.grammars.constraint(&Demands {
                tools: &order.tools,
                strict: &order.strict,
                choice: &order.choice,
                parallel_calls: order.parallel_calls,
                schema: order.schema.as_ref(),
                opens_in_reasoning: order.prompt.opens_in_reasoning == Some(true),
            })?;
        }
        Ok(())
    }
}

fn check_length(prompt: TokenizedPrompt, context: Tokens) -> Result<TokenizedPrompt> {
    match prompt.tokens.len() {
        0 => Err(Refusal::invalid(Error::EmptyPrompt.to_string())),
        length if length > context.get() => Err(Refusal::too_long(length, context)),
        _ => Ok(prompt),
    }
}
