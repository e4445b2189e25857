//! `cargo xtask plan-time`: how long a plan takes, and how much memory, for the whole process.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lodger_gguf::{Bytes, Strings, TensorInfo};
use lodger_presets::Library;
use tempfile::TempDir;
use wait4::Wait4;

use crate::lodger::Lodger;
use crate::presets;

const RUNS: usize = 31;
const FOR_A_PRESET: Duration = Duration::from_millis(20);
const FOR_A_FILE: Duration = Duration::from_millis(100);
const FOR_EVERY_MODEL: Duration = Duration::from_secs(1);
const MOST_MEMORY: Bytes = Bytes(100_000_000);
/// The words in Clover's vocabulary, and about as many merges.
const WORDS: usize = 248_320;
const QUESTIONS: [&str; 18] = [
    "plan clover:q4_0 --gpu 5070ti --ram 32 --ctx 128k",
    "plan clover --gpu 5070ti --ram 32",
    "plan clover --gpu 4060 --ram 16 --os windows",
    "plan clover --gpu 2x3090 --ram 64",
    "plan clover --gpu 4060 --ram 16 --serve",
    "plan qwen4 --gpu 4060 --ram 32 --serve",
    "plan flash-next --gpu 4060 --ram 16",
    "plan gpt-oss-120b --gpu 4090 --ram 64",
    "plan qwen4 --gpu 5070ti --ram 32",
    "plan flash-next --gpu 4090 --ram 64",
    "plan gemma4 --gpu 3090 --gpu 3060 --ram 32",
    "flags clover --gpu 5070ti --ram 32",
    "plan model.gguf --gpu 5070ti --ram 32",
    "plan model.gguf --gpu 5070ti --ram 32 --engine llama.cpp",
    "plan deep-100.gguf --gpu 16x3060 --ram 16 --ctx 1m",
    "plan deep-1024.gguf --gpu 16x3060 --ram 16 --ctx 1m",
    "fit --all --gpu 5070ti --ram 32",
    "fit --all --gpu 2x3090 --ram 16",
];

/// Prints each question's median time and peak memory, and fails if any misses its target.
pub fn run() -> Result<()> {
    let (lodger, folder) = (Lodger::build()?, TempDir::new()?);
    write_model(&folder.path().join("model.gguf"))?;
    for layers in [100, 1024] {
        write_deep_model(&folder.path().join(format!("deep-{layers}.gguf")), layers)?;
    }
    println!("| `lodger` | Median | Peak memory |\n|---|---|---|");
    let mut misses = 0;
    for question in QUESTIONS {
        let runs = (0..RUNS).map(|_| measure(&lodger, question, folder.path()));
        let (mut times, peaks): (Vec<_>, Vec<_>) = runs.collect::<Result<_>>()?;
        times.sort();
        let (time, peak) = (times[RUNS / 2], peaks.into_iter().max().unwrap_or_default());
        println!("| `{question}` | {:.1} ms | {peak} |", time.as_secs_f64() * 1e3);
        let target = match question {
            _ if question.contains("--all") || question.contains("deep") => FOR_EVERY_MODEL,
            _ if question.contains(".gguf") => FOR_A_FILE,
            _ => FOR_A_PRESET,
        };
        misses += usize::from(time >= target || peak >= MOST_MEMORY);
    }
    ensure!(
        misses == 0,
        "{misses} missed {FOR_A_PRESET:?} for a preset, {FOR_A_FILE:?} for a file, \
         {FOR_EVERY_MODEL:?} for every model, or {MOST_MEMORY}"
    );
    Ok(())
}

/// Linux starts a child's peak at its parent's, so a small one is overstated.
fn measure(lodger: &Lodger, question: &str, folder: &Path) -> Result<(Duration, Bytes)> {
    let mut command = lodger.command();
    command.args(question.split(' ')).current_dir(folder).env("LODGER_HOME", folder);
    let start = Instant::now();
    let end = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
    // A plan that does not fit exits with 1.
    ensure!(
        matches!(end.status.code(), Some(0 | 1)),
        "`lodger {question}` ended with {}",
        end.status
    );
    Ok((start.elapsed(), Bytes(end.rusage.maxrss)))
}

/// One of Qwen3's layers so many times over, for a context of 1M. It fits nowhere.
fn write_deep_model(path: &Path, layers: u32) -> Result<()> {
    let library = Library::default();
    let preset = presets::preset(&library, "qwen3-30b-a3b:q4_k_m")?;
    let (mut metadata, all) = (preset.metadata(), preset.tensors());
    metadata.insert("qwen3moe.block_count", layers);
    metadata.insert("qwen3moe.context_length", 1_u32 << 20);
    let mut tensors = Vec::from_iter(all.iter().filter(|it| !it.name.starts_with("blk.")).cloned());
    for tensor in &all {
        let Some(part) = tensor.name.strip_prefix("blk.0.") else { continue };
        let copy =
            |layer| TensorInfo::new(format!("blk.{layer}.{part}"), tensor.dims.clone(), tensor.ty);
        tensors.extend((0..layers).map(copy));
    }
    presets::write_hollow(path, &metadata, &tensors)
}

/// The header of a 21 GB Clover with a vocabulary of the real size, and a hole for its weights.
fn write_model(path: &Path) -> Result<()> {
    let library = Library::default();
    let preset = presets::preset(&library, "clover:q4_k_m-maternion")?;
    let (mut metadata, tensors) = (preset.metadata(), preset.tensors());
    let words = |stem: &str| Strings::from_iter((0..WORDS).map(|id| format!("{stem}{id}")));
    metadata.insert("tokenizer.ggml.tokens", words("word"));
    metadata.insert("tokenizer.ggml.merges", words("wor d"));
    metadata.insert("tokenizer.ggml.token_type", vec![1_i32; WORDS]);
    presets::write_hollow(path, &metadata, &tensors)
}
