//! llguidance, set up for a vocabulary.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use llguidance::api::{StopReason, TopLevelGrammar};
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory, panic_utils};
use lodger_gguf::TokenId;

use crate::{CallForm, Tokenizer};

/// The trie cannot hold a much longer token.
const MAX_TOKEN_BYTES: usize = 1000;

/// The compiler recurses as deep as a schema's references go. Only what it uses is ever touched.
const COMPILER_STACK_BYTES: usize = 256 << 20;

/// The trie of a vocabulary, and the means to compile grammars against it.
pub struct Compiler(ParserFactory);

impl Compiler {
    pub fn new(tokenizer: &Tokenizer, form: &CallForm) -> Result<Self, String> {
        let stops: Vec<u32> = tokenizer.stop_tokens().iter().map(|token| token.0).collect();
        let &first_stop = stops.first().ok_or("the model has no token that ends a reply")?;
        let info = TokRxInfo::new(tokenizer.len() as u32, first_stop);
        let words: Vec<_> =
            (0..info.vocab_size).map(|id| word(tokenizer, form, TokenId(id))).collect();
        let factory = panic_utils::catch_unwind(AssertUnwindSafe(|| {
            let trie = TokTrie::from(&info, &words).with_eos_tokens(&stops);
            let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
            ParserFactory::new_simple(&environment)
        }));
        let mut factory = factory.map_err(explain)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    /// A matcher for a grammar in llguidance's Lark, which is known to allow a first token.
    pub fn compile(&self, grammar: String) -> Result<Matcher, String> {
        let compile = || {
            let parser = self.0.create_parser(TopLevelGrammar::from_lark(grammar));
            let matcher = Matcher::new(parser);
            // The gap after the reasoning is always possible, so look past it.
            let gap = self.0.tok_env().tokenize("\n\n");
            let mut probe = matcher.clone();
            probe.try_consume_tokens(&gap).and_then(|_| probe.compute_mask()).map_err(explain)?;
            Ok(matcher)
        };
        crate::stack::with_room(COMPILER_STACK_BYTES, compile)?
    }
}

/// The bytes that a token adds to the text in which calls are looked for.
pub fn text_of<'a>(tokenizer: &'a Tokenizer, form: &CallForm, token: TokenId) -> &'a [u8] {
    let bytes = tokenizer.bytes(token);
    if tokenizer.is_silent(token) && !form.is_tag(bytes) { &[] } else { bytes }
}

/// A token's entry in the trie. No text matches an empty one, or one that starts with the marker.
fn word(tokenizer: &Tokenizer, form: &CallForm, token: TokenId) -> Vec<u8> {
    const MARKER: u8 = TokTrie::SPECIAL_TOKEN_MARKER;
    match text_of(tokenizer, form, token) {
        text if text.is_empty() || text.len() > MAX_TOKEN_BYTES || text[0] == MARKER => Vec::new(),
        text if tokenizer.is_silent(token) => [&[MARKER], text].concat(),
        text => text.to_vec(),
    }
}

/// An error of llguidance's, less what is about a grammar that the client never saw.
pub fn explain(error: impl Display) -> String {
    let message = error.to_string();
    let mut lines = message.lines();
    let first = lines.next().unwrap_or_default();
    let after_place = first.strip_prefix("at ").and_then(|rest| rest.split_once("): "));
    let fault = after_place.map_or(first, |(_, rest)| rest);
    if fault == StopReason::NoExtensionBias.to_string() {
        "nothing fits the schema".to_owned()
    } else if fault.contains("Current row has") {
        "the schema leaves too many choices at one place".to_owned()
    } else {
        // What is wrong with a pattern comes below a drawing of it.
        let detail = lines.find_map(|line| line.strip_prefix("error:"));
        format!("{fault}{}", detail.unwrap_or_default())
    }
}
