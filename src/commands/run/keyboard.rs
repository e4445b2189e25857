//! The lines of a chat, typed or piped in.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::line::{self, FENCE};
use crate::output;

pub struct Keyboard {
    editor: DefaultEditor,
    /// False for a pipe or a file.
    pub is_typed: bool,
}

impl Keyboard {
    pub fn new() -> Result<Self> {
        let is_typed = io::stdin().is_terminal();
        // The prompt and the typing belong on the terminal, even if answers go to a file.
        let behavior = if is_typed { Behavior::PreferTerm } else { Behavior::Stdio };
        let config = Config::builder().auto_add_history(true).behavior(behavior).build();
        Ok(Self { editor: DefaultEditor::with_config(config)?, is_typed })
    }

    /// The next line, or all of a fenced text. `None` at the end of the input.
    pub fn read(&mut self) -> Result<Option<String>> {
        let mut text = String::new();
        loop {
            let prompt = if text.is_empty() { "> " } else { ". " };
            match self.editor.readline(if self.is_typed { prompt } else { "" }) {
                Ok(line) if line::is_unfinished(&(text.clone() + &line)) => text += &(line + "\n"),
                Ok(line) => return Ok(Some(text + &line)),
                Err(ReadlineError::Interrupted) => {
                    text.clear();
                    output::aside("/bye or Ctrl-D leaves.\n");
                }
                Err(ReadlineError::Eof) => {
                    ensure!(
                        self.is_typed || text.is_empty(),
                        "the last message lacks its closing {FENCE}"
                    );
                    return Ok(None);
                }
                Err(error) => {
                    bail!("cannot read the next message ({error}); send lines of UTF-8 text")
                }
            }
        }
    }
}
