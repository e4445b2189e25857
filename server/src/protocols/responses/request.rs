//! Reading a request for a response.

use std::collections::{HashMap, HashSet};

use lodger_chat::ToolCall;
use serde_json::{Map, Value, json};

use super::ResponseStore;
use crate::protocols::history::{self, History};
use crate::protocols::{Field, options, tools, unsupported};
use crate::{Chat, Result, Served};

/// The one parameter of a tool that takes free text.
pub const FREE_TEXT: &str = "input";
const REFERENCE: &str = "item_reference";

/// How the client knows a tool.
#[derive(Clone, Default)]
pub struct Alias {
    pub namespace: Option<String>,
    pub name: String,
    pub takes_free_text: bool,
}

pub struct Asked {
    pub chat: Chat,
    /// The conversation without its `instructions`, which a later response does not inherit.
    pub history: History,
    /// By the names that the model knows.
    pub aliases: HashMap<String, Alias>,
}

pub fn read(body: &Field, model: &Served, store: &ResponseStore) -> Result<Asked> {
    if !body.get("prompt").is_absent() {
        return Err(unsupported::refuse(&body.get("prompt"), "send its text as `instructions`"));
    }
    let previous = body.get("previous_response_id");
    let forgotten = || previous.refuse("is not known here; send the whole conversation as `input`");
    let mut history = match previous.text()? {
        Some(id) => {
            store.find(id).ok_or_else(|| forgotten().coded("previous_response_not_found"))?
        }
        None => History::default(),
    };
    match body.get("input") {
        Field { value: Value::String(text), .. } => history.user(text.clone()),
        input if previous.is_absent() => read_items(&input.some_objects()?, store, &mut history)?,
        input => read_items(&input.objects()?, store, &mut history)?,
    }
    let mut whole = History::default();
    whole.system(&body.get("instructions"))?;
    whole.0.extend(history.0.iter().cloned());

    let (mut definitions, mut aliases) = (Vec::new(), HashMap::new());
    for tool in body.get("tools").objects()? {
        let (namespace, members) = match tool.kind()? {
            Some("namespace") => {
                (Some(tools::name(tool.get("name"))?), tool.get("tools").objects()?)
            }
            _ => (None, vec![tool]),
        };
        for member in &members {
            let Some((definition, alias)) = read_tool(member, namespace)? else { continue };
            aliases.insert(tools::name_of(&definition).to_owned(), alias);
            definitions.push(definition);
        }
    }
    let usually_thinks = model.prompter.thinking;
    let chat = Chat {
        tool_choice: tools::choice(&body.get("tool_choice"), &mut definitions)?,
        parallel_calls: body.get("parallel_tool_calls").flag()?.unwrap_or(true),
        schema: options::schema(body, body.get("text").get("format"))?,
        conversation: options::conversation(body, usually_thinks, whole.finish(), definitions)?,
        ..Chat::default()
    };
    Ok(Asked { chat, history, aliases })
}

fn read_items(items: &[Field], store: &ResponseStore, history: &mut History) -> Result<()> {
    let mut referred = HashSet::new();
    for item in items {
        let is_message = item.get("id").is_absent() || !item.get("role").is_absent();
        let usual = if is_message { "message" } else { REFERENCE };
        if item.kind()?.unwrap_or(usual) != REFERENCE {
            read_item(item, history)?;
            continue;
        }
        let id = item.get("id").required_text()?;
        // Else a short request could stand for a vast one.
        if referred.insert(id) {
            let unknown = || item.refuse("is not known here; send the item itself");
            read_item(&Field::root(&store.find_item(id).ok_or_else(unknown)?), history)?;
        }
    }
    Ok(())
}

pub fn read_item(item: &Field, history: &mut History) -> Result<()> {
    let (call_id, role, content) = (item.get("call_id"), item.get("role"), item.get("content"));
    match item.kind()?.unwrap_or("message") {
        "message" => match role.clone().required_text()? {
            "system" | "developer" => history.system(&content)?,
            "user" => history.user(history::text(&content.required()?)?),
            "assistant" => history.assistant("", &history::text(&content)?, None),
            _ => return Err(role.refuse("must be system, developer, user or assistant")),
        },
        "reasoning" => {
            let raw = Some(history::text(&content)?).filter(|text| !text.is_empty());
            let known = raw.or_else(|| history::unseal(&item.get("encrypted_content")));
            let thought = known.map_or_else(|| history::text(&item.get("summary")), Ok)?;
            history.assistant(&thought, "", None);
        }
        "function_call" => {
            let call = history::call(item, "call_id", &item.get("arguments"))?;
            history.assistant("", "", Some(call));
        }
        "custom_tool_call" => {
            let arguments =
                Map::from_iter([(FREE_TEXT.into(), item.get("input").required_text()?.into())]);
            let (id, name) = (call_id.text()?.map(str::to_owned), tools::full_name(item)?);
            history.assistant("", "", Some(ToolCall { id, name, arguments: arguments.into() }));
        }
        "function_call_output" | "custom_tool_call_output" => {
            history.result(&call_id, history::text(&item.get("output"))?)?;
        }
        // The work of tools that another server ran.
        _ => {}
    }
    Ok(())
}

/// `None` for a tool that the server would have to run, such as a web search.
fn read_tool(tool: &Field, namespace: Option<&str>) -> Result<Option<(Value, Alias)>> {
    let takes_free_text = match tool.get("type").required_text()? {
        "function" => false,
        "custom" => true,
        _ => return Ok(None),
    };
    let own = tools::name(tool.get("name"))?;
    let name = namespace.map_or_else(|| own.to_owned(), |space| tools::qualified(space, own));
    let definition = if takes_free_text {
        let grammar = tool.get("format").get("definition").text()?;
        let about =
            grammar.map_or("Free text.".into(), |rules| format!("Text in this grammar:\n{rules}"));
        let properties = json!({FREE_TEXT: {"type": "string", "description": about}});
        let parameters =
            json!({"type": "object", "properties": properties, "required": [FREE_TEXT]});
        tools::function(&name, tool.get("description").text()?, parameters)
    } else {
        tools::definition(&name, tool, &tool.get("parameters"))?
    };
    let (namespace, name) = (namespace.map(str::to_owned), own.to_owned());
    Ok(Some((definition, Alias { namespace, name, takes_free_text })))
}
