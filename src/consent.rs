//! Questions that take a yes or a no.

use std::io::{self, IsTerminal, Write};

/// Whether a person would see a question, and could answer it.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Enter alone gives the `usual` answer, and the end of the input means no.
pub fn ask(question: &str, usual: bool) -> bool {
    answer(question, usual).unwrap_or(false)
}

fn answer(question: &str, usual: bool) -> io::Result<bool> {
    loop {
        write!(io::stderr(), "{question} {} ", if usual { "[Y/n]" } else { "[y/N]" })?;
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            writeln!(io::stderr())?;
            return Ok(false);
        }
        match line.trim().to_lowercase().as_str() {
            "" => return Ok(usual),
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}
