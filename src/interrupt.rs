//! Ctrl-C during work that should end tidily.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};

/// The exit code that shells give a program ended by Ctrl-C.
pub const EXIT_CODE: u8 = 130;

/// Clear only during such work. Ctrl-C sets it, or ends the program if it is set.
pub static STOP: AtomicBool = AtomicBool::new(true);

pub fn listen() -> Result<()> {
    let handler = || {
        if STOP.swap(true, Relaxed) {
            std::process::exit(EXIT_CODE.into());
        }
    };
    ctrlc::set_handler(handler).context("cannot listen for Ctrl-C")
}

/// Does `work`, and says whether it was asked to stop.
pub fn during<T>(work: impl FnOnce() -> T) -> (T, bool) {
    STOP.store(false, Relaxed);
    (work(), STOP.swap(true, Relaxed))
}

/// Fails after Ctrl-C, so that no part of a large file is left behind.
pub struct Stoppable<W>(pub W);

impl<W: Write> Write for Stoppable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if STOP.load(Relaxed) { Err(io::Error::other("Ctrl-C")) } else { self.0.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
