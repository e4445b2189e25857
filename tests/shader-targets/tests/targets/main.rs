//! The committed SPIR-V, under the compilers for GPUs that are not here.

mod metal;
mod radeon;

use std::fs::{self, File};

/// Each shader's name and words. Neither compiler is new enough for cooperative matrices.
fn shaders() -> Vec<(String, Vec<u32>)> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../runtime/src/vulkan/spirv");
    let mut all = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| {
        let path = entry.unwrap().path();
        let words = ash::util::read_spv(&mut File::open(&path).unwrap()).unwrap();
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), words)
    }));
    all.retain(|(name, _)| !name.ends_with("_cooperative"));
    all.sort();
    assert!(!all.is_empty());
    all
}
