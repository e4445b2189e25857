//! Who is let in.
//!
//! Any web page can send requests to a port on its reader's machine. Those carry the page's
//! `Origin`; or, if its name has been pointed at this machine, that name as their `Host`.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use subtle::ConstantTimeEq;

use crate::{Refusal, Result, Settings};

/// What this machine is called from a container or a virtual machine on it. No site can own these.
const LOCAL_NAMES: [&str; 7] = [
    "localhost",
    "host.docker.internal",
    "gateway.docker.internal",
    "host.containers.internal",
    "host.lima.internal",
    "host.minikube.internal",
    "host.orb.internal",
];

/// Refuses foreign names and pages. Gives the origin of another site's page that is allowed.
pub fn check_source(headers: &HeaderMap, settings: &Settings) -> Result<Option<HeaderValue>> {
    let text = |value: &HeaderValue| value.to_str().unwrap_or_default().to_ascii_lowercase();
    let host = headers.get(HOST).map(text);
    if host.as_ref().is_some_and(|host| !is_own_name(without_port(host), settings)) {
        let message = "this server does not answer to that Host; --allow-host adds a name";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    let Some(origin) = headers.get(ORIGIN) else { return Ok(None) };
    let page = text(origin);
    if page.split_once("://").is_some_and(|(_, site)| Some(site) == host.as_deref()) {
        Ok(None)
    } else if is_listed(&page, &settings.origins) {
        Ok(Some(origin.clone()))
    } else {
        let message = "pages of that Origin may not call this server; --allow-origin adds one";
        Err(Refusal::new(StatusCode::FORBIDDEN, message))
    }
}

pub fn check_key(headers: &HeaderMap, settings: &Settings) -> Result<()> {
    let Some(key) = &settings.api_key else { return Ok(()) };
    let bearer = headers.get(AUTHORIZATION).and_then(|value| {
        let (scheme, token) = value.as_bytes().split_at_checked("bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())
    });
    let mut offered = bearer.into_iter().chain(headers.get("x-api-key").map(HeaderValue::as_bytes));
    if offered.any(|offer| offer.ct_eq(key.as_bytes()).into()) {
        return Ok(());
    }
    let message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY` or `x-api-key: KEY`";
    Err(Refusal::new(StatusCode::UNAUTHORIZED, message).coded("invalid_api_key"))
}

fn is_own_name(name: &str, settings: &Settings) -> bool {
    let is_own = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
        // No page can borrow an address, and behind a router the server cannot know its own.
        Ok(address) => address.to_canonical().is_loopback() || !settings.address.ip().is_loopback(),
        Err(_) => {
            let name = name.strip_suffix('.').unwrap_or(name);
            LOCAL_NAMES.contains(&name) || name.ends_with(".localhost")
        }
    };
    is_own || settings.hosts.iter().any(|listed| matches(name, without_port(listed)))
}

fn is_listed(origin: &str, origins: &[String]) -> bool {
    origins.iter().any(|listed| matches(origin, listed.trim_end_matches('/')))
}

fn matches(found: &str, listed: &str) -> bool {
    listed == "*" || listed.eq_ignore_ascii_case(found)
}

fn without_port(host: &str) -> &str {
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name)
}

#[test]
fn names_and_pages_are_foreign_unless_they_are_listed() {
    let admits = |address: &str, host: &str, origin: Option<&str>| {
        let settings = Settings {
            address: address.parse().unwrap(),
            api_key: None,
            hosts: vec!["Box.test:80".into()],
            origins: vec!["https://app.test/".into()],
            queue: 0,
            keep_alive: std::time::Duration::MAX,
            idle_unload: None,
        };
        let mut headers = HeaderMap::from_iter([(HOST, host.parse().unwrap())]);
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        check_source(&headers, &settings).is_ok()
    };
    let (private, public) = ("127.0.0.1:80", "0.0.0.0:80");
    for host in ["localhost", "LOCALHOST:80", "127.0.0.1:80", "[::1]:80", "[::1]", "box.test:9"] {
        assert!(admits(private, host, None), "{host}");
    }
    for host in
        ["host.docker.internal:8080", "host.containers.internal", "app.localhost", "localhost."]
    {
        assert!(admits(private, host, None), "{host}");
    }
    for host in [
        "host.docker.internal.other.test",
        "other.test",
        "localhost.other.test",
        "127.0.0.1.other.test:80",
        "localhost:80@other.test",
        "",
    ] {
        assert!(!admits(private, host, None) && !admits(public, host, None), "{host}");
    }
    assert!(!admits(private, "192.0.2.1:80", None) && admits(public, "192.0.2.1:80", None));
    for (origin, expected) in [
        ("http://localhost:80", true),
        ("https://app.test", true),
        ("http://localhost:81", false),
        ("https://app.test.other.test", false),
        ("null", false),
    ] {
        assert_eq!(admits(private, "localhost:80", Some(origin)), expected, "{origin}");
    }
}
