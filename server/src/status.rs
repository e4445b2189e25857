//! What the server is doing, as `/status` tells it.

use lodger_gguf::Bytes;
use lodger_planner::{KvType, Tokens, Verdict};
use lodger_runtime::{CacheUse, Session};
use serde::Serialize;

/// A plan, as the page draws it.
#[derive(Clone, Debug, Serialize)]
pub struct PlanView {
    /// How the model runs.
    pub verdict: Verdict,
    /// The longest conversation.
    pub context: Tokens,
    /// How the KV cache is stored.
    pub kv: KvType,
    /// The card, if there is one, and then the RAM.
    pub devices: Vec<DeviceView>,
}

/// What fills one device.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceView {
    /// Its name.
    pub name: String,
    /// All of its memory.
    pub capacity: Bytes,
    /// What adds up to that.
    pub parts: Vec<MemoryPart>,
}

/// One use of memory.
#[derive(Clone, Debug, Serialize)]
pub struct MemoryPart {
    /// What it is.
    pub label: &'static str,
    /// Its size.
    pub bytes: Bytes,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activity {
    Idle,
    Loading,
    Reading,
    Writing,
    Unloaded,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Progress {
    pub done: Tokens,
    pub total: Tokens,
}

/// Speeds are those of the reply under way, or else of the last.
#[derive(Clone, Serialize)]
pub(crate) struct Status {
    model: String,
    pub state: Activity,
    pub queued: usize,
    pub plan: PlanView,
    pub reading: Option<Progress>,
    pub prefill_tps: Option<f64>,
    pub decode_tps: Option<f64>,
    pub cache_hit_rate: Option<f64>,
    pub conversations: CacheUse,
    /// A string for each layer, with `1` for each expert that the card holds.
    pub experts: Option<Vec<String>>,
}

impl Status {
    pub fn new(model: &str, plan: PlanView) -> Self {
        Self {
            model: model.to_owned(),
            state: Activity::Loading,
            queued: 0,
            plan,
            reading: None,
            prefill_tps: None,
            decode_tps: None,
            cache_hit_rate: None,
            conversations: CacheUse::default(),
            experts: None,
        }
    }

    pub fn look_at(&mut self, session: &Session, state: Activity) {
        let spell =
            |layer: Vec<bool>| layer.iter().map(|&held| if held { '1' } else { '0' }).collect();
        self.experts =
            session.engine().experts_in_vram().map(|all| all.into_iter().map(spell).collect());
        (self.conversations, self.state, self.reading) = (session.cache().usage(), state, None);
    }
}
