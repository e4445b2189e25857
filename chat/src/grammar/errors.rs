//! Why a grammar cannot hold a model.

use std::fmt::Display;

use lodger_gguf::TokenId;

use super::compiler::explain;
use crate::Error;
use crate::error::one_line;

pub(super) fn unenforceable(reason: impl Display) -> Error {
    Error::Unenforceable(one_line(&reason.to_string()))
}

pub(super) fn gave_up(error: impl Display) -> Error {
    unenforceable(explain(error))
}

pub(super) fn not_allowed(token: TokenId) -> Error {
    unenforceable(format!("token {} is not allowed here", token.0))
}
