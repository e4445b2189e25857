//! A report for people.

use std::iter;

use comfy_table::Cell;
use lodger::{Estimate, misfit, printable};
use lodger_planner::llama_cpp::{Setup, Split};
use lodger_planner::{Assumption, Bytes, Forecast, Machine, Verdict, Workload};

use super::outlook::{after, speed};
use super::plan::Report;
use super::screen::{self, bold, faint, titled, verdict_cell};
use super::{memory, needs};

impl Report<'_> {
    /// The whole report but its warnings, with the answer first.
    pub fn text(&self) -> String {
        let always = [self.answer(), self.details(), self.memory()];
        let sometimes = [
            self.speeds(),
            self.choices(),
            needs::text(
                &self.needs,
                self.estimate.plan.engine(),
                self.estimate.plan.workload.context,
            ),
            assumed(&self.estimate.assumptions()),
            self.steps(),
        ];
        Vec::from_iter(always.into_iter().chain(sometimes.into_iter().flatten())).join("\n\n")
    }

    /// The alternatives, and why a file that might be expected among them is not.
    fn choices(&self) -> Option<String> {
        let slower = self.slower.as_ref().map(|((other, _), why)| {
            let (name, rate) = (&other.change, speed(other.forecast.decode_tps));
            let why = Vec::from_iter(why.iter().map(ToString::to_string)).join(", and ");
            let note = format!("{name} is smaller but slower, at {rate} tokens a second: {why}.");
            screen::paragraph(printable(&note))
        });
        let parts = Vec::from_iter(self.other_ways().into_iter().chain(slower));
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// Whether it fits, how fast it would be, and where its weights would lie.
    fn answer(&self) -> String {
        let Estimate { model, plan, resolved, forecast, query, .. } = self.estimate;
        let all = model.spec.total_experts();
        let placement = match (plan.verdict, plan.setup()) {
            (Verdict::TooBig, _) => format!("{}.", misfit::shortage(plan)),
            (Verdict::Cpu, _) => "It runs from RAM, on the CPU alone.".to_owned(),
            (_, Some(setup)) => format!("It runs with {}.", self.division(setup)),
            (Verdict::Resident, None) if all == 0 => "The GPU holds all of it.".to_owned(),
            (Verdict::Resident, None) => format!("The GPU holds all {all} of its experts."),
            (Verdict::Offload, None) => self.offload(all),
        };
        let rate = forecast.map(|Forecast { decode_tps, decode_range, .. }| {
            let ([least, most], likely) = (decode_range.map(speed), speed(decode_tps));
            let depth = after(query.depth);
            format!(
                "The forecast is {likely} tokens a second{depth}, in a range of {least} to {most}."
            )
        });
        answer(
            &model.spec.name,
            &resolved.machine,
            plan.verdict,
            rate.into_iter().chain([placement]),
        )
    }

    fn details(&self) -> String {
        let (model, plan) = (self.estimate.model, &self.estimate.plan);
        let Workload { context, kv, batch, parallel, .. } = plan.workload;
        let estimated = if model.is_estimated { " (estimated)" } else { "" };
        let slots = plan.setup().map(|setup| setup.slots.get()).filter(|&slots| slots > 1);
        let shared = (parallel > 1).then(|| format!(" for {parallel} replies at once"));
        let slots =
            slots.map(|it| format!(" in each of {it} slots")).or(shared).unwrap_or_default();
        let api = plan.api.map(|api| format!(" ({api})")).unwrap_or_default();
        let quality = model.quality.as_ref().map(|note| format!("\n{note}")).unwrap_or_default();
        let file = format!("{}{estimated}, {}{quality}", model.label, model.bytes);
        let engine =
            format!("{}{api}: {context} context{slots}, {kv} KV, batch {batch}", plan.engine());
        details(&file, &engine, plan.verdict)
    }

    fn offload(&self, all: usize) -> String {
        let held = self.estimate.experts_at(self.estimate.query.depth);
        let at_the_end = self.estimate.experts_at(self.estimate.plan.workload.context);
        let rest = if held < all { ", and RAM the rest" } else { " while decoding" };
        let holds = format!("The GPU holds {held} of its {all} experts{rest}.");
        if at_the_end == held {
            return holds;
        }
        format!("{holds}\nWith the context full, the GPU holds {at_the_end}.")
    }

    fn division(&self, Setup { split, expert_cache, .. }: &Setup) -> String {
        let spec = &self.estimate.model.spec;
        let (layers, in_ram) = (spec.layers.len(), split.host_expert_layers(spec).count());
        let used = split.shares.iter().filter(|&&share| share > 0).count();
        let place = if used > 1 { "the GPUs" } else { "the GPU" };
        if !split.is_complete(spec) {
            let on_cpu = (Split::all_layers(spec) - split.gpu_layers()).min(layers);
            let experts = if spec.has_experts() { " and all experts" } else { "" };
            format!("{on_cpu} of {layers} layers{experts} in RAM")
        } else if *expert_cache > Bytes::ZERO {
            format!("the experts of {in_ram} layers in RAM and {expert_cache} of them cached")
        } else if in_ram > 0 {
            format!("the experts of {in_ram} of {layers} layers in RAM")
        } else {
            format!("all {layers} layers on {place}")
        }
    }

    fn memory(&self) -> String {
        let ledgers = Vec::from_iter(self.estimate.plan.ledgers());
        let table = format!("{}\n\n{}", memory::bars(&ledgers), memory::table(&ledgers));
        Vec::from_iter(iter::once(table).chain(self.lending())).join("\n")
    }

    /// Why the GPU holds more experts than its row in the table accounts for, if it does.
    fn lending(&self) -> Option<String> {
        let (plan, held) =
            (&self.estimate.plan, self.estimate.experts_at(self.estimate.query.depth));
        let (own, lent) = (plan.cached_experts(), held - plan.cached_experts());
        let note = format!(
            "The table counts {own} experts in VRAM. Another {lent} borrow the room of the KV cache \
             and scratch, while that is unused."
        );
        (plan.fits() && lent > 0).then(|| screen::list().add_row([faint(note)]).trim_fmt())
    }
}

