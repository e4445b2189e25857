//! Reading a request for a message.

use std::collections::HashMap;

use serde_json::Value;

use crate::protocols::history::{self, History};
use crate::protocols::{Field, options, tools, unsupported};
use crate::{Chat, Result, Served};

/// The tools that a client runs, and whose schemas only Anthropic's models know.
const TRAINED_TOOLS: [&str; 4] = ["bash_2", "text_editor_2", "computer_2", "memory_2"];

/// The deferred tools that no result has named yet. Each is spelt out where it is first named.
type Unnamed<'a> = HashMap<&'a str, &'a Value>;

pub fn read_messages(body: &Field, model: &Served) -> Result<Chat> {
    let (mut listed, unlisted_tools) = read_tools(&body.get("tools"))?;
    let mut unnamed = unlisted_tools.iter().map(|tool| (tools::name_of(tool), tool)).collect();
    let mut history = History::default();
    history.system(&body.get("system"))?;
    for message in body.get("messages").some_objects()? {
        let (role, content) = (message.get("role"), message.get("content").required()?);
        match role.clone().required_text()? {
            "system" => history.system(&content)?,
            "user" => read_user(&content, &mut unnamed, &mut history)?,
            "assistant" => read_assistant(&content, &mut history)?,
            _ => return Err(role.refuse("must be user or assistant")),
        }
    }
    // The protocol has no reasoning unless it is asked for, but Clover seldom calls a tool without.
    let usually_thinks =
        model.prompter.thinking && !(listed.is_empty() && unlisted_tools.is_empty());

    let choice = body.get("tool_choice");
    let format = body.get("output_config").get("format").or(body.get("output_format"));
    let mut chat = Chat {
        tool_choice: tools::choice(&choice, &mut listed)?,
        parallel_calls: choice.get("disable_parallel_tool_use").flag()? != Some(true),
        schema: options::schema(body, format)?,
        conversation: options::conversation(body, usually_thinks, history.finish(), listed)?,
        unlisted_tools,
        ..Chat::default()
    };
    options::continue_last_message(body, &mut chat)?;
    Ok(chat)
}

/// The tools for the system prompt, and those that wait for a search to name them. Were these added
/// to the list when they are found, the whole conversation would be prefilled again.
fn read_tools(field: &Field) -> Result<(Vec<Value>, Vec<Value>)> {
    let (mut listed, mut deferred, mut client_searches) = (Vec::new(), Vec::new(), true);
    for tool in field.objects()? {
        match tool.kind()? {
            None | Some("custom") => {
                let name = tools::name(tool.get("name"))?;
                let definition = tools::definition(name, &tool, &tool.get("input_schema"))?;
                let is_deferred = tool.get("defer_loading").flag()? == Some(true);
                if is_deferred { &mut deferred } else { &mut listed }.push(definition);
            }
            Some(kind) if TRAINED_TOOLS.iter().any(|start| kind.starts_with(start)) => {
                let remedy = "send the tool with no `type`, and with an `input_schema`";
                return Err(unsupported::refuse(&tool.get("type"), remedy));
            }
            // The others are those that Anthropic runs.
            Some(kind) => client_searches &= !kind.starts_with("tool_search"),
        }
    }
    if !client_searches {
        listed.append(&mut deferred);
    }
    Ok((listed, deferred))
}

/// The results in a turn come first, since they answer the turn before.
fn read_user(content: &Field, unnamed: &mut Unnamed, history: &mut History) -> Result<()> {
    if !content.value.is_array() {
        history.user(history::text(content)?);
        return Ok(());
    }
    let (results, words): (Vec<_>, Vec<_>) =
        content.objects()?.into_iter().partition(|block| block.value["type"] == "tool_result");
    for result in &results {
        let mut text = result_text(&result.get("content"), unnamed)?;
        // Templates have no place for the flag, and the text alone may look like success.
        if result.get("is_error").flag()? == Some(true) && !text.starts_with("Error") {
            text.insert_str(0, "Error: ");
        }
        history.result(&result.get("tool_use_id"), text)?;
    }
    if !words.is_empty() || results.is_empty() {
        history
            .user(words.iter().map(history::part_text).collect::<Result<Vec<_>, _>>()?.join("\n"));
    }
    Ok(())
}

fn result_text(content: &Field, unnamed: &mut Unnamed) -> Result<String> {
    if !content.value.is_array() {
        return history::text(content);
    }
    let mut text = |block: &Field| {
        if block.value["type"] != "tool_reference" {
            return history::part_text(block);
        }
        let name = block.get("tool_name").required_text()?;
        Ok(unnamed.remove(name).map_or_else(|| name.to_owned(), Value::to_string))
    };
    Ok(content.items()?.iter().map(&mut text).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

fn read_assistant(content: &Field, history: &mut History) -> Result<()> {
    if !content.value.is_array() {
        history.assistant("", &history::text(content)?, None);
        return Ok(());
    }
    for block in content.objects()? {
        match block.get("type").required_text()? {
            "text" => history.assistant("", block.get("text").required_text()?, None),
            // The summary may be all that the client has kept of earlier turns.
            "compaction" => history.assistant("", &history::text(&block.get("content"))?, None),
            "thinking" => {
                let shown = block.get("thinking").text()?.unwrap_or_default();
                let hidden = history::unseal(&block.get("signature"));
                history.assistant(hidden.as_deref().unwrap_or(shown), "", None);
            }
            "tool_use" => {
                let call = history::call(&block, "id", &block.get("input"))?;
                history.assistant("", "", Some(call));
            }
            // Redacted thinking, and the work of tools that another server ran.
            _ => {}
        }
    }
    Ok(())
}
