//! The fields of llama-server, OpenAI and Anthropic that would change a reply, and are not honoured.
//! Each is refused by name, unless its value asks for nothing.

use serde_json::Value;

use super::Field;
use crate::{Refusal, Result};

/// Whether a value, in this body, asks for nothing.
type IsNeutral = fn(&Value, &Value) -> bool;

const FIELDS: [(&str, IsNeutral); 40] = [
    ("n", at_most_one),
    ("n_cmpl", at_most_one),
    ("best_of", at_most_one),
    ("n_probs", blank),
    ("post_sampling_probs", |it, body| blank(it, body) || blank(&body["logprobs"], body)),
    ("suffix", blank),
    ("grammar", blank),
    // llama-server's further samplers and limits.
    ("typical_p", |it, _| it.as_f64().is_some_and(|p| p >= 1.0)),
    ("top_n_sigma", not_positive),
    ("xtc_probability", |it, body| {
        not_positive(it, body) || body["xtc_threshold"].as_f64().is_some_and(|least| least > 0.5)
    }),
    ("dynatemp_range", not_positive),
    ("dry_multiplier", |it, body| blank(it, body) || body["dry_penalty_last_n"] == 0),
    ("mirostat", not_positive),
    ("adaptive_target", |it, _| it.as_f64().is_some_and(|target| target < 0.0)),
    ("min_keep", at_most_one),
    ("n_indent", blank),
    ("t_max_predict_ms", not_positive),
    ("lora", |it, body| every(it, |adapter| blank(&adapter["scale"], body))),
    ("reasoning_budget_message", |it, body| {
        let has = |name: &str| body[name].as_f64().is_some_and(|budget| budget >= 0.0);
        blank(it, body) || !(has("reasoning_budget_tokens") || has("thinking_budget_tokens"))
    }),
    ("extra_params", blank),
    // vLLM's, which clients of local servers send too.
    ("structured_outputs", blank),
    ("guided_json", blank),
    ("guided_regex", blank),
    ("guided_choice", blank),
    ("guided_grammar", blank),
    ("prompt_logprobs", |_, _| false),
    ("min_tokens", blank),
    ("bad_words", blank),
    ("allowed_token_ids", blank),
    ("chat_template", blank),
    // What OpenAI's and Anthropic's own services do.
    ("functions", |it, body| blank(it, body) || body["function_call"] == "none"),
    ("function_call", |it, _| it == "none" || it == "auto"),
    ("modalities", |it, _| every(it, |kind| kind == "text")),
    ("web_search_options", |_, _| false),
    ("moderation", blank),
    ("background", blank),
    ("conversation", blank),
    ("mcp_servers", blank),
    ("compaction", |_, _| false),
    ("thread", |_, _| false),
];

pub fn refuse_any(body: &Field) -> Result<()> {
    for (name, is_neutral) in FIELDS {
        let field = body.get(name);
        if !field.is_absent() && !is_neutral(field.value, body.value) {
            let remedy = match name {
                "n_probs" => "ask for `logprobs`",
                "functions" => "send them as `tools`",
                "function_call" => "use `tool_choice`",
                "grammar" | "structured_outputs" | "guided_json" | "guided_regex"
                | "guided_choice" | "guided_grammar" => "give a JSON schema in `response_format`",
                "extra_params" => "put its fields in the request itself",
                _ => "leave it out",
            };
            return Err(refuse(&field, remedy));
        }
    }
    Ok(())
}

pub fn refuse(field: &Field, remedy: &str) -> Refusal {
    field.refuse(format!("is not supported; {remedy}")).coded("unsupported_parameter")
}

pub fn refuse_unless_blank(field: &Field, remedy: &str) -> Result<()> {
    if blank(field.value, &Value::Null) { Ok(()) } else { Err(refuse(field, remedy)) }
}

/// Says so if the request asked the server to shorten a prompt that has proved too long.
pub fn explain_overflow(body: &Field, mut refusal: Refusal) -> Refusal {
    if refusal.code == Some("context_length_exceeded") && body.value["truncation"] == "auto" {
        refusal.message += ". `truncation` is not supported";
    }
    refusal
}

fn blank(value: &Value, _: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_on) => !is_on,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn at_most_one(value: &Value, _: &Value) -> bool {
    value.as_f64().is_some_and(|count| count <= 1.0)
}

fn not_positive(value: &Value, _: &Value) -> bool {
    value.as_f64().is_some_and(|number| number <= 0.0)
}

fn every(list: &Value, holds: impl Fn(&Value) -> bool) -> bool {
    list.as_array().is_some_and(|items| items.iter().all(holds))
}
