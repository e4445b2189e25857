//! A field means what it means at llama-server, OpenAI or Anthropic, or is refused by its name.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::server::{CHAT, COMPLETIONS, Heard, MESSAGES, RESPONSES, Server, question, said};
use crate::support::{Lodger, ModelFile, bytes};

const COUNTING: &str = "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve.";
const RECITING: &str = "--presence-penalty 0 --repeat-penalty 1";

fn reply(server: &Server, path: &str, more: Value) -> [String; 2] {
    said(path, &server.post(path, &question(path, "Count.", more)))
}

#[test]
fn a_value_that_changes_nothing_is_never_refused() {
    let server = Server::start(RECITING);
    let of_llama_server = json!({
        "n_predict": -1, "seed": -1, "top_k": -1, "typical_p": 1.0, "top_n_sigma": -1.0, "min_keep": 0,
        "xtc_probability": 0.0, "xtc_threshold": 0.1, "dynatemp_range": 0.0, "dynatemp_exponent": 1.0,
        "repeat_last_n": 64, "repeat_penalty": 1.0, "dry_multiplier": 0.0, "dry_base": 1.75,
        "mirostat": 0, "mirostat_tau": 5.0, "adaptive_target": -1.0, "n_probs": 0, "n_cmpl": 1,
        "n_indent": 0, "n_keep": -1, "t_max_predict_ms": -1, "ignore_eos": false, "grammar": "",
        "logit_bias": [], "lora": [{"id": 0, "scale": 0.0}], "cache_prompt": true, "id_slot": -1,
        "samplers": ["penalties", "dry", "top_k", "typ_p", "top_p", "min_p", "xtc", "temperature"],
        "reasoning_format": "auto", "reasoning_budget_tokens": -1, "continue_final_message": false,
    });
    let of_the_others = json!({
        "max_tokens": -1, "n": 1.0, "best_of": 1, "logit_bias": {"5": 0}, "logprobs": 0, "suffix": "",
        "functions": [], "function_call": "none", "modalities": ["text"], "tools": [], "stop": [],
        "top_logprobs": 0, "background": false, "truncation": "auto", "include": [], "user": "u",
        "mcp_servers": [], "service_tier": "auto", "verbosity": "medium", "add_generation_prompt": true,
    });
    for path in [CHAT, RESPONSES, MESSAGES] {
        for neutral in [&of_llama_server, &of_the_others] {
            assert_eq!(reply(&server, path, neutral.clone()), ["Count up from one.", COUNTING]);
        }
    }
}

#[test]
fn what_would_change_the_reply_and_is_not_honoured_is_refused_by_name() {
    let server = Server::start("");
    let refused = json!({
        "grammar": "root ::= \"a\"", "typical_p": 0.5, "top_n_sigma": 1,
        "xtc_probability": 0.5, "dynatemp_range": 1, "dry_multiplier": 0.8, "mirostat": 2,
        "adaptive_target": 0.5, "min_keep": 3, "n_probs": 3, "n_cmpl": 2, "n_indent": 4,
        "t_max_predict_ms": 10, "lora": [{"id": 0, "scale": 1}], "functions": [{"name": "f"}],
        "function_call": {"name": "f"}, "modalities": ["text", "audio"], "web_search_options": {},
        "prompt_logprobs": 0, "mcp_servers": [{"name": "m"}],
        "extra_params": {"seed": 1}, "reasoning_format": "none", "repeat_last_n": 8,
        "samplers": "kpet", "guided_json": {"enum": [7]}, "structured_outputs": {"regex": "a"},
        "min_tokens": 9, "bad_words": ["one"], "chat_template": "a",
    });
    for (name, value) in refused.as_object().unwrap() {
        for path in [CHAT, RESPONSES, MESSAGES] {
            let more = json!({name: value, "repeat_penalty": 1.2, "top_k": 9});
            let message = server.post(path, &question(path, "Count.", more)).refusal(path, 400);
            assert!(message.starts_with(&format!("`{name}` is not supported")), "{message}");
        }
    }
    for (path, text, more, name) in [
        (COMPLETIONS, "a", json!({"json_schema": {}}), "`json_schema`"),
        (MESSAGES, "a", json!({"tools": [{"type": "bash_20250124"}]}), "`tools[0].type`"),
        (RESPONSES, "a", json!({"prompt": {"id": "p"}}), "`prompt`"),
        (RESPONSES, &"~".repeat(5000), json!({"truncation": "auto"}), "`truncation`"),
        (CHAT, "a", json!({"continue_final_message": true}), "`continue_final_message`"),
    ] {
        assert!(server.post(path, &question(path, text, more)).refusal(path, 400).contains(name));
    }
}