/// The opening of a plan: whether the model called `name` fits `machine`, and then `sentences`.
pub fn answer(
    name: &str,
    machine: &Machine,
    verdict: Verdict,
    sentences: impl IntoIterator<Item = String>,
) -> String {
    let (word, fits) =
        if verdict == Verdict::TooBig { ("No", "does not fit") } else { ("Yes", "fits") };
    let first = printable(&format!("{word}: {name} {fits} on {}.", named(machine)));
    let mut list = screen::list();
    list.add_row([bold(first).fg(screen::verdict_colour(verdict))]);
    list.add_rows(sentences.into_iter().map(|sentence| [printable(&sentence)]));
    list.trim_fmt()
}

/// A machine, for a title.
pub fn named(machine: &Machine) -> String {
    let gpus = Vec::from_iter(machine.gpus.iter().map(|gpu| gpu.name.as_str()));
    match (gpus.join(" + "), machine.host.memory.capacity) {
        (gpus, ram) if gpus.is_empty() => format!("the CPU with {ram} of RAM"),
        (gpus, ram) => format!("{gpus} with {ram} of RAM"),
    }
}

/// What a plan is of, and the word that tables and JSON have for its outcome.
pub fn details(file: &str, engine: &str, verdict: Verdict) -> String {
    let mut list = screen::list();
    list.add_row([faint("File"), Cell::new(printable(file))]);
    list.add_row([faint("Engine"), Cell::new(engine)]);
    list.add_row([faint("Verdict"), verdict_cell(verdict)]);
    screen::keep_whole(&mut list, 1);
    list.trim_fmt()
}

/// The section that lists `assumptions`, if there are any.
pub fn assumed(assumptions: &[Assumption]) -> Option<String> {
    let mut list = screen::list();
    for Assumption { option, value, reason } in assumptions {
        let setting = Cell::new(printable(&format!("{option} {value}")));
        list.add_row([setting, faint(printable(reason))]);
    }
    (!list.is_empty()).then(|| titled("Assumed", &list))
}
