//! What names a reply: its id, its time and its model.

use std::iter;
use std::time::{SystemTime, UNIX_EPOCH};

use super::Field;
use crate::{Result, Served};

pub struct Stamp {
    pub id: String,
    /// In seconds since 1970.
    pub created: u64,
    /// As the request called it.
    pub model: String,
}

impl Stamp {
    pub fn new(prefix: &str, body: &Field, model: &Served) -> Result<Self> {
        Ok(Self {
            id: new_id(prefix),
            created: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            model: body.get("model").name()?.unwrap_or(&model.name).to_owned(),
        })
    }
}

pub fn new_id(prefix: &str) -> String {
    prefix.chars().chain(iter::repeat_with(fastrand::alphanumeric).take(24)).collect()
}
