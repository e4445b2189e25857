//! Where things are in the checkout, and running programs in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};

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

/// Runs `command` to a good end, and gives what it printed, unless that is sent elsewhere.
pub fn output(command: &mut Command) -> Result<String> {
    let end = command.stderr(Stdio::inherit()).output();
    let end = end.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(end.status.success(), "{command:?} ended with {}", end.status);
    Ok(String::from_utf8_lossy(&end.stdout).into_owned())
}

/// The same where that is not this task's result, and so goes to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(io::stderr())).map(drop)
}

/// Builds the stand-in CUDA driver as the tests do, and gives its folder.
pub fn cuda_sim() -> Result<String> {
    let manifest = root().join("tests/cuda-sim/Cargo.toml");
    Ok(output(cargo().args(["run", "--quiet", "--manifest-path"]).arg(manifest))?.trim_end().into())
}
