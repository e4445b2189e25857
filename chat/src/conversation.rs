//! The one form of a conversation, whichever interface it came through.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::Arguments;

/// Everything that a chat template is given.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    /// The turns so far, oldest first.
    pub messages: Vec<Message>,
    /// What the model may call, each as
    /// `{"type": "function", "function": {"name", "description", "parameters"}}`.
    /// The order of keys reaches the prompt.
    pub tools: Vec<Value>,
    /// Whether the model should reason before it answers. On by default.
    pub thinking: bool,
    /// Further variables for the template, such as `preserve_thinking`. They override
    /// `enable_thinking` and `add_generation_prompt`, but not `messages` or `tools`. A
    /// `reasoning_effort` that the template refuses becomes the nearest level that it takes.
    pub template_options: Map<String, Value>,
}

impl Default for Conversation {
    fn default() -> Self {
        Self { messages: vec![], tools: vec![], thinking: true, template_options: Map::new() }
    }
}

impl Conversation {
    /// Makes the messages acceptable to a template that wants at most one system message, at the
    /// start, and at least one message from the user.
    ///
    /// Blank system messages go, and the leading ones become one. A later one becomes a user's
    /// message where it stands, as moving it would change tokens that have already been prefilled.
    pub fn tidy(&mut self) {
        let (mut instructions, mut author) = (Vec::new(), None);
        let mut turns = Vec::new();
        for message in self.messages.drain(..) {
            match message {
                Message::System { content, .. } if content.trim().is_empty() => {}
                Message::System { content, name } if turns.is_empty() => {
                    instructions.push(content);
                    author = author.or(name);
                }
                Message::System { content, name } => turns.push(Message::User { content, name }),
                other => turns.push(other),
            }
        }
        if !instructions.is_empty() {
            self.messages
                .push(Message::System { content: instructions.join("\n\n"), name: author });
        }
        if !turns.iter().any(|message| matches!(message, Message::User { .. })) {
            self.messages.push(Message::user(""));
        }
        self.messages.append(&mut turns);
    }
}

/// One turn. It serialises to the shape that chat templates expect.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    /// Standing instructions.
    System {
        /// Their text.
        content: String,
        /// Their author, for the templates that tell such names.
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// What the user said.
    User {
        /// Its text.
        content: String,
        /// Which user, for the templates that tell such names.
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// An earlier reply of the model.
    Assistant {
        /// The answer.
        content: String,
        /// The reasoning that led to it; empty if there was none.
        #[serde(rename = "reasoning_content", skip_serializing_if = "String::is_empty")]
        reasoning: String,
        /// The calls that followed it.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
        /// Which assistant, for the templates that tell such names.
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// What a tool returned.
    Tool {
        /// Its output.
        content: String,
        /// The [`ToolCall::id`] that this answers.
        #[serde(rename = "tool_call_id", skip_serializing_if = "Option::is_none")]
        call_id: Option<String>,
        /// Which tool, for the templates that tell such names.
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
}

impl Message {
    pub(crate) fn content(&self) -> &str {
        let (Self::System { content, .. }
        | Self::User { content, .. }
        | Self::Assistant { content, .. }
        | Self::Tool { content, .. }) = self;
        content
    }

    /// Says whose it is.
    pub fn set_name(&mut self, to: Option<&str>) {
        let (Self::System { name, .. }
        | Self::User { name, .. }
        | Self::Assistant { name, .. }
        | Self::Tool { name, .. }) = self;
        *name = to.map(str::to_owned);
    }

    /// Standing instructions.
    pub fn system(content: impl Into<String>) -> Self {
        Self::System { content: content.into(), name: None }
    }

    /// What the user said.
    pub fn user(content: impl Into<String>) -> Self {
        Self::User { content: content.into(), name: None }
    }

    /// An earlier reply that called no tool. `reasoning` is empty if there was none.
    pub fn assistant(content: impl Into<String>, reasoning: impl Into<String>) -> Self {
        Self::assistant_calling(content, reasoning, Vec::new())
    }

    /// An earlier reply that ended in calls of tools.
    pub fn assistant_calling(
        content: impl Into<String>,
        reasoning: impl Into<String>,
        tool_calls: Vec<ToolCall>,
    ) -> Self {
        let (content, reasoning) = (content.into(), reasoning.into());
        Self::Assistant { content, reasoning, tool_calls, name: None }
    }

    /// What a tool returned, matched to its call by order alone.
    pub fn tool(content: impl Into<String>) -> Self {
        Self::Tool { content: content.into(), call_id: None, name: None }
    }
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// The name by which a result refers to this call, where the client uses one.
    pub id: Option<String>,
    /// The tool.
    pub name: String,
    /// Its arguments, in the order that they were written.
    pub arguments: Arguments,
}

impl Serialize for ToolCall {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let arguments =
            crate::template::wrap_digits(&self.arguments).map_err(serde::ser::Error::custom)?;
        let mut call = serde_json::json!({
            "type": "function",
            "function": {"name": self.name, "arguments": arguments},
        });
        if let Some(id) = &self.id {
            call["id"] = id.as_str().into();
        }
        call.serialize(serializer)
    }
}
