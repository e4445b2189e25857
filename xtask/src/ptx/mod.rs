//! `cargo xtask ptx`: the committed PTX, made from the kernels' sources or checked against them.

mod generated;
mod nvrtc;
mod ptxas;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{tools, workspace};
use nvrtc::Nvrtc;

/// The arguments of `cargo xtask ptx`.
#[derive(clap::Args)]
pub struct Options {
    /// Write nothing: fail unless the committed PTX is current and assembles without spills
    #[arg(long)]
    check: bool,
    /// The folder that holds `kernels/` and `ptx/` [default: runtime/src/cuda]
    #[arg(long)]
    dir: Option<PathBuf>,
}

/// One compiled `.cu` file, and where it belongs.
struct Module {
    path: PathBuf,
    ptx: String,
}

/// Compiles every kernel, then writes or checks the result.
pub fn run(options: &Options) -> Result<()> {
    let dir = options.dir.clone().unwrap_or_else(|| workspace::root().join("runtime/src/cuda"));
    let ptx_dir = dir.join("ptx");
    let modules = compile_all(&dir.join("kernels"), &ptx_dir)?;
    let mut orphans = files_with_extension(&ptx_dir, "ptx");
    orphans.retain(|path| modules.iter().all(|module| module.path != *path));

    if options.check {
        check(&modules, &orphans)
    } else {
        fs::create_dir_all(&ptx_dir).with_context(|| format!("creating {}", ptx_dir.display()))?;
        write(&modules, &orphans)
    }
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
        modules.extend(compiled.ptx.map(|ptx| Module { path, ptx }));
    }
    let failed = sources.len() - modules.len();
    ensure!(failed == 0, "{failed} of {} kernel files did not compile", sources.len());
    Ok(modules)
}

fn write(modules: &[Module], orphans: &[PathBuf]) -> Result<()> {
    // An untouched file keeps its time stamp, which spares the runtime a rebuild.
    for module in modules.iter().filter(|module| !module.is_on_disk()) {
        let path = module.path.display();
        fs::write(&module.path, &module.ptx).with_context(|| format!("writing {path}"))?;
        eprintln!("wrote {path}");
    }
    for orphan in orphans {
        fs::remove_file(orphan).with_context(|| format!("removing {}", orphan.display()))?;
        eprintln!("removed {}", orphan.display());
    }
    Ok(())
}

fn check(modules: &[Module], orphans: &[PathBuf]) -> Result<()> {
    let outdated = modules.iter().filter(|module| !module.is_on_disk());
    let problems: Vec<String> = outdated
        .map(|module| format!("{} is missing or out of date", module.path.display()))
        .chain(orphans.iter().map(|path| format!("{} has no source", path.display())))
        .collect();
    ensure!(problems.is_empty(), "{}\nrun `cargo xtask ptx`", problems.join("\n"));

    let paths: Vec<&Path> = modules.iter().map(|module| module.path.as_path()).collect();
    ptxas::assemble_for_every_gpu(&paths)?;
    eprintln!("{} PTX modules are current and assemble without spills", modules.len());
    Ok(())
}

impl Module {
    fn is_on_disk(&self) -> bool {
        fs::read(&self.path).is_ok_and(|bytes| bytes == self.ptx.as_bytes())
    }
}

/// The matching files of a folder, sorted. A folder that does not exist has none.
fn files_with_extension(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}
