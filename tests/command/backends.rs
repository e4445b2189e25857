//! Which back end a GPU gets. vulkan-sim only lists GPUs, so every load on one ends in a fallback.

use std::fs;

use serde_json::{Value, json};

use crate::engines::stand_in;
use crate::support::{Lodger, MIB, fixture, read_json};

const PLAN: &str = "plan clover:q4_0 --ram 64 --ram-speed 90";
/// Without `--cached-experts`, the CPU would be taken for being faster on so small a model.
const EVAL: &str = "eval model.gguf --ram 8 --tokens 1,2 --cached-experts 99";
const RADEON: &str = "AMD Radeon Graphics (RADV NAVI31)|discrete|1002:744c|3:0|24560|24000|32000";
const GEFORCE: &str = "NVIDIA GeForce RTX 4060|discrete|10de:2882|1:0|8188|8000|0";
const UHD: &str = "Intel(R) Graphics (RPL-S)|integrated|8086:a780|0:2|4096|4000|0";
const LAVAPIPE: &str = "llvmpipe|cpu|10005:0|-|64000|40000|0";

fn with_radeon(lodger: Lodger) -> Lodger {
    lodger.with_radeon("03:00", "1002:744c:c8", [24_560, 0, 31_000])
}

fn with_uhd(lodger: Lodger) -> Lodger {
    lodger.with_card("00:02", "8086:a780:04")
}

/// The engine, the back end and the GPU of a plan.
#[track_caller]
fn choice(lodger: &Lodger, options: &str) -> String {
    let plan = lodger.json(&format!("{PLAN} {options}"));
    let words = [&plan["engine"], &plan["backend"], &plan["gpus"][0]["name"]];
    Vec::from_iter(words.into_iter().filter_map(Value::as_str)).join(", ")
}

#[track_caller]
fn tries_vulkan(lodger: &Lodger, options: &str) -> bool {
    lodger.run(&format!("{EVAL} {options}")).stderr.contains("Vulkan failed while")
}

#[test]
fn a_described_gpu_gets_cuda_or_else_vulkan_and_a_mac_only_if_asked() {
    let lodger = Lodger::new();
    for (options, expected) in [
        ("--gpu 5070ti", "lodger, cuda, RTX 5070 Ti"),
        ("--gpu 5070ti --backend vulkan", "lodger, vulkan, RTX 5070 Ti"),
        ("--gpu 7800xt", "lodger, vulkan, RX 7800 XT"),
        ("--gpu 1080ti --backend auto", "lodger, vulkan, GTX 1080 Ti"),
        ("--gpu 7900xtx+4060 --engine lodger", "lodger, cuda, RTX 4060"),
        ("--gpu 780m+7600 --engine lodger", "lodger, vulkan, RX 7600"),
        ("--gpu mi300x", "llama.cpp, Instinct MI300X"),
        ("--gpu m3-max", "llama.cpp, Apple M3 Max"),
        ("--gpu m3-max --backend vulkan", "lodger, vulkan, Apple M3 Max"),
        ("--gpu none --backend vulkan", "lodger"),
    ] {
        assert_eq!(choice(&lodger, options), expected, "{options}");
    }
    let screen = lodger.run(&format!("{PLAN} --gpu 4060 --backend vulkan")).stdout;
    assert!(screen.contains("lodger (Vulkan): 32k") && screen.contains("--backend vulkan"));
    let rows = lodger.json("fit clover:q4_0 --cards all --ram 32 --backend cuda")["rows"].clone();
    let backends = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| &row["backend"]));
    assert!(backends.len() > 50 && backends.iter().all(|&it| it == "cuda"), "{backends:?}");
}

