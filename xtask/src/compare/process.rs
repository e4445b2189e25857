//! Runs a program that reports in JSON, and watches it from outside.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lodger_gguf::Bytes;
use wait4::Wait4;

/// How much of a failed program's stderr is shown.
const LAST_LINES: usize = 5;

/// A run that succeeded.
pub struct Finished {
    /// The command, for messages.
    pub command: String,
    pub stdout: String,
    /// From its start to the opening brace of its first result, which spares it its own teardown.
    pub until_result: Duration,
    /// Its peak resident set, mapped files included.
    pub peak: Bytes,
}

pub fn run(command: &mut Command) -> Result<Finished> {
    let program = command.get_program().to_string_lossy().into_owned();
    let words = command.get_args().map(|word| format!(" {:.200}", word.to_string_lossy()));
    let typed = format!("{program}{}", words.collect::<String>());

    let mut complaints = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.try_clone()?);
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {program}"))?;
    let mut output = BufReader::new(child.stdout.take().context("the program has no stdout")?);
    let mut stdout = Vec::new();
    output.read_until(b'{', &mut stdout)?;
    let until_result = start.elapsed();
    output.read_to_end(&mut stdout)?;
    let end = child.wait4()?;

    let reason = last_lines(&mut complaints)?;
    ensure!(end.status.success(), "`{typed}` ended with {}{reason}", end.status);
    let stdout = String::from_utf8_lossy(&stdout).into_owned();
    Ok(Finished { command: typed, stdout, until_result, peak: Bytes(end.rusage.maxrss) })
}

/// Each on a new line, and indented.
fn last_lines(log: &mut (impl Read + Seek)) -> io::Result<String> {
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().map(|line| format!("\n  {line}")).collect();
    Ok(lines[lines.len().saturating_sub(LAST_LINES)..].concat())
}
