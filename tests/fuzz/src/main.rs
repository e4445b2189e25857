//! Hands the target that `FUZZ_TARGET` names to libFuzzer, and puts its samples in `FUZZ_CORPUS`.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        let corpus = env::var("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder");
        for (number, sample) in (TARGET.samples)().into_iter().enumerate() {
            fs::write(Path::new(&corpus).join(format!("sample-{number}")), sample).unwrap();
        }
    },
    |input: &[u8]| {
        (TARGET.read)(input);
    }
);
