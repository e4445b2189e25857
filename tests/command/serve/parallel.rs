//! Several replies at once.

use serde_json::{Value, json};

use super::server::{CHAT, COMPLETIONS, Heard, MESSAGES, Server, question, said};
use crate::support::{Lodger, ModelFile};

/// With passes of one token, it takes minutes to fill its context of 64k.
fn slow_server(options: &str) -> Server {
    let (lodger, mut model) = (Lodger::new(), ModelFile::tiny());
    model.metadata.insert("clover_moe.context_length", 1_u32 << 16);
    model.write(lodger.path("roomy.gguf"));
    std::fs::rename(lodger.path("roomy.gguf"), lodger.path("model.gguf")).unwrap();
    Server::on(lodger, &format!("--ctx 64k --batch 1 --decode causal {options}"))
}

/// It goes on for minutes, unless its client leaves.
fn endless(number: u32) -> Value {
    json!({"prompt": [number, 7, 7], "ignore_eos": true, "stream": true, "max_tokens": 30_000})
}

#[test]
fn short_requests_are_answered_while_long_ones_are_read_and_written_and_a_fifth_waits() {
    let server = slow_server("--queue 1");
    let short = question(MESSAGES, "Count.", json!({}));
    let alone = said(MESSAGES, &server.post(MESSAGES, &short));
    assert_eq!(server.get("/props").json()["total_slots"], 4);

    let reader = server.begin(CHAT, &question(CHAT, &"~".repeat(30_000), json!({"max_tokens": 1})));
    let mut writers = Vec::from_iter((0..2).map(|it| server.begin(COMPLETIONS, &endless(it))));
    server.wait_until(|status| status["running"] == 3 && status["state"] == "reading");
    assert_eq!(said(MESSAGES, &server.post(MESSAGES, &short)), alone);
    let status = server.get("/status").json();
    assert!(status["running"] == 3 && status["reading"]["total"].as_u64() > Some(3000), "{status}");

    writers.push(server.begin(COMPLETIONS, &endless(2)));
    server.wait_until(|status| status["running"] == 4);
    let fifth = server.begin(MESSAGES, &short);
    server.wait_until(|status| status["queued"] == 1);
    server.post(MESSAGES, &short).refusal(MESSAGES, 429);
    drop(reader);
    assert_eq!(said(MESSAGES, &Heard::from(fifth)), alone);
    drop(writers);
    server.wait_until(|status| status["state"] == "idle" && status["running"] == 0);
    assert_eq!(server.metric("replies_abandoned_total"), 4.0);
}

#[test]
fn a_short_request_is_kept_waiting_neither_by_replies_without_room_nor_by_an_unload_that_was_given_up()
 {
    let server = slow_server("--parallel 2");
    let first = server.begin(COMPLETIONS, &json!({"prompt": vec![1; 60_000]}));
    server.wait_until(|status| status["running"] == 1);
    // It cannot begin before the first has ended.
    let second = server.begin(COMPLETIONS, &json!({"prompt": vec![2; 65_400]}));
    server.wait_until(|status| status["running"] == 2);
    let unload = server.begin("/unload", &json!({}));
    server.get("/status");
    drop(unload);
    server.ask(COMPLETIONS, &json!({"prompt": [3], "max_tokens": 1}));
    assert_eq!(server.get("/status").json()["running"], 2);
    drop((first, second));
}

#[test]
fn replies_that_outgrow_the_pool_together_are_parked_and_neither_cut_nor_changed() {
    let bodies = [1, 2, 3].map(|seed| {
        json!({"prompt": vec![seed; 200], "ignore_eos": true, "max_tokens": 400, "temperature": 2, "seed": seed, "logprobs": 1})
    });
    let server = Server::start("--ctx 768 --cache-ram 0 --decode lookup");
    let send = |_| bodies.each_ref().map(|body| server.begin(COMPLETIONS, body)).map(Heard::from);
    // On a busy machine, one may end before the next has arrived.
    let together = (0..10).map(send).find(|_| server.log().contains("parked"));
    let together = together.unwrap_or_else(|| panic!("{}", server.log()));
    for (heard, body) in together.iter().zip(&bodies) {
        assert_eq!(heard.json()["choices"], server.ask(COMPLETIONS, body)["choices"]);
        assert_eq!(heard.json()["usage"]["completion_tokens"], 400);
    }
}

#[test]
fn each_reply_of_a_pass_has_its_own_grammar() {
    let server = Server::start("");
    let bodies = [0, 1, 2, 3].map(|number| {
        let schema = json!({"const": format!("{number} is the answer to this one")});
        let format =
            json!({"type": "json_schema", "json_schema": {"name": "it", "schema": schema}});
        question(CHAT, "Count.", json!({"response_format": format, "reasoning_effort": "none"}))
    });
    for (number, stream) in bodies.map(|body| server.begin(CHAT, &body)).into_iter().enumerate() {
        let [_, answer] = said(CHAT, &Heard::from(stream));
        assert_eq!(answer, format!("\"{number} is the answer to this one\""));
    }
}

#[test]
fn a_servers_plan_has_room_for_four_unless_it_is_told_otherwise_and_a_saved_one_gains_that() {
    let lodger = Lodger::new();
    let plan = |more: &str| lodger.json(&format!("plan model.gguf --gpu none --ram 8 {more}"));
    let [alone, usual, two] = ["", "--serve", "--serve -np 2"].map(plan);
    let state = alone["host"]["recurrent"].as_u64().unwrap();
    for (plan, count) in [(&alone, 1), (&usual, 4), (&two, 2)] {
        let found = [&plan["engine"], &plan["workload"]["parallel"], &plan["host"]["recurrent"]];
        assert_eq!(found, [&json!("lodger"), &json!(count), &json!(count * state)]);
    }
    assert_eq!(usual["host"]["kv"], plan("--serve --parallel 1")["host"]["kv"]);
    assert_eq!(plan("--parallel 2")["workload"]["slots"], 2);
    let steps = lodger.run("plan model.gguf --gpu none --ram 8 --serve -np 2").stdout;
    assert!(steps.trim_end().ends_with("--parallel 2"), "{steps}");
    let refused = lodger.run("serve model.gguf --port 0 --parallel 33");
    assert!(refused.code == 2 && refused.stderr.contains("at most 32"), "{refused:?}");

    for (saved, count) in [("", 4), ("--serve --parallel 2", 2)] {
        let lodger = Lodger::new();
        lodger.run(&format!("plan model.gguf --gpu none --ram 8 -o plan.yaml {saved}")).succeeds();
        assert_eq!(Server::on(lodger, "--plan plan.yaml").get("/status").json()["parallel"], count);
    }
}
