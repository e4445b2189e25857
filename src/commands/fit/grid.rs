//! The table of `lodger fit`, for a terminal, for Markdown and for scripts.

use comfy_table::Cell;
use lodger::{ModelInfo, printable};
use lodger_planner::{Assumption, EngineKind, Forecast, KvType, Machine, Plan, Tokens};
use serde_json::{Value, json};

use crate::report::screen::{self, bold, right};
use crate::report::{assumed, fitted, speed};

/// A machine and a context.
pub struct Column {
    pub name: String,
    pub machine: Machine,
    pub context: Option<Tokens>,
}

/// One file under one column.
pub struct Fit {
    pub plan: Plan,
    pub forecast: Option<Forecast>,
    /// The longest context that fits that machine.
    pub longest: Option<Tokens>,
}

/// The whole answer.
pub struct Grid<'a> {
    /// Whether the columns are machines, and not contexts.
    pub compares_gpus: bool,
    pub columns: Vec<Column>,
    pub rows: Vec<(&'a ModelInfo, Vec<Fit>)>,
    pub assumptions: Vec<Assumption>,
}

/// A mark on a cell, when it is made, and what it means.
type Footnote = (char, fn(&ModelInfo, &Fit) -> bool, &'static str);

const FOOTNOTES: [Footnote; 3] = [
    ('¹', |_, fit| fit.plan.engine() == EngineKind::LlamaCpp, "with llama.cpp"),
    (
        '²',
        |model, fit| fit.plan.engine() == EngineKind::LlamaCpp && model.spec.needs_conversion,
        "after `lodger convert`",
    ),
    ('³', |_, fit| fit.plan.workload.kv == KvType::Q8_0, "with q8_0 KV"),
];

impl Grid<'_> {
    pub fn text(&self) -> String {
        let mut table = screen::table();
        table.set_header(self.header().into_iter().map(bold));
        for (model, fits) in &self.rows {
            let mut cells = self.row(model, fits).into_iter();
            let mut row: Vec<_> = cells.next().map(Cell::new).into_iter().collect();
            row.extend(cells.next().map(right));
            let coloured = |(fit, text): (&Fit, String)| {
                Cell::new(text).fg(screen::verdict_colour(fit.plan.verdict))
            };
            row.extend(fits.iter().zip(cells.by_ref()).map(coloured));
            table.add_row(row.into_iter().chain(cells.map(right)));
        }
        let sections =
            [screen::title(&self.title()), fitted(table), screen::paragraph(self.legend())];
        let sections = [sections.join("\n")].into_iter().chain(assumed(&self.assumptions));
        Vec::from_iter(sections).join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| {
            format!("| {} |", Vec::from_iter(cells.iter().map(|cell| escaped(cell))).join(" | "))
        };
        let header = self.header();
        let rule = format!("|{}", "---|".repeat(header.len()));
        let rows = self.rows.iter().map(|(model, fits)| line(self.row(model, fits)));
        let table = Vec::from_iter([line(header), rule].into_iter().chain(rows)).join("\n");
        let assumed =
            self.assumptions.iter().map(|it| escaped(&format!("{} {}", it.option, it.value)));
        let assumed = Vec::from_iter(assumed).join(", ");
        let assumed = if assumed.is_empty() { assumed } else { format!(" Assumed: {assumed}.") };
        format!("{table}\n\n{}. {}{assumed}", escaped(&self.title()), self.legend())
    }

    pub fn json(&self, warnings: &[String]) -> Value {
        let row = |(model, fits): &(&ModelInfo, Vec<Fit>)| {
            let cells =
                self.columns.iter().zip(fits).map(|(column, Fit { plan, forecast, longest })| {
                    json!({
                        "column": column.name,
                        "verdict": plan.verdict,
                        "engine": plan.engine().to_string(),
                        "context": plan.workload.context,
                        "kv": plan.workload.kv,
                        "forecast": forecast,
                        "longest_context": longest,
                    })
                });
            json!({
                "model": model.label,
                "bytes": model.bytes,
                "estimated": model.is_estimated,
                "cells": cells.collect::<Value>(),
            })
        };
        json!({
            "columns": self.columns.iter().map(|column| column.name.as_str()).collect::<Value>(),
            "rows": self.rows.iter().map(row).collect::<Value>(),
            "assumptions": self.assumptions,
            "warnings": warnings,
        })
    }

    fn title(&self) -> String {
        let (model, fits) = &self.rows[0];
        let machine = &self.columns[0].machine;
        let gpus: Vec<_> = machine.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        let setting = match (self.compares_gpus, gpus.is_empty()) {
            (true, _) => format!("at {}", fits[0].plan.workload.context),
            (false, true) => format!("on the CPU with {}", machine.host.memory.capacity),
            (false, false) => {
                format!("on {} with {} of RAM", gpus.join(" + "), machine.host.memory.capacity)
            }
        };
        printable(&format!("{} {setting}", model.spec.name))
    }

    fn header(&self) -> Vec<String> {
        let columns = self.columns.iter().map(|column| printable(&column.name));
        let last = (!self.compares_gpus).then(|| "Longest".to_owned());
        ["Quant", "Size"].map(String::from).into_iter().chain(columns).chain(last).collect()
    }

    fn row(&self, model: &ModelInfo, fits: &[Fit]) -> Vec<String> {
        let longest = |fit: &Fit| fit.longest.as_ref().map_or("-".to_owned(), Tokens::to_string);
        let cell = |fit: &Fit| {
            let marks = FOOTNOTES.iter().filter(|(_, applies, _)| applies(model, fit));
            let marks: String = marks.map(|(mark, ..)| mark).collect();
            let text = fit.forecast.map_or(fit.plan.verdict.to_string(), |forecast| {
                format!("{} {}{marks}", fit.plan.verdict, speed(forecast.decode_tps))
            });
            let has_longest = self.compares_gpus && fit.longest.is_some();
            if has_longest { format!("{text}, {}", longest(fit)) } else { text }
        };
        let is_alone = self.rows.len() == 1;
        let quant = model.label.rsplit([':', '/']).next().filter(|_| !is_alone);
        let size = format!("{}{}", if model.is_estimated { "~" } else { "" }, model.bytes);
        let last = fits.first().filter(|_| !self.compares_gpus).map(longest);
        let start = [printable(quant.unwrap_or(&model.label)), size];
        start.into_iter().chain(fits.iter().map(cell)).chain(last).collect()
    }

    fn legend(&self) -> String {
        let cells =
            || self.rows.iter().flat_map(|(model, fits)| fits.iter().map(move |fit| (*model, fit)));
        let used = FOOTNOTES.iter().filter(|(_, applies, _)| {
            cells().any(|(model, fit)| fit.plan.fits() && applies(model, fit))
        });
        let mut notes: Vec<_> =
            used.map(|(mark, _, meaning)| format!("{mark} {meaning}.")).collect();
        notes.extend(
            cells().any(|(model, _)| model.is_estimated).then(|| "~ estimated.".to_owned()),
        );
        let is_calibrated = |fit: &Fit| fit.forecast.is_some_and(|it| it.calibration.is_some());
        if cells().any(|(_, fit)| is_calibrated(fit)) {
            notes.push("lodger's on this machine are calibrated by `lodger bench`.".to_owned());
        }
        let longest = if self.compares_gpus { ", then the longest context that fits" } else { "" };
        let first = format!("Figures are forecast tokens a second while decoding{longest}.");
        Vec::from_iter([first].into_iter().chain(notes)).join(" ")
    }
}

/// Names come from files and repositories, and must stay text in a page.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".to_owned(),
        '\\' | '|' | '<' | '>' | '[' | ']' | '*' | '`' | '&' => format!("\\{c}"),
        c => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}
