//! One file planned for one machine, as every table shows it.

use anyhow::Result;
use lodger::ModelInfo;
use lodger_planner::{EngineKind, Forecast, KvType, Machine, Plan, PlanRequest, Tokens};
use serde_json::{Value, json};

use super::outlook::speed;
use super::sheet::Entry;

/// What the words in a table of trials mean.
pub const LEGEND: &str = "resident: all in VRAM. offload: partly in RAM. cpu: no GPU is used. \
                          Speeds are forecast tokens a second.";

pub struct Trial<'a> {
    pub model: &'a ModelInfo,
    pub plan: Plan,
    pub forecast: Option<Forecast>,
    /// Whether the model's limit is below the context that was asked for.
    pub is_cut_short: bool,
}

/// A mark on a cell, when it is made, and what it means.
type Footnote = (char, fn(&Trial) -> bool, &'static str);

const FOOTNOTES: [Footnote; 5] = [
    ('¹', |it| it.is_for_llama_cpp(), "with llama.cpp"),
    ('²', |it| it.is_for_llama_cpp() && it.model.spec.needs_conversion, "after `lodger convert`"),
    ('³', |it| it.plan.fits() && it.plan.workload.kv == KvType::Q8_0, "with q8_0 KV"),
    ('⁴', |it| it.is_cut_short, "at the model's own limit, which is a shorter context"),
    ('⁵', |it| !it.plan.host.fits(), "RAM is short"),
];

/// `request`, with a context that is no longer than `limit`.
pub fn within(request: &PlanRequest, limit: Tokens) -> PlanRequest {
    PlanRequest { context: request.context.map(|context| context.min(limit)), ..*request }
}

impl<'a> Trial<'a> {
    /// Plans `model`, for as much of the context and the `depth` as it has.
    pub fn of(
        model: &'a ModelInfo,
        machine: &Machine,
        request: &PlanRequest,
        depth: Tokens,
    ) -> Result<Self> {
        let limit = model.spec.context_limit;
        let plan = within(request, limit).plan(&model.spec, machine)?;
        let forecast = Forecast::of(&plan, &model.spec, machine, depth.min(plan.workload.context))?;
        Ok(Self { model, plan, forecast, is_cut_short: request.context > Some(limit) })
    }

    /// Tokens a second while decoding; 0 if it does not fit.
    pub fn decode(&self) -> f64 {
        self.forecast.map_or(0.0, |forecast| forecast.decode_tps)
    }

    pub fn marks(&self) -> String {
        FOOTNOTES.iter().filter(|(_, applies, _)| applies(self)).map(|(mark, ..)| mark).collect()
    }

    pub fn size(&self) -> String {
        let mark = if self.model.is_estimated { "~" } else { "" };
        format!("{mark}{}", self.model.bytes)
    }

    /// The cells under "Verdict", "Decode" and "Prefill".
    pub fn outcome(&self) -> [Entry; 3] {
        let rate = |pick: fn(Forecast) -> f64| {
            Entry::Figure(self.forecast.map(pick).map_or("-".to_owned(), speed))
        };
        let verdict = self.plan.verdict;
        let judged = Entry::Judged(verdict, format!("{verdict}{}", self.marks()));
        [judged, rate(|it| it.decode_tps), rate(|it| it.prefill_tps)]
    }

    pub fn context(&self) -> Entry {
        Entry::Figure(
            self.forecast.map_or("-".to_owned(), |_| self.plan.workload.context.to_string()),
        )
    }

    /// The plan's fields, after those of `start`.
    pub fn json(&self, mut start: Value) -> Value {
        start["verdict"] = json!(self.plan.verdict);
        start["engine"] = json!(self.plan.engine().to_string());
        start["backend"] = json!(self.plan.api);
        start["context"] = json!(self.plan.workload.context);
        start["kv"] = json!(self.plan.workload.kv);
        start["forecast"] = json!(self.forecast);
        start
    }

    /// The file's fields, after those of `start`.
    pub fn file_json(&self, mut start: Value) -> Value {
        start["model"] = json!(self.model.label);
        start["bytes"] = json!(self.model.bytes);
        start["estimated"] = json!(self.model.is_estimated);
        start
    }

    fn is_for_llama_cpp(&self) -> bool {
        self.plan.fits() && self.plan.engine() == EngineKind::LlamaCpp
    }
}

/// What the marks on these `trials` mean, if they have any.
pub fn notes<'a>(trials: impl Iterator<Item = &'a Trial<'a>> + Clone) -> Option<String> {
    let used = FOOTNOTES.iter().filter(|(_, applies, _)| trials.clone().any(applies));
    let mut notes = Vec::from_iter(used.map(|(mark, _, meaning)| format!("{mark} {meaning}.")));
    if trials.clone().any(|it| it.model.is_estimated) {
        notes.push("~ estimated.".to_owned());
    }
    if trials.filter_map(|it| it.forecast).any(|it| it.calibration.is_some()) {
        notes.push("lodger's speeds on this machine are calibrated by `lodger bench`.".to_owned());
    }
    (!notes.is_empty()).then(|| notes.join(" "))
}

/// The context of all those `trials` that fit, unless theirs differ.
pub fn common_context<'a>(trials: impl Iterator<Item = &'a Trial<'a>> + Clone) -> Option<Tokens> {
    let fitting = trials.clone().filter(|it| it.plan.fits());
    let context = fitting.clone().chain(trials).next()?.plan.workload.context;
    fitting.map(|it| it.plan.workload.context).all(|it| it == context).then_some(context)
}
