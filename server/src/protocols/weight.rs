//! How much of a request is copied on its way to a prompt. Images and the like never are.

use serde_json::Value;

use crate::memory::{CONTAINER_BYTES, ITEM_BYTES, size_of_json, size_once_parsed};

/// The fields of a content part that hold an image, a sound or a file.
const MEDIA: [&str; 7] =
    ["image_url", "input_audio", "audio_url", "video_url", "file", "file_data", "result"];

/// The RAM of one copy of what is read of `body`. Text is copied more often than the rest, and
/// counts twice.
pub fn weight(body: &Value) -> usize {
    let field = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("messages" | "input" | "system" | "instructions", _) => turns(value),
        ("prompt", Value::String(text)) => text.len(),
        // Token ids leave their JSON behind.
        ("prompt" | "tokens" | "content" | "logit_bias", Value::Array(_) | Value::Object(_)) => {
            size_of_json(value) / 8 + text(value)
        }
        // A response repeats these, whatever they are.
        ("metadata" | "reasoning" | "text", _) => all(value),
        (_, Value::String(_)) => 0,
        _ => all(value),
    };
    body.as_object().into_iter().flatten().map(field).sum()
}

/// A list of messages or of their parts, or one of those.
fn turns(value: &Value) -> usize {
    let field = |(key, inner): (&String, &Value)| match (key.as_str(), inner) {
        ("content" | "output" | "source" | "tool_calls" | "function", _) => turns(inner),
        ("arguments", Value::String(json)) => json.len() + parsed(json),
        ("data", _) if value["type"] == "base64" => 0,
        (key, _) if MEDIA.contains(&key) => 0,
        _ => all(inner),
    };
    match value {
        Value::Array(items) => items.iter().map(|item| ITEM_BYTES + turns(item)).sum(),
        Value::Object(fields) => CONTAINER_BYTES + fields.iter().map(field).sum::<usize>(),
        _ => all(value),
    }
}

/// The size of a call's arguments once parsed. The commas in the code that they hold cost nothing.
fn parsed(json: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_structure = |&byte: &u8| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !is_quoted
    };
    size_once_parsed(&Vec::from_iter(json.bytes().filter(is_structure)))
}

fn all(value: &Value) -> usize {
    size_of_json(value) + text(value)
}

fn text(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + text(value)).sum(),
        _ => 0,
    }
}

#[test]
fn media_weighs_nothing_and_whatever_is_read_does() {
    use serde_json::json;
    let long = "x".repeat(1 << 20);
    let of_part = |part: Value| weight(&json!({"messages": [{"content": [part]}], "other": long}));
    let image = json!({"type": "image", "source": {"type": "base64", "data": long}});
    for media in [
        json!({"type": "image_url", "image_url": {"url": long}}),
        json!({"type": "input_file", "file_data": long}),
        json!({"type": "tool_result", "content": [image]}),
    ] {
        assert!(of_part(media) < 10_000);
    }
    for read in [
        json!({"type": "text", "text": long}),
        json!({"type": "document", "source": {"type": "text", "data": long}}),
        json!({"type": "tool_use", "input": {"content": [image]}}),
        json!({"arguments": format!("[{}]", "{},".repeat(4000))}),
    ] {
        assert!(of_part(read) > 2 << 20);
    }
    let code = json!({"code": "f(\"a\", [b]), ".repeat(1000)}).to_string();
    assert!(of_part(json!({"arguments": code})) < 3 * code.len());
}
