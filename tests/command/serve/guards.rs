//! Who and what is let in.

use serde_json::json;

use super::server::{CHAT, Heard, MESSAGES, Server, question};
use crate::support::Lodger;

#[test]
fn a_key_guards_all_but_the_page_and_the_health_check() {
    let server = Server::start("--api-key sesame");
    let status = |line: &str, headers: &[&str]| Heard::from(server.open(line, headers, "")).status;
    for line in
        ["GET /v1/models", "GET /v1/models/any/name", "GET /status", "GET /metrics", "POST /unload"]
    {
        for wrong in [
            &[][..],
            &["Authorization: Bearer sesam"],
            &["Authorization: sesame"],
            &["x-api-key: sesame2"],
        ] {
            assert_eq!(status(line, wrong), 401, "{line} {wrong:?}");
        }
        for right in [
            &["Authorization: bearer sesame"][..],
            &["Authorization: Bearer other", "x-api-key: sesame"],
        ] {
            assert_eq!(status(line, right), 200, "{line} {right:?}");
        }
    }
    assert_eq!(
        ["GET /", "HEAD /", "GET /chat.js", "GET /health"].map(|line| status(line, &[])),
        [200; 4]
    );
    for path in [CHAT, MESSAGES] {
        assert!(
            server
                .post(path, &question(path, "Count.", json!({})))
                .refusal(path, 401)
                .contains("key")
        );
    }
    assert!(!format!("{}{}", server.announced, server.log()).contains("sesame"));
}

#[test]
fn a_slip_in_the_options_is_refused_before_the_model_is_looked_for() {
    let taken = Server::start("");
    let port = format!("--port {}", taken.address.rsplit(':').next().unwrap());
    for (options, words) in [
        ("--host 0.0.0.0", &["--api-key", "--allow-public-without-key"][..]),
        ("--host ::", &["--api-key"]),
        ("--api-key=", &["key is empty"]),
        ("--idle-unload soon", &["such as 30s, 10m"]),
        (&port, &["another --port"]),
    ] {
        Lodger::new().run(&format!("serve absent.gguf {options}")).refuses(2, words);
    }
}

#[test]
fn foreign_hosts_and_pages_are_turned_away_unless_they_are_allowed() {
    let server = Server::start("--allow-host box.test --allow-origin http://app.test");
    let send = |line: &str, header: &str| Heard::from(server.open(line, &[header], ""));
    for line in ["POST /unload", "GET /", "OPTIONS /v1/models"] {
        assert!(send(line, "Host: other.test").refusal(CHAT, 403).contains("--allow-host"));
        assert!(
            send(line, "Origin: http://other.test").refusal(CHAT, 403).contains("--allow-origin")
        );
    }
    assert_eq!(server.get("/health").json()["state"], "idle");
    let own_page = format!("Origin: http://{}", server.address);
    for header in ["Host: box.test:80", "Host: host.docker.internal:8080", &own_page] {
        let heard = send("GET /v1/models", header);
        assert!(heard.status == 200 && !heard.headers.contains("access-control"), "{heard:?}");
    }
    for (line, status) in [("OPTIONS /v1/messages", 204), ("GET /v1/models", 200)] {
        let heard = send(line, "Origin: http://app.test");
        assert!(
            heard.status == status && heard.headers.contains("allow-origin: http://app.test"),
            "{heard:?}"
        );
    }
}

#[test]
fn a_body_must_be_json_within_the_limits() {
    let server = Server::start("");
    for path in [CHAT, MESSAGES] {
        let send = |headers: &[&str], body: &[u8]| {
            Heard::from(server.open(&format!("POST {path}"), headers, body))
        };
        assert!(send(&["Content-Length: 33554433"], b"").refusal(path, 413).contains("32 MiB"));
        assert!(send(&[], &b"[".repeat(100_000)).refusal(path, 400).contains("64 levels"));
        for body in [&b""[..], b"{", b"[]", b"{\"a\": \"\xff\"}"] {
            assert!(send(&[], body).refusal(path, 400).contains("JSON"));
        }
        let padded =
            question(path, "Count.", json!({"max_tokens": 1, "padding": "x".repeat(3 << 20)}));
        assert_eq!(server.post(path, &padded).status, 200);
    }
}

#[test]
fn what_is_said_never_reaches_the_log() {
    let server = Server::start("");
    server.ask(CHAT, &question(CHAT, "Count.", json!({})));
    server
        .post(CHAT, &question(CHAT, "Count.", json!({"temperature": "Count."})))
        .refusal(CHAT, 400);
    let log = server.log();
    assert!(log.contains("decode") && !log.contains("Count") && !log.contains("two,"), "{log}");
}
