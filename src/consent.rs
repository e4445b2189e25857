//! Questions of yes or no, on the terminal.

use std::io::{self, IsTerminal, Write};

/// Whether a person would see a question, and could answer it.
pub fn can_be_asked() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Enter alone means yes, and the end of the input no.
pub fn is_given(question: &str) -> io::Result<bool> {
    loop {
        write!(io::stderr(), "{question} [Y/n] ")?;
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            writeln!(io::stderr())?;
            return Ok(false);
        }
        match line.trim().to_lowercase().as_str() {
            "" | "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}