#[test]
fn limits_and_seeds_mean_what_they_do_in_llama_server() {
    let server = Server::start("--ctx 160 -n 3 --seed 7");
    let length = |more| {
        let reply = server.ask(COMPLETIONS, &question(COMPLETIONS, "Count.", more));
        bytes(&reply["usage"]["completion_tokens"])
    };
    assert_eq!(length(json!({"n_predict": 70, "max_tokens": 2, "ignore_eos": true})), 70);
    assert!(length(json!({"max_tokens": -1, "ignore_eos": true})) > 140);
    let generated = |more| {
        bytes(&server.ask(CHAT, &question(CHAT, "Count.", more))["usage"]["completion_tokens"])
    };
    assert!(generated(json!({"max_tokens": 120})) < 120);
    assert_eq!(generated(json!({"max_tokens": 120, "ignore_eos": true})), 120);

    let kinds_of_draw = |seed: Value| {
        let more = json!({"seed": seed, "temperature": 2, "max_tokens": 40, "ignore_eos": true});
        let body = question(COMPLETIONS, "xq", more);
        let draw = |_| said(COMPLETIONS, &server.post(COMPLETIONS, &body));
        HashSet::<_>::from_iter((0..6).map(draw)).len()
    };
    assert_eq!(kinds_of_draw(Value::Null), 1);
    assert!(kinds_of_draw(json!(-1)) > 1 && kinds_of_draw(json!(u32::MAX)) > 1);
}

#[test]
fn samplers_can_be_switched_off_and_a_bare_schema_holds() {
    let server = Server::start("--presence-penalty 99");
    assert_ne!(reply(&server, CHAT, json!({}))[1], COUNTING);
    for off in [json!({"repeat_last_n": 0}), json!({"samplers": ["top_k", "temperature"]})] {
        assert_eq!(reply(&server, CHAT, off)[1], COUNTING);
    }
    let more = json!({"json_schema": {"enum": [7]}, "presence_penalty": 0});
    assert_eq!(reply(&server, CHAT, more)[1], "7");
}

#[test]
fn what_follows_a_filled_gap_ends_a_completion() {
    // The tiny Clover knows no such token, so one that it does say is given that spelling.
    let (lodger, mut model) = (Lodger::new(), ModelFile::tiny());
    let tokens = model.metadata.strings("tokenizer.ggml.tokens").unwrap().unwrap();
    let mut respelt = lodger_gguf::Strings::default();
    tokens.iter().for_each(|it| respelt.push(if it == "</think>" { "<|file_sep|>" } else { it }));
    model.metadata.insert("tokenizer.ggml.tokens", respelt);
    model.write(lodger.path("model.gguf.new"));
    std::fs::rename(lodger.path("model.gguf.new"), lodger.path("model.gguf")).unwrap();
    let server = Server::on(lodger, RECITING);
    let prompt = "<|im_start|>user\nCount.<|im_end|>\n<|im_start|>assistant\n<think>\n";
    for stop in [json!(["<|file_sep|>"]), Value::Null] {
        let body = json!({"prompt": prompt, "max_tokens": 99, "stop": stop});
        let choice = &server.ask(COMPLETIONS, &body)["choices"][0];
        assert_eq!([&choice["text"], &choice["finish_reason"]], ["Count up from one.\n", "stop"]);
    }
}

