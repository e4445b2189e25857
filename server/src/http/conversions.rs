//! The routes that convert text, and need no engine.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use serde::Serialize;
use serde_json::json;

use super::counted::prepare;
use super::leased;
use crate::memory::size_once_written;
use crate::protocols::{self, Field};
use crate::{Result, Shared, page};

const REMEDY: &str = "send less at a time";

pub async fn count_tokens(State(shared): State<Arc<Shared>>, request: Request) -> Result<Response> {
    let work = |shared: &Shared, body: &Field| {
        let mut chat = protocols::read_messages(body, &shared.model)?;
        protocols::manage(body, &shared.model, &mut chat)?;
        respond(shared, json!({"input_tokens": shared.model.prompt(&mut chat)?.tokens.len()}))
    };
    Ok(prepare(&shared, request, work).await?.0)
}

pub async fn tokenize(State(shared): State<Arc<Shared>>, request: Request) -> Result<Response> {
    let work = |shared: &Shared, body: &Field| {
        respond(shared, protocols::tokenize(body, &shared.model.prompter.tokenizer)?)
    };
    Ok(prepare(&shared, request, work).await?.0)
}

pub async fn detokenize(State(shared): State<Arc<Shared>>, request: Request) -> Result<Response> {
    let work = |shared: &Shared, body: &Field| {
        let check = |bytes| shared.replies.check_size(bytes, REMEDY);
        respond(shared, protocols::detokenize(body, &shared.model.prompter.tokenizer, check)?)
    };
    Ok(prepare(&shared, request, work).await?.0)
}

pub async fn markdown(State(shared): State<Arc<Shared>>, request: Request) -> Result<Response> {
    let own = shared.clone();
    let work = move |json: Result<_>| respond(&own, page::markdown::render_all(&json?)?);
    Ok(shared.intake.prepare(request, work).await?.0)
}

/// The JSON is not built until there is room for it.
fn respond(shared: &Shared, answer: impl Serialize) -> Result<Response> {
    let bytes = size_once_written(&answer);
    shared.replies.check_size(bytes, REMEDY)?;
    let lease = shared.replies.lease(bytes)?;
    Ok(leased::response(leased::written(answer)?, lease))
}
