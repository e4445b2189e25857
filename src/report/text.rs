//! A report for people.

use std::iter;

use comfy_table::Cell;
use lodger::{misfit, printable};
use lodger_planner::llama_cpp::{Setup, Split};
use lodger_planner::{Assumption, Bytes, Verdict, Workload};

use super::outlook::speed;
use super::plan::Report;
use super::screen::{self, bold, faint, titled, verdict_cell};
use super::{memory, needs};

impl Report<'_> {
    /// The whole report but its warnings, with the answer first.
    pub fn text(&self) -> String {
        let always = [self.heading(), self.verdict(), self.memory()];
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

    fn heading(&self) -> String {
        let (model, plan) = (self.estimate.model, &self.estimate.plan);
        let Workload { context, kv, batch, parallel, .. } = plan.workload;
        let estimated = if model.is_estimated { " (estimated)" } else { "" };
        let slots = plan.setup().map(|setup| setup.slots.get()).filter(|&slots| slots > 1);
        let shared = (parallel > 1).then(|| format!(" for {parallel} replies at once"));
        let slots =
            slots.map(|it| format!(" in each of {it} slots")).or(shared).unwrap_or_default();
        let api = plan.api.map(|api| format!(" ({api})")).unwrap_or_default();
        let mut heading = screen::list();
        heading.add_row([bold(printable(&model.spec.name))]);
        heading.add_row([printable(&format!("{}{estimated}, {}", model.label, model.bytes))]);
        heading.add_rows(model.quality.iter().map(|note| [faint(printable(note))]));
        heading.add_row([format!(
            "{}{api}: {context} context{slots}, {kv} KV, batch {batch}",
            plan.engine()
        )]);
        heading.trim_fmt()
    }

    fn verdict(&self) -> String {
        let plan = &self.estimate.plan;
        let all = self.estimate.model.spec.total_experts();
        let meaning = match (plan.verdict, plan.setup()) {
            (Verdict::TooBig, _) => format!("{}.", printable(&misfit::shortage(plan))),
            (Verdict::Cpu, _) => "It fits in RAM, and runs on the CPU.".to_owned(),
            (_, Some(setup)) => format!("It fits, with {}.", self.division(setup)),
            (Verdict::Resident, None) if all == 0 => "It fits, wholly on the GPU.".to_owned(),
            (Verdict::Resident, None) => format!("It fits, with all {all} experts on the GPU."),
            (Verdict::Offload, None) => self.offload(all),
        };
        let mut line = screen::list();
        line.add_row([verdict_cell(plan.verdict), Cell::new(meaning)]);
        screen::keep_whole(&mut line, 1);
        line.trim_fmt()
    }

    fn offload(&self, all: usize) -> String {
        let held = self.estimate.experts_at(self.estimate.query.depth);
        let at_the_end = self.estimate.experts_at(self.estimate.plan.workload.context);
        let rest = if held < all { " and the rest in RAM" } else { " while decoding" };
        let fits = format!("It fits, with {held} of {all} experts on the GPU{rest}.");
        if at_the_end == held {
            return fits;
        }
        format!("{fits}\nWith the context full, the GPU holds {at_the_end}.")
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
            "The experts' row has {own} slots; unfilled KV and idle scratch lend {lent} more."
        );
        (plan.fits() && lent > 0).then(|| screen::list().add_row([faint(note)]).trim_fmt())
    }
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
