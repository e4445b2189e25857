//! What the tests of the runtime and of the command share: models, fixtures and assertions.
#![allow(missing_docs)]

mod loadable;
mod model_file;
mod place;
mod recipe;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use loadable::{Loadable, Solo, last_logits, logits_and_drafts, token_ids};
pub use model_file::ModelFile;
pub use place::{Place, api, gpu, schedules, vulkan_loader};
pub use recipe::{Recipe, tokens};

pub const MIB: u64 = 1 << 20;

pub fn bytes(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn mib(value: &Value) -> f64 {
    bytes(value) as f64 / MIB as f64
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(name)
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Unlike `eprintln`, this gets past the test runner's capture.
pub fn skip(reason: &str) {
    writeln!(std::io::stderr().lock(), "SKIPPED: {reason}").unwrap();
}

pub fn ids(list: &Value) -> Vec<u32> {
    serde_json::from_value(list.clone()).unwrap()
}

/// The tiny Clover as llama.cpp's converter wrote it, which is too large to keep here.
pub fn original_golden_files() -> Option<PathBuf> {
    let folder = std::env::var_os("LODGER_TEST_GOLDEN").map(PathBuf::from);
    if folder.is_none() {
        skip("LODGER_TEST_GOLDEN does not name a folder of golden files");
    }
    folder
}

pub fn read_floats(path: impl AsRef<Path>) -> Vec<f32> {
    let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{:?}: {error}", path.as_ref()));
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, case: &str) {
    assert_eq!(found.len(), expected.len(), "{case}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance,
            "{case}: value {index} is {found}, not {expected}"
        );
    }
}

#[track_caller]
pub fn assert_same_bits(found: &[f32], expected: &[f32], case: &str) {
    assert_eq!(found.len(), expected.len(), "{case}");
    let difference = found.iter().zip(expected).position(|(a, b)| a.to_bits() != b.to_bits());
    assert_eq!(difference.map(|at| (at, found[at], expected[at])), None, "{case}");
}
