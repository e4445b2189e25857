//! What the server is doing, as `/status` tells it.

use std::collections::BTreeMap;
use std::time::Instant;

use lodger_library::parts::{PLANNED, SPARE, WITHHELD};
use lodger_planner::{Ledger, Plan, Tokens, Workload};
use lodger_runtime::{CacheUse, Session};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// A plan, as the page draws it: the GPU, if there is one, and then the RAM.
pub fn plan_view(plan: &Plan) -> Value {
    let device = |ledger: &Ledger| {
        let parts = PLANNED.iter().chain([&SPARE]).chain(&WITHHELD);
        let sizes =
            parts.map(|part| (part.label, (part.size)(ledger))).filter(|(_, bytes)| bytes.0 > 0);
        let parts =
            Value::from_iter(sizes.map(|(label, bytes)| json!({"label": label, "bytes": bytes})));
        json!({"name": ledger.name, "capacity": ledger.budget.capacity, "parts": parts})
    };
    let (Workload { context, kv, .. }, devices) =
        (plan.workload, Value::from_iter(plan.ledgers().map(device)));
    json!({"verdict": plan.verdict, "context": context, "kv": kv, "devices": devices})
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activity {
    Idle,
    Loading,
    #[serde(rename = "reading")]
    Prefill,
    #[serde(rename = "writing")]
    Decode,
    Unloaded,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Progress {
    pub done: Tokens,
    pub total: Tokens,
}

/// Speeds are those of a reply under way, or else of the last.
#[derive(Clone, Serialize)]
pub(crate) struct Status {
    model: String,
    pub state: Activity,
    pub queued: usize,
    pub running: usize,
    pub parallel: usize,
    pub plan: Value,
    /// That of the plan.
    #[serde(skip)]
    pub context: Tokens,
    /// The prompts in prefill, by when their replies began. Only the earliest is shown.
    #[serde(rename = "reading", serialize_with = "earliest")]
    prefills: BTreeMap<Instant, Progress>,
    pub prefill_tps: Option<f64>,
    pub decode_tps: Option<f64>,
    pub cache_hit_rate: Option<f64>,
    pub conversations: CacheUse,
    /// A string for each layer, with `1` for each expert that the GPU holds.
    pub experts: Option<Vec<String>>,
}

fn earliest<S: Serializer>(all: &BTreeMap<Instant, Progress>, to: S) -> Result<S::Ok, S::Error> {
    all.values().next().serialize(to)
}

impl Status {
    pub fn new(model: &str, plan: &Plan) -> Self {
        Self {
            model: model.to_owned(),
            state: Activity::Loading,
            queued: 0,
            running: 0,
            parallel: plan.workload.parallel,
            plan: plan_view(plan),
            context: plan.workload.context,
            prefills: BTreeMap::new(),
            prefill_tps: None,
            decode_tps: None,
            cache_hit_rate: None,
            conversations: CacheUse::default(),
            experts: None,
        }
    }

    pub fn show_plan(&mut self, plan: &Plan) {
        (self.plan, self.context) = (plan_view(plan), plan.workload.context);
        self.parallel = plan.workload.parallel;
    }

    /// Shows how far the reply that `began` then has come in its prompt; `None` once that is behind it.
    pub fn show_progress(&mut self, began: Instant, progress: Option<Progress>) {
        self.prefills.remove(&began);
        self.prefills.extend(progress.map(|progress| (began, progress)));
        self.state = if self.prefills.is_empty() { Activity::Decode } else { Activity::Prefill };
    }

    /// Shows that no reply is under way.
    pub fn show_rest(&mut self, state: Activity) {
        self.state = state;
        self.prefills.clear();
    }

    pub fn look_at(&mut self, session: &Session) {
        let spell =
            |layer: Vec<bool>| layer.iter().map(|&held| if held { '1' } else { '0' }).collect();
        self.experts =
            session.engine().experts_in_vram().map(|all| all.into_iter().map(spell).collect());
        self.conversations = session.cache().usage();
    }
}
