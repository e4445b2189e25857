//! One call, from just after its `<tool_call>`.
//!
//! Values are not escaped, so `</parameter>` ends one only if the next parameter follows, or both
//! of the tags that end the call. The parser resumes where it left off, and never goes back.

use serde_json::Map;

use super::json::{self, Nesting};
use super::tag::{self, FUNCTION, FUNCTION_END, Match, PARAMETER, PARAMETER_END};
use super::tool::Tool;
use crate::{CALL_END, ToolCall};

/// What the text has turned out to be.
pub enum Outcome {
    Call(ToolCall),
    /// No call, as far as it has been read.
    Text,
}

#[derive(Clone, Copy, Debug)]
enum Expecting {
    Function,
    ParameterOrEnd,
    Value,
    CallEnd,
    Json { start: usize, nesting: Nesting },
}

/// A parameter whose value may go on.
#[derive(Debug)]
struct Open {
    key: String,
    start: usize,
    /// The place of the latest `</parameter>`.
    end: usize,
}

#[derive(Debug)]
pub struct Parser {
    expecting: Expecting,
    cursor: usize,
    call: ToolCall,
    open: Option<Open>,
}

impl Parser {
    /// A parser that starts at `cursor` in the text that it will be given.
    pub fn new(cursor: usize) -> Self {
        let call = ToolCall { id: None, name: String::new(), arguments: Map::new() };
        Self { expecting: Expecting::Function, cursor, call, open: None }
    }

    /// How much of the text has been read.
    pub fn cursor(&self) -> usize {
        self.cursor
    }

    /// Reads on in `text`, which only grows from one time to the next. `None` asks for more.
    pub fn advance(&mut self, text: &str, tools: &[Tool], at_end: bool) -> Option<Outcome> {
        loop {
            let step = match self.expecting {
                Expecting::Function => self.function(text),
                Expecting::ParameterOrEnd => self.parameter_or_end(text, tools),
                Expecting::Value => self.value(text),
                Expecting::Json { start, nesting } => self.json(text, start, nesting),
                Expecting::CallEnd => match tag::plain(self.skip_blank(text), CALL_END) {
                    Match::Whole(len) => return Some(self.complete(len, text, tools)),
                    Match::Partial if at_end => {
                        return Some(self.complete(text.len() - self.cursor, text, tools));
                    }
                    other => other,
                },
            };
            match step {
                Match::Whole(len) => self.cursor += len,
                Match::Partial => return at_end.then_some(Outcome::Text),
                Match::No if self.open.is_some() => self.expecting = Expecting::Value,
                Match::No => return Some(Outcome::Text),
            }
        }
    }

    fn skip_blank<'a>(&mut self, text: &'a str) -> &'a str {
        self.cursor += tag::blank_len(&text[self.cursor..]);
        &text[self.cursor..]
    }

    fn function(&mut self, text: &str) -> Match {
        let rest = self.skip_blank(text);
        if rest.starts_with('{') {
            self.expecting = Expecting::Json { start: self.cursor, nesting: Nesting::default() };
            return Match::Whole(0);
        }
        let found = tag::named(rest, FUNCTION);
        if let Match::Whole(len) = found {
            self.call.name = rest[FUNCTION.len()..len - 1].to_owned();
            self.expecting = Expecting::ParameterOrEnd;
        }
        found
    }

    fn parameter_or_end(&mut self, text: &str, tools: &[Tool]) -> Match {
        let rest = self.skip_blank(text);
        match (tag::named(rest, PARAMETER), tag::plain(rest, FUNCTION_END)) {
            (Match::Whole(len), _) => {
                self.close_parameter(text, tools);
                let (key, start) = (rest[PARAMETER.len()..len - 1].to_owned(), self.cursor + len);
                self.open = Some(Open { key, start, end: start });
                self.expecting = Expecting::Value;
                Match::Whole(len)
            }
            (_, Match::Whole(len)) => {
                self.expecting = Expecting::CallEnd;
                Match::Whole(len)
            }
            (Match::No, Match::No) => Match::No,
            _ => Match::Partial,
        }
    }

    fn value(&mut self, text: &str) -> Match {
        let rest = &text[self.cursor..];
        self.cursor += rest.find('<').unwrap_or(rest.len());
        let found = tag::plain(&text[self.cursor..], PARAMETER_END);
        if let (Match::Whole(_), Some(open)) = (found, &mut self.open) {
            open.end = self.cursor;
            self.expecting = Expecting::ParameterOrEnd;
        }
        if found == Match::No { Match::Whole(1) } else { found }
    }

    fn json(&mut self, text: &str, start: usize, mut nesting: Nesting) -> Match {
        for byte in text[self.cursor..].bytes() {
            if !nesting.take(byte) {
                return Match::No;
            }
            self.cursor += 1;
            if nesting.is_closed() {
                let Some(call) = json::call(&text[start..self.cursor]) else { return Match::No };
                self.call = call;
                self.expecting = Expecting::CallEnd;
                return Match::Whole(0);
            }
        }
        self.expecting = Expecting::Json { start, nesting };
        Match::Partial
    }

    fn close_parameter(&mut self, text: &str, tools: &[Tool]) {
        let Some(Open { key, start, end }) = self.open.take() else { return };
        let framed = &text[start..end];
        let written = framed.strip_prefix('\n').unwrap_or(framed);
        let written = written.strip_suffix('\n').unwrap_or(written);
        let tool = tools.iter().find(|tool| tool.name == self.call.name);
        let shape = tool.map(|tool| tool.shape_of(&key)).unwrap_or_default();
        self.call.arguments.insert(key, shape.read(written));
    }

    fn complete(&mut self, last_tag_len: usize, text: &str, tools: &[Tool]) -> Outcome {
        self.cursor += last_tag_len;
        self.close_parameter(text, tools);
        Outcome::Call(self.call.clone())
    }
}
