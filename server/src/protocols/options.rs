//! The options that the protocols share. Each takes the others' spellings too, as clients mix them.

use lodger_chat::{Conversation, Message, ToolChoice};
use lodger_planner::Tokens;
use lodger_runtime::{Defaults, Ramp, Sampling};
use serde_json::{Value, json};

use super::{Field, bias, context, samplers, tools, unsupported};
use crate::{Bounds, Chat, Input, Job, Refusal, Reports, Result, Served};

/// Each is looked for after every token.
const MOST_STOPS: usize = 64;
const LONGEST_STOP: usize = 1024;
/// llama-server's seeds for "draw one": -1, and the same in 32 bits.
const RANDOM_SEEDS: [u64; 2] = [u64::MAX, u32::MAX as u64];

pub fn job(body: &Field, model: &Served, mut input: Input, logprobs: Option<usize>) -> Result<Job> {
    unsupported::refuse_any(body)?;
    if let Input::Chat(chat) = &mut input {
        chat.strict_tools = tools::strict(body, None)?;
        context::manage(body, model, chat)?;
    }
    let limit = limit(body)?.unwrap_or(model.prompter.limit);
    let budget = body.get("reasoning_budget_tokens").or(body.get("thinking_budget_tokens"));
    let budget = budget.or(body.get("thinking").get("budget_tokens")).limit()?.map(Tokens);
    let mut sampling = samplers::narrow(body, sampling(body, model.prompter.sampling)?, limit)?;
    sampling.seed.take_if(|seed| RANDOM_SEEDS.contains(seed) && !body.get("seed").is_absent());
    let is_on = |name| body.get(name).flag().map(|flag| flag == Some(true));
    let streamed = is_on("stream")?;
    Ok(Job {
        input,
        limit,
        bounds: Bounds {
            reasoning: budget.filter(|&budget| budget < limit),
            ignores_end: is_on("ignore_eos")?,
        },
        sampling,
        bias: bias::read(&body.get("logit_bias"), &model.prompter.tokenizer)?,
        reports: Reports {
            logprobs,
            timings: streamed && is_on("timings_per_token")?,
            progress: streamed && is_on("return_progress")?,
        },
        stops: stops(&body.get("stop_sequences").or(body.get("stop")))?,
        streamed,
    })
}

/// The most tokens in the reply, under any of its names.
pub fn limit(body: &Field) -> Result<Option<Tokens>> {
    if body.get("prompt_cache_options").get("prewarm").flag()? == Some(true) {
        return Ok(Some(Tokens(0)));
    }
    let names = ["max_output_tokens", "n_predict", "max_completion_tokens", "max_tokens"];
    let [first, second, third, fourth] = names.map(|name| body.get(name));
    // `/props` has this -1, and a client may send that back beside a limit of its own.
    let own = third.or(fourth);
    let limit = if *second.value == -1 { own.or(second) } else { second.or(own) };
    Ok(first.or(limit).limit()?.map(Tokens))
}

fn sampling(body: &Field, usual: Sampling) -> Result<Sampling> {
    let number =
        |name, range, usual| Ok::<_, Refusal>(body.get(name).number(range)?.unwrap_or(usual));
    let (top_k, repeat) =
        (body.get("top_k"), body.get("repeat_penalty").or(body.get("repetition_penalty")));
    let top_k =
        if top_k.value.as_f64().is_some_and(|it| it < 0.0) { Some(0) } else { top_k.count()? };
    Ok(Sampling {
        temperature: number("temperature", 0.0..=2.0, usual.temperature)?,
        top_k: top_k.map_or(usual.top_k, |count| count as usize),
        top_p: number("top_p", 0.0..=1.0, usual.top_p)?,
        min_p: number("min_p", 0.0..=1.0, usual.min_p)?,
        frequency_penalty: number("frequency_penalty", -2.0..=2.0, usual.frequency_penalty)?,
        presence_penalty: number("presence_penalty", -2.0..=2.0, usual.presence_penalty)?,
        repeat_penalty: repeat.number(0.01..=100.0)?.unwrap_or(usual.repeat_penalty),
        defaults: Defaults {
            presence: usual.defaults.presence && body.get("presence_penalty").is_absent(),
            repeat: usual.defaults.repeat && repeat.is_absent(),
            length_ramp: usual.defaults.length_ramp && body.get("dllm_length_penalty").is_absent(),
            think_ramp: usual.defaults.think_ramp && body.get("dllm_think_end_bias").is_absent(),
        },
        length_ramp: ramp(body, "dllm_length_penalty", "dllm_length_penalty", usual.length_ramp)?,
        think_ramp: ramp(body, "dllm_think_end_bias", "dllm_think_end", usual.think_ramp)?,
        seed: body.get("seed").seed()?.or(usual.seed),
    })
}

