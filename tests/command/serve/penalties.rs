//! Default penalties rest in calls and in code, and those that are named do not.

use lodger_chat::ChatTemplate;
use serde_json::{Value, json};

use super::calls::{offer, write};
use super::parrot::{STUTTER, cue, parrot, teach};
use super::server::CHAT;
use crate::support::{Lodger, Place};

/// Unless a penalty moves it on, the parrot repeats this token up to the limit.
fn stutters(text: &str) -> bool {
    assert!(text.contains(STUTTER), "{text}");
    text.contains(&STUTTER.repeat(10))
}

const PROSE: &str = "```\ncode\n```\nSo\nha\nthere";
const CODE: &str = "So\n```\nha\n```";

#[test]
fn a_request_gets_no_default_penalty_in_a_call_or_in_code() {
    let server = parrot(&[PROSE, CODE, &write(&[("content", STUTTER)])]);
    let ask = |script, mut more: Value| {
        more["max_tokens"] = 40.into();
        stutters(&server.ask(CHAT, &offer(CHAT, script, more))["choices"].to_string())
    };
    assert!(!ask(0, json!({})) && ask(0, json!({"presence_penalty": 0, "repeat_penalty": 1})));
    for script in [1, 2] {
        assert!(ask(script, json!({})) && ask(script, json!({"tools": []})));
        assert!(!ask(script, json!({"presence_penalty": 0.9})));
        assert!(!ask(script, json!({"repeat_penalty": 1.1})));
        // The default ramp would end the reply at once, and the other penalty is too weak alone.
        let ramp = json!({"dllm_length_penalty_start": 8, "dllm_length_penalty_window": 1});
        assert!(ask(script, ramp) && ask(script, json!({"repeat_penalty": 1.01})));
    }
}

#[test]
fn nor_does_run_in_any_way_of_decoding_or_on_a_gpu() {
    for place in Place::all(128).into_iter().take(2) {
        let (lodger, placing) = Lodger::at(place);
        teach(&lodger, ChatTemplate::BUILT_IN, &[PROSE, CODE]);
        for way in ["causal", "lookup"] {
            let ask = |script, options: &str| {
                let common = format!("--ram 8 --ctx 256 -n 20 --decode {way} {placing}");
                let reply =
                    lodger.json(&format!("run model.gguf -p {} {common} {options}", cue(script)));
                stutters(reply["text"].as_str().unwrap())
            };
            assert!(!ask(0, "") && ask(1, "") && !ask(1, "--presence-penalty 0.9"), "{way}");
        }
    }
}
