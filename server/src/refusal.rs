//! Why a request gets no answer, whichever protocol it came by.

use axum::http::StatusCode;
use lodger_planner::Tokens;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
    /// The part of the request that is to blame.
    pub field: Option<String>,
    /// OpenAI's name for the case, where clients look for one.
    pub code: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), field: None, code: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn busy(message: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, message).coded("rate_limit_exceeded")
    }

    pub fn stopping() -> Self {
        Self::unavailable("the server is stopping")
    }

    /// Clients compact when they see this code or these words, and read both numbers from them.
    pub fn too_long(prompt: usize, Tokens(context): Tokens) -> Self {
        let message = format!(
            "prompt is too long: {prompt} tokens > {context} maximum. This model's maximum context \
             length is {context} tokens; shorten the conversation, or serve it with a larger --ctx"
        );
        Self::invalid(message).coded("context_length_exceeded")
    }

    pub fn coded(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }
}

impl From<lodger_chat::Error> for Refusal {
    fn from(error: lodger_chat::Error) -> Self {
        let refusal = Self::invalid(error.to_string());
        match error {
            lodger_chat::Error::LongPrompt => refusal.coded("context_length_exceeded"),
            _ => refusal,
        }
    }
}
