//! The RAM that requests may take, shared out among the stages that they pass through.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lodger_gguf::Bytes;
use serde::Serialize;
use serde_json::Value;

use crate::{Refusal, Result};

/// What a parsed list or object takes, and each of its items and keys, with the slack of their growth.
pub const CONTAINER_BYTES: usize = 384;
pub const ITEM_BYTES: usize = 128;

/// The parts of the plan's figure. The sizes in brackets are those of the usual 240 MiB.
#[derive(Clone, Copy)]
pub struct Shares {
    /// The largest body (32 MiB, as at Anthropic). One of that kind arrives at a time.
    pub body: usize,
    /// The ordinary bodies that are arriving, or wait to be parsed (16 MiB).
    pub small_bodies: usize,
    /// The one request that is being parsed, rendered and tokenised (128 MiB).
    pub workspace: usize,
    /// Requests in the queue, and replies that their clients have not read yet (32 MiB).
    pub replies: usize,
    /// Stored responses (16 MiB). As much again is left for the buffers of connections.
    pub stored: usize,
}

impl Shares {
    pub fn of(planned: Bytes) -> Self {
        let unit = (planned.0 / 15) as usize;
        Self {
            body: 2 * unit,
            small_bodies: unit,
            workspace: 8 * unit,
            replies: 2 * unit,
            stored: unit,
        }
    }
}

/// The RAM of `value`.
pub fn size_of_json(value: &Value) -> usize {
    let entry = |(key, value): (&String, _)| 2 * ITEM_BYTES + key.len() + size_of_json(value);
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => {
            CONTAINER_BYTES + items.iter().map(|it| ITEM_BYTES + size_of_json(it)).sum::<usize>()
        }
        Value::Object(fields) => CONTAINER_BYTES + fields.iter().map(entry).sum::<usize>(),
        _ => 0,
    }
}

/// The RAM that `json` will take once it is parsed, at most. It need not be valid.
pub fn size_once_parsed(json: &[u8]) -> usize {
    let size = |byte: &u8| match byte {
        b'[' | b'{' => CONTAINER_BYTES + ITEM_BYTES,
        b',' | b':' => ITEM_BYTES,
        _ => 1,
    };
    json.iter().map(size).sum()
}

/// The length of `value` as JSON, which is not kept.
pub fn size_once_written(value: &impl Serialize) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

/// Counts the RAM of what waits, for the engine or for a client.
pub struct Pool {
    limit: usize,
    used: AtomicUsize,
}

/// A part of a [`Pool`], until it is dropped.
pub struct Lease {
    pool: Arc<Pool>,
    bytes: AtomicUsize,
}

impl Pool {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    /// The only lease is granted whatever its size, as to try again would not help.
    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Arc<Lease>> {
        let lease = Lease { pool: self.clone(), bytes: AtomicUsize::new(0) };
        lease.grow(bytes);
        lease.check().map(|()| Arc::new(lease))
    }

    /// Refuses an answer that would leave others less than half of the pool.
    pub fn check_size(&self, bytes: usize, remedy: &str) -> Result<()> {
        if bytes <= self.limit / 2 {
            return Ok(());
        }
        let most = (self.limit / 2) >> 20;
        Err(Refusal::invalid(format!("the answer would take over {most} MiB of RAM; {remedy}")))
    }
}

impl Lease {
    pub fn grow(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.pool.used.fetch_add(bytes, Relaxed);
    }

    /// Gives back some of what it has grown by.
    pub fn shrink(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.pool.used.fetch_sub(bytes, Relaxed);
    }

    /// Refuses to go on while others fill the pool.
    pub fn check(&self) -> Result<()> {
        if self.pool.used.load(Relaxed) <= self.pool.limit.max(self.bytes.load(Relaxed)) {
            return Ok(());
        }
        let message = "waiting requests and unread replies fill the server's RAM for them; \
                       try again shortly";
        Err(Refusal::busy(message))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

#[test]
fn a_full_pool_refuses_until_a_lease_ends() {
    let pool = Pool::new(100);
    drop(pool.lease(500).unwrap());
    let (first, second) = (pool.lease(60).unwrap(), pool.lease(30).unwrap());
    assert!(pool.lease(20).is_err() && second.check().is_ok());
    first.grow(20);
    assert_eq!(second.check().unwrap_err().status, axum::http::StatusCode::TOO_MANY_REQUESTS);
    drop(first);
    assert!(second.check().is_ok() && pool.lease(70).is_ok());
}
