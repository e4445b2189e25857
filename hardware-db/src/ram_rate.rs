//! Measures how fast this machine's cores read its RAM.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use lodger_planner::{Bandwidth, Bytes};
use memmap2::MmapMut;

use crate::cores::cores;
use crate::ram::ram;

/// What is read in all: well beyond a desktop's caches.
const SAMPLE: Bytes = Bytes::mib(384);
/// A server's caches grow with its cores.
const LEAST_FOR_A_CORE: Bytes = Bytes::mib(16);
/// The sample takes at most one part in so many of the RAM that is free.
const FREE_PARTS: u64 = 4;

/// What a plan goes by: the best of a few passes of every core, which take about 0.2 s in all.
/// Gives `None` if too little RAM is free for that.
pub fn measure_ram_rate() -> Option<Bandwidth> {
    best_pass(cores(), 4, |_| {})
}

/// The most that `threads` can read, to hold a program against. Ordinary pages would understate
/// it, above all in a virtual machine. Gives `None` if too little RAM is free.
pub fn measure_peak_ram_rate(threads: NonZeroUsize) -> Option<Bandwidth> {
    best_pass(threads, 24, ask_for_huge_pages)
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(buffer: &MmapMut) {
    // A system that has none gives none to the weights either.
    let _ = buffer.advise(memmap2::Advice::HugePage);
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &MmapMut) {}

/// In each pass, all `threads` read a buffer of their own at once.
fn best_pass(threads: NonZeroUsize, passes: usize, prepare: fn(&MmapMut)) -> Option<Bandwidth> {
    let threads = threads.get();
    let share = (SAMPLE.0 / threads as u64).max(LEAST_FOR_A_CORE.0);
    let all = share * threads as u64;
    if ram()?.usable().0 / FREE_PARTS < all {
        return None;
    }
    let buffers = (0..threads).map(|_| MmapMut::map_anon(share as usize).ok());
    let buffers = buffers.collect::<Option<Vec<_>>>()?;
    let together = Barrier::new(threads);
    let read = |mut buffer: MmapMut| {
        prepare(&buffer);
        buffer.fill(1);
        let (first, second) = buffer.split_at(buffer.len() / 2);
        let pass = |_| {
            together.wait();
            let start = Instant::now();
            // The C library's comparison is as wide as this CPU allows, whatever we were built for.
            black_box(black_box(first) == &second[..first.len()]);
            together.wait();
            start.elapsed()
        };
        (0..passes).map(pass).min()
    };
    let slowest = thread::scope(|scope| {
        let start = |buffer| scope.spawn(move || read(buffer));
        let readers: Vec<_> = buffers.into_iter().map(start).collect();
        readers.into_iter().filter_map(|reader| reader.join().ok()?).max()
    })?;
    Some(Bandwidth(all as f64 / slowest.as_secs_f64() / 1e9))
}