#[test]
fn a_named_back_end_that_cannot_be_had_is_an_error() {
    let lodger = Lodger::new().with_vulkan(&[]);
    for (line, words) in [
        ("plan --gpu 7800xt --backend cuda", "cannot use the RX 7800 XT through CUDA"),
        ("plan --gpu mi300x --backend vulkan", "through Vulkan"),
        ("plan --backend metal", "auto, cuda or vulkan"),
        ("flags --gpu 4060 --backend vulkan", "--backend applies only to lodger's engine"),
        ("run model.gguf --backend vulkan --engine llama.cpp", "no --backend"),
        ("plan --backend vulkan", "no Vulkan driver was found"),
        ("fit --backend vulkan", "no Vulkan driver was found"),
        ("run model.gguf -p Hi --backend vulkan", "no Vulkan driver was found"),
        ("bench model.gguf --backend cuda", "--backend cuda has no GPU"),
    ] {
        lodger.run(&format!("{line} --ram 8")).refuses(2, &[words]);
    }
    let answer = lodger.run("doctor --backend vulkan");
    assert!(answer.code == 2 && answer.stderr.contains("no Vulkan driver"), "{answer:?}");
}

#[test]
fn a_radeon_that_lacks_a_feature_or_cannot_be_opened_falls_back_unless_vulkan_was_named() {
    let old =
        with_radeon(Lodger::new()).with_vulkan(&[LAVAPIPE, &RADEON.replace("RADV NAVI31", "old")]);
    assert_eq!(choice(&old, ""), "llama.cpp, AMD Radeon RX 7900 XTX");
    let sound = with_radeon(Lodger::new()).with_vulkan(&[RADEON]);
    assert_eq!(choice(&sound, ""), "lodger, vulkan, AMD Radeon RX 7900 XTX");
    for (lodger, cause) in [(old, "lacks Vulkan 1.3"), (sound, "Vulkan failed while")] {
        let answer = lodger.run(EVAL);
        let has = |words| answer.stderr.contains(words);
        assert!(answer.code == 0 && has(cause) && has("running on the CPU"), "{answer:?}");
        lodger.run(&format!("{EVAL} --backend vulkan")).refuses(2, &[cause, "--backend"]);
    }
}

#[test]
fn a_gpu_that_the_cpu_beats_is_left_out_unless_vulkan_is_named() {
    let lodger = with_radeon(Lodger::new()).with_vulkan(&[RADEON]);
    for (options, is_used) in [("", false), ("--backend vulkan", true)] {
        let plan = lodger.json(&format!("plan model.gguf --ram 8 --threads 16 {options}"));
        let ran =
            lodger.run(&format!("eval model.gguf --ram 8 --threads 16 --tokens 1,2 {options}"));
        assert_eq!(
            [plan["backend"] == "vulkan", ran.stderr.contains("Vulkan failed")],
            [is_used; 2]
        );
        assert_eq!(ran.stderr.contains("forecast to beat the GPU"), !is_used, "{ran:?}");
    }
}

#[test]
fn the_drivers_budget_is_heeded_before_a_load() {
    let lodger = with_radeon(Lodger::new()).with_vulkan(&[&RADEON.replace("24000", "200")]);
    let answer = lodger.run(&format!("{EVAL} --reserve 1"));
    assert!(answer.code == 0 && answer.stderr.contains("has 200.0 MiB free"), "{answer:?}");
}

#[test]
fn cuda_comes_first_and_a_geforce_that_it_refuses_goes_through_vulkan() {
    let lodger = with_radeon(Lodger::with_gpu(8192)).with_vulkan(&[GEFORCE, RADEON]);
    assert!(choice(&lodger, "").starts_with("lodger, cuda") && !tries_vulkan(&lodger, ""));
    for options in ["--backend vulkan", "--gpu 7900xtx"] {
        assert_eq!(choice(&lodger, options), "lodger, vulkan, AMD Radeon RX 7900 XTX");
        assert!(tries_vulkan(&lodger, options), "{options}");
    }
    let geforce = || Lodger::with_gpu(8192).with_vulkan(&[GEFORCE]);
    let pascal = geforce().with("CUDA_SIM_COMPUTE_CAPABILITY", "6.1");
    assert!(choice(&pascal, "").starts_with("lodger, vulkan") && tries_vulkan(&pascal, ""));
    let hidden = geforce().with("CUDA_VISIBLE_DEVICES", "");
    assert!(choice(&hidden, "") == "lodger" && !tries_vulkan(&hidden, ""));
}

