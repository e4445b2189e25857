//! Fetches one file's bytes, range by range, through failures.

use std::io::Read;

use crate::client::bad_answer;
use crate::download::{Shard, storing};
use crate::partial::Partial;
use crate::{Error, Event, Hub, Progress, Result};

const BUFFER_BYTES: usize = 1 << 18;
/// Storage hosts refuse to send a very large file in one answer.
const LONGEST_RANGE: u64 = 1 << 30;

impl Hub {
    /// Reconnects at once after a connection that brought it further, and else ever more slowly.
    pub(crate) fn fetch_rest(
        &self,
        shard: &Shard,
        partial: &mut Partial,
        report: &mut impl FnMut(Event),
    ) -> Result<()> {
        let total = shard.announced.size;
        let (mut furthest, mut failures, mut served) = (partial.length(), 0, None);
        while partial.length() < total {
            let failure = match self.connect_once(shard, partial, &mut served, report) {
                Ok(()) if partial.length() > furthest => {
                    (furthest, failures) = (partial.length(), 0);
                    continue;
                }
                Ok(()) => {
                    Error::Interrupted { file: shard.file.clone(), done: partial.length(), total }
                }
                // The range may lie past the end of a new version.
                Err(error @ Error::Rejected(_)) => self.confirm(shard).map(|()| error)?,
                Err(error) => error,
            };
            self.pause_after(failure, failures, report)?;
            failures += 1;
        }
        Ok(())
    }

    /// Stores what arrives until the connection ends, well or badly. `served` is the ETag that
    /// earlier ranges came with, which on a storage host is not the one announced.
    fn connect_once(
        &self,
        shard @ Shard { file, path, announced, .. }: &Shard,
        partial: &mut Partial,
        served: &mut Option<String>,
        report: &mut impl FnMut(Event),
    ) -> Result<()> {
        let (start, total) = (partial.length(), announced.size);
        let content = self.client.fetch(file, start..total.min(start + LONGEST_RANGE))?;
        if let Some(size) = content.size.filter(|&size| size != total) {
            self.confirm(shard)?;
            // An error page must not take the place of what has arrived.
            if size < total {
                return Err(bad_answer(file, "a shorter file than was announced"));
            }
            partial.restart().map_err(storing(path))?;
            return Err(Error::Corrupt(file.clone()));
        }
        if let Some(etag) = content.etag.filter(|_| announced.sha256.is_none()) {
            let is_expected = match served.replace(etag.clone()) {
                Some(earlier) => earlier == etag,
                None => etag == announced.etag || self.confirm(shard).map(|()| true)?,
            };
            if !is_expected {
                partial.restart().map_err(storing(path))?;
                return Err(Error::Replaced(file.clone()));
            }
        }
        if content.start < start {
            partial.restart().map_err(storing(path))?;
        }
        // One byte too many shows that the file is not the one announced.
        let mut connection = content.reader.take((total - content.start).saturating_add(1));
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            report(Event::Advanced(Progress { done: partial.length(), total }));
            let Ok(count @ 1..) = connection.read(&mut buffer) else { return Ok(()) };
            partial.append(&buffer[..count]).map_err(storing(path))?;
        }
    }
}
