//! What each maker's routes have in common: the shape of an error, and the list of models.

use axum::http::StatusCode;
use lodger_planner::Tokens;
use serde_json::{Value, json};

use crate::Refusal;

#[derive(Clone, Copy)]
pub enum Family {
    OpenAi,
    Anthropic,
}

impl Family {
    pub fn error(self, Refusal { status, message, field, code }: &Refusal) -> Value {
        let kind = match (self, *status) {
            (_, StatusCode::UNAUTHORIZED) => "authentication_error",
            (_, StatusCode::FORBIDDEN) => "permission_error",
            (_, StatusCode::TOO_MANY_REQUESTS) => "rate_limit_error",
            (Self::Anthropic, StatusCode::NOT_FOUND) => "not_found_error",
            (Self::Anthropic, StatusCode::PAYLOAD_TOO_LARGE) => "request_too_large",
            (_, status) if status.is_client_error() => "invalid_request_error",
            (Self::Anthropic, _) => "api_error",
            (Self::OpenAi, _) => "server_error",
        };
        match self {
            Self::OpenAi => {
                // Within a stream there is no status to tell it by.
                let is_away = *status == StatusCode::SERVICE_UNAVAILABLE;
                let code = code.or(is_away.then_some("service_unavailable"));
                json!({"error": {"message": message, "type": kind, "param": field, "code": code}})
            }
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": kind, "message": message}})
            }
        }
    }
}

/// Both makers ask at the same path, so this has the fields of both.
pub fn model_list(name: &str, context: Tokens) -> Value {
    json!({
        "object": "list",
        "data": [model_entry(name, context)],
        "has_more": false,
        "first_id": name,
        "last_id": name,
    })
}

pub fn model_entry(name: &str, context: Tokens) -> Value {
    json!({
        "id": name,
        "object": "model",
        "created": 0,
        "owned_by": "lodger",
        // Agents look for the context under one of these.
        "context_length": context,
        "max_model_len": context,
        "max_input_tokens": context,
        "type": "model",
        "display_name": name,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
    })
}

#[test]
fn the_page_knows_the_codes_of_errors_that_pass() {
    for refusal in [Refusal::stopping(), Refusal::busy("")] {
        let code = Family::OpenAi.error(&refusal)["error"]["code"].take();
        assert!(code.is_string() && include_str!("../page/api.js").contains(&code.to_string()));
    }
}