#[test]
fn a_card_comes_before_an_integrated_gpu_and_a_software_driver_only_by_name() {
    let all = with_radeon(with_uhd(Lodger::new())).with_vulkan(&[LAVAPIPE, UHD, RADEON]);
    let weak = with_uhd(Lodger::new()).with_vulkan(&[LAVAPIPE, UHD]);
    let software = Lodger::new().with_vulkan(&[LAVAPIPE]);
    for (lodger, name, is_unasked) in [
        (all, "AMD Radeon RX 7900 XTX", true),
        (weak, "Intel(R) Graphics", false),
        (software, "llvmpipe", false),
    ] {
        let expected = format!("lodger, vulkan, {name}");
        assert_eq!(choice(&lodger, "--backend vulkan"), expected);
        assert!(tries_vulkan(&lodger, "--backend vulkan"), "{name}");
        assert_eq!([choice(&lodger, "") == expected, tries_vulkan(&lodger, "")], [is_unasked; 2]);
    }
}

#[test]
fn unified_memory_counts_weights_once_and_offloads_only_under_a_limit() {
    let lodger = Lodger::new().with_vulkan(&[LAVAPIPE]);
    for (limit, verdict) in [("", "resident"), ("--vram 8", "offload")] {
        let plan = lodger.json(&format!("{PLAN} --backend vulkan {limit}"));
        let size = |pointer| plan.pointer(pointer).unwrap().as_u64().unwrap();
        assert_eq!(plan["verdict"], verdict);
        assert_eq!(size("/host/extras/shared"), size("/gpus/0/total"));
        let weights = size("/host/weights") + size("/gpus/0/weights");
        assert!(weights.abs_diff(size("/model/bytes")) < 64 * MIB, "{weights}");
        assert_eq!(size("/host/pinned_experts"), 0);
    }
}

#[test]
fn vulkan_is_forecast_slower_than_cuda_and_pins_nothing() {
    let [cuda, vulkan] = ["cuda", "vulkan"]
        .map(|backend| Lodger::new().json(&format!("{PLAN} --gpu 5070ti --backend {backend}")));
    for speed in ["decode_tps", "prefill_tps"] {
        assert!(vulkan["forecast"][speed].as_f64() < cuda["forecast"][speed].as_f64(), "{speed}");
    }
    assert!(cuda["host"]["pinned_experts"] != 0 && vulkan["host"]["pinned_experts"] == 0);
}

#[test]
fn a_saved_plan_keeps_its_back_end_and_one_that_names_none_means_cuda() {
    let lodger = Lodger::with_gpu(8192).with_vulkan(&[GEFORCE]);
    let follow = |lodger: &Lodger, options: &str| {
        lodger.run(&format!("eval --plan plan.yaml --ram 8 --tokens 1,2 {options}"))
    };
    lodger.run("plan model.gguf --ram 8 --backend vulkan -o plan.yaml").succeeds();
    follow(&lodger, "").refuses(1, &["Vulkan failed while"]);
    follow(&lodger, "--backend cuda").succeeds();

    let saved = fs::read_to_string(lodger.path("plan.yaml")).unwrap();
    let software = Lodger::new().with_vulkan(&[LAVAPIPE]);
    software.write("plan.yaml", saved.replace(&*lodger.path("").to_string_lossy(), ""));
    follow(&software, "").refuses(1, &["only the llvmpipe"]);
    follow(&software, "--backend vulkan").refuses(1, &["Vulkan failed while"]);

    let radeon = with_radeon(Lodger::new()).with_vulkan(&[RADEON]);
    fs::copy(fixture("plan-v1.yaml"), radeon.path("plan.yaml")).unwrap();
    follow(&radeon, "model.gguf").refuses(1, &["through CUDA", "no NVIDIA driver"]);
}

