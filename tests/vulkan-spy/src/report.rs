//! The counts. Those that cuda-sim has too go by its names.

use std::sync::{LazyLock, Mutex, MutexGuard};
use std::{env, fs};

#[derive(Default, serde::Serialize)]
pub struct Report {
    /// Dispatches that were submitted.
    pub kernels: u64,
    pub submissions: u64,
    /// Those of them that went to the second queue.
    pub transfers: u64,
    /// How often a command buffer was begun.
    pub recordings: u64,
    pub allocations: u64,
    /// The most that was held at any submission: of VRAM, of mapped memory and of imported pages.
    pub peak_bytes: u64,
    pub pinned_bytes: u64,
    pub imported_bytes: u64,
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
}

pub fn report() -> MutexGuard<'static, Report> {
    static REPORT: LazyLock<Mutex<Report>> = LazyLock::new(|| {
        atexit(write);
        Mutex::default()
    });
    REPORT.lock().unwrap()
}

extern "C" fn write() {
    if let Some(path) = env::var_os("VULKAN_SPY_REPORT") {
        fs::write(path, serde_json::to_string(&*report()).unwrap()).unwrap();
    }
}
