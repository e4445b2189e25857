//! The GPU's own clock.

// A pool of queries is a C handle.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::commands::Command;
use super::context::{Context, failure};
use crate::Result;

const TIMING: &str = "timing the GPU";
const QUERIES: u32 = 4096;

/// Moments, by their numbers. Its owner must outwait those that have been asked for.
pub struct Stamps {
    context: Arc<Context>,
    pool: vk::QueryPool,
    /// Those in the pool, which follow the ones that have been collected.
    asked: u32,
    ticks: Vec<u64>,
}

impl Stamps {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(QUERIES);
        // SAFETY: the structure is complete, and nothing uses the pool yet.
        let pool = unsafe {
            let made = context.device.create_query_pool(&info, None);
            made.inspect(|&pool| context.device.reset_query_pool(pool, 0, QUERIES))
        };
        Ok(Self {
            pool: context.check(TIMING, pool)?,
            context: Arc::clone(context),
            asked: 0,
            ticks: Vec::new(),
        })
    }

    /// Whether they must be collected before the next.
    pub fn is_full(&self) -> bool {
        self.asked == QUERIES
    }

    /// A moment's number, and the command that notes it.
    pub fn next(&mut self) -> Result<(usize, Command)> {
        if self.context.timestamp_bits == 0 {
            return Err(failure(TIMING, "the driver has no clock"));
        }
        let query = self.asked;
        self.asked += 1;
        Ok((self.ticks.len() + query as usize, Command::Timestamp { pool: self.pool, query }))
    }

    /// Only for once the GPU has passed them all.
    pub fn collect(&mut self) -> Result<()> {
        let (device, start) = (&self.context.device, self.ticks.len());
        self.ticks.resize(start + std::mem::take(&mut self.asked) as usize, 0);
        let whole = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the GPU has written these queries, and has done with the pool.
        let read = unsafe {
            let read = device.get_query_pool_results(self.pool, 0, &mut self.ticks[start..], whole);
            device.reset_query_pool(self.pool, 0, QUERIES);
            read
        };
        self.context.check(TIMING, read)
    }

    /// For two that have been collected.
    pub fn between(&self, start: usize, end: usize) -> Duration {
        let valid = u64::MAX >> (u64::BITS - self.context.timestamp_bits);
        let ticks = self.ticks[end].wrapping_sub(self.ticks[start]) & valid;
        Duration::from_nanos(
            (ticks as f64 * f64::from(self.context.adapter.limits.timestamp_period)) as u64,
        )
    }

    pub fn reset(&mut self) {
        self.ticks.clear();
    }
}

impl Drop for Stamps {
    fn drop(&mut self) {
        // SAFETY: its owner has outwaited the GPU.
        unsafe { self.context.device.destroy_query_pool(self.pool, None) }
    }
}
