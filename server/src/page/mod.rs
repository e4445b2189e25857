//! The page at `/`, and its files.

pub mod markdown;

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};

/// Should text ever be taken for markup, it could neither run nor call out.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

pub struct File {
    pub path: &'static str,
    kind: &'static str,
    content: &'static str,
}

pub static FILES: [File; 5] = [
    File { path: "/", kind: "text/html; charset=utf-8", content: include_str!("index.html") },
    File { path: "/page.css", kind: "text/css; charset=utf-8", content: include_str!("page.css") },
    File { path: "/api.js", kind: SCRIPT, content: include_str!("api.js") },
    File { path: "/chat.js", kind: SCRIPT, content: include_str!("chat.js") },
    File { path: "/status.js", kind: SCRIPT, content: include_str!("status.js") },
];

impl File {
    pub fn response(&self) -> Response {
        let headers = [
            (CONTENT_TYPE, self.kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-cache"),
        ];
        (headers, self.content).into_response()
    }
}
