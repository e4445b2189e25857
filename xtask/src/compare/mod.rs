//! `cargo xtask compare`: lodger, another lodger and programs like llama-bench, in turn on the same files.

mod contest;
mod options;
mod ours;
mod peer;
mod process;
mod results;
mod subject;
mod table;
#[cfg(all(test, unix))]
mod tests;

use anyhow::{Result, ensure};
use lodger_hardware_db::{Probe, about};
use lodger_planner::Tokens;

use crate::lodger::Lodger;
use contest::Contest;
pub use options::Options;
pub use ours::Ours;
use peer::Peer;
use results::{Entrant, FileResults, Results, Side, Work};
pub use subject::Subject;

/// Prints the tables. After a failure they hold what had been measured by then.
pub fn run(options: &Options) -> Result<()> {
    let (tables, outcome) = compare(options)?;
    print!("{tables}");
    outcome
}

/// Its name, and the instruction set if lodger is held to one.
pub fn processor() -> String {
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
    let threads = options.threads.unwrap_or_else(|| Probe::with_gpus(Ok(Vec::new())).cores);
    let peers = options.peers.iter().map(|spec| Peer::find(spec, threads));
    let peers = peers.collect::<Result<Vec<_>>>()?;
    let ours = Ours::new(Lodger::given_or_built(options.lodger.as_deref())?, threads);
    let deep = options.files.iter().map(|name| ours.open(name, true));
    let shallow = options.shallow.iter().map(|name| ours.open(name, false));
    let models = deep.chain(shallow).collect::<Result<Vec<_>>>()?;

    let mut entrants: Vec<_> = peers.iter().map(Peer::entrant).collect();
    let mut lodgers = vec![(Side::Lodger, ours)];
    if let Some(program) = &options.baseline {
        lodgers.push((Side::Peer(peers.len()), Ours::new(Lodger::at(program.clone()), threads)));
        entrants.push(Entrant { name: "baseline".into(), ..Entrant::default() });
    }
    let unmeasured =
        |model: &Subject| FileResults { name: model.name.clone(), ..Default::default() };
    let results = Results {
        processor: processor(),
        threads,
        work: Work { prompt, answer, depth, repetitions: options.deep_repetitions },
        peers: entrants,
        files: models.iter().map(unmeasured).collect(),
    };
    let mut contest = Contest { options, lodgers: &lodgers, peers, models: &models, results };
    let outcome = contest.hold();
    Ok((table::render(&contest.results), outcome))
}
