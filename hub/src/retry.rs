//! When a request that has failed is made again.

use std::thread;
use std::time::Duration;

use crate::{Error, Event, Hub, Result};

/// Few, as a first request mostly fails for want of any network.
const RETRIES_AT_FIRST: usize = 2;
/// The hub's rate limits last five minutes. A longer wait is for the user to decide on.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

impl Hub {
    /// Makes a small `request`, and again if it may succeed a little later.
    pub(crate) fn patiently<T>(&self, request: impl Fn() -> Result<T>) -> Result<T> {
        let mut failures = 0;
        loop {
            match request() {
                Err(error)
                    if failures < RETRIES_AT_FIRST || matches!(error, Error::Busy { .. }) =>
                {
                    self.pause_after(error, failures, &mut &self.client.report)?;
                }
                outcome => return outcome,
            }
            failures += 1;
        }
    }

    /// Sleeps after an `error` that follows so many `failures`, or gives it back if that is no use.
    pub(crate) fn pause_after(
        &self,
        error: Error,
        failures: usize,
        report: &mut impl FnMut(Event),
    ) -> Result<()> {
        let asked = match error {
            Error::Busy { wait, .. } if wait <= LONGEST_WAIT => wait,
            Error::Unreachable { .. } | Error::BadAnswer(_) | Error::Interrupted { .. } => {
                Duration::ZERO
            }
            _ => return Err(error),
        };
        let Some(&usual) = self.settings.retry_pauses.get(failures) else { return Err(error) };
        let pause = usual.max(asked);
        report(Event::Pausing(pause, &error));
        thread::sleep(pause);
        Ok(())
    }
}
