//! `context_management`: what a client wants left out of a long conversation.

use std::collections::HashSet;

use lodger_chat::Message;
use serde_json::{Map, Value};

use super::{Field, unsupported};
use crate::{Chat, Result, Served};

const CLEARED: &str = "[This result was cleared to save room.]";
/// Anthropic's defaults.
const CLEARING_TOKENS: u32 = 100_000;
const COMPACTING_TOKENS: u32 = 150_000;
const KEPT_CALLS: u32 = 3;
/// Each may take a rendering of the prompt or two, and there are only three kinds.
const MOST_EDITS: usize = 4;

/// Makes Anthropic's edits that clear reasoning and tool results. Compaction, theirs or OpenAI's,
/// is refused once it is due.
pub fn manage(body: &Field, model: &Served, chat: &mut Chat) -> Result<()> {
    let field = body.get("context_management");
    let edits = if field.value.is_object() { field.get("edits") } else { field };
    if edits.items()?.len() > MOST_EDITS {
        return Err(edits.refuse(format!("takes up to {MOST_EDITS} edits")));
    }
    for edit in edits.objects()? {
        let kind = edit.get("type").required_text()?;
        if kind.starts_with("clear_thinking") {
            clear_reasoning(&edit.get("keep"), chat)?;
        } else if kind.starts_with("clear_tool_uses") {
            clear_calls(&edit, model, chat)?;
        } else {
            let trigger = edit.get("compact_threshold").or(edit.get("trigger").get("value"));
            if !kind.starts_with("compact")
                || length(model, chat)? > trigger.count()?.unwrap_or(COMPACTING_TOKENS)
            {
                return Err(unsupported::refuse(&edit, "shorten the conversation in the client"));
            }
        }
    }
    Ok(())
}

/// A turn is all that the assistant does between two messages from the user.
fn clear_reasoning(keep: &Field, chat: &mut Chat) -> Result<()> {
    chat.conversation.template_options.entry("preserve_thinking").or_insert(true.into());
    if keep.value == "all" || keep.kind()? == Some("all") {
        return Ok(());
    }
    let thinks =
        |it: &Message| matches!(it, Message::Assistant { reasoning, .. } if !reasoning.is_empty());
    let turns = chat.conversation.messages.rsplit_mut(|it| matches!(it, Message::User { .. }));
    let kept = keep.get("value").count()?.unwrap_or(1) as usize;
    for message in turns.filter(|turn| turn.iter().any(thinks)).skip(kept).flatten() {
        if let Message::Assistant { reasoning, .. } = message {
            reasoning.clear();
        }
    }
    Ok(())
}

fn clear_calls(edit: &Field, model: &Served, chat: &mut Chat) -> Result<()> {
    let (trigger, before) = (edit.get("trigger"), length(model, chat)?);
    let original = chat.conversation.messages.clone();
    let calls = Vec::from_iter(original.iter().flat_map(|message| match message {
        Message::Assistant { tool_calls, .. } => &tool_calls[..],
        _ => &[],
    }));
    let reached = if trigger.kind()? == Some("tool_uses") { calls.len() as u32 } else { before };
    if reached <= trigger.get("value").count()?.unwrap_or(CLEARING_TOKENS) {
        return Ok(());
    }
    let names = |list: &Value| {
        HashSet::<String>::from_iter(
            list.as_array().into_iter().flatten().filter_map(|it| Some(it.as_str()?.to_owned())),
        )
    };
    let inputs = edit.get("clear_tool_inputs").value;
    let (excluded, with_inputs) = (names(edit.get("exclude_tools").value), names(inputs));
    let kept = edit.get("keep").get("value").count()?.unwrap_or(KEPT_CALLS) as usize;
    let old = calls.iter().rev().skip(kept).filter(|call| !excluded.contains(&call.name));
    let mut old: HashSet<_> = old.map(|call| &call.id).collect();
    // Some clients use an id again.
    calls.iter().rev().take(kept).for_each(|call| _ = old.remove(&call.id));
    for message in &mut chat.conversation.messages {
        match message {
            Message::Tool { content, call_id, .. } if old.contains(&*call_id) => {
                CLEARED.clone_into(content);
            }
            Message::Assistant { tool_calls, .. } => {
                for call in tool_calls.iter_mut().filter(|call| old.contains(&call.id)) {
                    if *inputs == true || with_inputs.contains(&call.name) {
                        call.arguments = Map::new().into();
                    }
                }
            }
            _ => {}
        }
    }
    if let Some(least) = edit.get("clear_at_least").get("value").count()?
        && before.saturating_sub(length(model, chat)?) < least
    {
        chat.conversation.messages = original;
    }
    Ok(())
}

fn length(model: &Served, chat: &mut Chat) -> Result<u32> {
    Ok(model.prompt(chat)?.tokens.len() as u32)
}
