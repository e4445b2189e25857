//! Taking in a request to the model, which the metrics count.

use std::sync::Arc;

use axum::extract::Request;
use serde_json::Value;

use super::intake::Place;
use crate::protocols::Field;
use crate::{Result, Shared, lock};

/// Has `work` done on its body, once the intake has room for that.
pub async fn prepare<T: Send + 'static>(
    shared: &Arc<Shared>,
    request: Request,
    work: fn(&Shared, &Field) -> Result<T>,
) -> Result<(T, Place)> {
    let own = shared.clone();
    let counted = move |json: Result<Value>| {
        lock(&own.metrics).prepared += 1;
        work(&own, &Field::root(&json?))
    };
    shared.intake.prepare(request, counted).await
}
