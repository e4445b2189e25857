//! Many clients at once, some of them careless, on a pool that has room for only three.

use std::io::Read;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use super::server::{CHAT, COMPLETIONS, Heard, MESSAGES, RESPONSES, Server, question, said};
use crate::support::MIB;

const REQUESTS: usize = 1000;
const CLIENTS: usize = 16;
const PATHS: [&str; 4] = [CHAT, COMPLETIONS, RESPONSES, MESSAGES];
/// So many different questions that the cache is always forgetting some.
const QUESTIONS: usize = 40;

fn numbered(number: usize, stream: bool) -> (&'static str, Value) {
    let (path, more) = (
        PATHS[number % 4],
        json!({"stream": stream, "max_tokens": 6, "temperature": 2, "seed": number}),
    );
    (path, question(path, &format!("{number} is what?"), more))
}

/// The RAM that the server has written to, once it is at rest.
fn resident(server: &Server) -> u64 {
    let kept = server.wait_until(|status| status["state"] == "idle" && status["queued"] == 0)["conversations"].clone();
    assert!(kept["used"].as_u64() <= kept["limit"].as_u64(), "{kept}");
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon")).unwrap();
    1024 * line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
}

#[test]
fn a_thousand_requests_each_get_their_own_answer_or_a_refusal_and_memory_stays_flat() {
    let server = Server::start("--queue 9 --ctx 700 --cache-ram 4MiB");
    let alone = |number| {
        let (path, body) = numbered(number, false);
        said(path, &server.post(path, &body))
    };
    let expected = Vec::from_iter((0..QUESTIONS).map(alone));
    assert!(
        std::collections::HashSet::<_>::from_iter(&expected).len() > QUESTIONS * 3 / 4,
        "{expected:?}"
    );

    let (answered, turned_away) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let send = |index: usize| {
        let mut rng = fastrand::Rng::with_seed(index as u64);
        let number = rng.usize(..QUESTIONS);
        let (path, mut body) = numbered(number, rng.bool());
        match index % 10 {
            0 => {
                body["top_p"] = json!([index]);
                let text = body.to_string();
                let length = if rng.bool() { text.len() } else { rng.usize(..text.len()) };
                Heard::from(server.open(&format!("POST {path}"), &[], &text[..length]))
                    .refusal(path, 400);
            }
            1 => {
                body["max_tokens"] = 500.into();
                let mut stream = server.begin(path, &body);
                stream.set_read_timeout(Some(Duration::from_millis(rng.u64(1..200)))).unwrap();
                let _ = stream.read(&mut [0; 64]);
            }
            2 if index % 100 == 2 => _ = server.ask("/unload", &json!({})),
            _ => match server.post(path, &body) {
                heard if heard.status == 429 => {
                    heard.refusal(path, 429);
                    turned_away.fetch_add(1, Relaxed);
                    std::thread::sleep(Duration::from_millis(200));
                }
                heard => {
                    assert_eq!(said(path, &heard), expected[number], "request {index}");
                    answered.fetch_add(1, Relaxed);
                }
            },
        }
    };
    let run = |requests: std::ops::Range<usize>| {
        let next = AtomicUsize::new(requests.start);
        let client = || {
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&it| it < requests.end)
                .for_each(send)
        };
        std::thread::scope(|scope| (0..CLIENTS).for_each(|_| _ = scope.spawn(client)));
        resident(&server)
    };
    let (early, late) = (run(0..REQUESTS / 4), run(REQUESTS / 4..REQUESTS));
    let (answered, turned_away) = (answered.into_inner(), turned_away.into_inner());
    eprintln!("{answered} answered, {turned_away} turned away; {early} bytes, then {late}");
    assert!(answered + turned_away == REQUESTS * 79 / 100 && answered > QUESTIONS);
    assert!(late < early + 2 * MIB, "{early} bytes grew to {late}");
    assert_eq!((alone(0), server.metric("replies_failed_total")), (expected[0].clone(), 0.0));
}
