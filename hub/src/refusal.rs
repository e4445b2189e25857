//! What an answer other than success means.

use std::time::{Duration, SystemTime};

use ureq::Body;
use ureq::http::Response;

use crate::{Error, Exchange};

/// Why the hub does not give `what`.
pub(crate) fn explain(response: &Response<Body>, what: String, has_token: bool) -> Error {
    let status = response.status();
    let answer = match header(response, "x-error-message") {
        Some(message) => format!("HTTP {}: {message}", status.as_u16()),
        None if matches!(status.as_u16(), 401 | 403 | 404) => format!("HTTP {}", status.as_u16()),
        None => format!("HTTP {status}"),
    };
    let exchange = Exchange { what, answer };
    match (status.as_u16(), header(response, "x-error-code"), wait(response)) {
        (_, Some("GatedRepo"), _) => Error::Gated { exchange, has_token },
        (_, Some("RepoNotFound"), _) | (404, ..) => Error::Missing(exchange),
        (401, ..) if has_token => Error::TokenRefused(exchange),
        (401 | 403, ..) => Error::Refused(exchange),
        (429, _, wait) | (500.., _, wait @ Some(_)) => {
            Error::Busy { answer: exchange.answer, wait: wait.unwrap_or_default() }
        }
        (400..=407 | 409..=499, ..) => Error::Rejected(exchange),
        _ => Error::BadAnswer(exchange),
    }
}

/// How long the hub asks to be left alone.
fn wait(response: &Response<Body>) -> Option<Duration> {
    let until = |date| {
        let date = httpdate::parse_http_date(date).ok()?;
        Some(date.duration_since(SystemTime::now()).map_or(0, |left| left.as_secs() + 1))
    };
    let retry_after = header(response, "retry-after").and_then(|it| it.parse().ok().or(until(it)));
    let limits = response.headers().get_all("ratelimit").into_iter();
    let limits = limits.filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(','));
    limits.filter_map(reset).chain(retry_after).max().map(Duration::from_secs)
}

/// The seconds `t` of a limit such as `"api";r=0;t=55`, unless requests remain under it.
fn reset(limit: &str) -> Option<u64> {
    let number = |name: &str| {
        let mut parameters = limit.split(';').filter_map(|it| it.split_once('='));
        parameters.find(|(key, _)| key.trim() == name)?.1.trim().parse::<u64>().ok()
    };
    number("t").filter(|_| number("r").unwrap_or(0) == 0)
}

pub(crate) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
