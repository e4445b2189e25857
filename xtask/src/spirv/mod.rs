//! `cargo xtask spirv`: the committed SPIR-V, made from the shaders' sources or checked against them.

mod generated;
mod precise;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;

use crate::committed::{Committed, Module, files_with_extension};
use crate::{tools, workspace};

/// The arguments of `cargo xtask spirv`.
#[derive(clap::Args)]
pub struct Options {
    /// Write nothing: fail unless the committed SPIR-V is current
    #[arg(long)]
    check: bool,
}

/// Compiles every shader, then writes or checks the result.
pub fn run(options: &Options) -> Result<()> {
    let (dir, scratch) = (workspace::root().join("runtime/src/vulkan"), tempfile::tempdir()?);
    let (programs, folder) = (tools::GLSLANG.install()?.join("bin"), dir.join("spirv"));
    for (name, text) in generated::headers() {
        fs::write(scratch.path().join(name), text)?;
    }
    let modules =
        files_with_extension(&dir.join("shaders"), "comp").into_par_iter().map(|source| {
            let name = Path::new(source.file_name().unwrap_or_default()).with_extension("spv");
            let bytes = compile(&programs, &source, &scratch.path().join(&name), scratch.path())?;
            Ok(Module { path: folder.join(name), bytes })
        });
    // Go on after a failure, so that one run shows the errors of every file.
    let modules = modules.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
    let committed = Committed { task: "spirv", folder, extension: "spv", modules };
    if options.check { committed.check() } else { committed.write() }
}

fn compile(programs: &Path, source: &Path, target: &Path, headers: &Path) -> Result<Vec<u8>> {
    const TARGET: [&str; 2] = ["--target-env", "vulkan1.3"];
    workspace::run(
        Command::new(programs.join("glslang"))
            .args(TARGET)
            .args(["--quiet", "-g0", "--glsl-version", "460"])
            .arg("-P#extension GL_GOOGLE_include_directive : require")
            .arg(format!("-I{}", headers.display()))
            .arg("-o")
            .args([target, source]),
    )?;
    let bytes = precise::mark_all(&fs::read(target)?);
    fs::write(target, &bytes)?;
    workspace::run(Command::new(programs.join("spirv-val")).args(TARGET).arg(target))?;
    Ok(bytes)
}
