//! Requests of the shapes that agents send, and the conversations that they must come to.

use std::io::Write;
use std::path::{Path, PathBuf};

use lodger_chat::{ChatTemplate, Message, Part, ToolCall, ToolChoice};
use lodger_gguf::Gguf;
use serde_json::{Value, json};

use super::*;
use crate::job::{Chat, Input};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/clover-tiny").join(name)
}

fn model_at(path: PathBuf) -> Served {
    let file = Gguf::open(path).unwrap();
    let template = ChatTemplate::for_model(file.metadata(), None).unwrap();
    Served::new("tiny".into(), lodger_library::Prompter::new(file.metadata(), template).unwrap())
}

fn read<P: Protocol>(body: &Value, store: &ResponseStore) -> (Chat, P) {
    let model = model_at(fixture("model.gguf"));
    let (Job { input: Input::Chat(mut chat), .. }, reply) =
        P::read(&Field::root(body), &model, store).unwrap()
    else {
        panic!("that is no chat");
    };
    model.prompt(&mut chat).unwrap();
    (*chat, reply)
}

fn chat<P: Protocol>(body: &Value) -> Chat {
    read::<P>(body, &ResponseStore::new(usize::MAX)).0
}

fn finish(mut reply: impl Protocol, parts: impl IntoIterator<Item = Part>) -> Value {
    let events = &mut Events::discarded();
    parts.into_iter().for_each(|part| reply.add(part, Vec::new(), events));
    reply.end(Ending::Called, Usage::default(), events);
    json!(reply.whole())
}

fn call(id: Option<&str>, name: &str, arguments: Value) -> ToolCall {
    ToolCall {
        id: id.map(str::to_owned),
        name: name.into(),
        arguments: arguments.as_object().unwrap().clone().into(),
    }
}

fn result(id: &str, content: &str) -> Message {
    Message::Tool { content: content.into(), call_id: Some(id.into()), name: None }
}

fn names(definitions: &[Value]) -> Vec<&str> {
    definitions.iter().map(tools::name_of).collect()
}

fn codex(input: Value) -> Value {
    let function = |name| json!({"type": "function", "name": name, "strict": false, "parameters": {"type": "object"}});
    json!({
        "model": "any", "stream": true, "store": false, "input": input,
        "tools": [
            function("run"),
            {"type": "namespace", "name": "plans", "description": "Plans.", "tools": [function("show")]},
            {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}},
            {"type": "web_search", "external_web_access": false},
        ],
        "tool_choice": "auto", "parallel_tool_calls": true, "reasoning": {"summary": "auto"},
        "include": ["reasoning.encrypted_content"], "prompt_cache_key": "k", "client_metadata": {"turn_id": "t"},
    })
}

fn codex_opening() -> Vec<Value> {
    let message = |role, texts: &[&str]| {
        let content =
            Vec::from_iter(texts.iter().map(|text| json!({"type": "input_text", "text": text})));
        json!({"type": "message", "id": "msg_1", "role": role, "content": content})
    };
    vec![
        message("developer", &["Help."]),
        message("developer", &["A.", "B."]),
        message("user", &["Here."]),
        message("user", &["Go."]),
    ]
}

#[test]
fn codex_gets_back_the_turn_that_it_was_given() {
    let (first, reply) =
        read::<ResponseReply>(&codex(codex_opening().into()), &ResponseStore::new(usize::MAX));
    let opening =
        [Message::system("Help.\n\nA.\nB."), Message::user("Here."), Message::user("Go.")];
    assert_eq!(first.conversation.messages, opening);
    assert_eq!(names(&first.conversation.tools), ["run", "plans.show", "patch"]);

    let mut calls = vec![
        call(None, "plans.show", json!({"all": true})),
        call(None, "patch", json!({"input": "+a\n"})),
    ];
    let words = [Part::Reasoning("Hm.".into()), Part::Answer("On it.".into())];
    let response = finish(reply, words.into_iter().chain(calls.iter().cloned().map(Part::Call)));
    let output = response["output"].as_array().unwrap();
    assert_eq!(output[0]["summary"][0]["text"], "Hm.");
    assert_eq!(
        [&output[2]["namespace"], &output[2]["name"], &output[3]["input"]],
        ["plans", "show", "+a\n"]
    );

    let ids = [2, 3].map(|index| output[index]["call_id"].as_str().unwrap());
    let picture = json!([{"type": "input_image", "image_url": "data:,"}]);
    let results = vec![
        json!({"type": "custom_tool_call_output", "call_id": ids[1], "output": "Done."}),
        json!({"type": "function_call_output", "call_id": ids[0], "output": picture}),
    ];
    let second =
        chat::<ResponseReply>(&codex([codex_opening(), output.clone(), results].concat().into()));
    calls.iter_mut().zip(ids).for_each(|(call, id)| call.id = Some(id.into()));
    let turn = [
        Message::assistant_calling("On it.", "Hm.", calls),
        result(ids[0], "[input_image left out: this model reads only text]"),
        result(ids[1], "Done."),
    ];
    assert_eq!(second.conversation.messages, [opening, turn].concat());
}