#[test]
fn a_calibration_and_a_passed_check_hold_for_their_own_back_end_alone() {
    let lodger = Lodger::with_gpu(8192).with_vulkan(&[GEFORCE]).with("LODGER_SELF_CHECK", "on");
    lodger.run(EVAL).succeeds();
    assert_eq!(lodger.run("doctor --backend vulkan").code, 2);
    assert_eq!(
        read_json(lodger.path("home/self-check.json"))["passed"].as_array().unwrap().len(),
        1
    );

    let (report, mut record) = (lodger.json("gpus"), read_json(fixture("calibration-v1.json")));
    let entry = &mut record["measurements"][0];
    entry["card"] = report["present"][0]["uuid"].clone();
    entry["lodger"] = env!("CARGO_PKG_VERSION").into();
    entry["processor"] = lodger_hardware_db::about::processor().into();
    let calibrated = |record: &Value| {
        lodger.write("home/calibration.json", record.to_string());
        ["cuda", "vulkan"].map(|backend| {
            let line = format!("plan clover:q4_0 --ram 64 --threads 2 --backend {backend}");
            lodger.json(&line)["forecast"]["measured"] == true
        })
    };
    assert_eq!(calibrated(&record), [true, false]);
    record["measurements"][0]["backend"] = "vulkan".into();
    assert_eq!(calibrated(&record), [false, true]);
}

#[test]
fn doctor_and_gpus_have_a_gpu_under_two_drivers_once() {
    let other = RADEON.replace("Graphics (RADV NAVI31)", "RX 7900 XTX");
    let lodger = with_radeon(Lodger::new()).with_vulkan(&[LAVAPIPE, RADEON, &other]);
    let answer = lodger.run("doctor --json");
    let all = |list: &Value, field: &str| {
        Value::from_iter(list.as_array().unwrap().iter().map(|gpu| gpu[field].clone()))
    };
    assert_eq!(all(&answer.json()["cards"], "backend"), json!(["vulkan"]));
    assert_eq!(all(&lodger.json("gpus")["present"], "lodger_backend"), json!(["vulkan"]));
    assert!(answer.code == 2 && !answer.stdout.contains("GPU-"), "{answer:?}");
}

#[test]
fn doctor_checks_an_integrated_gpu_beside_a_card_only_if_vulkan_is_named() {
    let lodger = with_radeon(with_uhd(Lodger::new())).with_vulkan(&[UHD, RADEON]);
    for (options, count) in [("", 1), ("--backend vulkan", 2)] {
        let report = lodger.run(&format!("doctor --json {options}")).json();
        assert_eq!(report["cards"].as_array().unwrap().len(), count, "{report}");
    }
}

#[test]
fn doctor_leaves_out_a_radeon_beside_a_cuda_gpu_as_a_run_does() {
    // With too little VRAM for a check, the report comes at once.
    let lodger = with_radeon(Lodger::with_gpu(1)).with_vulkan(&[RADEON]);
    let report = lodger.run("doctor --json").json();
    assert!(report["cards"][0]["backend"] == "cuda" && report["cards"][1].is_null(), "{report}");
}

#[test]
fn a_gpu_that_fails_through_vulkan_goes_to_llama_server_before_the_cpu() {
    let lodger =
        with_radeon(stand_in::lodger()).with_vulkan(&[RADEON]).with("LODGER_SELF_CHECK", "on");
    let ask =
        |options| lodger.run(&format!("run model.gguf --ram 8 --ram-speed 1 -n 2 -p Hi {options}"));
    let answer = ask("");
    assert!(
        answer.stdout == "You said Hi\n" && answer.stderr.contains("Vulkan failed"),
        "{answer:?}"
    );
    for options in ["--engine lodger", "--decode lookup"] {
        let answer = ask(options);
        assert!(answer.code == 0 && answer.stderr.contains("running on the CPU"), "{answer:?}");
    }
}
