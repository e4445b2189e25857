//! Recent responses, for requests that name one and send only what follows it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::lock;
use crate::protocols::history::History;

/// Each holds its whole conversation, and a full context is under 1 MiB.
const MOST_BYTES: usize = 16 << 20;
const MOST_RESPONSES: usize = 256;

struct Stored {
    id: String,
    /// The conversation, with the response.
    history: History,
    output: Vec<Value>,
    bytes: usize,
}

/// The oldest are forgotten first. Clones share their content.
#[derive(Clone, Default)]
pub struct ResponseStore(Arc<Mutex<VecDeque<Stored>>>);

impl ResponseStore {
    pub fn find(&self, id: &str) -> Option<History> {
        lock(&self.0).iter().find(|stored| stored.id == id).map(|stored| stored.history.clone())
    }

    pub fn find_item(&self, id: &str) -> Option<Value> {
        lock(&self.0)
            .iter()
            .flat_map(|stored| &stored.output)
            .find(|item| item["id"] == id)
            .cloned()
    }

    pub fn keep(&self, id: String, history: History, output: Vec<Value>) {
        let bytes = serde_json::to_vec(&(&history.0, &output)).map_or(0, |json| json.len());
        let mut all = lock(&self.0);
        all.push_back(Stored { id, history, output, bytes });
        while all.len() > MOST_RESPONSES
            || all.iter().map(|it| it.bytes).sum::<usize>() > MOST_BYTES
        {
            all.pop_front();
        }
    }
}
