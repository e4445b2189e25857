//! `logit_bias`, in OpenAI's form and in llama-server's.

use serde_json::{Value, json};

use super::server::{CHAT, COMPLETIONS, MESSAGES, Server, question, said};

#[test]
fn a_bias_forces_and_bans_in_every_form_and_way_of_decoding() {
    for way in ["auto", "diffusion"] {
        let server = Server::start(&format!("--decode {way}"));
        let text = |bias: Value| {
            let body = question(COMPLETIONS, "xq", json!({"logit_bias": bias, "max_tokens": 3}));
            said(COMPLETIONS, &server.post(COMPLETIONS, &body))[1].clone()
        };
        for forcing in [json!({"64": 100}), json!({"a": 100}), json!([["a", 50], [64, 50]])] {
            assert_eq!(text(forcing), "aaa", "{way}");
        }
        assert_eq!(text(json!(vec![(64, 0.005); 20_000])), "aaa", "{way}");
        for ban in [json!(false), json!(-100)] {
            assert_eq!(text(json!([[64, 100], [64, 100], [64, ban], [65, 60]])), "bbb", "{way}");
        }
    }
}

#[test]
fn a_bad_bias_is_refused_and_so_is_one_that_leaves_no_token() {
    let server = Server::start("");
    let everything = Value::from_iter((0..320).map(|id| json!([id, false])));
    for (more, start) in [
        (json!({"logit_bias": {"9999": 1}}), "`logit_bias.9999` is no token"),
        (json!({"logit_bias": {"-1": 1}}), "`logit_bias.-1` is no token"),
        (json!({"logit_bias": [[1.5, 1]]}), "`logit_bias[0][0]` is no token"),
        (json!({"logit_bias": [["", 1]]}), "`logit_bias[0][0]` has a text of no"),
        (json!({"logit_bias": {"5": 101}}), "`logit_bias.5` takes a bias"),
        (json!({"logit_bias": [[5, true]]}), "`logit_bias[0][1]` takes a bias"),
        (json!({"logit_bias": {"a": "b"}}), "`logit_bias` takes a bias"),
        (json!({"logit_bias": [5]}), "`logit_bias[0]` must be a pair"),
        (json!({"logit_bias": 5}), "`logit_bias` must map"),
        (json!({"logit_bias": everything, "stream": true}), "`logit_bias` bans every token"),
        (
            json!({"logit_bias": {"x": -100}, "json_schema": {"enum": ["x"]}, "enable_thinking": false}),
            "`logit_bias` bans every token",
        ),
    ] {
        for path in [CHAT, MESSAGES] {
            let message =
                server.post(path, &question(path, "Count.", more.clone())).refusal(path, 400);
            assert!(message.starts_with(start), "{message}");
        }
    }
    assert_eq!(server.metric("loads_total"), 1.0);
}