#[test]
fn a_stored_response_is_continued_without_its_instructions_until_it_is_forgotten() {
    let store = ResponseStore::new(usize::MAX);
    let respond = |body: Value| {
        finish(read::<ResponseReply>(&body, &store).1, [Part::Answer("B".into())])["id"].clone()
    };
    let next = |id: &Value| json!({"previous_response_id": id, "input": "C"});
    let model = model_at(fixture("model.gguf"));
    let refusal = |id: &Value| {
        ResponseReply::read(&Field::root(&next(id)), &model, &store).err().and_then(|it| it.code)
    };

    let id = respond(json!({"instructions": "Once.", "input": "A"}));
    let messages = read::<ResponseReply>(&next(&id), &store).0.conversation.messages;
    assert_eq!(messages, [Message::user("A"), Message::assistant("B", ""), Message::user("C")]);
    assert_eq!(
        refusal(&respond(json!({"input": "A", "store": false}))),
        Some("previous_response_not_found")
    );
    (0..256).for_each(|number| store.keep(Default::default(), &json!({"id": number.to_string()})));
    assert_eq!(refusal(&id), Some("previous_response_not_found"));
}

fn claude_code(checksum: &str, messages: Value) -> Value {
    let cached =
        |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let header =
        format!("x-anthropic-billing-header: cc_version=1.2.3; cc_entrypoint=cli; cch={checksum};");
    json!({
        "model": "any", "max_tokens": 32000, "stream": true, "messages": messages,
        "system": [{"type": "text", "text": header}, cached("You help."), cached("Be brief.")],
        "tools": [
            {"name": "Later", "input_schema": {"type": "object"}, "defer_loading": true},
            {"name": "Find", "description": "Finds tools.", "input_schema": {"type": "object"}},
            {"type": "web_search_20250305", "name": "web_search"},
        ],
        "metadata": {"user_id": "{}"}, "thinking": {"type": "adaptive", "display": "omitted"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "output_config": {"effort": "high"},
    })
}

#[test]
fn claude_code_gets_back_the_turn_that_it_was_given() {
    let question = json!({"role": "user", "content": [{"type": "text", "text": "Note."}, {"type": "text", "text": "Go."}]});
    let body = claude_code(
        "1",
        json!([question, {"role": "system", "content": [{"type": "text", "text": "Here."}]}]),
    );
    let (first, reply) = read::<MessageReply>(&body, &ResponseStore::new(usize::MAX));
    let opening = [
        Message::system("You help.\nBe brief."),
        Message::user("Note.\nGo."),
        Message::user("Here."),
    ];
    assert_eq!(first.conversation.messages, opening);
    assert_eq!(
        [names(&first.conversation.tools), names(&first.unlisted_tools)],
        [["Find"], ["Later"]]
    );

    let said = finish(
        reply,
        [Part::Reasoning("Hm é.".into()), Part::Call(call(None, "Find", json!({"q": 1})))],
    );
    let (blocks, id) = (&said["content"], said["content"][1]["id"].as_str().unwrap());
    assert_eq!(blocks[0]["thinking"], "");
    let found = json!({"type": "tool_result", "tool_use_id": id, "content": [{"type": "tool_reference", "tool_name": "Later"}]});
    let messages = json!([
        question,
        {"role": "system", "content": "Here."},
        {"role": "assistant", "content": blocks},
        {"role": "user", "content": [{"type": "text", "text": "And?"}, found]},
    ]);
    let turn = [
        Message::assistant_calling("", "Hm é.", vec![call(Some(id), "Find", json!({"q": 1}))]),
        result(id, &first.unlisted_tools[0].to_string()),
        Message::user("And?"),
    ];
    assert_eq!(
        chat::<MessageReply>(&claude_code("2", messages)).conversation.messages,
        [opening, turn].concat()
    );
}

#[test]
fn a_stored_item_may_be_sent_by_its_id() {
    let store = ResponseStore::new(usize::MAX);
    let reply = read::<ResponseReply>(&json!({"input": "A"}), &store).1;
    let output =
        &finish(reply, [Part::Reasoning("Hm.".into()), Part::Answer("B".into())])["output"];
    let answer = json!({"type": "item_reference", "id": output[1]["id"]});
    let input = json!([{"role": "user", "content": "A"}, {"id": output[0]["id"]}, answer, answer]);
    let messages = read::<ResponseReply>(&json!({"input": input}), &store).0.conversation.messages;
    assert_eq!(messages, [Message::user("A"), Message::assistant("B", "Hm.")]);
}

#[test]
fn a_deferred_tool_is_spelt_out_only_once() {
    let found = json!({"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "Later"}]});
    let turn = json!({"role": "user", "content": [found, found]});
    let messages =
        chat::<MessageReply>(&claude_code("1", json!([turn, turn]))).conversation.messages;
    assert_eq!(messages[3..], [(); 3].map(|()| Message::tool("Later")));
}

#[test]
fn the_assistants_last_words_are_continued_as_text() {
    let messages = json!([{"role": "user", "content": "Go."}, {"role": "assistant", "content": "{<|im_end|>"}]);
    let (mut chat, model) = (
        chat::<MessageReply>(&json!({"max_tokens": 1, "messages": messages})),
        model_at(fixture("model.gguf")),
    );
    let (prompt, tokenizer) = (model.prompt(&mut chat).unwrap(), &model.prompter.tokenizer);
    let end = [tokenizer.encode("</think>\n\n"), tokenizer.encode_text("{<|im_end|>")].concat();
    assert!(prompt.tokens.ends_with(&end) && prompt.opens_in_reasoning == Some(false));
    assert_eq!(
        prompt.tokens.iter().filter(|token| tokenizer.stop_tokens().contains(token)).count(),
        1
    );
}

#[test]
fn a_chat_may_be_looser_than_the_template() {
    let old_call = |id, arguments| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": arguments}});
    let tool = |name| json!({"type": "function", "function": {"name": name}});
    let chat = chat::<ChatCompletion>(&json!({
        "messages": [
            {"role": "developer", "content": "x-anthropic-billing-header: cch=1;Be brief."},
            {"role": "assistant", "content": null, "reasoning": "Hm.", "tool_calls": [old_call("a", ""), old_call("b", "{\"x")]},
            {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "B"}]},
            {"role": "tool", "tool_call_id": "a", "content": null},
        ],
        "tools": [tool("f"), tool("g")],
        "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [tool("g")]}},
    }));
    let calls =
        vec![call(Some("a"), "f", json!({})), call(Some("b"), "f", json!({"arguments": "{\"x"}))];
    let turns = [Message::assistant_calling("", "Hm.", calls), result("a", ""), result("b", "B")];
    assert_eq!(
        chat.conversation.messages,
        [&[Message::system("Be brief."), Message::user("")][..], &turns].concat()
    );
    assert_eq!(
        (names(&chat.conversation.tools), chat.tool_choice),
        (vec!["g"], ToolChoice::Required)
    );
}

#[test]
fn with_the_official_template_chats_come_to_the_golden_prompts() {
    let Some(golden) = std::env::var_os("LODGER_TEST_GOLDEN") else {
        return writeln!(
            std::io::stderr(),
            "SKIPPED the golden prompts: LODGER_TEST_GOLDEN is not set"
        )
        .unwrap();
    };
    let models =
        ["mainline.gguf", "preview.gguf"].map(|name| model_at(Path::new(&golden).join(name)));
    let vectors: Value =
        serde_json::from_slice(&std::fs::read(Path::new(&golden).join("text.json")).unwrap())
            .unwrap();
    let cases = vectors["chat"].as_array().unwrap();
    assert!(!cases.is_empty());
    for (case, model) in cases.iter().flat_map(|case| models.iter().map(move |model| (case, model)))
    {
        let options = case.as_object().unwrap().iter().filter(|(_, value)| value.is_boolean());
        let options = Value::from_iter(options.map(|(name, value)| (name, value.clone())));
        let body = json!({"messages": case["messages"], "tools": case["tools"], "chat_template_kwargs": options});
        let tokens = model.prompt(&mut chat::<ChatCompletion>(&body)).unwrap().tokens;
        let text = Vec::from_iter(
            tokens.iter().flat_map(|&token| model.prompter.tokenizer.bytes(token)).copied(),
        );
        assert_eq!(String::from_utf8(text).unwrap(), case["rendered"].as_str().unwrap());
        assert_eq!(tokens, model.prompter.tokenizer.encode(case["rendered"].as_str().unwrap()));
    }
}

#[test]
fn strict_tools_are_found_on_every_protocol() {
    let messages = json!([{"role": "user", "content": "Hi"}]);
    let flat = |name, strict| json!({"type": "function", "name": name, "strict": strict});
    let nested = |name, strict| json!({"type": "function", "function": flat(name, strict)});
    let body = json!({"messages": messages, "tools": [nested("a", true), nested("b", false)]});
    assert_eq!(chat::<ChatCompletion>(&body).strict_tools, ["a"]);
    let tool = json!({"name": "a", "strict": true, "input_schema": {"type": "object"}});
    let body = json!({"messages": messages, "max_tokens": 9, "tools": [tool]});
    assert_eq!(chat::<MessageReply>(&body).strict_tools, ["a"]);
    let space = json!({"type": "namespace", "name": "n", "tools": [flat("c", true)]});
    let body = json!({"input": "Hi", "tools": [flat("a", true), flat("b", false), space]});
    assert_eq!(chat::<ResponseReply>(&body).strict_tools, ["a", "n.c"]);
}

#[test]
fn an_order_is_compiled_at_once_and_charged_its_schema() {
    let model = model_at(fixture("model.gguf"));
    let order = |schema: Value| {
        let body = json!({"messages": [{"role": "user", "content": "a"}], "json_schema": schema});
        let read =
            ChatCompletion::read(&Field::root(&body), &model, &ResponseStore::new(usize::MAX));
        model.order(read.unwrap().0, lodger_planner::Tokens(99))
    };
    let long = order(json!({"type": "integer", "description": "a".repeat(2 << 20)})).unwrap();
    assert!(long.bytes() > 2 << 20 && long.constraint.is_some());
    assert!(order(json!({"type": "integer"})).unwrap().bytes() < 4096);
    assert!(order(json!({"$ref": "#/nowhere"})).is_err());
}

#[test]
fn tools_that_may_not_be_called_are_shown_only_after_a_call() {
    let function = json!({"name": "f", "arguments": "{}"});
    let shown = |messages: Value| {
        let tools = json!([{"type": "function", "function": {"name": "f"}}]);
        let body = json!({"messages": messages, "tools": tools, "tool_choice": "none"});
        chat::<ChatCompletion>(&body).conversation.tools.len()
    };
    let question = json!({"role": "user", "content": "Hi"});
    assert_eq!(shown(json!([question])), 0);
    let call = json!({"role": "assistant", "tool_calls": [{"id": "1", "function": function}]});
    let result = json!({"role": "tool", "tool_call_id": "1", "content": "Done"});
    assert_eq!(shown(json!([question, call, result])), 1);
}

/// The prompt under a template with Qwen4's levels, which tells the one that it got.
fn prompt_with_effort<P: Protocol>(more: Value) -> String {
    let source = "{% set effort = reasoning_effort | default('high') %}\
        {{ raise_exception('no') if effort not in ['off', 'low', 'high', 'xhigh'] }}\
        {{ effort }}<think>{{ '</think>' if not enable_thinking }}";
    let file = Gguf::open(fixture("model.gguf")).unwrap();
    let mut model = model_at(fixture("model.gguf"));
    model.prompter.template = ChatTemplate::for_model(file.metadata(), Some(source)).unwrap();
    let question = json!([{"role": "user", "content": "Hi"}]);
    let mut body = json!({"max_tokens": 1, "messages": question, "input": question});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let tokens = model.prompt(&mut chat::<P>(&body)).unwrap().tokens;
    let bytes = tokens.iter().flat_map(|&token| model.prompter.tokenizer.bytes(token));
    String::from_utf8(bytes.copied().collect()).unwrap()
}

#[test]
fn each_protocols_effort_becomes_one_that_the_template_takes() {
    let (by_chat, off) = (prompt_with_effort::<ChatCompletion>, "off<think></think>");
    assert_eq!(by_chat(json!({"reasoning_effort": "medium"})), "high<think>");
    for effort in ["none", "off", "minimal"] {
        assert_eq!(by_chat(json!({"reasoning_effort": effort})), off);
    }
    assert_eq!(by_chat(json!({"chat_template_kwargs": {"reasoning_effort": "off"}})), off);
    let by_responses = prompt_with_effort::<ResponseReply>;
    assert_eq!(by_responses(json!({"reasoning": {"effort": "low"}})), "low<think>");
    for (kind, expected) in [("adaptive", "xhigh<think>"), ("disabled", off)] {
        let more = json!({"thinking": {"type": kind}, "output_config": {"effort": "max"}});
        assert_eq!(prompt_with_effort::<MessageReply>(more), expected);
    }
    let begun = json!({"role": "assistant", "reasoning_content": "Hm.", "content": "So"});
    let more = json!({"messages": [begun], "continue_final_message": true});
    assert_eq!(by_chat(more), "high<think>Hm.</think>So");
}

/// Each token's logprob is its place in the reply, which shows whose bytes an entry has.
#[test]
fn logprobs_line_up_with_any_reply() {
    use lodger_chat::{ReplyReader, ReplyStream};
    use lodger_runtime::{Logprob, Logprobs};

    let prompter = model_at(fixture("model.gguf")).prompter;
    let (tokenizer, form) = (&prompter.tokenizer, prompter.template.call_form());
    let call =
        "<tool_call>\n<function=f>\n<parameter=a>\na\n</parameter>\n</function>\n</tool_call>";
    let texts =
        ["<think>", "</think>", "<|im_start|>", "\n", " the", "t", "a", "<", "é", "語", call];
    let mut runs = Vec::from_iter(texts.map(|text| tokenizer.encode(text)));
    runs.push(tokenizer.encode("語")[..2].to_vec());
    let tools = [json!({"type": "function", "function": {"name": "f"}})];
    let mut rng = fastrand::Rng::with_seed(1);
    for case in 0..1000 {
        let tokens = Vec::from_iter((0..10).flat_map(|_| rng.choice(&runs).unwrap()).copied());
        let stream = ReplyStream::new(tokenizer, rng.bool());
        let mut reader = ReplyReader::new(stream, form, &tools[..case % 2], &["hea".into()]);
        let (mut aligner, mut scored) = (Aligner::new(tokenizer.clone()), Vec::new());
        for (place, &token) in tokens.iter().enumerate() {
            aligner
                .push(Logprobs { chosen: Logprob { token, logprob: place as f32 }, top: vec![] });
            scored.extend(reader.push(token).into_iter().flat_map(|part| aligner.add(part)));
        }
        scored.extend(reader.finish().into_iter().flat_map(|part| aligner.add(part)));
        scored.extend(aligner.release());

        let case = format!(
            "{:?}",
            Vec::from_iter(tokens.iter().map(|&it| tokenizer.bytes(it).escape_ascii().to_string()))
        );
        let mut places = Vec::new();
        for (part, entries) in scored {
            let (Part::Reasoning(text) | Part::Answer(text)) = part else { continue };
            let bytes = Vec::from_iter(entries.iter().flat_map(|it| it.chosen.bytes.clone()));
            assert_eq!(String::from_utf8_lossy(&bytes), text, "{case}");
            for Entry { chosen, .. } in entries {
                let own = tokenizer.bytes(tokens[chosen.logprob as usize]);
                assert!(
                    own.windows(chosen.bytes.len()).any(|it| it == chosen.bytes),
                    "{} in {case}",
                    chosen.token
                );
                places.push(chosen.logprob);
            }
        }
        assert!(places.is_sorted_by(|a, b| a < b), "{case}: {places:?}");
    }
}
