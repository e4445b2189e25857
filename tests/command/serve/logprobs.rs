//! Logprobs are the model's own, and spell the text that they come with.

use std::fs::File;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::calls::{offer, write};
use super::parrot::parrot;
use super::server::{CHAT, COMPLETIONS, MESSAGES, OPTIONS, RESPONSES, Server, question};
use crate::support::{Lodger, Place, fixture, read_floats, read_json};

pub fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn spelt(entries: &[Value]) -> String {
    let bytes = entries.iter().flat_map(|entry| list(&entry["bytes"]));
    String::from_utf8_lossy(&Vec::from_iter(bytes.map(|it| it.as_u64().unwrap() as u8))).into()
}

/// Holds each chunk's entries to its text, and the stream to the whole. Gives the whole's choice.
fn lined_up(server: &Server, mut body: Value) -> Value {
    body["logprobs"] = true.into();
    let whole = server.ask(CHAT, &body)["choices"][0].take();
    body["stream"] = true.into();
    let events = server.post(CHAT, &body).events();
    for field in ["content", "reasoning_content"] {
        let mut all = Vec::new();
        for choice in events.iter().map(|event| &event["choices"][0]) {
            let entries = list(&choice["logprobs"][field]);
            assert_eq!(spelt(&entries), choice["delta"][field].as_str().unwrap_or_default());
            all.extend(entries);
        }
        assert_eq!(all, list(&whole["logprobs"][field]));
        assert_eq!(spelt(&all), whole["message"][field].as_str().unwrap_or_default());
    }
    whole
}

#[test]
fn they_are_the_softmax_of_the_references_logits_whatever_the_sampler() {
    let golden = |name| fixture(&format!("clover-tiny/{name}"));
    let tokens = list(&read_json(golden("causal.json"))["tokens"]);
    let logits = read_floats(golden("causal-logits.f32"));
    let row = logits.chunks(logits.len() / tokens.len()).nth(39).unwrap();
    let total = row.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln();
    let mut best = Vec::from_iter(row.iter().map(|&logit| f64::from(logit) - total));
    let forced = best[64];
    best.sort_by(|a, b| b.total_cmp(a));

    let body = json!({
        "prompt": tokens[..40], "max_tokens": 1, "logprobs": 5,
        "temperature": 0.3, "top_k": 2, "logit_bias": {"64": 100},
    });
    let found = Server::start("--kv f32").ask(COMPLETIONS, &body)["choices"][0]["logprobs"].take();
    assert_eq!([&found["tokens"], &found["text_offset"]], [&json!(["a"]), &json!([0])]);
    let top = found["top_logprobs"][0].as_object().unwrap().values();
    let found = Vec::from_iter(top.chain([&found["token_logprobs"][0]]));
    assert_eq!(found.len(), 7);
    for (found, exact) in found.iter().zip(best[..5].iter().chain(&[forced; 2])) {
        assert!((found.as_f64().unwrap() - exact).abs() < 1e-3, "{found} for {exact}");
    }
}

#[test]
fn neither_they_nor_a_bias_depend_on_drafts_or_the_device_and_asking_changes_no_token() {
    let ways = [(Place::Cpu, "causal"), (Place::Cpu, "draft"), (Place::Gpu(4), "lookup")];
    let body = json!({
        "prompt": "xq", "max_tokens": 12, "ignore_eos": true, "temperature": 2, "top_k": 20,
        "seed": 3, "repeat_penalty": 1.3, "logit_bias": [[70, 6], [71, 5], [72, false]],
    });
    let mut asking = body.clone();
    asking["logprobs"] = 3.into();
    let choices = ways.map(|(place, way)| {
        let (lodger, placing) = Lodger::at(place);
        let server = Server::on(lodger, &format!("--ctx 256 --decode {way} {placing}"));
        let [plain, scored] =
            [&body, &asking].map(|it| server.ask(COMPLETIONS, it)["choices"][0].take());
        assert_eq!([&plain["text"], &plain["logprobs"]], [&scored["text"], &Value::Null], "{way}");
        scored
    });
    assert!(choices[0]["text"].as_str().unwrap().contains(['g', 'h']), "{}", choices[0]);
    assert!(choices.iter().all(|choice| *choice == choices[0]), "{choices:?}");
    let diffusing = Server::start("--ctx 256 --decode diffusion");
    assert_eq!(diffusing.ask(COMPLETIONS, &asking)["choices"][0], choices[0]);
}

#[test]
fn they_leave_out_calls_and_stop_sequences() {
    let script = format!("So it is\n{}it is <so> now", write(&[("content", "it is <so>")]));
    let server = parrot(&[&script, "so so sorry"]);
    let tokens = |script, mut more: Value| {
        more["reasoning_effort"] = "none".into();
        let entries = list(&lined_up(&server, offer(CHAT, script, more))["logprobs"]["content"]);
        Vec::from_iter(entries.iter().map(|it| it["token"].as_str().unwrap())).join("|")
    };
    assert_eq!(tokens(0, json!({})), "So |it |is|it |is |<so>| |now");
    assert_eq!(tokens(1, json!({"stop": "o sorrow"})), "so |so |sorry");
    assert_eq!(tokens(1, json!({"stop": "o sorr"})), "so |s");
}

