//! The report as plain lines, which survive being pasted.

use lodger_planner::Bytes;

use super::Report;
use super::cards::{Card, Check, PINNED};
use crate::output;
use crate::report::screen;

const UNKNOWN: &str = "unknown";

impl Report {
    pub fn text(&self) -> String {
        let Self { version, kernels, architecture, instruction_set, cores, .. } = self;
        let cpu = self.cpu.as_deref().unwrap_or(UNKNOWN);
        let driver = match (&self.driver, &self.cuda) {
            (None, None) => "none".to_owned(),
            (version, cuda) => {
                let [version, cuda] = [version, cuda].map(|it| it.as_deref().unwrap_or(UNKNOWN));
                format!("{version}, for CUDA {cuda}")
            }
        };
        let mut lines = vec![
            line("lodger", format!("{version}, kernels {kernels}")),
            line("System", &self.os),
            line("CPU", format!("{cpu}; {cores} cores, {architecture}, {instruction_set}")),
            line("RAM", memory(self.ram, self.ram_free)),
            line("Driver", driver),
        ];
        let variable = |(name, value)| line("Variable", format!("{name}={value}"));
        lines.extend(self.variables.iter().map(variable));
        let no_card = |reason| line("Card", format!("none: {reason}; models run on the CPU"));
        lines.extend(self.no_card.iter().map(no_card));
        lines.extend(self.cards.iter().flat_map(Card::lines));
        lines.join("\n")
    }
}

impl Card {
    fn lines(&self) -> Vec<String> {
        let pinning = match &self.pinning_refused {
            None => format!("works, for {PINNED}"),
            Some(reason) => format!("refused, so copies are slower ({reason})"),
        };
        let mut lines = vec![
            String::new(),
            line("Card", &self.name),
            line("Memory", memory(Some(self.total), self.free)),
            line("Pinning", pinning),
        ];
        lines.extend(self.checks.iter().map(|check| line("Check", check.text())));
        lines.extend(
            self.unchecked.iter().map(|reason| line("Check", format!("not run: {reason}"))),
        );
        lines.extend(self.warnings.iter().map(|warning| line("Warning", warning)));
        lines
    }
}

impl Check {
    fn text(&self) -> String {
        let result = match (&self.failure, self.deviation.unwrap_or_default()) {
            (Some(failure), _) => format!("FAILED: {failure}"),
            (None, deviation) => format!("passed; the long pass is {:.3}% off", 100.0 * deviation),
        };
        format!("{:4} weights, {:4} KV: {result}", self.weights, self.kv)
    }
}

fn line(label: &str, text: impl AsRef<str>) -> String {
    screen::labelled(&format!("{label:10}"), &output::printable(text.as_ref()))
}

fn memory(total: Option<Bytes>, free: Option<Bytes>) -> String {
    let [total, free] = [total, free].map(|size| size.map_or(UNKNOWN.into(), |it| it.to_string()));
    format!("{total}, {free} free")
}
