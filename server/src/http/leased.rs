//! Responses whose RAM is counted until their clients have been sent all of it.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::memory::Lease;
use crate::{Refusal, Result};

pub fn written(answer: impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(&answer).map_err(|error| Refusal::failed(error.to_string()))
}

pub fn response(json: impl Into<Bytes>, lease: Arc<Lease>) -> Response {
    struct Leased(Bytes, #[expect(dead_code)] Arc<Lease>);
    impl AsRef<[u8]> for Leased {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    ([(CONTENT_TYPE, "application/json")], Bytes::from_owner(Leased(json.into(), lease)))
        .into_response()
}
