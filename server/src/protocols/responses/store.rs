//! Recent responses, for clients that fetch one again, or name one and send only what follows it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use serde_json::Value;

use crate::lock;
use crate::protocols::history::History;

const MOST_RESPONSES: usize = 256;

struct Stored {
    id: String,
    /// The conversation, with the response.
    history: History,
    /// The response, as it was sent.
    json: Bytes,
    item_ids: Vec<Value>,
    bytes: usize,
}

/// The oldest are forgotten first. Clones share their content.
#[derive(Clone)]
pub struct ResponseStore {
    most_bytes: usize,
    all: Arc<Mutex<VecDeque<Stored>>>,
}

impl ResponseStore {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, all: Arc::default() }
    }

    pub fn find(&self, id: &str) -> Option<History> {
        lock(&self.all).iter().find(|stored| stored.id == id).map(|stored| stored.history.clone())
    }

    pub fn find_json(&self, id: &str) -> Option<Bytes> {
        lock(&self.all).iter().find(|stored| stored.id == id).map(|stored| stored.json.clone())
    }

    pub fn find_item(&self, id: &str) -> Option<Value> {
        let (json, index) = lock(&self.all).iter().find_map(|stored| {
            Some((stored.json.clone(), stored.item_ids.iter().position(|it| it == id)?))
        })?;
        Some(serde_json::from_slice::<Value>(&json).ok()?["output"][index].take())
    }

    pub fn remove(&self, id: &str) {
        lock(&self.all).retain(|stored| stored.id != id);
    }

    pub fn keep(&self, history: History, response: &Value) {
        let id = response["id"].as_str().unwrap_or_default().to_owned();
        let items = response["output"].as_array().into_iter().flatten();
        let item_ids = items.map(|item| item["id"].clone()).collect();
        let json = Bytes::copy_from_slice(response.to_string().as_bytes());
        let bytes = json.len() + history.bytes();
        let mut all = lock(&self.all);
        all.push_back(Stored { id, history, json, item_ids, bytes });
        while all.len() > MOST_RESPONSES
            || all.iter().map(|it| it.bytes).sum::<usize>() > self.most_bytes
        {
            all.pop_front();
        }
    }
}