#[test]
fn a_last_message_is_continued_when_that_is_asked() {
    let server = Server::start(RECITING);
    let after = |last: Value, mut more: Value| {
        more["messages"] = json!([{"role": "user", "content": "Count."}, last]);
        reply(&server, CHAT, more)
    };
    let begun = json!({"role": "assistant", "reasoning_content": "Count up from one.", "content": "one, two,"});
    for asked in [json!({"continue_final_message": true}), json!({"add_generation_prompt": false})]
    {
        assert_eq!(after(begun.clone(), asked), ["", &COUNTING["one, two,".len()..]]);
    }
    let reasoning = json!({"role": "assistant", "reasoning_content": "Count up"});
    assert_eq!(after(reasoning, json!({"continue_final_message": true})), [" from one.", COUNTING]);
}

#[test]
fn reasoning_ends_at_its_budget() {
    for way in ["causal", "draft", "diffusion"] {
        let server = Server::start(&format!("{RECITING} --decode {way}"));
        let by_anthropic = json!({"thinking": {"type": "enabled", "budget_tokens": 2}});
        let [cut, _] = reply(&server, MESSAGES, by_anthropic);
        assert!(!cut.is_empty() && "Count up from".starts_with(&cut), "{way}: {cut}");
        let usage = |budget: u32| {
            let more = json!({"reasoning_budget_tokens": budget, "max_tokens": 60});
            let reply = server.ask(CHAT, &question(CHAT, "Count.", more));
            bytes(&reply["usage"]["completion_tokens_details"]["reasoning_tokens"])
        };
        assert_eq!([usage(0), usage(2)], [0, 2], "{way}");
        assert_eq!(reply(&server, CHAT, json!({"thinking_budget_tokens": 50}))[1], COUNTING);
    }
}

#[test]
fn fields_that_templates_read_reach_the_template() {
    let lodger = Lodger::new();
    let seen = "[reasoning_effort, verbosity, preserve_thinking, documents] | select('defined')";
    lodger.write("telling.jinja", format!("{{{{ raise_exception({seen} | list | tojson) }}}}"));
    let server = Server::on(lodger, "--chat-template-file telling.jinja");
    for (path, more, expected) in [
        (CHAT, json!({"reasoning_effort": "none"}), "[]"),
        (CHAT, json!({"reasoning_effort": "low", "documents": ["d"]}), r#"["low", ["d"]]"#),
        (MESSAGES, json!({"output_config": {"effort": "max"}}), r#"["max"]"#),
        (
            RESPONSES,
            json!({"reasoning": {"effort": "high", "context": "current_turn"}, "text": {"verbosity": "low"}}),
            r#"["high", "low", false]"#,
        ),
    ] {
        let message = server.post(path, &question(path, "Count.", more)).refusal(path, 400);
        assert!(message.ends_with(expected), "{message}");
    }
}

#[test]
fn a_message_has_no_reasoning_unless_it_asks_for_it_or_has_tools() {
    let server = Server::hiding_tools(RECITING);
    let first_block = |tools: Value| {
        let body = question(MESSAGES, "Say hi.", json!({"thinking": null, "tools": tools}));
        server.ask(MESSAGES, &body)["content"][0]["type"].clone()
    };
    assert_eq!([first_block(Value::Null), first_block(json!([]))], ["text", "text"]);
    assert_eq!(first_block(json!([{"name": "f", "input_schema": {}}])), "thinking");
}

#[test]
fn a_stored_response_can_be_fetched_until_it_is_deleted() {
    let server = Server::start("");
    let create = |store: bool| {
        let response =
            server.ask(RESPONSES, &question(RESPONSES, "Count.", json!({"store": store})));
        (format!("{RESPONSES}/{}", response["id"].as_str().unwrap()), response)
    };
    let (path, response) = create(true);
    assert_eq!(server.get(&path).json(), response);
    assert_eq!(
        Heard::from(server.open(&format!("DELETE {path}"), &[], "")).json()["deleted"],
        true
    );
    for path in [path, create(false).0] {
        assert!(server.get(&path).refusal(RESPONSES, 404).contains("not stored"));
    }
}
