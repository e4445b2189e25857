//! Resident workers for token steps. A step lasts about as long as waking a thread does, so they
//! spin between steps and sleep only when the engine is idle.

// Workers outlive the closures that they run, which borrow from the caller's stack.
#![allow(unsafe_code)]

mod spans;

use std::cell::Cell;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{hint, io, ptr};

pub(crate) use spans::Claims;
use spans::Span;

/// How long a worker waits for the next step before it sleeps.
const PATIENCE: Duration = Duration::from_millis(2);
/// Spins between offers of the core to other threads.
const SPINS: u32 = 256;

/// Takes the number of its ticket.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// A job is run once for each of its tickets, by whoever takes one. The caller waits for tickets,
/// not for threads, so a worker that has lost its core holds nobody up.
#[derive(Default)]
struct Board {
    job: AtomicPtr<Job<'static>>,
    untaken: AtomicUsize,
    unfinished: AtomicUsize,
    sleepers: AtomicUsize,
    panicked: AtomicBool,
    closed: AtomicBool,
}

pub(crate) struct Pool {
    board: Arc<Board>,
    workers: Vec<JoinHandle<()>>,
    spans: Vec<Span>,
    /// The board holds one job. Not being `Sync` keeps out both other threads and nested calls.
    one_caller: PhantomData<Cell<()>>,
}

