//! The results as Markdown: a line about the machine, and a table for each measure.

use std::iter::once;
use std::time::Duration;

use clap::ValueEnum;

use super::results::{Entrant, FileResults, KV, Measure, Results, SCALE, Side};
use crate::sample::Sample;

/// Nothing, if nothing was measured.
pub fn render(results: &Results) -> String {
    let table = |&measure: &Measure| match measure {
        Measure::Scaling => scaling(results),
        _ => contested(results, measure),
    };
    let tables: Vec<_> = Measure::value_variants().iter().filter_map(table).collect();
    if tables.is_empty() {
        String::new()
    } else {
        format!("{}\n{}", setting(results), tables.join("\n"))
    }
}

fn setting(Results { processor, threads, peers, .. }: &Results) -> String {
    let peer = |Entrant { name, arguments, build }: &Entrant| {
        let build = build.as_ref().map(|build| format!(" `{build}`"));
        let arguments = (!arguments.is_empty()).then(|| format!(" with `{arguments}`"));
        format!("{name}{}{}", build.unwrap_or_default(), arguments.unwrap_or_default())
    };
    format!(
        "{processor}; threads: {threads}; {KV} KV. Against {}.\n\
         A peer that is given no `-fa` uses flash attention, except in decoding at depth.\n\
         Medians, with their ranges. A ratio above 1 is in lodger's favour.\n",
        peers.iter().map(peer).collect::<Vec<_>>().join(", and ")
    )
}

fn contested(results: &Results, measure: Measure) -> Option<String> {
    let mut heads = vec![measure.title(results.work), "lodger".to_owned()];
    heads.extend(results.peers.iter().flat_map(|peer| [peer.name.clone(), "Ratio".to_owned()]));
    match measure {
        Measure::Decode | Measure::DeepDecode => heads.push("Share of the bandwidth".to_owned()),
        Measure::Memory => heads.push("Planned".to_owned()),
        _ => {}
    }
    let row = |file: &FileResults| {
        let ours = file.samples.get(&(measure, Side::Lodger))?;
        let median = ours.median()?;
        let show = |sample: &Sample| sample.show(|value| measure.figure(value));
        let mut cells = vec![file.name.clone(), show(ours)];
        for index in 0..results.peers.len() {
            let theirs =
                file.samples.get(&(measure, Side::Peer(index))).cloned().unwrap_or_default();
            let ratio = theirs.median().map(|theirs| measure.ratio(median, theirs));
            cells.extend([show(&theirs), Sample::of(ratio).show(|ratio| format!("{ratio:.2}"))]);
        }
        cells.extend(against_its_limit(file, measure, median));
        cells.resize(heads.len(), "-".to_owned());
        Some(cells)
    };
    markdown(&heads, results.files.iter().filter_map(row).collect())
}

/// A disturbed run can only understate the bandwidth, which would flatter us, so the highest counts.
fn against_its_limit(file: &FileResults, measure: Measure, ours: f64) -> Option<String> {
    if measure == Measure::Memory {
        let planned = file.planned?.0 as f64;
        let verdict = if ours > planned { ", exceeded" } else { "" };
        return Some(format!("{}{verdict}", measure.figure(planned)));
    }
    let (bytes, limit) = (file.token_bytes.get(&measure)?, file.bandwidth.highest()?);
    Some(format!("{:.0}% of {limit:.1} GB/s", 100.0 * ours * bytes.0 as f64 / 1e9 / limit))
}

/// Attention may grow with the pairs of tokens, and the rest only with the tokens.
fn scaling(results: &Results) -> Option<String> {
    let prompt = u64::from(results.work.prompt.0);
    let heads = [
        Measure::Scaling.title(results.work),
        format!("{prompt} tokens"),
        format!("{} tokens", prompt * u64::from(SCALE)),
        "Growth".to_owned(),
        format!("In attention (pairs: ×{})", SCALE * SCALE),
        format!("Outside it (tokens: ×{SCALE})"),
    ];
    let row = |file: &FileResults| {
        let [short, long] = file.scaling?;
        let seconds = |time: Duration| Measure::Scaling.figure(time.as_secs_f64());
        let growth = |from, to: Duration| format!("×{:.1}", to.div_duration_f64(from));
        Some(vec![
            file.name.clone(),
            seconds(short.total()),
            seconds(long.total()),
            growth(short.total(), long.total()),
            growth(short.attention, long.attention),
            growth(short.rest, long.rest),
        ])
    };
    markdown(&heads, results.files.iter().filter_map(row).collect())
}

