//! A tokenizer that spells any text in single bytes, so that a twin takes prompts.

use lodger_gguf::{Metadata, Strings};

const ORDINARY: i32 = 1;
const CONTROL: i32 = 3;
const ADDED: i32 = 4;
/// They follow the bytes. The first ends a reply.
const NAMED: [(&str, i32); 5] = [
    ("<|im_end|>", CONTROL),
    ("<|im_start|>", CONTROL),
    ("<think>", ADDED),
    ("</think>", ADDED),
    ("ĠĠ", ORDINARY),
];
const BYTES: usize = 256;
/// The fewest tokens that a tokenizer needs.
pub(crate) const LEAST: usize = BYTES + NAMED.len();

/// Adds a tokenizer of `count` tokens, if that is enough for one. Most read as ` w300`, ` w301`.
pub(crate) fn write(count: usize, metadata: &mut Metadata) {
    if count < LEAST {
        return metadata.insert("tokenizer.ggml.model", "none");
    }
    let bytes = byte_letters().map(|letter| (letter.to_string(), ORDINARY));
    let named = NAMED.map(|(text, kind)| (text.to_owned(), kind));
    let words = (LEAST..count).map(|id| (format!("Ġw{id}"), ORDINARY));
    let (texts, kinds): (Vec<_>, Vec<_>) = bytes.chain(named).chain(words).unzip();
    metadata.insert("tokenizer.ggml.model", "gpt2");
    metadata.insert("tokenizer.ggml.pre", "qwen35");
    metadata.insert("tokenizer.ggml.tokens", Strings::from_iter(texts));
    metadata.insert("tokenizer.ggml.token_type", kinds);
    // llama.cpp wants at least one.
    metadata.insert("tokenizer.ggml.merges", vec!["Ġ Ġ"]);
    metadata.insert("tokenizer.ggml.eos_token_id", BYTES as u32);
    // Any word will do for masked-block passes to take as long as the real ones.
    if count > LEAST {
        metadata.insert("tokenizer.ggml.mask_token_id", count as u32 - 1);
    }
}

/// GPT-2's alphabet: the bytes that are visible in Latin-1, then stand-ins for the others.
fn byte_letters() -> impl Iterator<Item = char> {
    ('!'..='~').chain('¡'..='¬').chain('®'..).take(BYTES)
}
