//! What llama-server's clients expect: `/tokenize`, `/detokenize`, `/props` and timings.

use serde_json::{Value, json};

use super::logprobs::list;
use super::server::{CHAT, COMPLETIONS, Heard, RESPONSES, Server, question, said};
use crate::support::{Lodger, bytes};

#[test]
fn text_and_tokens_convert_while_the_model_is_unloaded() {
    let server = Server::start("");
    server.ask("/unload", &json!({}));
    let tokens = |body: Value| server.ask("/tokenize", &body)["tokens"].take();
    let text = "<|im_start|>a<think>é";
    let pieces = list(&tokens(json!({"content": text, "with_pieces": true})));
    let spelt = Value::from_iter(pieces.iter().map(|it| it["piece"].clone()));
    assert_eq!(spelt, json!(["<|im_start|>", "a", "<think>", [0xc3], [0xa9]]));
    let ids = Value::from_iter(pieces.iter().map(|it| it["id"].clone()));
    assert_eq!(tokens(json!({"content": [ids[0], "a<think>é"]})), ids);
    let plain = tokens(json!({"content": text, "parse_special": false}));
    assert!(!list(&plain).contains(&ids[0]) && list(&plain).contains(&ids[2]));
    for tokens in [ids, plain] {
        assert_eq!(server.ask("/detokenize", &json!({"tokens": tokens}))["content"], text);
    }
    let many = json!(vec![64; 100_000]);
    assert_eq!(tokens(json!({"content": many})), many);
    assert_eq!(server.ask("/detokenize", &json!({"tokens": many}))["content"], "a".repeat(100_000));
    let long = json!({"content": "語 ".repeat(200_000), "with_pieces": true});
    for (path, body, start) in [
        ("/tokenize", json!({"prompt": "a"}), "`content` is required"),
        ("/tokenize", json!({"content": {}}), "`content` must be"),
        ("/tokenize", long, "the answer would take over 16 MiB"),
        ("/detokenize", json!({"tokens": [1, 9999]}), "`tokens[1]` is no token"),
        ("/v1/completions", json!({"prompt": [1, 9999], "echo": true}), "`prompt[1]` is no token"),
    ] {
        assert!(server.post(path, &body).refusal(path, 400).starts_with(start));
    }
    assert_eq!(server.get("/props").json()["is_sleeping"], true);
}

#[test]
fn props_tell_the_defaults_to_whoever_has_the_key() {
    let lodger = Lodger::new();
    lodger.write("plain.jinja", "{{ messages[-1].content }}");
    let server = Server::on(lodger, "--chat-template-file plain.jinja --api-key k");
    for line in ["GET /props", "POST /tokenize", "POST /detokenize"] {
        assert_eq!(Heard::from(server.open(line, &[], "")).status, 401);
    }
    let props = Heard::from(server.open("GET /props", &["x-api-key: k"], "")).json();
    assert_eq!(props["thinking"], json!({"can_switch": false, "default": true}));
    assert_eq!(props["chat_template"], "{{ messages[-1].content }}");
    assert_eq!(props["chat_template_caps"]["supports_tools"], false);

    let server = Server::start("--no-think --ctx 256 --top-p 0.9 -n 9");
    let props = server.get("/props").json();
    assert_eq!(props["thinking"], json!({"can_switch": true, "default": false}));
    assert_eq!(props["chat_template_caps"]["supports_tools"], true);
    assert_eq!(props["eos_token"], "<|im_end|>");
    let settings = &props["default_generation_settings"];
    assert_eq!([&settings["n_ctx"], &settings["params"]["top_p"]], [&json!(256), &json!(0.9)]);
    let reply = |more| said(CHAT, &server.post(CHAT, &question(CHAT, "Say hi.", more)));
    assert_eq!(reply(settings["params"].clone()), reply(json!({"max_tokens": null})));
    let mut own = question(CHAT, "Count.", settings["params"].clone());
    own["max_tokens"] = 2.into();
    assert_eq!(server.ask(CHAT, &own)["usage"]["completion_tokens"], 2);
}

#[test]
fn timings_count_what_usage_does_and_progress_comes_first() {
    let server = Server::start("--decode draft --batch 32");
    let text = "Count. ".repeat(20);
    let more = json!({"stream": true, "return_progress": true, "timings_per_token": true, "max_tokens": 9});
    let events = server.post(CHAT, &question(CHAT, &text, more)).events();
    let steps = Vec::from_iter(events.iter().filter_map(|it| it.get("prompt_progress")));
    let processed = Vec::from_iter(steps.iter().map(|it| bytes(&it["processed"])));
    assert!(processed.len() > 2 && processed.is_sorted_by(|a, b| a < b), "{steps:?}");
    assert_eq!([processed[0], *processed.last().unwrap()], [0, bytes(&steps[0]["total"])]);
    let timed = &events[1 + steps.len()..events.len() - 1];
    let counts = Vec::from_iter(timed.iter().map(|it| bytes(&it["timings"]["predicted_n"])));
    assert!(counts.len() > 2 && counts.is_sorted(), "{events:?}");

    let whole = server.ask(CHAT, &question(CHAT, &text, json!({"max_tokens": 9})));
    let figure = |name: &str| whole["timings"][name].as_f64().unwrap();
    assert_eq!(
        whole["timings"]["cache_n"],
        whole["usage"]["prompt_tokens_details"]["cached_tokens"]
    );
    assert_eq!(whole["usage"]["prompt_tokens"], figure("cache_n") + figure("prompt_n"));
    assert_eq!(whole["usage"]["completion_tokens"], figure("predicted_n"));
    assert!(figure("cache_n") > 0.0 && figure("draft_n") >= figure("draft_n_accepted").max(1.0));
    let steps = figure("predicted_per_second") * figure("predicted_ms") / 1e3;
    assert!((steps + 1.0 - figure("predicted_n")).abs() < 1e-9);

    let with_usage =
        json!({"stream": true, "max_tokens": 2, "stream_options": {"include_usage": true}});
    for (path, from_end) in [(CHAT, 2), (COMPLETIONS, 2), (RESPONSES, 1)] {
        let events = server.post(path, &question(path, "Count.", with_usage.clone())).events();
        let first = events.iter().position(|it| it.get("timings").is_some());
        assert_eq!(first, Some(events.len() - from_end), "{path}");
        assert!(events.iter().all(|it| it.get("prompt_progress").is_none()));
    }
}
