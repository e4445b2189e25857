//! llama-server's figures of a reply's speed and progress.

use std::time::Duration;

use lodger_planner::Tokens;
use serde_json::{Value, json};

use crate::Usage;

/// The `timings` of a reply that has come so far.
pub fn timings(usage: Usage) -> Value {
    let prefilled = usage.prompt.0 - usage.cached.0;
    let (prompt_ms, predicted_ms) = (millis(usage.prefill_time), millis(usage.decode_time));
    // The first token comes from the prompt's pass.
    let steps = f64::from(usage.generated.0.saturating_sub(1));
    let ratio = |a: f64, b: f64| if b > 0.0 { a / b } else { 0.0 };
    let mut timings = json!({
        "cache_n": usage.cached,
        "prompt_n": prefilled,
        "prompt_ms": prompt_ms,
        "prompt_per_token_ms": ratio(prompt_ms, prefilled.into()),
        "prompt_per_second": ratio(1e3 * f64::from(prefilled), prompt_ms),
        "predicted_n": usage.generated,
        "predicted_ms": predicted_ms,
        "predicted_per_token_ms": ratio(predicted_ms, steps),
        "predicted_per_second": ratio(1e3 * steps, predicted_ms),
    });
    if usage.drafted > Tokens(0) {
        timings["draft_n"] = usage.drafted.0.into();
        timings["draft_n_accepted"] = usage.accepted.0.into();
    }
    timings
}

/// The `prompt_progress` of a prompt of which so much has been `processed`.
pub fn progress(processed: Tokens, usage: Usage) -> Value {
    let time_ms = usage.prefill_time.as_millis() as u64;
    json!({"total": usage.prompt, "cache": usage.cached, "processed": processed, "time_ms": time_ms})
}

fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
