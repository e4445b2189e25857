//! `lodger man`: the help, as man pages.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Outcome;

/// The arguments of `lodger man`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to write them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

/// Writes a page for `command`, and one for each of its subcommands.
pub fn run(Args { folder }: &Args, command: clap::Command) -> Result<Outcome> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write into {}; name another folder", folder.display()))?;
    Ok(Outcome::Yes)
}
