//! `cargo xtask compare`: lodger and programs like llama-bench, in turn on the same files.

mod contest;
mod model;
mod ours;
mod peer;
mod process;
mod results;
mod table;
#[cfg(all(test, unix))]
mod tests;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use lodger_hardware_db::{Probe, about};
use lodger_planner::Tokens;

use crate::lodger::Lodger;
use contest::Contest;
use model::Model;
use ours::Ours;
use peer::{Peer, PeerSpec};
use results::{FileResults, Measure, Results};

/// Both sides keep their keys and values in this type.
const KV: &str = "f16";

#[derive(clap::Args)]
pub struct Options {
    /// The GGUF files. Quants of one model go quicker if they are next to each other
    #[arg(required_unless_present = "shallow")]
    files: Vec<PathBuf>,

    /// A further file that skips the deep and scaling measures; may be repeated
    #[arg(long, value_name = "FILE")]
    shallow: Vec<PathBuf>,

    /// A llama-bench, such as "ik=build/bin/llama-bench -rtr 1"; may be repeated. Where its
    /// arguments list several values, each speed takes the fastest, and its start and memory are left out
    #[arg(long = "peer", required = true, value_name = "[NAME=]PROGRAM [ARGUMENTS]")]
    peers: Vec<PeerSpec>,

    /// A lodger that is already built [default: a release build of this checkout]
    #[arg(long, value_name = "PROGRAM")]
    lodger: Option<PathBuf>,

    /// What to measure, with commas between [default: all]
    #[arg(long, value_delimiter = ',')]
    measures: Vec<Measure>,

    /// How often each program is started for a measure
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroU32,

    /// The same for the deep measures, where each start has to fill the context
    #[arg(long, value_name = "N", default_value = "1")]
    deep_runs: NonZeroU32,

    /// How often each of those runs times its tests
    #[arg(long, value_name = "N", default_value = "3")]
    deep_repetitions: NonZeroU32,

    /// The threads of every program [default: the physical cores]
    #[arg(short, long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// The tokens that prefill reads
    #[arg(short, long, value_name = "TOKENS", default_value = "512")]
    prompt_tokens: Tokens,

    /// The tokens that are decoded
    #[arg(short = 'n', long, value_name = "TOKENS", default_value = "64")]
    answer_tokens: Tokens,

    /// The context that is filled before the deep measures
    #[arg(short, long, value_name = "TOKENS", default_value = "8192")]
    depth: Tokens,
}

/// What one process is asked to time, in llama-bench's terms. A test of no tokens is left out.
#[derive(Clone, Copy)]
struct Work {
    prompt: Tokens,
    answer: Tokens,
    depth: Tokens,
    repetitions: NonZeroU32,
}

impl Work {
    fn is_empty(self) -> bool {
        self.prompt.max(self.answer) == Tokens(0)
    }
}

impl Options {
    fn wants(&self, measure: Measure) -> bool {
        self.measures.is_empty() || self.measures.contains(&measure)
    }
}

/// Prints the tables. After a failure they hold what had been measured by then.
pub fn run(options: &Options) -> Result<()> {
    let (tables, outcome) = compare(options)?;
    print!("{tables}");
    outcome
}

/// Its name, and the instruction set if lodger is held to one.
fn processor() -> String {
    let name = about::processor().unwrap_or_else(|| "An unnamed processor".to_owned());
    match std::env::var("LODGER_CPU") {
        Ok(set) => format!("{name}, with `LODGER_CPU={set}`"),
        Err(_) => name,
    }
}

/// Whatever can be refused is refused before the first measurement.
fn compare(options: &Options) -> Result<(String, Result<()>)> {
    let &Options { prompt_tokens: prompt, answer_tokens: answer, depth, .. } = options;
    ensure!(
        prompt.min(answer).min(depth) > Tokens(0),
        "-p, -n and --depth must be above 0; --measures leaves a test out"
    );
    let threads = options.threads.unwrap_or_else(|| Probe::with_cards(Ok(Vec::new())).cores);
    let peers = options.peers.iter().map(|spec| Peer::find(spec, threads));
    let peers = peers.collect::<Result<Vec<_>>>()?;
    let deep = options.files.iter().map(|path| Model::open(path, true));
    let shallow = options.shallow.iter().map(|path| Model::open(path, false));
    let models = deep.chain(shallow).collect::<Result<Vec<_>>>()?;
    let lodger = options.lodger.clone().map_or_else(Lodger::build, |path| Ok(Lodger::at(path)))?;
    let ours = Ours::new(lodger, threads);

    let unmeasured = |model: &Model| FileResults { name: model.name.clone(), ..Default::default() };
    let results = Results {
        processor: processor(),
        threads,
        work: Work { prompt, answer, depth, repetitions: options.deep_repetitions },
        peers: peers.iter().map(Peer::entrant).collect(),
        files: models.iter().map(unmeasured).collect(),
    };
    let mut contest = Contest { options, ours, peers, models: &models, results };
    let outcome = contest.hold();
    Ok((table::render(&contest.results), outcome))
}
