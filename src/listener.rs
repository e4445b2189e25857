//! The library's events and questions, on the terminal.

use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;
use lodger::{Event, Listener, Task};

use crate::{consent, output, progress};

/// Shows each event on stderr.
pub fn showing() -> Listener {
    let bar = Mutex::new(ProgressBar::hidden());
    Listener::new(move |event| show(event, &mut bar.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Also asks before a download or a conversion, if a person would see the question and could answer it.
pub fn asking() -> Listener {
    if consent::can_ask() {
        let ask = || consent::ask("Go ahead?", true);
        return showing().with_consent(move |_| ask()).with_consent_to_convert(ask);
    }
    showing()
}

/// Agrees to both.
pub fn agreeing() -> Listener {
    showing().with_consent(|_| true).with_consent_to_convert(|| true)
}

fn show(event: Event, bar: &mut ProgressBar) {
    const AMOUNT: &str = "{wide_bar} {binary_bytes} of {binary_total_bytes}";
    match event {
        Event::Note(text) => bar.suspend(|| output::note(text)),
        Event::Warning(text) => bar.suspend(|| output::warn([text])),
        Event::Began(task) => {
            bar.finish_and_clear();
            *bar = match task {
                Task::Downloading => {
                    progress::bar(&format!("{task} {AMOUNT}, {{binary_bytes_per_sec}}, {{eta}}"))
                }
                Task::Loading | Task::Converting => progress::bar(&format!("{task} {AMOUNT}")),
                _ => progress::notice(&task.to_string()),
            };
        }
        Event::Progress { done, total } => {
            let is_first = bar.length().is_none();
            bar.update(|state| {
                state.set_len(total.0);
                state.set_pos(done.0);
            });
            // What an earlier download left must not count towards the speed.
            if is_first {
                bar.reset_eta();
            }
        }
        Event::Ended => *bar = ProgressBar::hidden(),
    }
}
