//! Whole comparisons, of scripts that stand in for the programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use clap::Parser;
use tempfile::TempDir;

use super::{Options, compare};
use crate::workspace;

const LODGER: &str = r#"echo '{"prefill_samples": [300], "decode_samples": [60], "prefill_stages": [],
    "prompt_tokens": 512, "token_bytes": 250000000, "memory_gbs": 20, "model": {"path": "MODEL"}}'"#;
const PEER: &str = r#"for word; do [ "$last" = -m ] && echo '
    {"model_filename": "'"$word"'", "n_prompt": 512, "n_gen": 0, "samples_ns": [5120000000]},
    {"model_filename": "'"$word"'", "n_prompt": 0, "n_gen": 64, "samples_ns": [1600000000]},'
    last=$word; done"#;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    options: Options,
}

/// A script that has a llama-bench's help, and logs its other calls.
fn script(folder: &Path, name: &str, body: &str) -> String {
    let (path, log) = (folder.join(name), folder.join("log"));
    let help = r#"[ "$1" = --help ] && echo --n-gen --n-depth && exit"#;
    let text = format!("#!/bin/sh\n{help}\necho {name} \"$@\" >> '{}'\n{body}\n", log.display());
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_string_lossy().into_owned()
}

/// One test, since a script cannot be started while another thread's child holds it open.
#[test]
fn programs_take_turns_and_a_failure_names_its_cause_and_loses_nothing() {
    let folder = TempDir::new().unwrap();
    let model = workspace::root().join("tests/fixtures/clover-tiny/model.gguf");
    let model = model.to_str().unwrap();
    let [lodger, older, peer, failing] = [
        ("lodger", LODGER),
        ("older", &LODGER.replace("[60]", "[50]")),
        ("peer", PEER),
        ("failing", "echo 'unknown architecture' >&2; exit 3"),
    ]
    .map(|(name, body)| script(folder.path(), name, &body.replace("MODEL", model)));
    let against = |peer: &str| {
        let fixed =
            "compare --runs 1 --threads 3 --measures decode,prefill,deep-decode,deep-prefill"
                .split(' ');
        let named = ["--lodger", &lodger, "--peer", peer, model, model];
        compare(&Line::parse_from(fixed.chain(named)).options)
    };

    let (tables, outcome) = against(&format!("{peer} -rtr 1")).unwrap();
    outcome.unwrap();
    for row in ["| 60.0 | 40.0 | 1.50 | 75% of 20.0 GB/s |\n", "| 300 | 100 | 3.00 |\n"] {
        assert_eq!(tables.matches(row).count(), 4, "{tables}");
    }
    let log = fs::read_to_string(folder.path().join("log")).unwrap().replace(model, "M");
    let ours = "lodger bench M --json --gpu none --kv f16 --threads 3 -p 512 -n 64";
    let common = "-ctk f16 -ctv f16 -ngl 0 -o json";
    let shallow = format!(
        "{ours} -d 0 --no-save -r 1\npeer -m M -p 512 -n 64 -t 3 -r 1 {common} -fa 1 -rtr 1\n"
    );
    let deep = [
        format!("peer -m M -m M -p 512 -n 0 -d 8192 -t 3 -r 3 {common} -fa 1 -rtr 1\n"),
        format!("{ours} -d 8192 --no-save -r 3\n").repeat(2),
        format!("peer -m M -m M -p 0 -n 64 -d 8192 -t 3 -r 3 {common} -fa 0 -rtr 1\n"),
    ];
    assert_eq!(log, shallow.repeat(2) + &deep.concat());

    fs::remove_file(folder.path().join("log")).unwrap();
    let fixed =
        "compare --runs 2 --threads 3 --measures decode,prefill twin8:clover:q4_0".split(' ');
    let line = Line::parse_from(fixed.chain(["--lodger", &lodger, "--baseline", &older]));
    let (tables, outcome) = compare(&line.options).unwrap();
    outcome.unwrap();
    let row = "| twin8:clover:q4_0 | 60.0 (60.0-60.0) | 50.0 (50.0-50.0) | 1.20 |";
    assert!(tables.contains(row), "{tables}");
    let log = fs::read_to_string(folder.path().join("log")).unwrap().replace(model, "M");
    let (writing, turns) = log.split_once('\n').unwrap();
    assert!(writing.contains("bench clover:q4_0") && writing.contains("--twin-layers 8"), "{log}");
    let turn = format!("{ours} -d 0 --no-save -r 1\n");
    assert_eq!(turns, (turn.clone() + &turn.replace("lodger", "older")).repeat(2));

    let (tables, outcome) = against(&failing).unwrap();
    let error = outcome.unwrap_err().to_string();
    assert!(error.ends_with("ended with exit status: 3\n  unknown architecture"), "{error}");
    assert!(tables.contains("| model | 300 | - | - |"), "{tables}");

    let error = format!("{:#}", against("absent/llama-bench").err().unwrap());
    let expected = "--peer takes the path of a llama-bench: cannot start absent/llama-bench";
    assert!(error.starts_with(expected), "{error}");
}
