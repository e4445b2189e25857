//! Shows how a download is going.

use std::path::PathBuf;

use anyhow::Result;
use lodger_hub::{Event, Hub, Progress, Transfer};

use crate::model::tell;
use crate::{output, progress};

const BAR: &str =
    "{msg} {wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {eta}";

/// Completes `transfer` behind a progress bar, and says why whenever it stands still.
pub fn complete(hub: &Hub, transfer: &Transfer) -> Result<PathBuf> {
    let (bar, name) = (progress::bar(BAR)?, transfer.file.name());
    let note = |text: String| bar.suspend(|| output::note(text));
    let mut has_begun = false;
    Ok(hub.complete(transfer, |event| match event {
        Event::Waiting => note(format!("waiting for another lodger to finish {name}")),
        Event::Checking => {
            has_begun = false;
            bar.set_message("Checking");
        }
        Event::Advanced(Progress { done, total }) => {
            bar.set_length(total);
            bar.set_position(done);
            // What an earlier download left must not count towards the speed.
            if !std::mem::replace(&mut has_begun, true) {
                bar.reset_eta();
                bar.set_message("Downloading");
            }
        }
        other => bar.suspend(|| tell(other)),
    })?)
}
