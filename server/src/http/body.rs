//! A request's JSON, within limits.

use axum::http::StatusCode;
use serde_json::Value;

use crate::memory::size_once_parsed;
use crate::protocols::{keep_inputs_as_written, weight};
use crate::{Refusal, Result};

const MOST_DEPTH: usize = 64;
/// Rendering makes several copies of a conversation, on two threads whose heaps stay apart.
const COPIES: usize = 12;

/// Refuses what could not be made into a prompt within `workspace` bytes.
pub fn parse(body: &mut [u8], workspace: usize) -> Result<Value> {
    let start = if body.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let json = &mut body[start..];
    if vet(json)? > workspace / 2 {
        let message = "the body has too many JSON values; shorten the conversation";
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    match serde_json::from_slice(json) {
        Ok(object @ Value::Object(_)) if weight(&object) <= workspace / COPIES => {
            Ok(keep_inputs_as_written(json, object))
        }
        Ok(Value::Object(_)) => {
            let message = "prompt is too long: its text and tools do not fit the server's RAM for \
                           requests; shorten the conversation, or serve with more RAM to spare";
            Err(Refusal::invalid(message).coded("context_length_exceeded"))
        }
        Ok(_) => Err(Refusal::invalid("the body must be a JSON object")),
        Err(error) => Err(Refusal::invalid(format!("the body is not JSON: {error}"))),
    }
}

/// Says how much RAM `json` will take, before anything is built from it, and mends the halves of
/// characters that JavaScript leaves when it cuts a text short.
fn vet(json: &mut [u8]) -> Result<usize> {
    let (mut at, mut depth, mut size) = (0, 0_usize, 0);
    while let Some(&byte) = json.get(at) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MOST_DEPTH {
            return Err(Refusal::invalid(format!(
                "the body nests more than {MOST_DEPTH} levels deep; flatten it"
            )));
        }
        let text = if byte == b'"' { mend_string(&mut json[at + 1..]) } else { 0 };
        (at, size) = (at + 1 + text, size + size_once_parsed(&[byte]) + text);
    }
    Ok(size)
}

/// Says how many bytes to pass over for the rest of a string, with its closing quote.
fn mend_string(text: &mut [u8]) -> usize {
    let mut at = 0;
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += offset;
        if text[at] == b'"' {
            return at + 1;
        }
        at += mend_escape(&mut text[at..]);
    }
    text.len()
}

/// Says how many bytes to pass over for the escape that `text` starts with.
fn mend_escape(text: &mut [u8]) -> usize {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match (unit(0), unit(6)) {
        (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
        (Some(0xd800..0xe000), _) => {
            text[..6].copy_from_slice(br"\ufffd");
            6
        }
        _ => 2,
    }
}

#[test]
fn half_characters_are_mended_and_brackets_in_text_do_not_count() {
    let parse = |json: String| parse(&mut json.into_bytes(), 1 << 20);
    let text = |json: &str| parse(format!(r#"{{"a": "{json}"}}"#)).unwrap()["a"].clone();
    assert_eq!(text(r"\ud83d\ude00 \ud83d \ude00\ud83d"), "😀 \u{fffd} \u{fffd}\u{fffd}");
    assert_eq!(text(r"\\ud83d\u00e9"), r"\ud83dé");
    assert_eq!(text(&format!(r#"\"{}"#, "[".repeat(99))), format!("\"{}", "[".repeat(99)));

    let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    assert!(parse(nested(MOST_DEPTH)).is_ok());
    assert!(parse(nested(MOST_DEPTH + 1)).unwrap_err().message.contains("nests"));
    let crowded = format!(r#"{{"a":[{}1]}}"#, "1,".repeat(5000));
    assert_eq!(parse(crowded).unwrap_err().status, StatusCode::PAYLOAD_TOO_LARGE);
}
