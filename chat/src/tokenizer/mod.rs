//! Byte-level BPE from a file's vocabulary.
//!
//! Special tokens are cut out of a text first. What lies between them is normalised and split into
//! words, and the bytes of each word are merged into tokens.

mod alphabet;
mod merges;
mod special;
mod turns;
mod vocabulary;
mod words;

use std::borrow::Cow;
use std::fmt;

use lodger_gguf::{Metadata, TokenId};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use self::merges::{Merges, Scratch};
pub(crate) use self::special::{Special, Specials};
use self::vocabulary::{END_MARKERS, Kind, Vocabulary};
use self::words::{Family, WordSplitter};
use crate::Error;

/// Sixteen bytes for each token of the longest context, where text has about four.
pub(crate) const MAX_PROMPT_BYTES: usize = 4 << 20;
/// Merging takes some fifty times a word's size, so a longer one is cut.
const MAX_WORD_BYTES: usize = 64 << 10;

const MODEL: &str = "tokenizer.ggml.model";
const PRE: &str = "tokenizer.ggml.pre";

/// A model's way of turning text into tokens, and tokens into bytes.
pub struct Tokenizer {
    vocabulary: Vocabulary,
    specials: Specials,
    splitter: WordSplitter,
    merges: Merges,
    normalises: bool,
    takes_whole_words: bool,
    /// The token that starts a prompt, if the model wants one.
    bos: Option<TokenId>,
    mask: Option<TokenId>,
    stop_tokens: Vec<TokenId>,
}

impl Tokenizer {
    /// Builds the tokenizer that a file describes.
    ///
    /// # Errors
    /// If it is not byte-level BPE, its pre-tokenizer is unknown, or its vocabulary is damaged.
    pub fn from_metadata(metadata: &Metadata) -> Result<Self, Error> {
        let model = metadata.string(MODEL)?.ok_or(Error::MissingKey(MODEL))?;
        if model != "gpt2" {
            return Err(Error::UnsupportedTokenizer(model.to_owned()));
        }
        let family = Family::named(metadata.string(PRE)?.ok_or(Error::MissingKey(PRE))?)?;
        let normalises = metadata.bool("tokenizer.ggml.normalizer.nfc")?;
        let adds_bos = metadata.bool("tokenizer.ggml.add_bos_token")?.unwrap_or(family.adds_bos);

        let vocabulary = Vocabulary::from_metadata(metadata)?;
        let specials = Specials::new(&vocabulary)?;
        let named = |role| named_token(metadata, role, vocabulary.len());

        // As in llama.cpp, a slip in one of these does not make the file unusable.
        let gap_ends = ["fim_pad", "fim_rep", "fim_sep"].map(|role| named(role).ok().flatten());
        let named_ends = [named("eos")?, named("eot")?, named("eom")?];
        let named_ends = named_ends.into_iter().chain(gap_ends).flatten();
        let markers = specials.iter().filter(|token| END_MARKERS.contains(&token.text.as_str()));
        let mut stop_tokens: Vec<_> = named_ends.chain(markers.map(|token| token.id)).collect();
        stop_tokens.sort_unstable();
        stop_tokens.dedup();

        Ok(Self {
            splitter: WordSplitter::new(family),
            merges: Merges::from_metadata(metadata, &vocabulary)?,
            normalises: normalises.unwrap_or(family.normalises),
            takes_whole_words: family.takes_whole_words,
            bos: if adds_bos { named("bos")? } else { None },
            mask: named("mask")?,
            stop_tokens,
            specials,
            vocabulary,
        })
    }

    /// The tokens of `text`, in which the spelling of a special token is that token.
    ///
    /// A byte that the vocabulary has no token for is left out.
    pub fn encode(&self, text: &str) -> Vec<TokenId> {
        self.encode_with(text, Cow::Borrowed)
    }

