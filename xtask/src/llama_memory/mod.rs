//! `cargo xtask llama-memory`: lodger's accounts against llama-server's own.

mod case;
mod oracle;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use lodger_presets::Library;

use self::case::{Case, mib};
use self::oracle::Oracle;
use crate::workspace;

/// llama-server's answers, one case a line.
const TABLE: &str = "xtask/data/llama-server.jsonl";

/// What the comparison can be told.
#[derive(clap::Args)]
pub struct Options {
    /// The folder of llama-server and ggml-rpc-server [default: use the recorded answers]
    programs: Option<PathBuf>,
    /// How many cases to draw
    #[arg(long, default_value_t = 780)]
    cases: usize,
    /// Draw other cases
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Keep the answers as the table that the tests read
    #[arg(long, requires = "programs")]
    record: bool,
}

/// Prints every figure that is out of bounds, and how far over `compute` is.
pub fn run(options: &Options) -> Result<()> {
    let library = workspace::library("families")?;
    let cases = match &options.programs {
        Some(programs) => ask(&Oracle::start(programs)?, &library, options)?,
        None => recorded()?,
    };
    if options.record {
        let lines = cases.iter().map(|case| Ok(serde_json::to_string(case)? + "\n"));
        fs::write(workspace::root().join(TABLE), lines.collect::<Result<String>>()?)?;
    }
    let mut excess = Vec::new();
    for case in &cases {
        let ours = case.predict(&workspace::preset(&library, &case.model)?.spec()?);
        let buffers =
            ours.iter().zip(&case.answer).map(|(ours, theirs)| (mib(ours[2]), theirs[2] as f64));
        excess.extend(
            buffers.filter(|(_, theirs)| *theirs >= 100.0).map(|(ours, theirs)| ours / theirs),
        );
    }
    excess.sort_by(f64::total_cmp);
    if let [least, .., most] = excess[..] {
        let percent = [least, excess[excess.len() / 2], most].map(|ratio| (ratio - 1.0) * 100.0);
        println!("compute buffers from 100 MiB up are over by {percent:.1?}%: least, median, most");
    }
    let faults = faults(&cases, &library)?;
    faults.iter().for_each(|fault| println!("{fault}"));
    ensure!(faults.is_empty(), "{} of {} cases are out of bounds", faults.len(), cases.len());
    println!("all {} cases are within bounds", cases.len());
    Ok(())
}

/// Takes the models in turn, each in any of its files that llama.cpp loads.
fn ask(oracle: &Oracle, library: &Library, options: &Options) -> Result<Vec<Case>> {
    let mut random = fastrand::Rng::with_seed(options.seed);
    let families: Vec<_> = library.families().collect();
    let mut cases = Vec::new();
    while cases.len() < options.cases {
        let presets: Vec<_> = families[cases.len() % families.len()].presets().collect();
        let preset = presets[random.usize(..presets.len())];
        let shape = preset.spec()?;
        if !shape.needs_conversion {
            let mut case = Case::random(preset.name(), &shape, &mut random);
            case.answer = oracle.ask(preset, &case.flags(&shape, &oracle.servers))?;
            cases.push(case);
        }
    }
    Ok(cases)
}

fn recorded() -> Result<Vec<Case>> {
    let table = fs::read_to_string(workspace::root().join(TABLE))?;
    table.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

fn faults(cases: &[Case], library: &Library) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for case in cases {
        let faults = case.faults(&workspace::preset(library, &case.model)?.spec()?);
        if !faults.is_empty() {
            all.push(format!("{}\n    {}", serde_json::to_string(case)?, faults.join("\n    ")));
        }
    }
    Ok(all)
}

#[test]
fn lodger_agrees_with_every_recorded_answer() {
    let (cases, library) = (recorded().unwrap(), workspace::library("families").unwrap());
    for family in library.families() {
        let is_of_it = |case: &&Case| case.model.starts_with(&format!("{}:", family.name));
        assert!(cases.iter().filter(is_of_it).count() >= 20, "{}", family.name);
    }
    assert_eq!(faults(&cases, &library).unwrap(), Vec::<String>::new());
}