impl Pool {
    pub fn new(threads: NonZeroUsize) -> io::Result<Self> {
        let spans = (0..threads.get()).map(|_| Span::default()).collect();
        let mut pool =
            Self { board: Arc::default(), workers: Vec::new(), spans, one_caller: PhantomData };
        for index in 1..threads.get() {
            let board = Arc::clone(&pool.board);
            let worker = thread::Builder::new().name(format!("lodger-{index}"));
            pool.workers.push(worker.spawn(move || board.serve())?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Calls `work` on every task, each thread taking the next as it becomes free.
    pub fn for_each<I: Iterator + Send>(&self, tasks: I, work: impl Fn(I::Item) + Sync) {
        let tickets = tasks.size_hint().1.unwrap_or(usize::MAX).min(self.threads());
        if tickets <= 1 {
            return tasks.for_each(work);
        }
        let tasks = Mutex::new(tasks.fuse());
        self.run(tickets, &|_| {
            while let Some(task) = next(&tasks) {
                work(task);
            }
        });
    }

    /// Calls `work` once for each thread, with its claims on the tasks `0..count`.
    pub fn share(&self, count: usize, work: impl Fn(Claims) + Sync) {
        assert!(u32::try_from(count).is_ok(), "a span cannot number {count} tasks");
        let spans = &self.spans[..self.threads().min(count)];
        for (index, span) in spans.iter().enumerate() {
            span.set(count * index / spans.len()..count * (index + 1) / spans.len());
        }
        self.run(spans.len(), &|own| work(Claims { spans, own }));
    }

    fn run(&self, tickets: usize, job: Job) {
        let board = &*self.board;
        board.job.store(ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        board.unfinished.store(tickets, Relaxed);
        board.untaken.store(tickets, SeqCst);
        if board.sleepers.load(SeqCst) > 0 {
            self.wake();
        }
        while board.take_ticket() {}
        while !spin_until(|| board.unfinished.load(Acquire) == 0) {}
        assert!(!board.panicked.swap(false, Relaxed), "a kernel panicked");
    }

    fn wake(&self) {
        self.workers.iter().for_each(|worker| worker.thread().unpark());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.board.closed.store(true, SeqCst);
        self.wake();
        for worker in self.workers.drain(..) {
            // Workers catch their jobs' panics, so there is no error to pass on.
            let _ = worker.join();
        }
    }
}

impl Board {
    fn serve(&self) {
        let called = || self.untaken.load(SeqCst) > 0 || self.closed.load(SeqCst);
        while !self.closed.load(SeqCst) {
            self.take_ticket();
            let idle_since = Instant::now();
            while !spin_until(called) {
                if idle_since.elapsed() > PATIENCE {
                    self.sleepers.fetch_add(1, SeqCst);
                    if !called() {
                        thread::park();
                    }
                    self.sleepers.fetch_sub(1, SeqCst);
                    break;
                }
            }
        }
    }

    /// Runs the job once if a ticket is left, and says whether one was.
    fn take_ticket(&self) -> bool {
        let Ok(left) = self.untaken.fetch_update(Acquire, Relaxed, |left| left.checked_sub(1))
        else {
            return false;
        };
        // SAFETY: `Pool::run` stored the job before it offered this ticket, and keeps it alive
        // until `unfinished` reaches zero, which needs the decrement below.
        let job = unsafe { *self.job.load(Relaxed) };
        if panic::catch_unwind(AssertUnwindSafe(|| job(left - 1))).is_err() {
            self.panicked.store(true, Relaxed);
        }
        self.unfinished.fetch_sub(1, Release);
        true
    }
}

/// The lock is held for nanoseconds, so sleeping on it would cost far more than spinning.
fn next<I: Iterator>(tasks: &Mutex<I>) -> Option<I::Item> {
    let mut task = None;
    while !spin_until(|| match tasks.try_lock() {
        Ok(mut tasks) => {
            task = tasks.next();
            true
        }
        Err(error) => matches!(error, TryLockError::Poisoned(_)),
    }) {}
    task
}

/// Spins briefly for `ready`. Failing that, it offers the core to others and returns false.
fn spin_until(mut ready: impl FnMut() -> bool) -> bool {
    for _ in 0..SPINS {
        if ready() {
            return true;
        }
        hint::spin_loop();
    }
    thread::yield_now();
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(threads: usize) -> Pool {
        Pool::new(NonZeroUsize::new(threads).unwrap()).unwrap()
    }

    #[test]
    fn every_task_runs_once() {
        for threads in [1, 2, 7] {
            let pool = pool(threads);
            for length in 0..300 {
                let mut counts = vec![0; length];
                pool.for_each(counts.iter_mut(), |count| *count += 1);
                assert_eq!(counts, vec![1; length]);
            }
        }
    }

    #[test]
    fn every_shared_task_is_claimed_once() {
        for threads in [1, 2, 7] {
            let pool = pool(threads);
            for length in 0..300 {
                let counts: Vec<_> = (0..length).map(|_| AtomicUsize::new(0)).collect();
                pool.share(length, |claims| {
                    claims.for_each(|task| _ = counts[task].fetch_add(1, SeqCst));
                });
                assert!(counts.iter().all(|count| count.load(SeqCst) == 1));
            }
        }
    }

    #[test]
    fn a_stalled_thread_holds_back_only_two_tasks() {
        let (done, stalled) = (AtomicUsize::new(0), AtomicBool::new(false));
        pool(3).share(100, |claims| {
            for _ in claims {
                // The test ends only if the others do the rest of this thread's span.
                if !stalled.swap(true, SeqCst) {
                    while !spin_until(|| done.load(SeqCst) >= 98) {}
                }
                done.fetch_add(1, SeqCst);
            }
        });
        assert_eq!(done.into_inner(), 100);
    }

    #[test]
    fn sleeping_workers_come_back() {
        let pool = pool(3);
        while pool.board.sleepers.load(SeqCst) < 2 {
            thread::sleep(PATIENCE);
        }
        // Only three threads at once can pass the barrier.
        let barrier = std::sync::Barrier::new(3);
        let leaders = AtomicUsize::new(0);
        pool.for_each(0..3, |_| {
            leaders.fetch_add(barrier.wait().is_leader().into(), SeqCst);
        });
        assert_eq!(leaders.into_inner(), 1);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_the_pool() {
        let pool = pool(3);
        let failing = || pool.for_each(0..100, |task| assert_ne!(task, 50));
        assert!(panic::catch_unwind(AssertUnwindSafe(failing)).is_err());
        let total = AtomicUsize::new(0);
        pool.for_each(0..100, |task| _ = total.fetch_add(task, SeqCst));
        assert_eq!(total.into_inner(), 4950);
    }
}
