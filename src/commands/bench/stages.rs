//! Where a token's time goes.

use std::time::Duration;

use lodger_planner::{Bandwidth, Bytes};
use lodger_runtime::{Stage, Timing};
use serde_json::{Value, json};

use crate::report::screen::{self, heads, right};
use crate::report::tabled;

/// A row for each stage; nothing if none was timed.
pub fn table(stages: &[Timing]) -> Option<String> {
    let mut list = screen::list();
    list.add_row(heads(["", "ms", "Share", "Reads", "GB/s"]));
    for timing in stages {
        let bytes = Some(timing.bytes).filter(|&bytes| bytes > Bytes::ZERO);
        list.add_row([
            label(timing.stage).into(),
            right(format!("{:.3}", 1e3 * timing.time.as_secs_f64())),
            right(format!("{:.0}%", 100.0 * share(timing, stages))),
            right(bytes.map_or("-".to_owned(), |bytes| bytes.to_string())),
            right(rate(reading(timing))),
        ]);
    }
    (!stages.is_empty()).then(|| tabled("Where a token's time goes, in a run of its own", list))
}

/// The same, for scripts.
pub fn json(stages: &[Timing]) -> Value {
    let stage = |timing: &Timing| {
        json!({
            "stage": timing.stage,
            "seconds": timing.time.as_secs_f64(),
            "share": share(timing, stages),
            "bytes": timing.bytes,
            "gbs": reading(timing).map(|rate| rate.0),
        })
    };
    stages.iter().map(stage).collect()
}

fn share(timing: &Timing, stages: &[Timing]) -> f64 {
    let total: Duration = stages.iter().map(|timing| timing.time).sum();
    timing.time.div_duration_f64(total.max(Duration::from_nanos(1)))
}

/// The wait for misses is only the part of the CPU's time that the GPU did not fill, so has no rate.
fn reading(&Timing { stage, time, bytes, .. }: &Timing) -> Option<Bandwidth> {
    (stage != Stage::Misses && bytes > Bytes::ZERO && !time.is_zero())
        .then(|| Bandwidth(bytes.0 as f64 / time.as_secs_f64() / 1e9))
}

pub fn label(stage: Stage) -> String {
    match stage {
        Stage::MixerOutput => "Mixer output".into(),
        Stage::Misses => "Waiting for the CPU's experts".into(),
        Stage::Head => "Output head".into(),
        _ => format!("{stage:?}"),
    }
}

/// GB/s without the unit, or a dash.
pub fn rate(rate: Option<Bandwidth>) -> String {
    rate.map_or("-".into(), |Bandwidth(rate)| format!("{rate:.*}", usize::from(rate < 99.95)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAGES: [Timing; 3] = [
        Timing {
            stage: Stage::Norms,
            time: Duration::ZERO,
            bytes: Bytes(8192),
            kernels: Vec::new(),
        },
        Timing {
            stage: Stage::Experts,
            time: Duration::from_micros(750),
            bytes: Bytes(450_000_000),
            kernels: Vec::new(),
        },
        Timing {
            stage: Stage::Sampling,
            time: Duration::from_micros(250),
            bytes: Bytes::ZERO,
            kernels: Vec::new(),
        },
    ];

    #[test]
    fn each_stage_has_its_time_its_share_and_a_rate_if_it_reads_and_takes_time() {
        let table = console::strip_ansi_codes(&table(&STAGES).unwrap()).into_owned();
        let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let rows: Vec<_> = table.lines().skip(2).map(words).collect();
        let expected =
            ["Norms 0.000 0% 8 KiB -", "Experts 0.750 75% 429.2 MiB 600", "Sampling 0.250 25% - -"];
        assert_eq!(rows, expected);
        let experts = json!({
            "stage": "experts", "seconds": 0.00075, "share": 0.75, "bytes": 450_000_000, "gbs": 600.0
        });
        assert_eq!(json(&STAGES)[1], experts);
    }

    #[test]
    fn no_stages_make_no_table() {
        assert_eq!((table(&[]), json(&[])), (None, json!([])));
    }
}
