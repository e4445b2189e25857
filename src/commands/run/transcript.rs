//! A reply's text, shown as it arrives: the answer on stdout, and the reasoning on stderr.

use std::io::{self, IsTerminal, Write};

use lodger::printable;
use lodger_chat::Piece;

use crate::output;

pub struct Transcript {
    shown: bool,
    reasoning: String,
    answer: String,
    failure: Option<io::Error>,
}

impl Transcript {
    /// Unless it is `shown`, the text is only collected.
    pub fn new(shown: bool) -> Self {
        Self { shown, reasoning: String::new(), answer: String::new(), failure: None }
    }

    /// Returns whether anyone is still reading.
    pub fn add(&mut self, piece: Option<Piece>) -> bool {
        match piece {
            Some(Piece::Reasoning(text)) => {
                if self.shown {
                    output::aside(&text);
                }
                self.reasoning.push_str(&text);
            }
            Some(Piece::Answer(text)) => {
                self.show(&text);
                self.answer.push_str(&text);
            }
            None => {}
        }
        self.failure.is_none()
    }

    /// Ends the last line, and returns the reasoning and the answer.
    pub fn finish(mut self) -> io::Result<(String, String)> {
        if !self.answer.ends_with('\n') {
            self.show("\n");
        }
        self.failure.map_or(Ok((self.reasoning, self.answer)), Err)
    }

    fn show(&mut self, answer: &str) {
        if !self.shown || self.failure.is_some() {
            return;
        }
        if self.answer.is_empty() && !self.reasoning.is_empty() {
            output::aside("\n\n");
        }
        let mut stdout = io::stdout();
        // A carriage return could overwrite a terminal's line, but a file's line ends need it.
        let line_end = if stdout.is_terminal() { "" } else { "\r" };
        let text = Vec::from_iter(answer.split('\r').map(printable)).join(line_end);
        self.failure = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).err();
    }
}
