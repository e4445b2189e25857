//! Where things are in the checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use lodger_presets::{Library, Named, Preset};

/// The folder that holds the workspace's manifest.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The folder that cargo builds into.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Cargo, without the variables that describe this package: build scripts watch them, and would rerun.
pub fn cargo() -> Command {
    like_cargo(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// The same for a `program` that stands in for cargo.
pub fn like_cargo(program: impl AsRef<OsStr>) -> Command {
    let mut cargo = Command::new(program);
    for (name, _) in env::vars_os() {
        let starts = |prefix| name.to_string_lossy().starts_with(prefix);
        if starts("CARGO_PKG_") || starts("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs `command` to a good end. What it prints is not this task's result, so that goes to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(io::stderr()).status();
    let status = status.with_context(|| format!("starting {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// The built-in presets, and those in this folder of `xtask/data`.
pub fn library(folder: &str) -> Result<Library> {
    let mut library = Library::default();
    let entries = fs::read_dir(root().join("xtask/data").join(folder))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        library.add(&fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;
    }
    Ok(library)
}

/// The preset of this full name.
pub fn preset<'a>(library: &'a Library, name: &str) -> Result<Preset<'a>> {
    match library.find(name)? {
        Some(Named::Preset(preset)) => Ok(preset),
        _ => anyhow::bail!("{name} is not a preset"),
    }
}