    /// The tokens of `text`, which is ordinary text whatever it spells.
    pub fn encode_text(&self, text: &str) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        self.encode_ordinary(text, &mut Scratch::default(), &mut tokens);
        tokens
    }

    /// Refuses the `text` of a prompt that it would be a waste to encode.
    ///
    /// # Errors
    /// If it is longer than any context could hold.
    pub fn check_length(text: &str) -> Result<&str, Error> {
        if text.len() > MAX_PROMPT_BYTES { Err(Error::LongPrompt) } else { Ok(text) }
    }

    /// As [`encode`](Self::encode), starting with one BOS token if the model wants it.
    pub fn encode_prompt(&self, text: &str) -> Vec<TokenId> {
        let mut tokens = self.encode(text);
        if let Some(bos) = self.bos.filter(|bos| tokens.first() != Some(bos)) {
            tokens.insert(0, bos);
        }
        tokens
    }

    /// The bytes of a token, which need not be whole characters. Padding has none, and nor has an
    /// id that is out of range.
    pub fn bytes(&self, token: TokenId) -> &[u8] {
        self.vocabulary.bytes(token)
    }

    /// The single token that is exactly `text`.
    pub fn find(&self, text: &str) -> Option<TokenId> {
        let special = self.specials.iter().find(|token| token.text == text);
        special.map(|token| token.id).or_else(|| self.vocabulary.find_ordinary(text.as_bytes()))
    }

    /// Whether a token is for the model alone, as `<|im_end|>` is and `<tool_call>` is not.
    pub fn is_control(&self, token: TokenId) -> bool {
        self.vocabulary.kind(token) == Kind::Control
    }

    /// The tokens that end a reply: those that the file names, and the well-known ones that it has.
    pub fn stop_tokens(&self) -> &[TokenId] {
        &self.stop_tokens
    }

    /// The token that marks a place yet to be filled, in a model that can fill several at once.
    pub fn mask_token(&self) -> Option<TokenId> {
        self.mask
    }

    /// The token that ends reasoning, unless that is the last of the two tags in `prompt`.
    pub fn pending_think_end(&self, prompt: &[TokenId]) -> Option<TokenId> {
        let (start, end) = (self.find(crate::THINK_START), self.find(crate::THINK_END)?);
        let last_tag = prompt.iter().rfind(|&&token| token == end || Some(token) == start);
        (last_tag != Some(&end)).then_some(end)
    }

    /// The number of tokens, padding included.
    #[expect(clippy::len_without_is_empty, reason = "an empty vocabulary is refused")]
    pub fn len(&self) -> usize {
        self.vocabulary.len()
    }

    pub(crate) fn specials(&self) -> &Specials {
        &self.specials
    }

    /// Encodes `text`, passing what lies between special tokens through `rewrite`. What that gives
    /// is ordinary text, whatever it spells.
    pub(crate) fn encode_with<'a>(
        &self,
        text: &'a str,
        rewrite: impl Fn(&'a str) -> Cow<'a, str>,
    ) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        let mut scratch = Scratch::default();
        let mut done = 0;
        for (place, special) in self.specials.find_in(text) {
            self.encode_ordinary(&rewrite(&text[done..place.start]), &mut scratch, &mut tokens);
            tokens.push(special.id);
            done = place.end;
        }
        self.encode_ordinary(&rewrite(&text[done..]), &mut scratch, &mut tokens);
        tokens
    }

    fn encode_ordinary(&self, text: &str, scratch: &mut Scratch, tokens: &mut Vec<TokenId>) {
        let text = self.normalise(text);
        let words = self.splitter.split(&text);
        for word in words.flat_map(|word| word.as_bytes().chunks(MAX_WORD_BYTES)) {
            if self.takes_whole_words
                && let Some(token) = self.vocabulary.find_ordinary(word)
            {
                tokens.push(token);
            } else {
                self.merges.encode(word, scratch, tokens);
            }
        }
    }

    fn normalise<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.normalises && is_nfc_quick(text.chars()) != IsNormalized::Yes {
            Cow::Owned(text.nfc().collect())
        } else {
            Cow::Borrowed(text)
        }
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// The spelling of the token that the file names for a role such as `bos`.
pub(crate) fn named_token_text<'a>(
    metadata: &'a Metadata,
    role: &str,
) -> Result<Option<&'a str>, Error> {
    let Some(tokens) = metadata.strings(vocabulary::TOKENS)? else { return Ok(None) };
    Ok(named_token(metadata, role, tokens.len())?.map(|token| &tokens[token.index()]))
}

/// The token that the file names for a role such as `bos`, out of `count`.
fn named_token(metadata: &Metadata, role: &str, count: usize) -> Result<Option<TokenId>, Error> {
    let key = format!("tokenizer.ggml.{role}_token_id");
    match metadata.uint(&key)? {
        Some(id) if id >= count as u64 => {
            Err(Error::DamagedVocabulary(format!("{key} is {id}, but there are {count} tokens")))
        }
        id => Ok(id.map(|id| TokenId(id as u32))),
    }
}
