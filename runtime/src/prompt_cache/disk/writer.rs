//! The thread that does all the writing, a job at a time, so that no pass waits for a disk.

use std::io;
use std::sync::Weak;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

use lodger_gguf::TokenId;

use super::folder::Folder;
use crate::prompt_cache::saved::Saved;

/// A text that is to be kept.
pub(super) struct Text {
    pub tokens: Vec<TokenId>,
    /// The prompt cache may need its room first.
    pub recurrent: Weak<Saved>,
    pub names: Vec<String>,
    /// The files that have yet to be written, the next last; `None` until room has been made for them.
    pub missing: Option<Vec<usize>>,
}

type Job = Box<dyn FnOnce(&Folder) -> io::Result<()> + Send>;

pub(super) struct Writer {
    jobs: Sender<Job>,
    outcomes: Receiver<io::Result<()>>,
    pub is_busy: bool,
}

impl Writer {
    pub fn start(folder: Folder) -> io::Result<Self> {
        let ((jobs, queue), (report, outcomes)) = (mpsc::channel::<Job>(), mpsc::channel());
        let work = move || queue.into_iter().try_for_each(|job| report.send(job(&folder)));
        std::thread::Builder::new().name("disk cache".into()).spawn(work)?;
        Ok(Self { jobs, outcomes, is_busy: false })
    }

    /// It must not be busy.
    pub fn give(&mut self, job: impl FnOnce(&Folder) -> io::Result<()> + Send + 'static) {
        self.is_busy = self.jobs.send(Box::new(job)).is_ok();
    }

    /// Takes the outcome of its job if that is done, or with `patience` once it is.
    pub fn collect(&mut self, patience: bool) -> io::Result<()> {
        let outcome = match (self.is_busy, patience) {
            (false, _) => return Ok(()),
            (true, true) => self.outcomes.recv().map_err(TryRecvError::from),
            (true, false) => self.outcomes.try_recv(),
        };
        self.is_busy = matches!(outcome, Err(TryRecvError::Empty));
        outcome.unwrap_or(Ok(()))
    }
}
