//! Tools and the choice among them, which the protocols spell in much the same ways.

use std::collections::HashSet;

use lodger_chat::ToolChoice;
use serde_json::{Value, json};

use super::Field;
use crate::Result;

/// A tool as templates take it, from the object that has its `description`.
pub fn definition(name: &str, about: &Field, parameters: &Field) -> Result<Value> {
    parameters.object()?;
    let given = Some(parameters.value.clone()).filter(|schema| !schema.is_null());
    let mut description = about.get("description").text()?.map(str::to_owned);
    // Every template shows the description, and few show a key that they do not know.
    for example in about.get("input_examples").objects()? {
        let text = description.get_or_insert_default();
        text.extend((!text.is_empty()).then_some('\n'));
        *text += &format!("Example input: {}", example.value);
    }
    let parameters = given.unwrap_or(json!({"type": "object", "properties": {}}));
    Ok(function(name, description.as_deref(), parameters))
}

pub fn function(name: &str, description: Option<&str>, parameters: Value) -> Value {
    let mut function = json!({"name": name});
    if let Some(description) = description {
        function["description"] = description.into();
    }
    function["parameters"] = parameters;
    json!({"type": "function", "function": function})
}

pub fn name_of(definition: &Value) -> &str {
    definition["function"]["name"].as_str().unwrap_or_default()
}

/// A name that the model can write in a call.
pub fn name(field: Field<'_>) -> Result<&str> {
    let name = field.clone().required()?.name()?.unwrap_or_default();
    if name.is_empty()
        || name.contains(|c: char| c.is_whitespace() || c.is_control() || "<>".contains(c))
    {
        return Err(field.refuse("must be a name without spaces or angle brackets"));
    }
    Ok(name)
}

/// The name that the model knows a tool by, from an object with a `name` and perhaps a `namespace`.
pub fn full_name(tool: &Field) -> Result<String> {
    let own = tool.get("name").or(tool.get("function").get("name")).required_text()?;
    Ok(tool.get("namespace").text()?.map_or_else(|| own.to_owned(), |space| qualified(space, own)))
}

pub fn qualified(namespace: &str, name: &str) -> String {
    format!("{namespace}.{name}")
}

/// The names of the `strict` tools that a request or a `namespace` of it lists.
pub fn strict(list: &Field, namespace: Option<&str>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for tool in list.get("tools").objects()? {
        if namespace.is_none() && tool.kind()? == Some("namespace") {
            names.extend(strict(&tool, tool.get("name").text()?)?);
        } else if tool.get("strict").or(tool.get("function").get("strict")).flag()? == Some(true) {
            let own = full_name(&tool)?;
            names.push(namespace.map_or(own.clone(), |space| qualified(space, &own)));
        }
    }
    Ok(names)
}

/// Reads `tool_choice`. One that allows only some of the `tools` takes the others away.
pub fn choice(field: &Field, tools: &mut Vec<Value>) -> Result<ToolChoice> {
    let kind = match field.value.as_str() {
        Some(word) => Some(word),
        None => field.kind()?,
    };
    match kind {
        None if field.get("name").is_absent() => Ok(ToolChoice::Auto),
        Some("auto") => Ok(ToolChoice::Auto),
        Some("none") => Ok(ToolChoice::None),
        Some("required" | "any") => Ok(ToolChoice::Required),
        None | Some("function" | "tool" | "custom") => Ok(ToolChoice::Named(full_name(field)?)),
        Some("allowed_tools") => {
            let allowed = field.get("allowed_tools").or(field.clone());
            let names = allowed.get("tools").objects()?;
            let names: HashSet<_> = names.iter().filter_map(|tool| full_name(tool).ok()).collect();
            tools.retain(|tool| names.contains(name_of(tool)));
            let is_required = allowed.get("mode").text()? == Some("required");
            Ok(if is_required { ToolChoice::Required } else { ToolChoice::Auto })
        }
        Some(_) => {
            Err(field.refuse("must be auto, none, required or one of the request's own tools"))
        }
    }
}
