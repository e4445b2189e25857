//! `cargo xtask decoders`: what `--decode auto` gains where drafts pass, and loses where they miss.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::demo;
use crate::lodger::{Lodger, json};
use crate::sample::Sample;

const FILE_TO_COPY: &str = include_str!("../data/decoders/ledger.txt");
const PROSE: &str = "Write a long essay on why cities grow up beside rivers.";
const LEAST_GAIN_ON_COPYING: f64 = 1.5;
const MOST_LOSS: f64 = 0.03;
/// In plain tokens.
const MOST_FOR_VERIFYING_FOUR: f64 = 2.6;

#[derive(clap::Args)]
pub struct Options {
    /// Use this program instead of building one
    #[arg(long, value_name = "PATH")]
    lodger: Option<PathBuf>,
    /// How often each reply is timed
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

#[derive(Deserialize)]
struct Said {
    tokens: Vec<u32>,
    drafted: u32,
    accepted: u32,
    lost_to_drafts: f64,
    decode_tps: f64,
}

#[derive(Deserialize)]
struct Passes {
    model: PathBuf,
    passes: Vec<Pass>,
}

#[derive(Deserialize)]
struct Pass {
    rows: u32,
    verify: f64,
}

/// Prints the figures, and fails if any misses its target.
pub fn run(options: &Options) -> Result<()> {
    let (lodger, granite) =
        (Lodger::given_or_built(options.lodger.as_deref())?, demo::fetch(&demo::GRANITE)?);
    let bench = ["bench", "clover:q4_0", "--twin-layers", "8", "--passes", "-r", "9"];
    let Passes { model: twin, passes } = ask(&lodger, &bench)?;
    let four = passes.iter().find(|pass| pass.rows == 4).context("no pass of 4 was timed")?.verify;
    println!("On the dummy model, verifying 4 tokens costs {four:.2} plain ones.\n");

    println!(
        "| Task | `causal`, tokens/s | `auto` | Ratio | Drafted tokens accepted | Time lost |"
    );
    println!("|---|---|---|---|---|---|");
    let copy = format!(
        "```python\n{FILE_TO_COPY}```\nPrint this whole file again, with `history` renamed to `log`."
    );
    let (gain, _) =
        compare(&lodger, options, "granite, copying a file with edits", &granite, &copy)?;
    let (_, on_prose) = compare(&lodger, options, "granite, prose", &granite, PROSE)?;
    let (_, on_twin) = compare(&lodger, options, "The dummy model", &twin, PROSE)?;
    ensure!(
        gain >= LEAST_GAIN_ON_COPYING
            && on_prose.max(on_twin) < MOST_LOSS
            && four <= MOST_FOR_VERIFYING_FOUR,
        "the targets are a gain of {LEAST_GAIN_ON_COPYING} on copying, a loss under {MOST_LOSS} \
         elsewhere, and {MOST_FOR_VERIFYING_FOUR} tokens for verifying four"
    );
    Ok(())
}

/// Prints a row, and gives the median gain in speed and the highest share of time that was lost.
fn compare(
    lodger: &Lodger,
    options: &Options,
    task: &str,
    model: &Path,
    prompt: &str,
) -> Result<(f64, f64)> {
    let model = model.to_string_lossy();
    let round = |_| {
        let [causal, auto] = ["causal", "auto"].map(|way| {
            ask::<Said>(lodger, &["run", &model, "-n", "400", "--decode", way, "-p", prompt])
        });
        let (causal, auto) = (causal?, auto?);
        ensure!(causal.tokens == auto.tokens, "auto changed the reply of {task}");
        Ok([causal, auto])
    };
    let rounds = (0..options.rounds).map(round).collect::<Result<Vec<_>>>()?;
    let sample = |figure: fn(&[Said; 2]) -> f64| Sample::of(rounds.iter().map(figure));
    let gain = sample(|[causal, auto]| auto.decode_tps / causal.decode_tps);
    let loss = sample(|[_, auto]| auto.lost_to_drafts);
    let whole = |figure| sample(figure).median().map_or("-".into(), |it| format!("{it:.0}"));
    println!(
        "| {task} | {} | {} | {} | {} of {} | {} |",
        whole(|[causal, _]| causal.decode_tps),
        whole(|[_, auto]| auto.decode_tps),
        gain.show(|ratio| format!("{ratio:.2}")),
        whole(|[_, auto]| auto.accepted.into()),
        whole(|[_, auto]| auto.drafted.into()),
        loss.show(|share| format!("{:.1}%", 100.0 * share)),
    );
    gain.median().zip(loss.highest()).context("give at least one round")
}

fn ask<T: DeserializeOwned>(lodger: &Lodger, arguments: &[&str]) -> Result<T> {
    json(lodger.command().args(arguments).args(["--gpu", "none", "--ctx", "2k"]))
}
