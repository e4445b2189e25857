//! Exact counts of what the process asked of the GPU, written to `CUDA_SIM_REPORT` at exit.
#![allow(unsafe_code)] // Only the C library's `atexit` also sees `std::process::exit`.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fmt::Display;
use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::machine::{Launch, Tally};
use crate::settings::settings;

/// The most device memory that was allocated at once.
pub static PEAK_BYTES: Counter = Counter::new();
/// The most that a driver would have lost at once by rounding allocations up.
pub static ROUNDING_BYTES: Counter = Counter::new();
/// The most host memory that was pinned at once.
pub static PINNED_BYTES: Counter = Counter::new();
/// Device allocations that succeeded.
pub static ALLOCATIONS: Counter = Counter::new();
/// Kernels queued.
pub static KERNELS: Counter = Counter::new();
/// Calls that queued a kernel or a graph.
pub static LAUNCH_CALLS: Counter = Counter::new();
/// Graphs instantiated.
pub static GRAPHS: Counter = Counter::new();
/// Synchronisations and blocking copies.
pub static HOST_WAITS: Counter = Counter::new();
/// Calls that made one stream wait for another.
pub static STREAM_WAITS: Counter = Counter::new();
/// Copies in any direction.
pub static COPIES: Counter = Counter::new();
/// Modules compiled.
pub static MODULES: Counter = Counter::new();
/// Bytes copied to the host.
pub static BYTES_TO_HOST: Counter = Counter::new();

static BYTES_TO_DEVICE: Counter = Counter::new();
/// How many copies from the host there were of each size.
static UPLOADS: Mutex<BTreeMap<usize, u64>> = Mutex::new(BTreeMap::new());
/// What the launches of each kernel with each grid did.
static SHAPES: Mutex<BTreeMap<(String, [u32; 3]), Tally>> = Mutex::new(BTreeMap::new());
static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

/// A figure of the report. These live outside the driver's lock, which another thread may hold
/// when the process exits.
pub struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Adds to a total.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    /// Raises a peak.
    pub fn raise_to(&self, level: u64) {
        self.0.fetch_max(level, Relaxed);
    }
}

/// Counts a copy from the host.
pub fn count_upload(bytes: usize) {
    COPIES.add(1);
    BYTES_TO_DEVICE.add(bytes as u64);
    *lock(&UPLOADS).entry(bytes).or_default() += 1;
}

/// Forgets what the launches so far did, since the longest chain cannot be had by subtracting.
pub fn forget_shapes() {
    lock(&SHAPES).clear();
}

/// Counts what a launch did.
pub fn count_run(launch: &Launch, tally: Tally) {
    *lock(&SHAPES).entry((launch.program.name.clone(), launch.grid)).or_default() += tally;
}

/// Says that a test in this process may ask for the report.
pub fn expect() {
    IS_EXPECTED.store(true, Relaxed);
}

/// Whether anybody can come to read the report.
pub fn is_wanted() -> bool {
    IS_EXPECTED.load(Relaxed) || settings().is_some_and(|settings| settings.report.is_some())
}

/// Arranges for the report to be written when the process exits.
pub fn write_at_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        atexit(write);
    });
}

extern "C" fn write() {
    let Some(path) = settings().and_then(|settings| settings.report.as_ref()) else { return };
    if let Err(error) = fs::write(path, json() + "\n") {
        eprintln!("cuda-sim: writing the report to {}: {error}", path.display());
    }
}

/// The report as it stands.
pub fn json() -> String {
    let counters = [
        ("peak_bytes", &PEAK_BYTES),
        ("rounding_bytes", &ROUNDING_BYTES),
        ("pinned_bytes", &PINNED_BYTES),
        ("allocations", &ALLOCATIONS),
        ("modules", &MODULES),
        ("kernels", &KERNELS),
        ("launch_calls", &LAUNCH_CALLS),
        ("graphs", &GRAPHS),
        ("host_waits", &HOST_WAITS),
        ("stream_waits", &STREAM_WAITS),
        ("copies", &COPIES),
        ("bytes_to_device", &BYTES_TO_DEVICE),
        ("bytes_to_host", &BYTES_TO_HOST),
    ];
    let counters = object_fields(counters.map(|(name, counter)| (name, counter.0.load(Relaxed))));
    let uploads = object_fields(lock(&UPLOADS).iter().map(|(bytes, &count)| (bytes, count)));

    let mut total = Tally::default();
    let mut shapes = Vec::new();
    for ((kernel, grid), &tally) in lock(&SHAPES).iter() {
        total += tally;
        let counts = object_fields([
            ("launches", tally.launches),
            ("busy_blocks", tally.busy_blocks),
            ("sectors", tally.sectors),
            ("mma", tally.mma),
            ("other", tally.other),
            ("waits", tally.waits),
        ]);
        // No character of a PTX name needs escaping.
        shapes.push(format!(r#"{{"kernel": "{kernel}", "grid": {grid:?}, {counts}}}"#));
    }
    let multiply_adds = object_fields([("mma", total.mma), ("other", total.other)]);
    let tables = format!(r#""uploads": {{{uploads}}}, "multiply_adds": {{{multiply_adds}}}"#);
    format!(r#"{{{counters}, {tables}, "shapes": [{}]}}"#, shapes.join(", "))
}

fn object_fields(fields: impl IntoIterator<Item = (impl Display, u64)>) -> String {
    let fields = fields.into_iter().map(|(name, count)| format!("\"{name}\": {count}"));
    fields.collect::<Vec<_>>().join(", ")
}

fn lock<T>(table: &Mutex<T>) -> MutexGuard<'_, T> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}
