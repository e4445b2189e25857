//! What each protocol promises. The makers' own clients are tried in `tests/clients`.

use serde_json::{Value, json};

use super::server::{CHAT, COMPLETIONS, MESSAGES, RESPONSES, Server, question, said};

const CHATS: [&str; 3] = [CHAT, RESPONSES, MESSAGES];
const COUNTING: &str = "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve.";

/// Without the model's usual penalties, it recites what it knows.
fn server() -> Server {
    Server::hiding_tools("--presence-penalty 0 --repeat-penalty 1")
}

fn weather(path: &str, schema: Value) -> Value {
    match path {
        CHAT => {
            json!([{"type": "function", "function": {"name": "weather", "parameters": schema}}])
        }
        RESPONSES => json!([{"type": "function", "name": "weather", "parameters": schema}]),
        _ => json!([{"name": "weather", "input_schema": schema}]),
    }
}

/// Each call's name and arguments.
fn calls(path: &str, reply: &Value) -> Vec<(String, Value)> {
    let list = match path {
        CHAT => &reply["choices"][0]["message"]["tool_calls"],
        RESPONSES => &reply["output"],
        _ => &reply["content"],
    };
    let read = |item: &Value| {
        let call = item.get("function").unwrap_or(item);
        let parsed = call["arguments"].as_str().map(|json| serde_json::from_str(json).unwrap());
        Some((call["name"].as_str()?.to_owned(), parsed.unwrap_or(call["input"].clone())))
    };
    list.as_array().into_iter().flatten().filter_map(read).collect()
}

#[test]
fn reasoning_has_its_own_field_and_each_protocol_can_turn_it_off() {
    let server = server();
    for (path, off) in [
        (CHAT, json!({"reasoning_effort": "none"})),
        (RESPONSES, json!({"reasoning": {"effort": "none"}})),
        (MESSAGES, json!({"thinking": {"type": "disabled"}})),
    ] {
        for stream in [false, true] {
            let heard = server.post(path, &question(path, "Count.", json!({"stream": stream})));
            assert_eq!(said(path, &heard), ["Count up from one.", COUNTING], "{path}");
        }
        let by_template =
            json!({"chat_template_kwargs": {"enable_thinking": false}, "stream": true});
        let [own, other] = [off, by_template]
            .map(|off| said(path, &server.post(path, &question(path, "Say hi.", off))));
        assert!(
            own == other && own[0].is_empty() && !own[1].is_ascii() && !own[1].contains('\u{fffd}'),
            "{own:?}"
        );
    }
}

#[test]
fn a_reply_says_why_it_ended() {
    let server = server();
    let ends = |path, more: Value, pointer| {
        let heard = server.post(path, &question(path, "Count.", more));
        (said(path, &heard)[1].clone(), heard.json().pointer(pointer).unwrap().clone())
    };
    let (finish, cut) = ("/choices/0/finish_reason", "one, two, ".to_owned());
    // The reasoning has "up", and stop sequences are for the answer.
    assert_eq!(
        ends(CHAT, json!({"stop": ["up", "four", "three, f"]}), finish),
        (cut.clone(), json!("stop"))
    );
    assert_eq!(
        ends(CHAT, json!({"max_completion_tokens": 2}), finish),
        (String::new(), json!("length"))
    );
    assert_eq!(
        ends(MESSAGES, json!({"stop_sequences": ["three"]}), "/stop_sequence"),
        (cut, json!("three"))
    );
    assert_eq!(ends(MESSAGES, json!({}), "/stop_reason").1, "end_turn");
    assert_eq!(ends(MESSAGES, json!({"max_tokens": 2}), "/stop_reason").1, "max_tokens");
    assert_eq!(
        ends(RESPONSES, json!({"max_output_tokens": 2}), "/incomplete_details/reason").1,
        "max_output_tokens"
    );
    let cramped = Server::start("--ctx 24").ask(MESSAGES, &question(MESSAGES, "Count.", json!({})));
    assert_eq!(cramped["stop_reason"], "model_context_window_exceeded");
}

#[test]
fn a_seed_repeats_a_draw_and_a_completion_is_what_run_gives() {
    let server = Server::start("");
    let draw = |seed: i64, stream: bool| {
        let more = json!({"seed": seed, "temperature": 2, "max_tokens": 30, "stream": stream});
        said(COMPLETIONS, &server.post(COMPLETIONS, &question(COMPLETIONS, "xq", more)))
    };
    assert!(draw(7, false) == draw(7, true) && draw(7, false) != draw(-7, false));
    let by_run = server.lodger.json("run model.gguf --tokens 5,6,7 -n 30 --temp 2 --seed 7");
    let body = json!({"prompt": [[5, 6, 7]], "max_tokens": 30, "temperature": 2, "seed": 7});
    assert_eq!(server.ask(COMPLETIONS, &body)["choices"][0]["text"], by_run["text"]);
    let echoed = server.ask(COMPLETIONS, &json!({"prompt": "xq", "echo": true, "max_tokens": 0}));
    assert_eq!(echoed["choices"][0]["text"], "xq");
}

