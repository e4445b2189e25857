//! Results go to stdout, and warnings to stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lodger::{printable, printable_json};
use serde::Serialize;

static HAS_PRINTED_JSON: AtomicBool = AtomicBool::new(false);

/// Prints `text` and a newline. Unlike `println!`, it reports a closed pipe.
pub fn print(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Prints a path or a command: unchanged for a program, and harmless for a terminal.
pub fn print_for_reuse(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() { print(printable(text)) } else { print(text) }
}

/// Prints `value` as indented JSON.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print_json_text(&serde_json::to_string_pretty(value)?)
}

/// Prints `json` as it is laid out.
pub fn print_json_text(json: &str) -> io::Result<()> {
    HAS_PRINTED_JSON.store(true, Relaxed);
    print(printable_json(json))
}

pub fn has_printed_json() -> bool {
    HAS_PRINTED_JSON.load(Relaxed)
}

/// Lets a closed pipe pass, for a command whose exit code is its answer.
pub fn even_if_unread(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

/// Tells the user what may go wrong.
pub fn warn(warnings: impl IntoIterator<Item: std::fmt::Display>) {
    warnings.into_iter().for_each(|warning| note(format!("warning: {warning}")));
}

/// Tells the user something that is not part of the result.
pub fn note(text: impl std::fmt::Display) {
    crate::log::write(printable(&text.to_string()));
}

/// Writes `text` to stderr, faint on a terminal, with no newline of its own.
pub fn aside(text: &str) {
    let _ = write!(io::stderr(), "{}", console::style(printable(text)).dim().for_stderr());
}
