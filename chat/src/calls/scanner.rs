//! Dividing the text of a reply into calls and the rest.

use std::mem;

use super::parser::{Outcome, Parser};
use super::tag::{self, Match};
use super::tool::Tool;
use crate::{CALL_START, Part, Piece, THINK_END};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Unstarted,
    Reasoning,
    /// A call has ended the reasoning, and the model may yet write the tag that should have.
    AnswerOwingTag,
    Answer,
}

/// Holds back whatever may be a call, or the whitespace before one, until that is known.
#[derive(Debug, Default)]
pub struct Scanner {
    tools: Vec<Tool>,
    stage: Stage,
    text: String,
    /// How much of `text` has been dealt with. The other places count from here.
    done: usize,
    /// How much whitespace is known to come next.
    blank: usize,
    /// Whether that whitespace follows a tag, and so frames it.
    after_tag: bool,
    parser: Option<Parser>,
    /// The place of a `</think>` that ends the reasoning unless the call around it is completed.
    think_end: Option<usize>,
    parts: Vec<Part>,
}

impl Scanner {
    pub fn new(tools: Vec<Tool>) -> Self {
        Self { tools, ..Self::default() }
    }

    pub fn is_reasoning(&self) -> bool {
        self.stage == Stage::Reasoning
    }

    pub fn is_in_call(&self) -> bool {
        self.parser.is_some()
    }

    /// Takes more text. Only the kind of the first piece matters.
    pub fn push(&mut self, piece: Option<Piece>) {
        self.append(piece);
        self.scan(false);
    }

    /// Takes text that ends in `</think>`, in the middle of what may be a call. What was
    /// `held_back` before it comes along, since that alone could show that there is no call.
    pub fn push_doubtful_think_end(&mut self, held_back: Option<Piece>, piece: Option<Piece>) {
        self.append(held_back);
        self.append(piece);
        let place = self.text[self.done..].strip_suffix(THINK_END).map(str::len);
        self.think_end = self.think_end.or(place);
        self.scan(false);
    }

    /// Marks the place of a `</think>` that has been left out of the text.
    pub fn end_reasoning(&mut self) {
        self.scan(true);
        self.stage = Stage::Answer;
    }

    pub fn finish(&mut self) {
        self.scan(true);
    }

    /// What has become certain since the last time.
    pub fn take_parts(&mut self) -> Vec<Part> {
        mem::take(&mut self.parts)
    }

    fn append(&mut self, piece: Option<Piece>) {
        let (text, stage) = match piece {
            Some(Piece::Reasoning(text)) => (text, Stage::Reasoning),
            Some(Piece::Answer(text)) => (text, Stage::Answer),
            None => return,
        };
        if self.stage == Stage::Unstarted {
            self.stage = stage;
        }
        self.text += &text;
    }

    fn scan(&mut self, at_end: bool) {
        while if self.is_in_call() { self.read_call(at_end) } else { self.read_text(at_end) } {}
        self.text.drain(..mem::take(&mut self.done));
    }

    /// Takes one step outside a call, if there is text enough.
    fn read_text(&mut self, at_end: bool) -> bool {
        self.blank += tag::blank_len(&self.text[self.done + self.blank..]);
        if self.after_tag {
            self.done += mem::take(&mut self.blank);
        }
        let next = self.done + self.blank;
        let rest = &self.text[next..];
        let owes_tag = self.stage == Stage::AnswerOwingTag;
        let stray_tag = if owes_tag { tag::plain(rest, THINK_END) } else { Match::No };
        match (tag::plain(rest, CALL_START), stray_tag) {
            (Match::Whole(len), _) => self.parser = Some(Parser::new(self.blank + len)),
            (_, Match::Whole(len)) => {
                self.text.replace_range(next..next + len, "");
                self.stage = Stage::Answer;
            }
            (Match::Partial, _) | (_, Match::Partial) if !at_end => return false,
            _ if rest.is_empty() => {
                self.say(self.blank);
                return false;
            }
            _ => {
                let next_tag = rest.bytes().skip(1).position(|byte| byte == b'<');
                let words = next_tag.map_or(rest, |len| &rest[..=len]).trim_ascii_end();
                self.say(self.blank + words.len());
            }
        }
        true
    }

    /// Deals with the call that has begun, if there is text enough.
    fn read_call(&mut self, at_end: bool) -> bool {
        let Some(parser) = &mut self.parser else { return false };
        let text = &self.text[self.done..];
        let Some(outcome) = parser.advance(text, &self.tools, at_end) else { return false };
        let len = parser.cursor();
        self.parser = None;
        match (outcome, self.think_end.take()) {
            (Outcome::Call(call), _) => {
                self.parts.push(Part::Call(call));
                self.pass_tag(self.done + len);
                if self.is_reasoning() {
                    self.stage = Stage::AnswerOwingTag;
                }
            }
            (Outcome::Text, None) => self.say(text[..len].trim_ascii_end().len()),
            (Outcome::Text, Some(place)) => {
                let answer_start = self.done + place + THINK_END.len();
                self.say(text[..place].trim_end_matches('\n').len());
                self.pass_tag(answer_start);
                self.stage = Stage::Answer;
            }
        }
        true
    }

    fn pass_tag(&mut self, end: usize) {
        (self.done, self.blank, self.after_tag) = (end, 0, true);
    }

    /// Gives out the next `len` bytes as text.
    fn say(&mut self, len: usize) {
        let text = &self.text[self.done..][..len];
        match (self.parts.last_mut(), self.stage == Stage::Reasoning) {
            _ if text.is_empty() => return,
            (Some(Part::Reasoning(last)), true) | (Some(Part::Answer(last)), false) => {
                *last += text
            }
            (_, true) => self.parts.push(Part::Reasoning(text.to_owned())),
            (_, false) => self.parts.push(Part::Answer(text.to_owned())),
        }
        (self.done, self.blank, self.after_tag) = (self.done + len, 0, false);
    }
}
