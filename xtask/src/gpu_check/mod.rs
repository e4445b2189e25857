//! `cargo xtask gpu-check`: a folder that checks lodger on any machine with a GPU and a driver.

// The models of the end-to-end tests, for which fixtures hold llama.cpp's logits.
#[expect(dead_code, reason = "it is written for the tests")]
#[path = "../../../tests/support/src/recipe.rs"]
mod recipes;
mod vectors;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use lodger_gguf::Bytes;

use crate::lodger::Lodger;
use crate::workspace;

/// Little enough to send anywhere.
const MOST_BYTES: Bytes = Bytes::mib(50);

#[derive(clap::Args)]
pub struct Options {
    /// Use the dev build, and run the folder's script at small size, on cuda-sim and any Vulkan driver
    #[arg(long)]
    rehearse: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if options.rehearse { rehearse() } else { pack() }
}

/// Makes the folder from a release build, and prints its path.
fn pack() -> Result<()> {
    let folder = workspace::target_dir().join("gpu-check");
    fill(&folder, &Lodger::build_portable(None)?)?;
    let size = size_of_files(&folder)?;
    ensure!(size < MOST_BYTES, "{} holds {size}, and may hold {MOST_BYTES}", folder.display());
    eprintln!("Copy this folder, of {size}, to a machine with a GPU, and start its `run`:");
    println!("{}", folder.display());
    Ok(())
}

fn rehearse() -> Result<()> {
    let folder = workspace::target_dir().join("gpu-check-rehearsal");
    fill(&folder, &Lodger::build_dev()?)?;
    let mut script = Command::new(folder.join("run"));
    let others = env::var("LD_LIBRARY_PATH").unwrap_or_default();
    script.arg("--rehearse").env("LD_LIBRARY_PATH", format!("{}:{others}", workspace::cuda_sim()?));
    ensure!(script.status().context("cannot start the script")?.success(), "the rehearsal failed");
    Ok(())
}

fn fill(folder: &Path, lodger: &Lodger) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder.join("vectors"))?;
    for script in fs::read_dir(workspace::root().join("xtask/data/gpu-check"))? {
        let script = script?;
        fs::copy(script.path(), folder.join(script.file_name()))?;
    }
    fs::copy(lodger.program(), folder.join("lodger"))?;
    let mut git = Command::new("git");
    git.args(["describe", "--always", "--dirty", "--abbrev=12"]).current_dir(workspace::root());
    fs::write(folder.join("commit"), workspace::output(&mut git).unwrap_or("unknown\n".into()))?;
    vectors::write(&folder.join("vectors"))
}

fn size_of_files(path: &Path) -> Result<Bytes> {
    if path.is_file() {
        return Ok(Bytes(path.metadata()?.len()));
    }
    fs::read_dir(path)?.map(|entry| size_of_files(&entry?.path())).sum()
}
