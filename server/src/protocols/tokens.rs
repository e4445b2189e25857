//! llama-server's `/tokenize` and `/detokenize`.

use std::collections::BTreeMap;

use lodger_chat::Tokenizer;
use lodger_gguf::TokenId;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Field;
use crate::Result;

/// The `content` is a text, or a list of texts and token ids.
pub fn tokenize(body: &Field, tokenizer: &Tokenizer) -> Result<impl Serialize> {
    let flag = |name, usual| body.get(name).flag().map(|flag| flag.unwrap_or(usual));
    let (adds_special, parses_special) =
        (flag("add_special", false)?, flag("parse_special", true)?);
    let (with_pieces, content) = (flag("with_pieces", false)?, body.get("content").required()?);
    let parts = if content.value.is_string() { Ok(vec![content.clone()]) } else { content.items() };
    let parts =
        parts.map_err(|_| content.refuse("must be a text, or a list of texts and token ids"))?;
    let mut tokens = Vec::new();
    for part in &parts {
        match part.value.as_str().map(Tokenizer::check_length).transpose()? {
            Some(text) if parses_special => tokens.extend(tokenizer.encode(text)),
            Some(text) => tokens.extend(tokenizer.encode_without_control(text)),
            None => tokens.push(part.token(tokenizer)?),
        }
    }
    if adds_special && parts.first().is_some_and(|first| first.value.is_string()) {
        tokens = tokenizer.with_bos(tokens);
    }
    Ok(BTreeMap::from([("tokens", Listed { tokens, pieces: with_pieces.then_some(tokenizer) })]))
}

/// `check` may refuse the text for its length so far.
pub fn detokenize(
    body: &Field,
    tokenizer: &Tokenizer,
    check: impl Fn(usize) -> Result<()>,
) -> Result<Value> {
    let mut bytes = Vec::new();
    for item in body.get("tokens").required()?.items()? {
        bytes.extend_from_slice(tokenizer.bytes(item.token(tokenizer)?));
        check(bytes.len())?;
    }
    Ok(json!({"content": String::from_utf8_lossy(&bytes)}))
}

/// Written a token at a time, as a long text's pieces would not fit in RAM as one [`Value`].
struct Listed<'a> {
    tokens: Vec<TokenId>,
    pieces: Option<&'a Tokenizer>,
}

impl Serialize for Listed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.tokens.iter().map(|&token| {
            let Some(bytes) = self.pieces.map(|it| it.bytes(token)) else { return json!(token.0) };
            let piece = str::from_utf8(bytes).map_or_else(|_| json!(bytes), Value::from);
            json!({"id": token.0, "piece": piece})
        }))
    }
}