#[test]
fn they_spell_reasoning_and_parts_of_characters_on_every_route() {
    let server = Server::start("");
    let counted = lined_up(&server, question(CHAT, "Count.", json!({"top_logprobs": 2})));
    assert_eq!(counted["message"]["reasoning_content"], "Count up from one.");
    let entries = &counted["logprobs"]["content"];
    assert!(list(entries).iter().all(|entry| list(&entry["top_logprobs"]).len() == 2));

    let more = json!({"top_logprobs": 2, "include": ["message.output_text.logprobs"]});
    let mut body = question(RESPONSES, "Count.", more);
    assert_eq!(&server.ask(RESPONSES, &body)["output"][1]["content"][0]["logprobs"], entries);
    body["stream"] = true.into();
    let events = server.post(RESPONSES, &body).events();
    for (step, pointer) in [
        ("output_text.delta", "/logprobs"),
        ("output_text.done", "/logprobs"),
        ("content_part.done", "/part/logprobs"),
        ("output_item.done", "/item/content/0/logprobs"),
        ("completed", "/response/output/1/content/0/logprobs"),
    ] {
        let found = events.iter().filter(|it| it["type"] == format!("response.{step}"));
        let found = found.filter_map(|it| it.pointer(pointer)).flat_map(list);
        assert_eq!(&Value::from_iter(found), entries, "{step}");
    }

    // The two bytes of a letter, in any order.
    let noise = json!({
        "logit_bias": [["é", 100]], "temperature": 2, "seed": 1, "max_tokens": 40,
        "reasoning_effort": "none", "frequency_penalty": 2,
    });
    let noisy = lined_up(&server, question(CHAT, "xq", noise.clone()));
    let text = noisy["message"]["content"].as_str().unwrap();
    assert!(text.contains('é') && text.contains('\u{fffd}'), "{text}");
    assert_eq!(list(&noisy["logprobs"]["content"]).len(), 40);

    let mut body = question(COMPLETIONS, "xq", noise);
    body["logprobs"] = 0.into();
    let choice = server.ask(COMPLETIONS, &body)["choices"][0].take();
    let (text, offsets) =
        (choice["text"].as_str().unwrap(), list(&choice["logprobs"]["text_offset"]));
    for (at, letter) in text.chars().enumerate() {
        let owners = offsets.iter().filter(|offset| **offset == at).count();
        assert_eq!(owners, if letter == 'é' { 2 } else { 1 }, "{choice}");
    }
    body["stream"] = true.into();
    let events = server.post(COMPLETIONS, &body).events();
    let streamed = events.iter().flat_map(|it| list(&it["choices"][0]["logprobs"]["text_offset"]));
    assert_eq!(Vec::from_iter(streamed), offsets);
}

#[test]
fn a_stream_holds_none_that_it_has_sent_and_other_replies_only_their_share() {
    // Replies then have under 5 MiB.
    let lodger = Lodger::new();
    let mut command = lodger.command(&OPTIONS.replace("--ram 8", "--ram 0.15 --gpu none"));
    command.stderr(File::create(lodger.path("log")).unwrap());
    let server = Server::of(lodger, command);
    let mut more = json!({
        "top_logprobs": 20, "logit_bias": {"64": 100}, "reasoning_effort": "none", "stream": true,
        "max_tokens": -1,
    });
    let events = server.post(RESPONSES, &question(RESPONSES, "xq", more.clone())).events();
    let error = &events.last().unwrap()["response"]["error"]["message"];
    assert!(error.as_str().unwrap().contains("over 2 MiB of RAM; ask for logprobs"), "{error}");
    assert!((200..500).contains(&events.len()), "{}", events.len());

    more["logprobs"] = true.into();
    let mut lines = BufReader::new(server.begin(CHAT, &question(CHAT, "xq", more))).lines();
    let mut scored = lines.by_ref().filter(|it| it.as_ref().unwrap().contains("top_logprobs"));
    assert!(scored.nth(1500).is_some());
    assert_eq!(server.ask("/tokenize", &json!({"content": "a"}))["tokens"], json!([64]));
}

#[test]
fn what_cannot_be_given_is_refused() {
    let server = Server::start("");
    for (path, more, start) in [
        (CHAT, json!({"top_logprobs": 2}), "`top_logprobs` needs `logprobs`"),
        (CHAT, json!({"logprobs": true, "top_logprobs": 21}), "`top_logprobs` must be"),
        (CHAT, json!({"logprobs": true, "post_sampling_probs": true}), "`post_sampling_probs`"),
        (CHAT, json!({"include": ["message.output_text.logprobs"]}), "`include` is not"),
        (COMPLETIONS, json!({"logprobs": 0, "echo": true}), "`echo` is not"),
        (COMPLETIONS, json!({"logprobs": true}), "`logprobs` must be"),
        (RESPONSES, json!({"logprobs": true}), "`logprobs` is not"),
        (MESSAGES, json!({"logprobs": true}), "`logprobs` is not"),
    ] {
        let message = server.post(path, &question(path, "Count.", more)).refusal(path, 400);
        assert!(message.starts_with(start), "{message}");
    }
}
