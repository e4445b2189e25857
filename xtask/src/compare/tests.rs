//! Whole comparisons, of scripts that stand in for the programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use clap::Parser;
use tempfile::TempDir;

use super::{Options, compare};
use crate::workspace;

const LODGER: &str = r#"echo '{"prefill_samples": [300], "decode_samples": [60], "prefill_stages": [],
    "prompt_tokens": 512, "token_bytes": 250000000, "memory_gbs": 20}'"#;
const PEER: &str = r#"echo '[{"n_prompt": 512, "n_gen": 0, "samples_ns": [5120000000]},
    {"n_prompt": 0, "n_gen": 64, "samples_ns": [1600000000]}]'"#;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    options: Options,
}

/// A script that has a llama-bench's help, and logs its other calls.
fn script(folder: &Path, name: &str, body: &str) -> String {
    let (path, log) = (folder.join(name), folder.join("log"));
    let help = r#"[ "$1" = --help ] && echo --n-gen && exit"#;
    let text = format!("#!/bin/sh\n{help}\necho {name} \"$@\" >> '{}'\n{body}\n", log.display());
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_string_lossy().into_owned()
}

/// One test, since a script cannot be started while another thread's child holds it open.
#[test]
fn programs_take_turns_and_a_failure_names_its_cause_and_loses_nothing() {
    let folder = TempDir::new().unwrap();
    let [lodger, peer, failing] = [
        ("lodger", LODGER),
        ("peer", PEER),
        ("failing", "echo 'unknown architecture' >&2; exit 3"),
    ]
    .map(|(name, body)| script(folder.path(), name, body));
    let model = workspace::root().join("tests/fixtures/clover-tiny/model.gguf");
    let against = |peer: &str| {
        let fixed = "compare --runs 2 --threads 3 --measures decode,prefill,deep-decode".split(' ');
        let named = ["--lodger", &lodger, "--peer", peer, model.to_str().unwrap()];
        compare(&Line::parse_from(fixed.chain(named)).options)
    };

    let (tables, outcome) = against(&format!("{peer} -rtr 1")).unwrap();
    outcome.unwrap();
    for row in [
        "| model | 60.0 (60.0-60.0) | 40.0 (40.0-40.0) | 1.50 | 75% of 20.0 GB/s |",
        "| model | 300 (300-300) | 100 (100-100) | 3.00 |",
        "| model | 60.0 | - | - | 75% of 20.0 GB/s |",
    ] {
        assert!(tables.contains(row), "{tables}");
    }
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    let calls: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
    let order: Vec<_> = calls.iter().map(|call| call.0).collect();
    assert_eq!(order, ["lodger", "peer", "lodger", "peer", "lodger"]);
    assert!(calls[0].1.contains("--kv f16 --threads 3 -p 512 -n 64 -d 0"), "{log}");
    assert!(calls[1].1.contains("-t 3 -p 512 -n 64 -ctk f16 -ctv f16"), "{log}");
    assert!(calls[1].1.contains("-rtr 1") && calls[4].1.contains("-p 0 -n 64 -d 8192"), "{log}");

    let (tables, outcome) = against(&failing).unwrap();
    let error = outcome.unwrap_err().to_string();
    assert!(error.ends_with("ended with exit status: 3\n  unknown architecture"), "{error}");
    assert!(tables.contains("| model | 300 | - | - |"), "{tables}");

    let error = format!("{:#}", against("absent/llama-bench").err().unwrap());
    let expected = "--peer takes the path of a llama-bench: cannot start absent/llama-bench";
    assert!(error.starts_with(expected), "{error}");
}
