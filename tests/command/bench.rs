//! `lodger bench`, and the calibration that it leaves. Nothing here asserts a speed.

use lodger_hardware_db::about;
use serde_json::{Value, json};

use crate::support::{Lodger, Place, Recipe, bytes, fixture, read_json};

const QUICK: &str = "-p 5 -n 3 -r 2 --ram 8";
/// Just large enough to be saved.
pub const SAVED: &str = "bench clover:q4_0 --twin-layers 6 --twin-experts 8 --twin-vocabulary 300 \
                     --threads 1 --ram 8 -r 1 -p 0 -n 16";
const PLAN: &str = "plan clover:q4_0 --ram 64 --threads 1";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn assert_equal(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-9, "{found} is not {expected}");
}

#[test]
fn every_place_gives_speeds_that_agree_with_its_bytes() {
    let experts = Recipe::GRANITE.total_experts();
    for place in Place::all(experts) {
        let (lodger, options) = Lodger::at(place);
        Recipe::GRANITE.build().write(lodger.path("granite.gguf"));
        let found = lodger.json(&format!("bench granite.gguf {QUICK} -d 9 --batch 4 {options}"));
        lodger.assert_used(place, &found, experts);
        for field in ["prefill_tps", "decode_tps", "decode_gbs", "memory_gbs"] {
            assert!(number(&found[field]) > 0.0, "{field} in {found}");
        }
        let gbs = number(&found["decode_gbs"]);
        assert_equal(gbs * 1e9, number(&found["decode_tps"]) * number(&found["token_bytes"]));
        assert_eq!((&found["twin"], &found["depth"]), (&Value::Null, &json!(9)));

        let stages = found["stages"].as_array().unwrap();
        let stage = |name: &str| stages.iter().find(|stage| stage["stage"] == name);
        assert!(number(&stage("projections").unwrap()["gbs"]) > 0.0, "{found}");
        assert_eq!(stage("misses").is_some(), matches!(place, Place::Gpu(held) if held < experts));

        let read = found["prefill_stages"].as_array().unwrap();
        let attends =
            |stage: &Value| stage["stage"] == "attention" && number(&stage["seconds"]) > 0.0;
        assert_eq!(read.iter().any(attends), place == Place::Cpu, "{found}");
        if place == Place::Cpu {
            // The planner and the engine count a token's bytes apart. Only the first counts norms.
            let counted: u64 = stages.iter().map(|stage| bytes(&stage["bytes"])).sum();
            let share = counted as f64 / number(&found["token_bytes"]);
            assert!((0.98..=1.02).contains(&share), "{found}");
        }

        let (gpu, from_ram) = (&found["card"], number(&found["ram"]["decode_gbs"]));
        assert_eq!(gpu.is_null(), place == Place::Cpu);
        assert_eq!(from_ram == 0.0, place == Place::Gpu(experts));
        if place != Place::Cpu {
            assert_equal(number(&gpu["decode_gbs"]) + from_ram, gbs);
            assert_eq!(bytes(&gpu["used_bytes"]), bytes(&gpu["planned_bytes"]));
            assert!(number(&gpu["link_gbs"]) > 0.0);
        }
        let kernels = found["kernels"].as_array().unwrap();
        assert_eq!(kernels.is_empty(), place == Place::Cpu);
        assert_eq!(found["prefill_kernels"][0]["forecast_seconds"].is_null(), place == Place::Cpu);
        for name in ["norm_and_route", "open_experts", "attend_over_all", "combine"]
            .iter()
            .filter(|_| place != Place::Cpu)
        {
            let kernel = kernels.iter().find(|kernel| kernel["kernel"] == *name).unwrap();
            assert!(
                number(&kernel["seconds"]) > 0.0 && number(&kernel["forecast_seconds"]) > 0.0,
                "{kernel}"
            );
        }
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
fn each_repetition_starts_at_the_depth_without_reading_it_again() {
    let lodger = Lodger::with_gpu(4096);
    let kernels = |options: &str| {
        // The context holds one prompt, and the model is recurrent.
        lodger.json(&format!("bench model.gguf --ram 8 --ctx 16 --batch 4 -p 4 -n 0 {options}"));
        bytes(&read_json(lodger.path("report.json"))["kernels"])
    };
    let [once, twice, deep_once, deep_twice] =
        ["-r 1", "-r 2", "-r 1 -d 12", "-r 2 -d 12"].map(kernels);
    assert!(once < twice && once < deep_once);
    assert_eq!(deep_twice - deep_once, twice - once);
}

#[cfg(not(target_os = "macos"))]
#[test]
fn a_gpu_that_cannot_be_measured_is_still_timed() {
    let mut lodger = Lodger::with_gpu(4096);
    lodger.environment.push(("CUDA_SIM_FAULT", "alloc:1".into()));
    let answer = lodger.run(&format!("bench model.gguf {QUICK} --json"));
    assert!(answer.stderr.contains("the GPU's rates are unknown"), "{answer:?}");
    let found = answer.json();
    assert_eq!((&found["memory_gbs"], &found["cache_hit_rate"]), (&Value::Null, &json!(1.0)));
}

#[test]
fn a_test_of_no_tokens_is_left_out_and_the_forecast_is_the_plans() {
    let (lodger, workload) = (Lodger::new(), "model.gguf --ram 8 --batch 4 --depth 6");
    let planned = &lodger.json(&format!("plan {workload}"))["forecast"];
    for (tests, kept, left_out) in
        [("-p 512 -n 0", "prefill_tps", "decode_tps"), ("-p 0 -n 1", "decode_tps", "prefill_tps")]
    {
        let found = lodger.json(&format!("bench {workload} {tests} --no-save"));
        assert_equal(number(&found["forecast"][kept]), number(&planned[kept]));
        assert_eq!((found[kept].is_null(), found[left_out].is_null()), (false, true));
    }
}

#[test]
fn a_measurement_scales_later_plans_of_this_machine_and_does_not_compound() {
    let lodger = Lodger::new();
    // No machine reads faster than this, so `bench` leaves it as it is.
    lodger.write("home/ram-rate.txt", "1700 GB/s");
    lodger.write("home/ram-rate.checked", "1700 GB/s");
    let forecast = |options: &str| lodger.json(&format!("{PLAN} {options}"))["forecast"].clone();
    let other_system = if cfg!(windows) { "--os linux" } else { "--os windows" };
    let others = ["--engine llama.cpp", "--gpu 4060", "--vram 16", "--ram-speed 47", other_system];
    let (plain, others_before) = (forecast(""), others.map(forecast));
    let unsaved = lodger.json(&format!("{SAVED} --no-save"));
    assert_eq!(forecast(""), plain);
    lodger.write("home/calibration.json", "{ corrupt");
    assert_eq!(forecast(""), plain);

    // The first format applies, once it is said to be of this release and machine.
    let mut first = read_json(fixture("calibration-v1.json"));
    let entry = &mut first["measurements"][1];
    (entry["threads"], entry["lodger"]) = (json!(1), json!(env!("CARGO_PKG_VERSION")));
    for (field, here) in [("ram_gbs", json!(2000)), ("processor", json!(about::processor()))] {
        lodger.write("home/calibration.json", first.to_string());
        assert_eq!(forecast(""), plain);
        first["measurements"][1][field] = here;
    }
    lodger.write("home/calibration.json", first.to_string());
    assert_eq!(forecast("")["calibration"], json!({ "decode": 0.5, "prefill": 1.25 }));
    assert!(lodger.run("fit clover --ram 64 --threads 1").stdout.contains("calibrated"));
    assert_eq!(others.map(forecast), others_before);

    // A new measurement replaces that, unless other tests kept the machine busy.
    let answer = lodger.run(&format!("{SAVED} --json"));
    let (found, was_quiet) = (answer.json(), !answer.stderr.contains("a core each"));
    assert_eq!(found["saved"], json!({ "prefill": false, "decode": was_quiet }));
    assert_eq!(found["forecast"], unsaved["forecast"]);
    let factor = number(&found["decode_tps"]) / number(&found["forecast"]["decode_tps"]);
    let (scaled, factor) = (forecast(""), if was_quiet { factor } else { 0.5 });
    assert_equal(number(&scaled["decode_tps"]), factor * number(&plain["decode_tps"]));
    assert_equal(number(&scaled["prefill_tps"]), 1.25 * number(&plain["prefill_tps"]));
    assert_eq!(scaled["measured"], true);

    first["measurements"][1]["prefill"] = Value::Null;
    lodger.write("home/calibration.json", first.to_string());
    assert_eq!(forecast("")["prefill_tps"], plain["prefill_tps"]);
    assert!(lodger.run(PLAN).stdout.contains("prefill not measured"));
}

#[test]
fn a_run_that_says_little_is_not_saved_and_says_why() {
    let lodger = Lodger::new();
    for (arguments, reason) in [
        ("bench model.gguf --ram 8 -p 128 -n 16 -r 1", "says little about a large one"),
        (&format!("{SAVED} --no-warmup"), "no warm-up"),
        (&format!("{SAVED} --ram-speed 200"), "another machine"),
        (&SAVED.replace("-n 16", "-n 2"), "at least 16 tokens"),
    ] {
        let answer = lodger.run(arguments);
        answer.succeeds();
        assert!(
            answer.stderr.contains("not saved") && answer.stderr.contains(reason),
            "{answer:?}"
        );
        assert!(!lodger.path("home/calibration.json").exists());
    }
}
