//! The hub, with its news passed on to a listener.

use std::path::PathBuf;
use std::sync::Once;

use lodger_gguf::Bytes;
use lodger_hub::{Event as News, Hub, Progress, Settings, Transfer};

use crate::{Event, Listener, Result, Task};

/// The hub that the environment names.
pub fn connect(listener: &Listener) -> Result<Hub> {
    let listener = listener.clone();
    Ok(Hub::new(Settings::from_env()?)?.reporting(move |news| tell(news, &listener)))
}

/// Says what `transfer` is known to replace, and why.
pub fn announce(transfer: &Transfer, listener: &Listener) {
    transfer.replaces().for_each(|(name, why)| tell(News::Replacing(name, why), listener));
}

/// Completes a `transfer` that has been [announced](announce), and says how it goes.
pub fn complete(hub: &Hub, transfer: &Transfer, listener: &Listener) -> Result<PathBuf> {
    let (name, mut has_begun) = (transfer.file.name(), false);
    let told = Vec::from_iter(transfer.replaces().map(|(name, _)| name));
    let path = hub.complete(transfer, |news| match news {
        News::Waiting => listener.note(format!("waiting for another lodger to finish {name}")),
        News::Replacing(name, _) if told.contains(&name) => {}
        News::Checking => {
            has_begun = false;
            listener.tell(Event::Began(Task::CheckingFile(name)));
        }
        News::Advanced(Progress { done, total }) => {
            if !std::mem::replace(&mut has_begun, true) {
                listener.tell(Event::Began(Task::Downloading));
            }
            listener.tell(Event::Progress { done: Bytes(done), total: Bytes(total) });
        }
        other => tell(other, listener),
    });
    listener.tell(Event::Ended);
    Ok(path?)
}

/// Says why a request stands still, or takes another course.
fn tell(news: News, listener: &Listener) {
    static TOKEN_WARNING: Once = Once::new();
    match news {
        News::Pausing(pause, cause) => {
            listener
                .note(format!("trying again in {}: {cause}", humantime::format_duration(pause)));
        }
        News::Replacing(name, why) => listener.note(format!("{name} is to be replaced: {why}")),
        News::Restarting => listener.note("the file was replaced on the hub; starting again"),
        News::DroppingToken(message) => TOKEN_WARNING.call_once(|| {
            listener.warn(format!(
                "the hub refuses your token ({}), so lodger goes on without it; \
                 `hf auth login` or HF_TOKEN gives a new one",
                message.unwrap_or("HTTP 401")
            ));
        }),
        News::Waiting | News::Checking | News::Advanced(_) => {}
    }
}