/// Under the names that Clover's authors give them.
fn ramp(body: &Field, bias: &str, prefix: &str, usual: Ramp) -> Result<Ramp> {
    let tokens = |name| body.get(&format!("{prefix}_{name}")).count().map(|it| it.map(Tokens));
    Ok(usual.with(body.get(bias).number(-100.0..=100.0)?, tokens("start")?, tokens("window")?))
}

fn stops(field: &Field) -> Result<Vec<String>> {
    let stops = match field.value.as_str() {
        Some(only) => vec![only],
        None => field.items()?.into_iter().map(Field::required_text).collect::<Result<_, _>>()?,
    };
    if stops.len() > MOST_STOPS || stops.iter().any(|stop| stop.len() > LONGEST_STOP) {
        let limits = format!("takes up to {MOST_STOPS} texts of up to {LONGEST_STOP} bytes");
        return Err(field.refuse(limits));
    }
    Ok(stops.into_iter().map(str::to_owned).collect())
}

pub fn conversation(
    body: &Field,
    usually_thinks: bool,
    messages: Vec<Message>,
    tools: Vec<Value>,
) -> Result<Conversation> {
    let options = body.get("chat_template_kwargs");
    let mut template_options = options.object()?.cloned().unwrap_or_default();
    let switch = options.get("enable_thinking").or(body.get("enable_thinking")).flag()?;
    template_options.shift_remove("enable_thinking");
    let by_kind = body.get("thinking").kind()?.map(|kind| kind != "disabled");
    let effort = body.get("reasoning").get("effort").or(body.get("reasoning_effort"));
    let by_effort = effort.name()?.map(|effort| !matches!(effort, "none" | "off" | "minimal"));
    let thinking = switch.or(by_kind).or(by_effort).unwrap_or(usually_thinks);
    let format = body.get("reasoning_format");
    if thinking && !matches!(format.text()?, None | Some("auto" | "deepseek")) {
        return Err(unsupported::refuse(&format, "reasoning always has a field of its own"));
    }

    let effort = effort.or(body.get("output_config").get("effort")).name()?;
    let keeps_reasoning = match body.get("reasoning").get("context").text()? {
        Some("all_turns") => Some(true),
        Some("current_turn") => Some(false),
        _ => options.get("preserve_reasoning").flag()?,
    };
    let documents = body.get("documents");
    for (name, value) in [
        ("reasoning_effort", json!(effort.filter(|&effort| !matches!(effort, "none" | "off")))),
        ("verbosity", json!(body.get("text").get("verbosity").or(body.get("verbosity")).name()?)),
        ("preserve_thinking", json!(keeps_reasoning)),
        ("add_generation_prompt", json!(body.get("add_generation_prompt").flag()?)),
        ("documents", documents.items().map(|_| documents.value.clone())?),
    ] {
        if !value.is_null() {
            template_options.entry(name).or_insert(value);
        }
    }
    Ok(Conversation { messages, tools, thinking, template_options })
}

/// Makes a last message of the assistant's the start of the reply, unless it has calls.
pub fn continue_last_message(body: &Field, chat: &mut Chat) -> Result<()> {
    let conversation = &mut chat.conversation;
    let is_open = |last: &mut Message| matches!(last, Message::Assistant { tool_calls, .. } if tool_calls.is_empty());
    let Some(Message::Assistant { content, reasoning, .. }) = conversation.messages.pop_if(is_open)
    else {
        return Ok(());
    };
    conversation.template_options.shift_remove("add_generation_prompt");
    let is_demanding = chat.schema.is_some()
        || matches!(chat.tool_choice, ToolChoice::Required | ToolChoice::Named(_));
    if is_demanding && !content.is_empty() {
        let complaint = "cannot end with the assistant's words when a format or a call is demanded";
        return Err(body.get("messages").refuse(complaint));
    }
    conversation.thinking = !reasoning.is_empty() || conversation.thinking && content.is_empty();
    (chat.opening, chat.opening_reasoning) = (content, reasoning);
    Ok(())
}

/// The schema that a protocol's own `format` demands, or else one of llama-server's fields.
pub fn schema(body: &Field, format: Field) -> Result<Option<Value>> {
    let (format, bare) = (format.or(body.get("response_format")), body.get("json_schema"));
    let bare = bare.object()?.map(|schema| match schema.is_empty() {
        true => json!({"type": "object"}),
        false => bare.value.clone(),
    });
    match format.kind()? {
        None | Some("text") => Ok(bare),
        Some("json_object") if format.get("schema").is_absent() => {
            Ok(bare.or(Some(json!({"type": "object"}))))
        }
        Some("json_object" | "json_schema") => {
            let schema =
                format.get("schema").or(format.get("json_schema").get("schema")).required()?;
            schema.object().map(|_| Some(schema.value.clone()))
        }
        Some(_) => Err(format.get("type").refuse("must be text, json_object or json_schema")),
    }
}
