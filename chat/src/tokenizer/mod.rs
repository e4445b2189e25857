//! Byte-level BPE or SentencePiece's, from a file's vocabulary.
//!
//! Special tokens are cut out of a text first. What lies between them is normalised, and then merged
//! into tokens: from the bytes of each word, or by SentencePiece from the characters of the whole.

mod alphabet;
mod merges;
mod pieces;
mod special;
mod turns;
mod vocabulary;
mod words;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use lodger_gguf::{Metadata, TokenId};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use self::alphabet::{Alphabet, SPACE};
use self::merges::{Merges, Scratch};
use self::pieces::Pieces;
pub(crate) use self::special::{Special, Specials};
use self::vocabulary::{END_MARKERS, Kind, Vocabulary};
use self::words::{Family, WordSplitter};
use crate::Error;

/// Sixteen bytes for each token of the longest context, where text has about four.
pub(crate) const MAX_PROMPT_BYTES: usize = 4 << 20;
/// Merging takes some fifty times a word's size, so a longer one is cut.
const MAX_WORD_BYTES: usize = 64 << 10;

const MODEL: &str = "tokenizer.ggml.model";
/// The values of that key.
const BYTE_LEVEL: &str = "gpt2";
const SENTENCE_PIECE: &str = "llama";
const PRE: &str = "tokenizer.ggml.pre";

/// A model's way of turning text into tokens, and tokens into bytes.
pub struct Tokenizer {
    vocabulary: Vocabulary,
    specials: Specials,
    encoder: Encoder,
    normalises: bool,
    /// Whether a space is put before a text, so that its first word is a word like any other.
    prefixes_space: bool,
    /// The token that starts a prompt, if the model wants one.
    bos: Option<TokenId>,
    mask: Option<TokenId>,
    stop_tokens: Vec<TokenId>,
}

enum Encoder {
    Words { splitter: WordSplitter, merges: Box<Merges>, takes_whole_words: bool },
    Pieces(Box<Pieces>),
}

