//! What the HTTP side and the engine's thread have in common.

use std::sync::{Arc, Mutex};

use lodger_planner::{Plan, Tokens};

use crate::http::Intake;
use crate::memory::{Pool, Shares};
use crate::metrics::Metrics;
use crate::protocols::ResponseStore;
use crate::queue::Queue;
use crate::status::Status;
use crate::{Served, Settings};

pub struct Shared {
    pub settings: Settings,
    pub model: Served,
    /// The context that clients were first told of. A later plan may have to make do with less.
    pub context: Tokens,
    pub intake: Intake,
    /// The RAM of requests in the queue, and of replies until they have been sent.
    pub replies: Arc<Pool>,
    pub queue: Queue,
    pub status: Mutex<Status>,
    pub metrics: Mutex<Metrics>,
    pub responses: ResponseStore,
}

impl Shared {
    pub fn new(settings: Settings, model: Served, plan: &Plan) -> Self {
        let shares = Shares::of(plan.host.requests);
        Self {
            context: plan.workload.context,
            intake: Intake::new(shares),
            replies: Pool::new(shares.replies),
            queue: Queue::new(settings.queue),
            status: Mutex::new(Status::new(&model.name, plan)),
            metrics: Mutex::default(),
            responses: ResponseStore::new(shares.stored),
            settings,
            model,
        }
    }
}