fn markdown(heads: &[String], rows: Vec<Vec<String>>) -> Option<String> {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let rule = format!("{}|\n", "|---".repeat(heads.len()));
    let lines = once(line(heads)).chain([rule]).chain(rows.iter().map(|row| line(row)));
    (!rows.is_empty()).then(|| lines.collect())
}

#[cfg(test)]
mod tests {
    use std::num::{NonZeroU32, NonZeroUsize};

    use lodger_gguf::Bytes;
    use lodger_planner::Tokens;

    use super::super::results::{PrefillTime, Work};
    use super::*;

    fn results(files: Vec<FileResults>) -> Results {
        let peer = |name: &str, arguments: &str, build: Option<&str>| Entrant {
            name: name.to_owned(),
            arguments: arguments.to_owned(),
            build: build.map(str::to_owned),
        };
        let [prompt, answer, depth] = [512, 64, 8192].map(Tokens);
        Results {
            processor: "A CPU".to_owned(),
            threads: NonZeroUsize::MIN,
            work: Work { prompt, answer, depth, repetitions: NonZeroU32::MIN },
            peers: vec![peer("llama.cpp", "", Some("abc")), peer("ik", "-rtr 1", None)],
            files,
        }
    }

    #[test]
    fn each_measure_that_was_taken_has_a_table_with_ratios_in_our_favour_above_one() {
        let mib = |count: u64| Bytes::mib(count).0 as f64;
        let samples = [
            (Measure::DeepDecode, Side::Lodger, vec![30.0, 45.0, 40.0]),
            (Measure::DeepDecode, Side::Peer(0), vec![20.0]),
            (Measure::Memory, Side::Lodger, vec![mib(800)]),
            (Measure::Memory, Side::Peer(0), vec![mib(1200)]),
            (Measure::Memory, Side::Peer(1), vec![mib(600)]),
        ];
        let reading = |attention, rest| PrefillTime {
            attention: Duration::from_millis(attention),
            rest: Duration::from_millis(rest),
        };
        let file = FileResults {
            name: "granite".to_owned(),
            samples: samples.map(|(what, who, values)| ((what, who), Sample::of(values))).into(),
            token_bytes: [(Measure::DeepDecode, Bytes(500_000_000))].into(),
            bandwidth: Sample::of([25.0, 21.0, 22.0]),
            planned: Some(Bytes::mib(799)),
            scaling: Some([reading(100, 900), reading(8050, 9450)]),
        };
        let expected = "\
A CPU; threads: 1; f16 KV. Against llama.cpp `abc`, and ik with `-rtr 1`.
A peer that is given no `-fa` uses flash attention, except in decoding at depth.
Medians, with their ranges. A ratio above 1 is in lodger's favour.

| Decode 64 at depth 8192, tokens/s | lodger | llama.cpp | Ratio | ik | Ratio | Share of the bandwidth |
|---|---|---|---|---|---|---|
| granite | 40.0 (30.0-45.0) | 20.0 | 2.00 | - | - | 80% of 25.0 GB/s |

| Peak memory, MiB | lodger | llama.cpp | Ratio | ik | Ratio | Planned |
|---|---|---|---|---|---|---|
| granite | 800 | 1200 | 1.50 | 600 | 0.75 | 799, exceeded |

| Ten times the prompt, s | 512 tokens | 5120 tokens | Growth | In attention (pairs: ×100) | Outside it (tokens: ×10) |
|---|---|---|---|---|---|
| granite | 1.00 | 17.50 | ×17.5 | ×80.5 | ×10.5 |
";
        assert_eq!(render(&results(vec![file, FileResults::default()])), expected);
        assert_eq!(render(&results(vec![FileResults::default()])), "");
    }
}
