//! Whatever clients and the log's reader do, the server stays within its plan and goes on serving.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::server::{
    CHAT, COMPLETIONS, Heard, MESSAGES, OPTIONS, RESPONSES, Server, question, said,
};
use crate::support::{Lodger, MIB, bytes};

/// A server that has 3 GiB of address space.
fn capped(options: &str) -> Server {
    let lodger = Lodger::new();
    let mut shell = lodger.through("sh");
    shell.args(["-c", &format!("ulimit -v {} && exec \"$LODGER\" {OPTIONS} {options}", 3 << 20)]);
    shell.stderr(File::create(lodger.path("log")).unwrap());
    Server::of(lodger, shell)
}

#[track_caller]
fn assert_within_plan(server: &Server) {
    let plan = &server.lodger.json("plan model.gguf --serve --ram 8 --cache-ram 0")["host"];
    let shown = server.announced["plan"]["devices"][0]["parts"].as_array().unwrap();
    assert!(shown.contains(&json!({"label": "Requests", "bytes": plan["requests"]})), "{shown:?}");
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    let peak = 1024 * line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap();
    let planned = bytes(&plan["total"]);
    eprintln!("a peak of {} MiB, in a plan of {} MiB", peak / MIB, planned / MIB);
    assert!(peak <= planned);
}

/// Sends `count` copies at once, and gives the status of each.
fn flood(server: &Server, path: &str, body: &Value, count: usize) -> Vec<u16> {
    let (line, body) = (format!("POST {path}"), body.to_string());
    let length = format!("Content-Length: {}", body.len());
    let send = |mut stream: TcpStream| {
        stream.write_all(body.as_bytes()).unwrap();
        Heard::from(stream).status
    };
    thread::scope(|scope| {
        let streams = (0..count).map(|_| server.open(&line, &[&length], ""));
        let clients = Vec::from_iter(streams.map(|stream| scope.spawn(move || send(stream))));
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    })
}

fn still_counts(server: &Server) -> bool {
    said(CHAT, &server.post(CHAT, &question(CHAT, "Count.", json!({}))))[0] == "Count up from one."
}

#[test]
#[ignore = "a soak, which .ci/release runs"]
fn soak_two_hundred_images_of_24_mib_at_once_are_all_answered_within_the_plan() {
    let server = capped("--cache-ram 0 --queue 200");
    let url = format!("data:image/png;base64,{}", "A".repeat(24 << 20));
    let content = json!([{"type": "image_url", "image_url": {"url": url}}]);
    let body = json!({"messages": [{"role": "user", "content": content}], "max_tokens": 1});
    assert_eq!(flood(&server, CHAT, &body, 200), [200; 200]);
    assert_within_plan(&server);
}

#[test]
fn bodies_that_swell_once_they_are_parsed_stay_within_the_plan() {
    let server = capped("--cache-ram 0");
    let text = |mib: usize| "a line\n".repeat((mib << 20) / 8);
    let tools = |count: usize| {
        Value::from_iter((0..count).map(|n| json!({"type": "function", "name": format!("f{n}")})))
    };
    let crowd = |count: usize| vec![json!({"a": 0}); count];
    let thought = json!([{"role": "assistant", "content": [{"type": "thinking", "thinking": text(5)}]}, {"role": "user", "content": "a"}]);
    for (path, more, status) in [
        (RESPONSES, json!({"instructions": text(30)}), 400),
        (RESPONSES, json!({"instructions": text(5)}), 400),
        (MESSAGES, json!({"messages": thought}), 400),
        (RESPONSES, json!({"tools": tools(10_000)}), 400),
        (CHAT, json!({"documents": crowd(80_000)}), 400),
        (CHAT, json!({"documents": crowd(500_000)}), 413),
        (COMPLETIONS, json!({"prompt": vec![1; 500_000]}), 400),
        (CHAT, json!({"documents": crowd(10_000), "padding": text(28), "max_tokens": 1}), 200),
    ] {
        assert_eq!(flood(&server, path, &question(path, "Count.", more), 2), [status; 2]);
        assert_within_plan(&server);
    }
}

#[test]
fn work_for_clients_that_have_left_is_dropped() {
    let server = Server::start("");
    let tool = |number| json!({"type": "function", "function": {"name": format!("f{number}")}});
    let body = question(CHAT, "Count.", json!({"tools": Value::from_iter((0..5000).map(tool))}));
    let body = body.to_string();
    (0..100).for_each(|_| drop(server.open(&format!("POST {CHAT}"), &[], &body)));
    assert!(still_counts(&server));
    let prepared = server.metric("requests_prepared_total");
    assert!((1.0..20.0).contains(&prepared), "{prepared}");
}

#[test]
fn a_log_that_nobody_reads_holds_nothing_up() {
    let lodger = Lodger::new();
    let (_unread, mut pipe) = std::io::pipe().unwrap();
    let mut command = lodger.command(OPTIONS);
    command.stderr(Stdio::from(pipe.try_clone().unwrap()));
    let mut server = Server::of(lodger, command);
    // This ends when the pipe's reader is dropped.
    thread::spawn(move || while pipe.write_all(b"\n").is_ok() {});
    for _ in 0..300 {
        server.ask(COMPLETIONS, &json!({"prompt": "a", "max_tokens": 1}));
    }
    assert_eq!(server.terminate(), Some(0));
}

#[test]
fn clients_that_stall_are_cut_off_and_keep_nobody_else_waiting() {
    let server = Server::start("");
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", server.process.id())).unwrap().count();
    let at_rest = descriptors();
    // Each of its three events about the response repeats this, which no socket has room for.
    let more = json!({"stream": true, "metadata": {"a": "x".repeat(7 << 20)}});
    let mut unread = server.begin(RESPONSES, &question(RESPONSES, "Count.", more));
    unread.peek(&mut [0]).unwrap();
    let unsent = server.open(&format!("POST {CHAT}"), &["Content-Length: 30000000"], "{");
    assert!(still_counts(&server));
    let body = question(CHAT, "Count.", json!({"stream": true, "max_tokens": 1})).to_string();
    let open = |_| server.open(&format!("POST {CHAT}"), &["Connection: keep-alive"], &body);
    let _streams = Vec::from_iter((0..256).map(open));

    let health = server.open("GET /health", &[], "");
    health.set_read_timeout(Some(Duration::from_secs(100))).unwrap();
    assert_eq!(Heard::from(health).status, 200);
    server.wait_until(|_| {
        thread::sleep(Duration::from_millis(200));
        descriptors() <= at_rest
    });
    Heard::from(unsent).refusal(CHAT, 408);
    let mut received = Vec::new();
    let _ = unread.read_to_end(&mut received);
    assert!(received.len() < 21 << 20 && still_counts(&server));
}

#[test]
fn grammars_take_no_ram_while_they_wait() {
    let server = capped("--cache-ram 0 --queue 64");
    let field =
        |n| (format!("f{n}"), json!({"type": "string", "pattern": format!("^[a-z]{{{n},90}}$")}));
    let schema = json!({"type": "object", "properties": Value::from_iter((0..60).map(field))});
    let more = json!({"json_schema": schema, "max_tokens": 200, "reasoning_effort": "none"});
    assert_eq!(flood(&server, CHAT, &question(CHAT, "Count.", more), 60), [200; 60]);
    assert_within_plan(&server);
}
