//! Queueing, leaving, failing, unloading and stopping.

use std::io::Read;

use serde_json::{Value, json};

use super::server::{CHAT, COMPLETIONS, Heard, MESSAGES, RESPONSES, Server, question, said};
use crate::support::{Lodger, bytes, read_json};

/// With passes of one token, this keeps the engine busy until its client leaves.
const SLOW: &str = "--batch 1 --parallel 1 --keep-alive 10ms";

fn long_question(path: &str, stream: bool) -> Value {
    question(path, &"~".repeat(4000), json!({"stream": stream, "max_tokens": 1}))
}

fn has_read(status: &Value, tokens: u64) -> bool {
    status["reading"]["done"].as_u64().is_some_and(|done| done >= tokens)
}

#[test]
fn a_full_queue_refuses_and_a_client_that_leaves_frees_its_place_and_the_engine() {
    let server = Server::start(&format!("{SLOW} --queue 1"));
    for stream in [false, true] {
        let first = server.begin(CHAT, &long_question(CHAT, stream));
        server.wait_until(|status| has_read(status, 20));
        let second = server.begin(CHAT, &long_question(CHAT, stream));
        server.wait_until(|status| status["queued"] == 1);
        for path in [CHAT, MESSAGES] {
            let third = server.post(path, &question(path, "Count.", json!({"stream": true})));
            assert!(
                third.refusal(path, 429).contains("queue") && third.headers.contains("retry-after")
            );
        }
        drop(second);
        server.wait_until(|status| status["queued"] == 0);
        drop(first);
        server.wait_until(|status| status["state"] == "idle");
    }
    let read = server.metric("prompt_tokens_read_total");
    assert!(read < 4000.0, "{read}");
    let resumed = server.ask(CHAT, &long_question(CHAT, false));
    assert_eq!(resumed["usage"]["prompt_tokens_details"]["cached_tokens"].as_f64(), Some(read));
}

#[test]
fn streams_are_kept_alive_while_they_wait_and_told_when_the_server_stops() {
    let mut server = Server::start(SLOW);
    let paths = [MESSAGES, CHAT, RESPONSES, COMPLETIONS];
    let streams = paths.map(|path| server.begin(path, &long_question(path, true)));
    let whole = server.begin(CHAT, &long_question(CHAT, false));
    server.wait_until(|status| status["queued"] == 4);
    for stream in &streams {
        let mut start = [0; 16384];
        let events = |text: &[u8]| text.windows(6).filter(|it| it == b"data: ").count();
        while stream.peek(&mut start).map(|length| events(&start[..length])).unwrap() < 4 {}
    }
    assert_eq!(server.terminate(), Some(0));
    for (path, stream) in paths.into_iter().zip(streams) {
        let heard = Heard::from(stream);
        let last = heard.events().pop().unwrap();
        assert_eq!(
            last.get("response").unwrap_or(&last)["error"]["message"],
            "the server is stopping"
        );
        assert_eq!(said(path, &heard), ["", ""]);
    }
    Heard::from(whole).refusal(CHAT, 503);
}

#[test]
fn an_idle_server_unloads_by_itself_and_remembers() {
    let server = Server::start("--idle-unload 50ms");
    let [first, second] = [(); 2].map(|()| {
        server.wait_until(|status| status["state"] == "unloaded");
        server.ask(CHAT, &question(CHAT, "Count.", json!({})))
    });
    assert_eq!(first["choices"], second["choices"]);
    assert!(bytes(&second["usage"]["prompt_tokens_details"]["cached_tokens"]) > 0);
    assert_eq!(server.metric("loads_total"), 3.0);
}

