//! How an error is told: as text on stderr and, under `--json`, as JSON on stdout too.

use std::io;

use anyhow::Error;
use serde_json::json;

use crate::output;

const USUAL_CODE: u8 = 2;

/// Tells of the `error` that ends the command, and gives the exit code.
pub fn fatal(error: &Error, as_json: bool) -> u8 {
    // The reader has all that it wanted.
    if is_closed_pipe(error) {
        return 0;
    }
    // A script that reads one result must not find two.
    in_passing(error, as_json && !output::has_printed_json());
    exit_code(error)
}

/// The same for a slip in the arguments, or a request for help.
pub fn in_arguments(error: &clap::Error, as_json: bool) -> ! {
    if as_json && error.use_stderr() {
        let text = error.to_string();
        print(text.strip_prefix("error: ").unwrap_or(&text).trim_end(), USUAL_CODE);
    }
    error.exit()
}

/// Tells of an `error` that the command survives.
pub fn in_passing(error: &Error, as_json: bool) {
    after_results(error, as_json);
    output::note(format!("{}{error:#}", if is_misfit(error) { "" } else { "error: " }));
}

/// Adds `error` to a series of JSON results.
pub fn after_results(error: &Error, as_json: bool) {
    if as_json {
        print(&format!("{error:#}"), exit_code(error));
    }
}

pub fn is_closed_pipe(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn print(message: &str, exit_code: u8) {
    // Stderr has it too.
    let _ = output::print_json(&json!({ "error": { "message": message, "exit_code": exit_code } }));
}

fn is_misfit(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(lodger::Error::DoesNotFit(_)))
}

fn exit_code(error: &Error) -> u8 {
    match error.downcast_ref() {
        Some(lodger::Error::DoesNotFit(_)) => 1,
        Some(lodger::Error::LlamaServer { exit_code: Some(code), .. }) => {
            u8::try_from(*code).ok().filter(|&code| code != 0).unwrap_or(USUAL_CODE)
        }
        _ => USUAL_CODE,
    }
}
