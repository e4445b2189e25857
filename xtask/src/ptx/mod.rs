//! `cargo xtask ptx`: the committed PTX, made from the kernels' sources or checked against them.

mod generated;
mod nvrtc;
mod ptxas;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::committed::{Committed, Module, files_with_extension};
use crate::{tools, workspace};
use nvrtc::Nvrtc;

/// The arguments of `cargo xtask ptx`.
#[derive(clap::Args)]
pub struct Options {
    /// Write nothing: fail unless the committed PTX is current and assembles without spills
    #[arg(long)]
    check: bool,
}

/// Compiles every kernel, then writes or checks the result.
pub fn run(options: &Options) -> Result<()> {
    let dir = workspace::root().join("runtime/src/cuda");
    let folder = dir.join("ptx");
    let modules = compile_all(&dir.join("kernels"), &folder)?;
    let committed = Committed { task: "ptx", folder, extension: "ptx", modules };
    if !options.check {
        return committed.write();
    }
    committed.check()?;
    let paths: Vec<&Path> = committed.modules.iter().map(|module| module.path.as_path()).collect();
    ptxas::assemble_for_every_gpu(&paths)?;
    eprintln!("{} PTX modules are current and assemble without spills", paths.len());
    Ok(())
}

fn compile_all(kernel_dir: &Path, ptx_dir: &Path) -> Result<Vec<Module>> {
    let sources = files_with_extension(kernel_dir, "cu");
    ensure!(!sources.is_empty(), "there are no .cu files in {}", kernel_dir.display());
    let compiler = Nvrtc::open(&tools::NVRTC.install()?)?;
    let headers = generated::headers()?;

    // Go on after a failure, so that one run shows the errors of every file.
    let mut modules = Vec::new();
    for source in &sources {
        let compiled = compiler.compile(source, &headers)?;
        eprint!("{}", compiled.messages);
        let path = ptx_dir.join(source.file_name().unwrap_or_default()).with_extension("ptx");
        modules.extend(compiled.ptx.map(|ptx| Module { path, bytes: ptx.into_bytes() }));
    }
    let failed = sources.len() - modules.len();
    ensure!(failed == 0, "{failed} of {} kernel files did not compile", sources.len());
    Ok(modules)
}