#[cfg(not(target_os = "macos"))]
#[test]
fn unloading_frees_the_gpu_and_the_next_request_plans_for_what_is_left() {
    let brief = json!({"max_tokens": 4});
    let serve = |lodger| Server::on(lodger, "--ctx 256 --cached-experts 40");
    let held =
        |server: &Server| server.get("/status").json()["experts"].to_string().matches('1').count();

    let mut server = serve(Lodger::with_gpu(4096));
    assert_eq!(held(&server), 40);
    let first = server.ask(CHAT, &question(CHAT, "Count.", brief.clone()));
    server.ask("/unload", &json!({}));
    assert_eq!(held(&server), 0);
    let second = server.ask(CHAT, &question(CHAT, "Count.", brief.clone()));
    assert!(first["choices"] == second["choices"] && held(&server) > 0);
    let planned = server.lodger.json("plan model.gguf --serve --ctx 256 --cached-experts 40")["gpus"][0]["total"].clone();
    assert_eq!(server.terminate(), Some(0));
    let report = read_json(server.lodger.path("report.json"));
    assert!(
        bytes(&report["peak_bytes"]) <= bytes(&planned),
        "two engines were on the card: {report}"
    );

    // The GPU now runs out during the second load.
    let mut lodger = Lodger::with_gpu(4096);
    lodger
        .environment
        .push(("CUDA_SIM_FAULT", format!("alloc:{}", bytes(&report["allocations"]) * 3 / 4)));
    let server = serve(lodger);
    server.ask(CHAT, &question(CHAT, "Count.", brief.clone()));
    server.ask("/unload", &json!({}));
    let third = server.ask(CHAT, &question(CHAT, "Count.", brief));
    assert_eq!((&third["choices"], &third["usage"]), (&second["choices"], &second["usage"]));
    assert!(server.log().contains("ran out of memory"), "{}", server.log());
}

#[cfg(not(target_os = "macos"))]
#[test]
fn a_failed_kernel_fails_its_request_and_no_other() {
    let mut lodger = Lodger::with_gpu(4096);
    lodger.environment.push(("CUDA_SIM_FAULT", "kernel:400".into()));
    let server = Server::on(lodger, "--ctx 256 --decode causal");
    let ask = || server.post(MESSAGES, &question(MESSAGES, "Count.", json!({"max_tokens": 6})));
    assert!(ask().refusal(MESSAGES, 500).contains("CUDA failed"));
    assert!(said(MESSAGES, &ask())[0].starts_with("Count"));
    assert!(server.get("/status").json()["experts"].is_array(), "{}", server.log());
}

#[test]
fn a_model_that_cannot_be_loaded_again_is_a_refusal_until_it_can() {
    let lodger = Lodger::new();
    lodger.run("plan model.gguf --gpu none --ram 8 --cache-ram 5MiB -o plan.yaml").succeeds();
    let server = Server::on(lodger, "--plan plan.yaml");
    assert_eq!(server.ask("/unload", &json!({}))["conversations"]["limit"], 5 << 20);
    let [here, away] = ["model.gguf", "away.gguf"].map(|name| server.lodger.path(name));
    let ask = || server.post(CHAT, &question(CHAT, "Count.", json!({"stream": true})));
    std::fs::rename(&here, &away).unwrap();
    assert!(ask().refusal(CHAT, 503).contains("model.gguf"));
    std::fs::rename(&away, &here).unwrap();
    assert_eq!(said(CHAT, &ask())[0], "Count up from one.");
}

#[test]
fn the_directions_name_each_agent_and_quote_what_they_must() {
    let lodger = Lodger::new();
    let mut command = lodger.command("serve model.gguf --port 0 --ram 8 --alias it's");
    let mut process = command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let (mut printed, mut stdout) = (String::new(), process.stdout.take().unwrap());
    while !printed.contains("model.default") || !printed.ends_with("\n\n") {
        assert_eq!(stdout.by_ref().take(1).read_to_string(&mut printed).unwrap(), 1, "{printed}");
    }
    process.kill().and_then(|()| process.wait()).unwrap();
    for words in [
        "Listening on http://127.0.0.1:",
        if cfg!(windows) { "ANTHROPIC_MODEL = 'it''s'" } else { r"ANTHROPIC_MODEL='it'\''s'" },
        if cfg!(windows) {
            "IDLE_TIMEOUT_MS = '3600000'"
        } else {
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS=3600000"
        },
        "model_provider=lodger",
        "hermes config",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
}
