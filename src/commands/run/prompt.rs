//! The one message that a pipe, `-f` and TEXT make together.

use std::io::{self, BufRead, IsTerminal};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use lodger_files::text_file;

use crate::output;

/// Scripts and CI jobs hand down pipes that nobody will ever write to or close.
const PATIENCE: Duration = Duration::from_secs(5);

/// What is piped in, the `file` and then the `prompt`. With neither option there is no such message.
pub fn gather(prompt: Option<&str>, file: Option<&Path>) -> Result<Option<String>> {
    if prompt.is_none() && file.is_none() {
        return Ok(None);
    }
    let from_file = file.map(read).transpose()?;
    let has_piped_text = !file.is_some_and(text_file::is_stdin) && stdin_speaks();
    let piped = has_piped_text.then(|| read(Path::new("-"))).transpose()?;
    ensure!(from_file.as_deref() != Some(""), "what -f names is empty; write the prompt in it");
    let parts = [piped.as_deref(), from_file.as_deref(), prompt].into_iter().flatten();
    Ok(Some(Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")))
}

/// An editor ends the last line, which the writer of a prompt does not mean.
fn read(path: &Path) -> Result<String> {
    let text = text_file::read_input(path)?;
    Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
}

/// Whether stdin is a pipe or a file with something to read. It is left in stdin's buffer.
fn stdin_speaks() -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        sender.send(io::stdin().lock().fill_buf().is_ok_and(|it| !it.is_empty()))
    });
    receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        output::warn([format!(
            "going on without stdin, which has been silent for {} s; \
             -f - waits for it, and </dev/null does not",
            PATIENCE.as_secs()
        )]);
        false
    })
}
