//! `cargo xtask fit-speed`: the speed model's constants, and how well they forecast.

mod accuracy;
mod constants;
mod fit;
mod measurements;

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use lodger_planner::Rates;
use rayon::prelude::*;

use self::accuracy::{Accuracy, CLOSE};
use self::constants::{CONSTANTS, Constant};
use self::fit::{Figure, fit};
use self::measurements::{Measurement, Phase};
use crate::workspace;

const SOURCE: &str = "planner/src/speed/fitted.rs";
/// The pages are written from these headings to their ends.
const SUMMARY: (&str, &str) = ("docs/internals/speed.md", "## Forecast against measured\n");
const RUNS: (&str, &str) = ("docs/internals/speed-runs.md", "## The runs\n");
/// Rounds of the fit to all machines, and from there of a fit that leaves one out.
const ROUNDS: (usize, usize) = (20, 5);
/// Mathematical libraries differ in their last digits, which can move where the search ends.
const SAME_CONSTANT: f64 = 0.03;

/// What the fit can be told.
#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail unless the constants in use are the fit's and meet the targets
    #[arg(long)]
    check: bool,
}

/// Fits to all machines, and forecasts each from a fit to the others.
pub fn run(options: &Options) -> Result<()> {
    let all = measurements::read()?;
    let figures = Vec::from_iter(all.iter().map(Figure::new));
    let fitted = fit(&Vec::from_iter(&figures), fit::expected(), ROUNDS.0);
    let machines: Vec<_> = all.chunk_by(|a, b| a.machine_name == b.machine_name).collect();
    let unseen = |own: &&[Measurement]| {
        let others = figures.iter().filter(|it| it.measurement.machine_name != own[0].machine_name);
        let rates = fit(&Vec::from_iter(others), fitted, ROUNDS.1);
        Vec::from_iter(own.iter().map(|it| it.ratio(&rates)))
    };
    let ratios: Vec<f64> = machines.par_iter().flat_map(unseen).collect();
    let forecasts: Vec<_> = all.iter().zip(ratios).collect();
    let [decode, prefill] =
        [Phase::Decode, Phase::Prefill].map(|phase| Accuracy::of(&forecasts, phase, |_| true));
    let mut rates =
        Rates { decode_spread: decode.spread, prefill_spread: prefill.spread, ..fitted };

    let count = machines.len();
    let summary = accuracy::summary(&forecasts)?;
    let misses = accuracy::macs_missed(&forecasts)?;
    let summary =
        format!("Each of {count} machines, from a fit to the others:\n\n{summary}\n{misses}");
    print!("{summary}");
    if !options.check {
        fs::write(workspace::root().join(SOURCE), source(rates)?)?;
        rewrite(SUMMARY, &summary)?;
        return rewrite(RUNS, &accuracy::table(&forecasts)?);
    }
    for Constant { name, value, .. } in CONSTANTS {
        let ratio = *value(&mut rates) / *value(&mut { Rates::LLAMA_CPP });
        ensure!(ratio.ln().abs() < SAME_CONSTANT, "{name} is stale: run `cargo xtask fit-speed`");
    }
    ensure!(decode.median <= 0.12 && prefill.median < 0.30, "the targets are 12% and 30%");
    // These are the constants in use, which have seen the Mac. Left out of the fit, some are further off.
    for it in all.iter().filter(|it| it.is_apple() && it.phase == Phase::Decode) {
        let (ratio, name) = (it.ratio(&Rates::LLAMA_CPP), &it.machine_name);
        ensure!((ratio - 1.0).abs() <= CLOSE, "{name} is off by ×{ratio:.2}: {}", it.setting);
    }
    Ok(())
}

fn rewrite((page, heading): (&str, &str), text: &str) -> Result<()> {
    let path = workspace::root().join(page);
    let old = fs::read_to_string(&path)?;
    let (start, _) = old.split_once(heading).context(format!("{page} has lost its heading"))?;
    Ok(fs::write(path, format!("{start}{heading}\n{text}"))?)
}

fn source(mut rates: Rates) -> Result<String> {
    let spreads =
        [("decode_spread", rates.decode_spread), ("prefill_spread", rates.prefill_spread)];
    let values = CONSTANTS.iter().map(|it| (it.name, *(it.value)(&mut rates))).chain(spreads);
    let values = Vec::from_iter(values.map(|(name, value)| {
        let (group, field) = name.split_once('.').unwrap_or(("", name));
        (group.trim(), field.trim(), value)
    }));
    let mut fields = String::new();
    for group in values.chunk_by(|a, b| a.0 == b.0) {
        let (name, mut lines) = (group[0].0, String::new());
        let indent = if name.is_empty() { 8 } else { 12 };
        for (_, field, value) in group {
            let rounded: f64 = format!("{value:.2e}").parse()?;
            writeln!(lines, "{:indent$}{field}: {rounded:?},", "")?;
        }
        let group_of = |ty| format!("        {name}: {ty} {{\n{lines}        }},\n");
        fields += &match name {
            "" => lines,
            "cpu" => group_of("CpuRates"),
            "designs" => group_of("DesignRates"),
            _ => group_of("BackendRates"),
        };
    }
    Ok(format!(
        "//! Written by `cargo xtask fit-speed`.\n\n\
         use super::{{BackendRates, CpuRates, DesignRates, Rates}};\n\nimpl Rates {{\n    \
         /// llama.cpp's engine, fitted to published measurements.\n    \
         pub const LLAMA_CPP: Self = Self {{\n{fields}    }};\n}}\n"
    ))
}
