//! llama-server's `/props`: the model, and what a request gets unless it says otherwise.

use lodger_planner::Tokens;
use serde_json::{Value, json};

use crate::Served;
use crate::status::{Activity, Status};

pub fn props(model: &Served, status: &Status) -> Value {
    let (prompter, template) = (&model.prompter, &model.prompter.template);
    json!({
        "default_generation_settings": {"n_ctx": status.context, "params": params(model)},
        "total_slots": status.parallel,
        "model_alias": model.name,
        // Clients take the name from this. The folder is none of their business.
        "model_path": model.name,
        "chat_template": template.source(),
        "chat_template_caps": {
            "supports_tools": model.shows_tools,
            "supports_tool_calls": model.shows_tools,
        },
        "bos_token": template.bos_token().unwrap_or_default(),
        "eos_token": template.eos_token().unwrap_or_default(),
        "modalities": {"vision": false, "video": false, "audio": false},
        "build_info": concat!("lodger ", env!("CARGO_PKG_VERSION")),
        "endpoint_slots": false,
        "endpoint_props": false,
        "endpoint_metrics": true,
        "is_sleeping": status.state == Activity::Unloaded,
        "thinking": {"can_switch": model.can_switch_thinking, "default": prompter.thinking},
    })
}

/// In the terms of a request, so that a client may send them back.
fn params(model: &Served) -> Value {
    let sampling = model.prompter.sampling;
    // Widening would turn 0.9 into 0.8999999761581421.
    let short = |number: f32| number.to_string().parse::<f64>().ok();
    let limit = match model.prompter.limit {
        Tokens(u32::MAX) => -1,
        Tokens(limit) => i64::from(limit),
    };
    json!({
        "seed": sampling.seed.unwrap_or(u32::MAX.into()),
        "temperature": short(sampling.temperature),
        "top_k": sampling.top_k,
        "top_p": short(sampling.top_p),
        "min_p": short(sampling.min_p),
        "presence_penalty": short(sampling.presence_penalty),
        "frequency_penalty": short(sampling.frequency_penalty),
        "repeat_penalty": short(sampling.repeat_penalty),
        "repeat_last_n": -1,
        "samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"],
        "max_tokens": limit,
        // Any other value would override the `max_tokens` that a client adds.
        "n_predict": -1,
        "ignore_eos": false,
    })
}