impl Tokenizer {
    /// Builds the tokenizer that a file describes.
    ///
    /// # Errors
    /// If its kind or its pre-tokenizer is unknown, or its vocabulary is damaged.
    pub fn from_metadata(metadata: &Metadata) -> Result<Self, Error> {
        let (alphabet, family) = match metadata.string(MODEL)?.ok_or(Error::MissingKey(MODEL))? {
            BYTE_LEVEL => {
                let pre = metadata.string(PRE)?.ok_or(Error::MissingKey(PRE))?;
                (Alphabet::Bytes, Some(Family::named(pre)?))
            }
            SENTENCE_PIECE => (Alphabet::Text, None),
            other => return Err(Error::UnsupportedTokenizer(other.to_owned())),
        };
        let flag = |name| metadata.bool(&format!("tokenizer.ggml.{name}"));
        let adds_bos = flag("add_bos_token")?.unwrap_or(family.is_none_or(|it| it.adds_bos));

        let vocabulary = Vocabulary::from_metadata(metadata, alphabet)?;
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

        let encoder = match family {
            Some(family) => Encoder::Words {
                splitter: WordSplitter::new(family),
                merges: Merges::from_metadata(metadata, &vocabulary)?.into(),
                takes_whole_words: family.takes_whole_words,
            },
            None => Encoder::Pieces(Pieces::from_metadata(metadata, &vocabulary)?.into()),
        };
        Ok(Self {
            encoder,
            normalises: flag("normalizer.nfc")?.unwrap_or(family.is_some_and(|it| it.normalises)),
            prefixes_space: family.is_none() && flag("add_space_prefix")?.unwrap_or(true),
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

    /// The same, but what spells a control token is text.
    pub fn encode_without_control(&self, text: &str) -> Vec<TokenId> {
        let added = self.specials.find_in(text).filter(|(_, special)| !special.is_control);
        self.encode_around(text, added, Cow::Borrowed)
    }

    /// The tokens of `text`, which is ordinary text whatever it spells, and gets no space before it.
    pub fn encode_text(&self, text: &str) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        self.encode_ordinary(text, &mut Scratch::default(), &mut tokens);
        tokens
    }

    /// Adds the start of a reply to its `prompt`, as the model would have written that `text`.
    pub fn begin_reply(&self, prompt: &mut Vec<TokenId>, text: &str) {
        let last = prompt.last().and_then(|&token| self.bytes(token).last());
        match last.is_some_and(u8::is_ascii_whitespace) {
            true => self.encode_ordinary(text, &mut Scratch::default(), prompt),
            false => self.encode_fresh(text, &mut Scratch::default(), prompt),
        }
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
        self.with_bos(self.encode(text))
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

    pub(crate) fn prefixes_space(&self) -> bool {
        self.prefixes_space
    }

    /// `tokens`, starting with one BOS token if the model wants it.
    pub fn with_bos(&self, mut tokens: Vec<TokenId>) -> Vec<TokenId> {
        if let Some(bos) = self.bos.filter(|bos| tokens.first() != Some(bos)) {
            tokens.insert(0, bos);
        }
        tokens
    }

    /// Encodes `text`, passing what lies between special tokens through `rewrite`. What that gives
    /// is ordinary text, whatever it spells.
    pub(crate) fn encode_with<'a>(
        &self,
        text: &'a str,
        rewrite: impl Fn(&'a str) -> Cow<'a, str>,
    ) -> Vec<TokenId> {
        self.encode_around(text, self.specials.find_in(text), rewrite)
    }

    fn encode_around<'a, 's>(
        &self,
        text: &'a str,
        specials: impl Iterator<Item = (Range<usize>, &'s Special)>,
        rewrite: impl Fn(&'a str) -> Cow<'a, str>,
    ) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        let mut scratch = Scratch::default();
        let mut done = 0;
        for (place, special) in specials {
            self.encode_fresh(&rewrite(&text[done..place.start]), &mut scratch, &mut tokens);
            tokens.push(special.id);
            done = place.end;
        }
        self.encode_fresh(&rewrite(&text[done..]), &mut scratch, &mut tokens);
        tokens
    }

    /// Encodes a text that is the first, or follows a special token. As in llama.cpp, both get
    /// SentencePiece's space.
    fn encode_fresh(&self, text: &str, scratch: &mut Scratch, tokens: &mut Vec<TokenId>) {
        match self.prefixes_space && !text.is_empty() {
            true => self.encode_ordinary(&format!(" {text}"), scratch, tokens),
            false => self.encode_ordinary(text, scratch, tokens),
        }
    }

    fn encode_ordinary(&self, text: &str, scratch: &mut Scratch, tokens: &mut Vec<TokenId>) {
        let text = self.normalise(text);
        match &self.encoder {
            Encoder::Words { splitter, merges, takes_whole_words } => {
                let words = splitter.split(&text);
                for word in words.flat_map(|word| word.as_bytes().chunks(MAX_WORD_BYTES)) {
                    if *takes_whole_words && let Some(token) = self.vocabulary.find_ordinary(word) {
                        tokens.push(token);
                    } else {
                        merges.encode(word, scratch, tokens);
                    }
                }
            }
            Encoder::Pieces(encoder) => {
                for part in pieces::parts(&text.replace(SPACE, " "), MAX_WORD_BYTES) {
                    encoder.encode(part, &self.vocabulary, tokens);
                }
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

/// Whether the file has a token with this `spelling`.
pub fn has_token(metadata: &Metadata, spelling: &str) -> Result<bool, Error> {
    let tokens = metadata.strings(vocabulary::TOKENS)?;
    Ok(tokens.is_some_and(|tokens| tokens.iter().any(|token| token == spelling)))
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
    let usual = match (role, metadata.string(MODEL)?) {
        ("bos", Some(SENTENCE_PIECE)) => Some(1),
        ("eos", Some(SENTENCE_PIECE)) => Some(2),
        _ => None,
    };
    match metadata.uint(&key)?.or(usual) {
        Some(id) if id >= count as u64 => {
            Err(Error::DamagedVocabulary(format!("{key} is {id}, but there are {count} tokens")))
        }
        id => Ok(id.map(|id| TokenId(id as u32))),
    }
}
