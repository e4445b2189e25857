//! Signs of life during long work.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lodger::printable;

/// A bar on stderr, if that is a terminal. It clears itself when dropped.
pub fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A line on stderr, if that is a terminal, for as long as the result is kept.
pub fn notice(text: &str) -> ProgressBar {
    let bar = bar("{wide_msg}").with_message(printable(text));
    bar.tick();
    bar
}
