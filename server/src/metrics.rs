//! Counters, in Prometheus's text format.

use std::collections::BTreeMap;
use std::time::Duration;

use lodger_runtime::{ExpertUse, Reply};

use crate::status::{Activity, Status};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
pub struct Metrics {
    /// By route and status.
    pub responses: BTreeMap<(&'static str, u16), u64>,
    pub prepared: u64,
    pub abandoned: u64,
    pub failed: u64,
    pub loads: u64,
    cached: u64,
    prefilled: u64,
    generated: u64,
    drafted: u64,
    accepted: u64,
    masked_passes: u64,
    prefill_time: Duration,
    decode_time: Duration,
    experts: ExpertUse,
}

impl Metrics {
    pub fn count(&mut self, reply: &Reply) {
        self.cached += u64::from(reply.cached.0);
        self.prefilled += u64::from(reply.prefilled.0);
        self.generated += reply.tokens.len() as u64;
        self.drafted += u64::from(reply.speculation.drafted.0);
        self.accepted += u64::from(reply.speculation.accepted.0);
        self.masked_passes += reply.speculation.masked_passes as u64;
        self.prefill_time += reply.prefill_time;
        self.decode_time += reply.decode_time;
        self.experts += reply.experts;
    }

    pub fn text(&self, status: &Status) -> String {
        let is = |states: &[Activity]| f64::from(states.contains(&status.state));
        let kept = status.conversations;
        let loaded = 1.0 - is(&[Activity::Unloaded, Activity::Loading]);
        let counters = [
            ("prompt_tokens_cached", "Prompt tokens that the prompt cache had", self.cached as f64),
            ("prompt_tokens_read", "Prompt tokens that were prefilled", self.prefilled as f64),
            ("generated_tokens", "Tokens generated", self.generated as f64),
            ("drafted_tokens", "Tokens in drafts", self.drafted as f64),
            ("accepted_tokens", "Tokens of drafts that passed", self.accepted as f64),
            ("previews", "Passes over a block of masked positions", self.masked_passes as f64),
            ("prefill_seconds", "Time up to first tokens", self.prefill_time.as_secs_f64()),
            ("decode_seconds", "Time after first tokens", self.decode_time.as_secs_f64()),
            ("expert_uses", "Uses of routed experts", self.experts.total as f64),
            ("expert_hits", "Uses of experts that the GPU held", self.experts.hits as f64),
            ("requests_prepared", "Requests that were tokenised or refused", self.prepared as f64),
            ("replies_abandoned", "Replies whose client left", self.abandoned as f64),
            ("replies_failed", "Replies that the engine could not give", self.failed as f64),
            ("loads", "Times that the model was loaded", self.loads as f64),
        ];
        let gauges = [
            ("loaded", "Whether the model is loaded", loaded),
            ("requests_running", "Replies under way", status.running as f64),
            ("requests_waiting", "Requests in the queue", status.queued as f64),
            ("context_tokens", "The longest conversation", status.context.0.into()),
            ("prompt_cache_bytes", "RAM that holds conversations", kept.used.0 as f64),
            ("prompt_cache_limit_bytes", "The most that may", kept.limit.0 as f64),
            ("checkpoints", "Places that a prompt can resume from", kept.checkpoints as f64),
        ];

        let mut text = heading("http_responses_total", "counter", "Responses by route and status");
        for ((route, status), count) in &self.responses {
            text += &format!(
                "lodger_http_responses_total{{route=\"{route}\",status=\"{status}\"}} {count}\n"
            );
        }
        let counters =
            counters.map(|(name, help, value)| (format!("{name}_total"), "counter", help, value));
        let gauges = gauges.map(|(name, help, value)| (name.to_owned(), "gauge", help, value));
        for (name, kind, help, value) in counters.into_iter().chain(gauges) {
            text += &format!("{}lodger_{name} {value}\n", heading(&name, kind, help));
        }
        text
    }
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP lodger_{name} {help}.\n# TYPE lodger_{name} {kind}\n")
}
