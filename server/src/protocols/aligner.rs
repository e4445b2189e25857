//! Lining a reply's logprobs up with its text.
//!
//! The text is the tokens' bytes with gaps, where tags, the whitespace around them, calls and a stop
//! sequence were. It also lags behind them, while any of that is in doubt.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use lodger_chat::{Part, Tokenizer};
use lodger_runtime::Logprobs;

use super::logprobs::{Choice, Entry};

/// A part of a reply, and the entries whose bytes make up its text.
pub type Scored = (Part, Vec<Entry>);

pub struct Aligner {
    tokenizer: Arc<Tokenizer>,
    /// Those of all tokens so far, and how many of them the text has passed.
    bytes: Vec<u8>,
    passed: usize,
    /// Where each tag starts and ends. The text has it whole or not at all.
    tags: BTreeMap<usize, usize>,
    waiting: VecDeque<Waiting>,
    /// Text that ends within a token. It is held back, so that no token is in two parts.
    held: Option<Part>,
    /// How many bytes had come when the last part was that of a call.
    call_end: Option<usize>,
}

struct Waiting {
    place: Range<usize>,
    logprobs: Logprobs,
    /// Those of its bytes that the held text has.
    shown: Vec<u8>,
}

impl Aligner {
    pub fn new(tokenizer: Arc<Tokenizer>) -> Self {
        let (bytes, passed, tags, waiting, held, call_end) = Default::default();
        Self { tokenizer, bytes, passed, tags, waiting, held, call_end }
    }

    /// The RAM of the tokens that wait for their text, as all those of a call do.
    pub fn bytes(&self) -> usize {
        let top = self.waiting.front().map_or(0, |it| size_of_val(&it.logprobs.top[..]));
        self.waiting.len() * (size_of::<Waiting>() + top)
    }

    /// Takes a token, ahead of its text.
    pub fn push(&mut self, logprobs: Logprobs) {
        let (token, start) = (logprobs.chosen.token, self.bytes.len());
        self.bytes.extend_from_slice(self.tokenizer.bytes(token));
        let place = start..self.bytes.len();
        if self.tokenizer.is_tag(token) && !place.is_empty() {
            self.tags.insert(start, place.end);
        }
        self.waiting.push_back(Waiting { place, logprobs, shown: Vec::new() });
    }

    /// Takes the next `part`, and gives those that are ready.
    pub fn add(&mut self, part: Part) -> Vec<Scored> {
        let is_other = |held: &Part| mem::discriminant(held) != mem::discriminant(&part);
        let mut ready = Vec::new();
        if self.held.as_ref().is_some_and(is_other) {
            ready.extend(self.release());
        }
        let (Part::Reasoning(text) | Part::Answer(text)) = &part else {
            self.call_end = Some(self.bytes.len());
            ready.push((part, Vec::new()));
            return ready;
        };
        self.pass(text);
        match &mut self.held {
            Some(Part::Reasoning(held) | Part::Answer(held)) => held.push_str(text),
            _ => self.held = Some(part),
        }
        if !self.waiting.iter().any(|it| it.place.start < self.passed && self.passed < it.place.end)
        {
            ready.extend(self.release());
        }
        ready
    }

    /// Gives what is held back, if need be with only a part of its last token.
    pub fn release(&mut self) -> Option<Scored> {
        let part = self.held.take()?;
        let entry = |Waiting { logprobs, shown, .. }: &mut Waiting| Entry {
            chosen: Choice::new(mem::take(shown), logprobs.chosen.logprob),
            top: logprobs.top.clone(),
            tokenizer: self.tokenizer.clone(),
        };
        let entries =
            self.waiting.iter_mut().filter(|it| !it.shown.is_empty()).map(entry).collect();
        self.waiting.retain(|it| it.place.end > self.passed);
        Some((part, entries))
    }

    /// Shares the bytes of `text` out among the tokens that they came from.
    fn pass(&mut self, text: &str) {
        if let Some(call_end) = self.call_end.take() {
            // The call may spell the same. The text starts earlier only if it is what ended the call.
            self.passed = self.last_start(text).map_or(self.passed, |start| start.min(call_end));
        }
        let (units, rest) = self.find(text);
        for at in units.into_iter().flatten() {
            let owner = self.waiting.partition_point(|it| it.place.end <= at);
            self.waiting[owner].shown.push(self.bytes[at]);
            self.passed = at + 1;
        }
        // Such as a character with a control token in its midst.
        self.waiting.back_mut().into_iter().for_each(|last| last.shown.extend(rest.bytes()));
    }

    /// The next units that spell `text`, and what they leave of it.
    fn find<'a>(&self, mut text: &'a str) -> (Vec<Range<usize>>, &'a str) {
        let spells_more = |unit: &Range<usize>| {
            let rest = text.strip_prefix(&*String::from_utf8_lossy(&self.bytes[unit.clone()]));
            rest.inspect(|rest| text = rest).is_some()
        };
        (self.units().filter(spells_more).collect(), text)
    }

    /// The last place from which the units spell `text`.
    fn last_start(&self, mut text: &str) -> Option<usize> {
        let completes = |unit: &Range<usize>| {
            let rest = text.strip_suffix(&*String::from_utf8_lossy(&self.bytes[unit.clone()]));
            text = rest.unwrap_or(text);
            text.is_empty()
        };
        Vec::from_iter(self.units()).into_iter().rfind(completes).map(|unit| unit.start)
    }

    /// The places of the tags and characters that the text has not passed.
    fn units(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = self.passed;
        std::iter::from_fn(move || {
            let end = match self.tags.get(&start) {
                Some(&end) => end,
                None => start + character_len(&self.bytes[start..])?,
            };
            Some(mem::replace(&mut start, end)..end)
        })
    }
}

/// The length of the first character, or of the bytes that one U+FFFD stands for.
fn character_len(bytes: &[u8]) -> Option<usize> {
    let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next()?;
    Some(chunk.valid().chars().next().map_or(chunk.invalid().len(), char::len_utf8))
}
