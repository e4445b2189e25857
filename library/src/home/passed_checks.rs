//! The self-checks that have been passed, remembered in `LODGER_HOME`.

use std::path::PathBuf;

use lodger_files::{text_file, whole_file};
use lodger_planner::Api;
use serde::{Deserialize, Serialize};

const FILE: &str = "self-check.json";
const VERSION: u32 = 1;
/// The oldest give way, so that years of new drivers leave a small file.
const MOST_KEPT: usize = 64;

/// All that a self-check's result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Conditions {
    /// The GPU's UUID.
    #[serde(rename = "card")]
    pub gpu: String,
    /// How it was reached.
    #[serde(default, skip_serializing_if = "Api::is_cuda")]
    pub backend: Api,
    /// The driver's version.
    pub driver: String,
    /// lodger's version, and the hash of its kernels.
    pub build: String,
    /// The fingerprint of the model that was run.
    pub miniature: String,
    /// Whether graphs were used.
    pub graphs: bool,
    /// Whether tensor cores were.
    pub tensor_cores: bool,
    /// Whether mapped memory was.
    #[serde(default)]
    pub mapped_memory: bool,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    passed: Vec<Conditions>,
}

/// Whether a check has passed under these `conditions`.
pub(crate) fn is_known(conditions: &Conditions) -> bool {
    read().is_some_and(|passed| passed.contains(conditions))
}

/// Notes that a check passed. If that cannot be kept, the check is only run again.
pub(crate) fn remember(conditions: Conditions) {
    let mut passed = read().unwrap_or_default();
    passed.insert(0, conditions);
    passed.truncate(MOST_KEPT);
    write(passed);
}

/// Has `gpu` checked again before any further use through `backend`.
pub fn forget(gpu: &str, backend: Api) {
    if let Some(mut passed) = read() {
        passed.retain(|conditions| conditions.gpu != gpu || conditions.backend != backend);
        write(passed);
    }
}

fn path() -> Option<PathBuf> {
    Some(lodger_hub::home().ok()?.join(FILE))
}

fn read() -> Option<Vec<Conditions>> {
    let record: Record = serde_json::from_str(&text_file::read(&path()?).ok()?).ok()?;
    (record.version == VERSION).then_some(record.passed)
}

fn write(passed: Vec<Conditions>) {
    if let Some(path) = path() {
        let _ = whole_file::store_json(&path, &Record { version: VERSION, passed });
    }
}
