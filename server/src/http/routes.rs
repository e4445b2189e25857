//! Which path does what.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_REQUEST_HEADERS, CONTENT_TYPE, RETRY_AFTER, VARY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{conversions, exchange, guard, leased};
use crate::protocols::{self, ChatCompletion, Completion, Family, MessageReply, ResponseReply};
use crate::status::Status;
use crate::{Refusal, Result, Shared, lock, metrics, page};

type Served = State<Arc<Shared>>;

/// The seconds after which a client that found no room should try again. Codex gives up without it.
const RETRY_SECONDS: u16 = 5;
const HEALTH: &str = "/health";

fn api() -> [(&'static str, MethodRouter<Arc<Shared>>); 16] {
    [
        ("/v1/chat/completions", post(exchange::answer::<ChatCompletion>)),
        ("/v1/completions", post(exchange::answer::<Completion>)),
        ("/v1/responses", post(exchange::answer::<ResponseReply>)),
        ("/v1/responses/{id}", get(stored_response).delete(stored_response)),
        ("/v1/messages", post(exchange::answer::<MessageReply>)),
        ("/v1/messages/count_tokens", post(conversions::count_tokens)),
        ("/v1/models", get(models)),
        ("/v1/models/{*name}", get(model)),
        ("/tokenize", post(conversions::tokenize)),
        ("/detokenize", post(conversions::detokenize)),
        ("/props", get(props)),
        (HEALTH, get(health)),
        ("/metrics", get(metrics)),
        ("/status", get(async |State(shared): Served| Json(status(&shared)))),
        ("/unload", post(unload)),
        ("/markdown", post(conversions::markdown)),
    ]
}

pub fn router(shared: Arc<Shared>) -> Router {
    let files =
        page::FILES.iter().map(|file| (file.path, get(move || async move { file.response() })));
    let mut router = Router::new();
    for (path, route) in api().into_iter().chain(files) {
        let wrong_method = async move |method: Method| {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{path} does not take {method}"))
        };
        let gate =
            move |shared: Served, request: Request, next: Next| gate(shared, path, request, next);
        let gate = middleware::from_fn_with_state(shared.clone(), gate);
        router = router.route(path, route.fallback(wrong_method).layer(gate));
    }
    let gate = |shared: Served, request: Request, next: Next| gate(shared, "other", request, next);
    let unknown = MethodRouter::new().fallback(async || no_such_path());
    router
        .fallback(unknown.layer(middleware::from_fn_with_state(shared.clone(), gate)))
        .with_state(shared)
}

fn no_such_path() -> Refusal {
    let paths = api().map(|(path, _)| path).join(", ");
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no such path; there are {paths}"))
}

/// A handler's refusal takes its shape in [`gate`], which knows the protocol.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

/// What every request passes through, on its way in and out.
async fn gate(
    State(shared): Served,
    route: &'static str,
    request: Request,
    next: Next,
) -> Response {
    let (headers, settings) = (request.headers(), &shared.settings);
    let is_anthropic = request.uri().path().starts_with("/v1/messages")
        || headers.contains_key("anthropic-version");
    let family = if is_anthropic { Family::Anthropic } else { Family::OpenAi };
    let is_open = route == HEALTH || page::FILES.iter().any(|file| file.path == route);
    let source = guard::check_source(headers, settings);

    let mut response = match &source {
        Err(refusal) => refusal.clone().into_response(),
        Ok(Some(_)) if request.method() == Method::OPTIONS => {
            let asked = headers.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
            let allowed = asked.map(|asked| [(ACCESS_CONTROL_ALLOW_HEADERS, asked)]);
            let methods = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE")];
            (StatusCode::NO_CONTENT, methods, allowed, ()).into_response()
        }
        Ok(_) => match guard::check_key(headers, settings) {
            Err(refusal) if !is_open => refusal.into_response(),
            _ => next.run(request).await,
        },
    };
    if let Some(refusal) = response.extensions_mut().remove::<Refusal>() {
        let may_pass = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];
        let retry = may_pass.contains(&refusal.status).then_some([(RETRY_AFTER, RETRY_SECONDS)]);
        response = (refusal.status, retry, Json(family.error(&refusal))).into_response();
    }
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Ok(Some(origin)) = source {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(VARY, HeaderValue::from_static("Origin"));
    }
    *lock(&shared.metrics).responses.entry((route, response.status().as_u16())).or_default() += 1;
    response
}

fn status(shared: &Shared) -> Status {
    let mut status = lock(&shared.status).clone();
    (status.queued, status.running) = shared.queue.counts();
    status
}

async fn models(State(shared): Served) -> Json<Value> {
    Json(protocols::model_list(&shared.model.name, lock(&shared.status).context))
}

/// Requests may call the model anything, so it is found under any name.
async fn model(State(shared): Served, name: Result<Path<String>, PathRejection>) -> Json<Value> {
    let name = name.map_or_else(|_| shared.model.name.clone(), |Path(name)| name);
    Json(protocols::model_entry(&name, lock(&shared.status).context))
}

async fn props(State(shared): Served) -> Json<Value> {
    let status = lock(&shared.status);
    Json(protocols::props(&shared.model, &status))
}

async fn stored_response(State(shared): Served, method: Method, uri: Uri) -> Result<Response> {
    let id = uri.path().rsplit('/').next().filter(|id| id.starts_with("resp_"));
    let id = id.ok_or_else(no_such_path)?;
    let json = shared.responses.find_json(id).ok_or_else(|| {
        let message = "that response is not stored: only the latest are, until the server stops";
        Refusal::new(StatusCode::NOT_FOUND, message)
    })?;
    if method == Method::DELETE {
        shared.responses.remove(id);
        return Ok(Json(json!({"id": id, "object": "response", "deleted": true})).into_response());
    }
    if uri.query().is_some_and(|query| query.split('&').any(|it| it == "stream=true")) {
        return Err(Refusal::invalid(
            "`stream` is not supported for a stored response; leave it out",
        ));
    }
    let lease = shared.replies.lease(json.len())?;
    Ok(leased::response(json, lease))
}

async fn health(State(shared): Served) -> Json<Value> {
    Json(json!({"status": "ok", "state": lock(&shared.status).state}))
}

async fn metrics(State(shared): Served) -> impl IntoResponse {
    let status = status(&shared);
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], lock(&shared.metrics).text(&status))
}

async fn unload(State(shared): Served) -> Result<Json<Value>> {
    shared.queue.ask_to_unload().await.map_err(|_| Refusal::stopping())?;
    Ok(Json(json!({"state": "unloaded", "conversations": lock(&shared.status).conversations})))
}