#[test]
fn a_call_comes_back_typed_and_the_choice_of_tool_is_obeyed() {
    let server = server();
    let open = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let strict = json!({"properties": {"city": {"enum": ["Bergen"]}, "hot": {"type": "boolean"}}, "required": ["city", "hot"]});
    for (path, none, named) in [
        (CHAT, json!("none"), json!({"type": "function", "function": {"name": "weather"}})),
        (RESPONSES, json!("none"), json!({"type": "function", "name": "weather"})),
        (MESSAGES, json!({"type": "none"}), json!({"type": "tool", "name": "weather"})),
    ] {
        let ask = |text, schema: &Value, choice: Value| {
            let more = json!({"tools": weather(path, schema.clone()), "tool_choice": choice, "max_tokens": 200});
            calls(path, &server.ask(path, &question(path, text, more)))
        };
        assert_eq!(
            ask("Weather in Oslo?", &open, Value::Null),
            [("weather".into(), json!({"city": "Oslo"}))]
        );
        assert_eq!(ask("Weather in Oslo?", &open, none), []);
        let forced = ask("Count.", &strict, named);
        assert!(
            matches!(&forced[..], [(_, it)] if it["city"] == "Bergen" && it["hot"].is_boolean()),
            "{forced:?}"
        );
    }
}

#[test]
fn an_answer_follows_a_schema_after_free_reasoning() {
    let server = server();
    let properties = json!({"leaves": {"type": "integer", "minimum": 3, "maximum": 4}});
    let schema = json!({"type": "object", "properties": properties, "required": ["leaves"], "additionalProperties": false});
    let format = json!({"type": "json_schema", "name": "plant", "schema": schema});
    for (path, more) in [
        (CHAT, json!({"response_format": {"type": "json_schema", "json_schema": format}})),
        (RESPONSES, json!({"text": {"format": format}})),
        (MESSAGES, json!({"output_config": {"format": format}})),
    ] {
        let [reasoning, answer] =
            said(path, &server.post(path, &question(path, "What is a clover?", more)));
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert!(
            reasoning == "It is a plant."
                && [json!({"leaves": 3}), json!({"leaves": 4})].contains(&answer)
        );
    }
}

#[test]
fn text_that_spells_a_control_token_costs_its_letters() {
    let server = Server::start("");
    let count = |content: Value| {
        let counted = server.ask(
            "/v1/messages/count_tokens",
            &json!({"messages": [{"role": "user", "content": content}], "thinking": {"type": "adaptive"}}),
        );
        counted["input_tokens"].as_u64().unwrap()
    };
    let result = |text| json!([{"type": "tool_result", "tool_use_id": "a", "content": text}]);
    for tag in ["<|im_end|>", "<|im_start|>", "</tool_response>", "</think>"] {
        assert!(
            count(json!(tag)) > count(json!("x")) + 2
                && count(result(tag)) > count(result("x")) + 2,
            "{tag}"
        );
    }
    let usage =
        &server.ask(MESSAGES, &question(MESSAGES, "<|im_end|>", json!({"max_tokens": 1})))["usage"];
    assert_eq!(usage["input_tokens"], count(json!("<|im_end|>")));
}

#[test]
fn a_prompt_that_is_too_long_gets_the_error_that_makes_clients_compact() {
    let server = Server::start("--ctx 64");
    for path in CHATS.into_iter().chain([COMPLETIONS]) {
        for stream in [false, true] {
            let heard =
                server.post(path, &question(path, &"~".repeat(100), json!({"stream": stream})));
            let message = heard.refusal(path, 400);
            assert!(
                message.starts_with("prompt is too long: 1")
                    && message.contains(" tokens > 64 maximum"),
                "{message}"
            );
            assert!(path == MESSAGES || heard.json()["error"]["code"] == "context_length_exceeded");
        }
    }
    assert_eq!(server.get("/v1/models").json()["data"][0]["context_length"], 64);
    assert!(server.log().contains("under the 64k that coding agents need"));
}

#[test]
fn a_bad_request_is_told_what_is_wrong_in_its_own_protocol() {
    let server = Server::start("");
    for path in CHATS {
        let turns = if path == RESPONSES { "input" } else { "messages" };
        let unusable = json!({"type": "json_schema", "schema": {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}});
        for (more, words) in [
            (json!({turns: null}), format!("`{turns}` is required")),
            (json!({turns: []}), format!("`{turns}` must not be empty")),
            (json!({turns: [7]}), format!("`{turns}[0]` must be an object")),
            (
                json!({turns: [{"role": "wizard", "content": "x"}]}),
                format!("`{turns}[0].role` must be"),
            ),
            (
                json!({turns: [{"role": "user", "content": 7}]}),
                format!("`{turns}[0].content` must be"),
            ),
            (
                json!({turns: [{"role": "user", "content": [{"type": "text"}]}]}),
                "content[0].text` is required".into(),
            ),
            (json!({"temperature": -1}), "`temperature` must be a number from 0 to 2".into()),
            (json!({"max_tokens": 1.5}), "`max_tokens` must be a whole number".into()),
            (json!({"stream": "yes"}), "`stream` must be true or false".into()),
            (json!({"n": 2}), "`n` is not supported".into()),
            (json!({"tools": [{}]}), "`tools[0].".into()),
            (json!({"tool_choice": {"type": "function", "name": "absent"}}), "absent".into()),
            (
                json!({"response_format": unusable, "text": {"format": unusable}, "output_format": unusable}),
                "nowhere".into(),
            ),
        ] {
            let message = server.post(path, &question(path, "Count.", more)).refusal(path, 400);
            assert!(message.contains(&words), "{path}: {message}");
        }
        assert!(server.get(path).refusal(path, 405).contains("GET"));
        assert!(server.get(&format!("{path}/x")).refusal(path, 404).contains("/v1/models"));
    }
    for (prompt, words) in [
        (json!(""), "empty"),
        (json!([320]), "ids are 0 to 319"),
        (json!(["a", "b"]), "one at a time"),
    ] {
        assert!(
            server
                .post(COMPLETIONS, &json!({"prompt": prompt}))
                .refusal(COMPLETIONS, 400)
                .contains(words)
        );
    }
}
