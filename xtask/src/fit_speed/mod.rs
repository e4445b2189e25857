//! `cargo xtask fit-speed`: the speed model's constants, and how well they forecast.

mod fit;
mod measurements;

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use lodger_planner::Rates;
use rayon::prelude::*;

use self::fit::{CONSTANTS, Constant, fit};
use self::measurements::{Measurement, Phase};
use crate::workspace;

const SOURCE: &str = "planner/src/speed/fitted.rs";
const PAGE: &str = "docs/speed.md";
/// The page is written from this heading to its end.
const HEADING: &str = "## Forecast against measured\n";
/// The share of measurements that a forecast's range is to hold.
const COVERAGE: f64 = 0.8;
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
    let machines: Vec<_> = all.chunk_by(|a, b| a.machine_name == b.machine_name).collect();
    let unseen = |own: &&[Measurement]| {
        let rates =
            fit(&Vec::from_iter(all.iter().filter(|it| it.machine_name != own[0].machine_name)));
        Vec::from_iter(own.iter().map(|it| it.ratio(&rates)))
    };
    let ratios: Vec<f64> = machines.par_iter().flat_map(unseen).collect();
    let forecasts: Vec<_> = all.iter().zip(ratios).collect();
    let [decode, prefill] =
        [Phase::Decode, Phase::Prefill].map(|phase| Accuracy::of(&forecasts, phase));
    let (decode_spread, prefill_spread) = (decode.spread, prefill.spread);
    let mut rates = Rates { decode_spread, prefill_spread, ..fit(&Vec::from_iter(&all)) };

    let summary = summary(&decode, &prefill);
    print!("{summary}");
    if !options.check {
        let root = workspace::root();
        fs::write(root.join(SOURCE), source(rates)?)?;
        let page = fs::read_to_string(root.join(PAGE))?;
        let (start, _) = page.split_once(HEADING).context("the page has lost its heading")?;
        let page = format!("{start}{HEADING}\n{summary}\n{}", table(&forecasts)?);
        return Ok(fs::write(root.join(PAGE), page)?);
    }
    for Constant { name, value, .. } in CONSTANTS {
        let ratio = *value(&mut rates) / *value(&mut { Rates::LLAMA_CPP });
        ensure!(ratio.ln().abs() < SAME_CONSTANT, "{name} is stale: run `cargo xtask fit-speed`");
    }
    ensure!(decode.median < 0.15 && prefill.median < 0.30, "the targets are 15% and 30%");
    Ok(())
}

/// How far the forecasts of one phase are off.
struct Accuracy {
    count: usize,
    median: f64,
    worst: f64,
    /// The factor within which [`COVERAGE`] of them lie.
    spread: f64,
}

impl Accuracy {
    fn of(forecasts: &[(&Measurement, f64)], phase: Phase) -> Self {
        let ratios =
            || forecasts.iter().filter(|(it, _)| it.phase == phase).map(|(_, ratio)| ratio);
        let quantile = |share: f64, measure: fn(&f64) -> f64| {
            let mut values: Vec<_> = ratios().map(measure).collect();
            values.sort_by(f64::total_cmp);
            values[((values.len() - 1) as f64 * share).ceil() as usize]
        };
        let factor: fn(&f64) -> f64 = |ratio| ratio.max(ratio.recip());
        Self {
            count: ratios().count(),
            median: quantile(0.5, |ratio| (ratio - 1.0).abs()),
            worst: quantile(1.0, factor),
            spread: quantile(COVERAGE, factor),
        }
    }
}

fn summary(decode: &Accuracy, prefill: &Accuracy) -> String {
    let row = |name, Accuracy { count, median, worst, spread }: &Accuracy| {
        format!("| {name} | {count} | {:.1}% | ×{spread:.2} | ×{worst:.1} |\n", median * 100.0)
    };
    let head =
        "| Phase | Figures | Median error | Four in five within | Worst |\n|---|---|---|---|---|\n";
    [head, &row("Decode", decode), &row("Prefill", prefill)].concat()
}

fn table(forecasts: &[(&Measurement, f64)]) -> Result<String> {
    let mut text = "Each pair is the forecast, then the measurement.\n\n\
                    | Machine | Quant | `--n-cpu-moe` | Batch | Depth | Decode | Prefill |\n\
                    |---|---|---|---|---|---|---|\n"
        .to_owned();
    let is_one_run = |(a, _): &(&Measurement, f64), (b, _): &(&Measurement, f64)| {
        (&a.machine_name, &a.setting, a.phase, b.phase)
            == (&b.machine_name, &b.setting, Phase::Decode, Phase::Prefill)
    };
    for run in forecasts.chunk_by(is_one_run) {
        let [decode, prefill] = [Phase::Decode, Phase::Prefill].map(|phase| {
            let pair = |(it, ratio): &(&Measurement, f64)| {
                format!("{:.0} / {:.0}", ratio * it.tokens_per_second, it.tokens_per_second)
            };
            run.iter().find(|(it, _)| it.phase == phase).map(pair).unwrap_or_default()
        });
        let Measurement { machine_name, setting, .. } = run[0].0;
        writeln!(text, "| {machine_name} | {setting} | {decode} | {prefill} |")?;
    }
    Ok(text)
}

fn source(mut rates: Rates) -> Result<String> {
    let spreads =
        [("decode_spread", rates.decode_spread), ("prefill_spread", rates.prefill_spread)];
    let mut fields = String::new();
    for (name, value) in
        CONSTANTS.iter().map(|it| (it.name, *(it.value)(&mut rates))).chain(spreads)
    {
        writeln!(fields, "        {name}: {:?},", format!("{value:.2e}").parse::<f64>()?)?;
    }
    Ok(format!(
        "//! Written by `cargo xtask fit-speed`.\n\nuse super::Rates;\n\nimpl Rates {{\n    \
         /// llama.cpp's engine, fitted to published measurements.\n    \
         pub const LLAMA_CPP: Self = Self {{\n{fields}    }};\n}}\n"
    ))
}
