//! `lodger completions`: a script for a shell's Tab key.

use std::io::{self, Write};

use anyhow::Result;
use clap_complete::Shell;

use super::Outcome;

/// The arguments of `lodger completions`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Prints the script for `command`.
pub fn run(args: &Args, mut command: clap::Command) -> Result<Outcome> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, env!("CARGO_BIN_NAME"), &mut script);
    io::stdout().write_all(&script)?;
    Ok(Outcome::Yes)
}
