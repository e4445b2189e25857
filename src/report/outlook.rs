//! How fast a plan would be, and what the others would cost.

use comfy_table::Cell;
use lodger::{Choice, misfit, printable};
use lodger_planner::{EngineKind, Factors, Forecast, Speculation, Tokens};

use super::narrow::tabled;
use super::plan::Report;
use super::screen::{self, faint, right, verdict_cell};

impl Report<'_> {
    pub(super) fn speeds(&self) -> Option<String> {
        let calibration = self.estimate.forecast?.calibration;
        let mut list = screen::list();
        list.add_row(screen::heads([
            "Context used",
            "Decode",
            "",
            "Prefill",
            "",
            "Time to fill it",
        ]));
        for forecast in self.estimate.speeds() {
            let Forecast { depth, decode_tps, prefill_tps, prompt_seconds, .. } = forecast;
            let range =
                |[least, most]: [f64; 2]| faint(format!("{}-{}", speed(least), speed(most)));
            let wait =
                if depth.0 == 0 { "-".to_owned() } else { format!("{} s", speed(prompt_seconds)) };
            list.add_row([
                right(depth),
                right(speed(decode_tps)),
                range(forecast.decode_range),
                right(speed(prefill_tps)),
                range(forecast.prefill_range),
                right(wait),
            ]);
        }
        let title = match (calibration, self.estimate.plan.engine()) {
            (Some(_), _) => "Tokens a second: a forecast, calibrated on this machine",
            (None, EngineKind::Lodger) => "Tokens a second: an unmeasured forecast",
            (None, EngineKind::LlamaCpp) => "Tokens a second: a forecast, fitted to other machines",
        };
        let words = "Decode generates the reply, and prefill reads the prompt.".to_owned();
        let notes = [words].into_iter().chain(calibration.map(scaling)).chain(self.llama_cpp());
        let notes = notes.chain(self.speculation());
        let lines = [tabled(title, list)].into_iter().chain(notes.map(screen::paragraph));
        Some(Vec::from_iter(lines).join("\n"))
    }

    fn llama_cpp(&self) -> Option<String> {
        let Forecast { decode_tps, prefill_tps, depth, .. } = self.estimate.llama_cpp_forecast()?;
        let once = if self.estimate.model.spec.needs_conversion { ", once converted" } else { "" };
        let (decode, prefill) = (speed(decode_tps), speed(prefill_tps));
        Some(format!("llama.cpp{}{once}: {decode} decode, {prefill} prefill.", after(depth)))
    }

    fn speculation(&self) -> Option<String> {
        let Speculation { acceptance, draft_tokens, gain, decode_tps, .. } =
            self.estimate.speculation()?;
        let (depth, percent) = (after(self.estimate.query.depth), acceptance * 100.0);
        let outcome = match draft_tokens {
            0 => "no gain".to_owned(),
            tokens => format!(
                "{} decode (×{gain:.2}) with drafts of {tokens}, less the time to draft them",
                speed(decode_tps)
            ),
        };
        Some(format!(
            "Speculative decoding{depth}, if {percent:.0}% of drafted tokens are accepted: {outcome}."
        ))
    }

    pub(super) fn other_ways(&self) -> Option<String> {
        let fits = self.estimate.plan.fits();
        if self.alternatives.is_empty() {
            return (!fits).then(|| screen::paragraph(misfit::advice([])));
        }
        let mut list = screen::list();
        list.add_row(["", "", "Decode", "Prefill", "Size"].map(faint));
        for choice @ (other, _) in &self.alternatives {
            list.add_row([
                Cell::new(printable(&other.change.to_string())),
                verdict_cell(other.verdict),
                right(speed(other.forecast.decode_tps)),
                right(speed(other.forecast.prefill_tps)),
                faint(self.price(choice)),
            ]);
        }
        screen::keep_whole(&mut list, 4);
        Some(tabled(if fits { "Alternatives" } else { "Any one of these would fit" }, list))
    }

    /// What an alternative costs, beside speed.
    pub(super) fn price(&self, (other, model): &Choice) -> String {
        let plan = &self.estimate.plan;
        let own = match model {
            Some(model) => {
                let quality = if model.bytes > self.estimate.model.bytes {
                    "higher quality"
                } else {
                    "lower quality"
                };
                Some(format!("{}, {quality}", model.bytes))
            }
            None => other.change.price().map(String::from),
        };
        let is_moved = other.engine != plan.engine() && model.is_some();
        let engine = is_moved.then(|| format!("needs {}", other.engine));
        Vec::from_iter(own.into_iter().chain(engine)).join("; ")
    }
}

/// Where in a conversation a speed holds, unless that is its start.
pub(super) fn after(depth: Tokens) -> String {
    if depth.0 == 0 { String::new() } else { format!(" after {depth} of context") }
}

/// What `lodger bench` did to a forecast.
fn scaling(Factors { decode, prefill }: Factors) -> String {
    let [decode, prefill] =
        [decode, prefill].map(|it| it.map_or("not measured".into(), |it| format!("×{it:.2}")));
    format!("Scaled by what `lodger bench` found: decode {decode}, prefill {prefill}.")
}

/// A rate, with no more digits than a forecast deserves.
pub fn speed(rate: f64) -> String {
    match rate {
        ..9.95 => format!("{rate:.1}"),
        9.95..1000.0 => format!("{rate:.0}"),
        _ => format!("{:.0}", (rate / 10.0).round() * 10.0),
    }
}
