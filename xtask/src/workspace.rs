//! Where things are in the checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use lodger_gguf::{Bytes, Metadata, TensorInfo, Writer};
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

/// Writes a model's header, and a hole where its weights would be.
pub fn write_hollow(path: &Path, metadata: &Metadata, tensors: &[TensorInfo]) -> Result<()> {
    let (mut file, padding) = (fs::File::create(path)?, Bytes::mib(1));
    Writer::new(&mut file, metadata, tensors)?;
    let weights: Bytes = tensors.iter().map(TensorInfo::bytes).sum();
    Ok(file.set_len(file.metadata()?.len() + (weights + padding).0)?)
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
