//! A long conversation is never read twice.

use lodger_chat::{ChatTemplate, Conversation, Message, Tokenizer};
use lodger_gguf::Gguf;
use serde_json::{Value, json};

use super::server::{CHAT, MESSAGES, Server, question, said};
use crate::support::bytes;

fn request(messages: &[Message]) -> Value {
    // At this temperature, a state that is a little wrong draws other tokens.
    json!({"messages": messages, "max_tokens": 12, "temperature": 2, "seed": messages.len()})
}

#[test]
fn twenty_turns_resume_at_their_boundaries_and_answer_as_a_server_that_keeps_nothing() {
    let (warm, forgetful) = (Server::start("--cache-ram 64MiB"), Server::start("--cache-ram 0"));
    let file = Gguf::open(warm.lodger.path("model.gguf")).unwrap();
    let tokenizer = Tokenizer::from_metadata(file.metadata()).unwrap();
    let template = ChatTemplate::for_model(file.metadata(), None).unwrap();
    let mut known: Vec<Vec<_>> = Vec::new();
    let mut ask = |messages: &[Message]| {
        forgetful.ask("/unload", &json!({}));
        let [found, cold] = [&warm, &forgetful].map(|server| server.ask(CHAT, &request(messages)));
        let cached = |reply: &Value| {
            bytes(&reply["usage"]["prompt_tokens_details"]["cached_tokens"]) as usize
        };
        assert_eq!((&found["choices"], cached(&cold)), (&cold["choices"], 0));

        let conversation = Conversation { messages: messages.to_vec(), ..Conversation::default() };
        let prompt = template.prompt(&conversation, &tokenizer).unwrap().tokens;
        let shared = |text: &Vec<_>| text.iter().zip(&prompt).take_while(|(a, b)| a == b).count();
        let first_change = known.iter().map(shared).max().unwrap_or(0);
        let boundary = prompt[..first_change]
            .iter()
            .rposition(|&it| Some(it) == tokenizer.find("<|im_start|>"));
        assert!(cached(&found) >= boundary.unwrap_or(0), "{} before {boundary:?}", cached(&found));
        known.push(prompt);
        found["choices"][0]["message"]["reasoning_content"].as_str().unwrap_or_default().to_owned()
    };

    let mut messages = vec![Message::system("Be brief.")];
    for number in 0..20 {
        messages.push(if number % 2 == 0 {
            Message::user("Go.")
        } else {
            Message::tool(format!("{number}"))
        });
        let mut reasoning = ask(&messages);
        if number % 4 == 2 {
            *messages.last_mut().unwrap() = Message::user("Go on.");
            reasoning = ask(&messages);
        }
        if number % 5 == 3 {
            ask(&[Message::system("Give a title."), Message::user(format!("{number}"))]);
        }
        if number == 9 {
            assert_eq!(warm.ask("/unload", &json!({}))["state"], "unloaded");
        }
        messages.push(Message::assistant("Ok.", reasoning));
        if number % 6 == 5 {
            for message in &mut messages {
                if let Message::Assistant { reasoning, .. } = message {
                    reasoning.clear();
                }
            }
        }
    }
    assert_eq!(warm.metric("loads_total"), 2.0);
}

#[test]
fn a_billing_header_that_changes_leaves_the_prompt_as_it_was() {
    let server = Server::start("");
    let [first, second] = ["1a2b3", "ffff0"].map(|checksum| {
        let header = format!("x-anthropic-billing-header: cc_version=9.9.9; cc_entrypoint=cli; cch={checksum};");
        let system = json!([{"type": "text", "text": header}, {"type": "text", "text": "Be brief. ".repeat(9)}]);
        server.ask(MESSAGES, &question(MESSAGES, "Count.", json!({"system": system, "max_tokens": 1})))["usage"].clone()
    });
    let (whole, read) = (bytes(&first["input_tokens"]), bytes(&second["input_tokens"]));
    assert!(
        read < 12 && read + bytes(&second["cache_read_input_tokens"]) == whole,
        "{first} {second}"
    );
}

#[test]
fn every_way_of_decoding_serves_and_a_request_sets_the_ramps() {
    for (way, counter) in
        [("lookup", "drafted_tokens"), ("draft", "accepted_tokens"), ("diffusion", "previews")]
    {
        let server = Server::start(&format!("--decode {way}"));
        let ask = |more| said(CHAT, &server.post(CHAT, &question(CHAT, "Count.", more)));
        // The tiny model's diffusion loses its way on this prompt, in its authors' code too.
        let answer = &ask(json!({}))[1];
        assert!(way == "diffusion" || answer.ends_with("eleven, twelve."), "{way}");
        assert!(server.metric(&format!("{counter}_total")) > 0.0, "{way}");
        let ramp = json!({"dllm_length_penalty": 99, "dllm_length_penalty_start": 3, "dllm_length_penalty_window": 1});
        assert_eq!(ask(ramp)[1], "", "{way}");
        let schema =
            json!({"type": "json_schema", "json_schema": {"name": "n", "schema": {"enum": [7]}}});
        assert_eq!(ask(json!({"response_format": schema}))[1], "7", "{way}");
    }
}
