//! A measurement, for people.

use comfy_table::{Cell, CellAlignment};
use lodger::printable;
use lodger_planner::{Bytes, Workload};

use super::findings::{Findings, Test};
use super::stages::rate;
use super::{kernels, stages};
use crate::report::screen::{self, bold, faint, heads, right, titled};
use crate::report::{speed, tabled};

impl Findings<'_> {
    /// The whole report, with the speeds first.
    pub fn text(&self) -> String {
        let [token, batch] = self.kernels();
        let always = [self.heading(), self.speeds()];
        let sometimes = [
            self.memories(),
            self.gpu(),
            stages::table(&self.measurement.stages),
            kernels::table("The GPU's kernels for a token", &token),
            kernels::table("Its kernels for a batch of the prompt", &batch),
        ];
        Vec::from_iter(always.into_iter().chain(sometimes.into_iter().flatten())).join("\n\n")
    }

    fn heading(&self) -> String {
        let planned = self.planned;
        let (layers, bytes) = (planned.network.layers.len(), planned.file.file_bytes());
        let experts = planned.network.geometry.experts.count;
        let Workload { context, kv, batch, .. } = planned.plan.workload;
        let gpu = planned.plan.gpus.first().zip(planned.plan.api);
        let device = gpu.map_or("The CPU".to_owned(), |(gpu, api)| format!("{} ({api})", gpu.name));
        let mut heading = screen::list();
        heading.add_row([bold(printable(&planned.spec.name))]);
        heading.add_row([format!("{bytes}; layers: {layers}, with {experts} experts each")]);
        heading.add_rows(self.twin.iter().map(|twin| {
            [format!("Skew: {} of uses go to the busiest fifth of the experts", twin.skew)]
        }));
        heading.add_row([printable(&format!(
            "{device}, --threads {}: {context} context, {kv} KV, batch {batch}",
            planned.threads
        ))]);
        heading.trim_fmt()
    }

    fn speeds(&self) -> String {
        let (trial, mut list) = (self.trial, screen::list());
        list.add_row(heads(["", "Measured", "Range", "Forecast", "Ratio"]));
        for (name, test) in [
            (format!("Prefill {}", trial.prompt), self.prefill()),
            (format!("Decode {}", trial.reply), self.decode()),
        ] {
            let Some(Test { measured, forecast }) = test else { continue };
            let [slowest, fastest] = measured.range().map(speed);
            list.add_row([
                Cell::new(name),
                bold(format!("{:.1}", measured.median())).set_alignment(CellAlignment::Right),
                faint(format!("{slowest}-{fastest}")).set_alignment(CellAlignment::Right),
                right(speed(forecast)),
                right(format!("×{:.2}", measured.median() / forecast)),
            ]);
        }
        let on = if self.twin.is_some() { " on a dummy model" } else { "" };
        let (depth, count) = (trial.depth, trial.repetitions);
        tabled(&format!("Tokens a second{on}, at depth {depth}: the median of {count}"), list)
    }

    fn memories(&self) -> Option<String> {
        self.decode()?;
        let (in_ram, mut list) = (self.bytes_from_ram(), screen::list());
        let on_gpu = self.traffic.total().saturating_sub(in_ram);
        list.add_row(heads(["", "A token reads", "GB/s", "Of a measured", "Share"]));
        for (name, bytes, limit) in [
            ("GPU", on_gpu, self.meters.gpu.map(|gpu| gpu.memory)),
            ("RAM", in_ram, self.meters.ram),
        ] {
            let Some(reading) = self.reading(bytes).filter(|_| bytes > Bytes::ZERO) else {
                continue;
            };
            let share = limit.map(|limit| format!("{:.0}%", 100.0 * reading.0 / limit.0));
            let figures = [bytes.to_string(), rate(Some(reading)), rate(limit)];
            let figures = figures.into_iter().chain([share.unwrap_or("-".into())]).map(right);
            list.add_row([Cell::new(name)].into_iter().chain(figures));
        }
        Some(tabled("Memory while decoding", list))
    }

    fn gpu(&self) -> Option<String> {
        let (ledger, mut list) = (self.planned.plan.gpus.first()?, screen::list());
        let hits = |rate: f64| format!("{:.1}% of the experts used in decode", 100.0 * rate);
        let link = self.meters.gpu.and_then(|gpu| gpu.link).filter(|_| !self.machine.is_unified());
        let mut add =
            |name: &str, text: Option<String>| _ = list.add_rows(text.map(|it| [name.into(), it]));
        add("Hit rate", self.hit_rate().filter(|_| self.planned.spec.has_experts()).map(hits));
        add(
            "Memory",
            self.meters.used.map(|used| format!("{used} used, {} planned", ledger.total)),
        );
        add("PCIe", link.map(|link| format!("{} GB/s from pinned RAM", rate(Some(link)))));
        (!list.is_empty()).then(|| titled("The GPU", &list))
    }
}
