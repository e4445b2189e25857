//! The page at `/`, and its files.

pub mod markdown;
mod restore;

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_DNS_PREFETCH_CONTROL,
};
use axum::response::{IntoResponse, Response};

/// Should text ever be taken for markup, it could neither run nor call out.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

pub struct File {
    pub path: &'static str,
    kind: &'static str,
    content: &'static str,
}

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        File { path: concat!("/", $name), kind: $kind, content: include_str!($name) }
    };
}

pub static FILES: [File; 25] = [
    File { path: "/", ..asset!("index.html", "text/html; charset=utf-8") },
    asset!("chat.css", STYLE),
    asset!("markdown.css", STYLE),
    asset!("page.css", STYLE),
    asset!("status.css", STYLE),
    asset!("api.js", SCRIPT),
    asset!("chat.js", SCRIPT),
    asset!("clipboard.js", SCRIPT),
    asset!("composer.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("follow.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("key.js", SCRIPT),
    asset!("list.js", SCRIPT),
    asset!("map.js", SCRIPT),
    asset!("markdown.js", SCRIPT),
    asset!("panels.js", SCRIPT),
    asset!("plan.js", SCRIPT),
    asset!("reply.js", SCRIPT),
    asset!("settings.js", SCRIPT),
    asset!("status.js", SCRIPT),
    asset!("storage.js", SCRIPT),
    asset!("store.js", SCRIPT),
    asset!("tabs.js", SCRIPT),
    asset!("turn.js", SCRIPT),
];

impl File {
    pub fn response(&self) -> Response {
        let headers = [
            (CONTENT_TYPE, self.kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-cache"),
            // Looking up the host of a model's link would already tell that host something.
            (X_DNS_PREFETCH_CONTROL, "off"),
        ];
        (headers, self.content).into_response()
    }
}

#[test]
fn the_page_knows_the_parts_of_a_plan_by_their_labels() {
    use lodger_library::parts::{PLANNED, SPARE, WITHHELD};
    use std::collections::BTreeSet;

    let labels = PLANNED.iter().chain([&SPARE]).chain(&WITHHELD).map(|part| part.label);
    let of_other_engines =
        ["Checkpoints", "Expert cache", "GPU-only buffers", "Projector", "llama-server"];
    let labels = BTreeSet::from_iter(labels.filter(|label| !of_other_engines.contains(label)));
    let keys = include_str!("plan.js").lines().filter_map(|line| line.split_once(": \""));
    let keys = keys.map(|(key, _)| key.trim_matches([' ', '"']));
    assert_eq!(BTreeSet::from_iter(keys.filter(|key| key.starts_with(char::is_uppercase))), labels);
    for rule in include_str!("status.css").split("[data-part=\"").skip(1) {
        assert!(labels.contains(rule.split('"').next().unwrap()), "{rule}");
    }
}
