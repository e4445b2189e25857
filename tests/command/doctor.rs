//! `lodger doctor`, and the memory of self-checks that passed.

use std::collections::BTreeSet;

use lodger_model::RUNNABLE_TYPES;
use serde_json::Value;

use crate::support::{Lodger, MIB, read_json};

const QUESTION: &str = "eval model.gguf --ram 8 --tokens 1,2";
const RECORD: &str = "home/self-check.json";

fn checking() -> Lodger {
    let mut lodger = Lodger::with_gpu(4096);
    lodger.environment.push(("LODGER_SELF_CHECK", "on".into()));
    lodger
}

/// Those that a GPU with tensor cores needs.
const MODULES: u64 = 11;
/// For Qwen4 and draft layers.
const FURTHER_MODULES: u64 = 2;

/// What the GPU counted of `field` while the question was answered.
fn count(lodger: &Lodger, options: &str, field: &str) -> u64 {
    lodger.run(&format!("{QUESTION} {options}")).succeeds();
    read_json(lodger.path("report.json"))[field].as_u64().unwrap()
}

fn checks(report: &Value) -> &[Value] {
    report["cards"][0]["checks"].as_array().unwrap()
}

#[test]
fn with_no_gpu_it_describes_the_machine_and_gives_nothing_away() {
    let mut lodger = Lodger::new();
    lodger.environment.push(("HF_TOKEN", "hf_secret".into()));
    lodger.environment.push(("CUDA_CACHE_PATH", "/home/somebody/cache".into()));
    lodger.environment.push(("LODGER_CUDA_DISABLE", "graphs".into()));
    let (text, json) = (lodger.run("doctor"), lodger.run("doctor --json"));
    for answer in [&text, &json] {
        answer.succeeds();
        let home = lodger.path("").display().to_string();
        for secret in ["hf_secret", "somebody", home.trim_end_matches('/')] {
            assert!(!answer.stdout.contains(secret), "{answer:?}");
        }
    }
    for words in [env!("CARGO_PKG_VERSION"), "LODGER_CUDA_DISABLE=graphs", "run on the CPU"] {
        assert!(text.stdout.contains(words), "{words} in {text:?}");
    }
    let report = json.json();
    assert!(report["no_card"].is_string() && report["cards"] == Value::Array(Vec::new()));
    assert!(report["ram"].as_u64() > Some(0) && report["variables"]["CUDA_CACHE_PATH"] == "(set)");
}

#[test]
fn a_sound_gpu_passes_on_every_type_and_kv_type() {
    let mut lodger = Lodger::with_gpu(4096);
    lodger.environment.push(("CUDA_SIM_FAULT", "taken:1024".into()));
    let answer = lodger.run("doctor --json");
    answer.succeeds();
    let report = answer.json();
    let named = |field| BTreeSet::from_iter(checks(&report).iter().flat_map(|c| c[field].as_str()));
    assert_eq!(named("weights"), RUNNABLE_TYPES.map(|ty| ty.name()).into());
    assert_eq!(named("kv"), ["f32", "f16", "bf16", "q8_0"].into());
    assert!(checks(&report).iter().all(|check| check["passed"] == true), "{report}");
    let gpu = &report["cards"][0];
    assert!(gpu["free"] == 3072 * MIB && gpu["pinning_refused"].is_null(), "{gpu}");
    assert!(!answer.stdout.contains("GPU-"), "{answer:?}");
    assert_eq!(read_json(lodger.path("report.json"))["modules"], MODULES + FURTHER_MODULES);
}

#[test]
fn a_faulty_gpu_fails_and_loses_the_passes_that_it_had() {
    let mut lodger = checking();
    lodger.run(QUESTION).succeeds();
    assert_eq!(read_json(lodger.path(RECORD))["passed"].as_array().unwrap().len(), 1);
    lodger.environment.push(("CUDA_SIM_FAULT", "wrong:dp4a,wrong:mma,pin".into()));
    let answer = lodger.run("doctor");
    assert!(answer.code == 2 && answer.stderr.contains("of 21 checks failed"), "{answer:?}");
    let has_line = |words: [&str; 2]| {
        answer.stdout.lines().any(|line| words.iter().all(|word| line.contains(word)))
    };
    assert!(has_line(["Q4_K", "FAILED: a 1-token pass"]), "{answer:?}");
    assert!(has_line(["F16", "FAILED: a 259-token pass"]), "{answer:?}");
    assert!(has_line(["Pinning", "refused"]), "{answer:?}");
    assert_eq!(read_json(lodger.path(RECORD))["passed"], Value::Array(Vec::new()));
}

#[test]
fn a_driver_that_does_not_start_is_a_failure_but_an_absent_gpu_is_not() {
    for (trouble, code) in [("driver-mismatch", 2), ("no-device", 0)] {
        let mut lodger = Lodger::with_gpu(4096);
        lodger.environment.push(("CUDA_SIM_INIT_ERROR", trouble.into()));
        let answer = lodger.run("doctor --json");
        assert!(answer.code == code && answer.json()["no_card"].is_string(), "{answer:?}");
    }
}

#[test]
fn a_pass_is_remembered_until_something_that_it_depends_on_changes() {
    let (lodger, unchecked) = (checking(), count(&Lodger::with_gpu(4096), "", "kernels"));
    let is_checked = |options| count(&lodger, options, "kernels") > unchecked;
    assert!(is_checked("") && !is_checked("") && !is_checked("--ctx 64"));

    let record = read_json(lodger.path(RECORD));
    let with = |pointer: &str, value: Value| {
        let mut changed = record.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        changed.to_string()
    };
    let other = |field| with(&format!("/passed/0/{field}"), "another".into());
    let records = ["card", "driver", "build"].map(other).into_iter();
    for stale in records.chain([with("/version", 99.into()), "{\"version\": 1, \"pas".into()]) {
        lodger.write(RECORD, &stale);
        assert!(is_checked("") && !is_checked(""), "{stale}");
    }
    assert!(is_checked("--kv f32") && !is_checked(""));
}

#[test]
fn the_self_check_takes_no_more_memory_than_the_plan_and_compiles_nothing_again() {
    assert_eq!(count(&checking(), "", "modules"), MODULES);
    for field in ["peak_bytes", "pinned_bytes"] {
        assert_eq!(count(&checking(), "", field), count(&Lodger::with_gpu(4096), "", field));
    }
}

#[test]
fn a_slip_in_a_variable_is_refused() {
    let slips = [
        ("LODGER_CUDA_DISABLE", "graphs,tensorcores", "tensor-cores"),
        ("LODGER_VULKAN_DISABLE", "matrices", "tensor-cores"),
        ("LODGER_SELF_CHECK", "no", "on or off"),
        ("LODGER_CPU", "avx3", "it takes plain"),
    ];
    for (name, value, words) in slips {
        let mut lodger = Lodger::new();
        lodger.environment.push((name, value.into()));
        for command in ["doctor", QUESTION] {
            lodger.run(command).refuses(2, &[name, words]);
        }
    }
}

#[test]
fn a_full_gpu_is_not_called_faulty() {
    let answer = Lodger::with_gpu(1).run("doctor");
    assert_eq!(answer.code, 2);
    assert!(
        answer.stderr.contains("close programs") && !answer.stderr.contains("bug"),
        "{answer:?}"
    );
    assert!(answer.stdout.contains("not run") && !answer.stdout.contains("FAILED"), "{answer:?}");
}
