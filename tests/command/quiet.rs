//! Measurements that other programs disturb. These tests make the machine busy themselves.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, hint, thread};

use serde_json::json;

use crate::bench::SAVED;
use crate::support::{Answer, Lodger};

/// Runs the command beside four busy threads for each core.
fn crowded(lodger: &Lodger, arguments: &str) -> Answer {
    let (mut command, is_done) = (lodger.command(arguments), AtomicBool::new(false));
    let output = thread::scope(|scope| {
        for _ in 0..4 * thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    hint::spin_loop()
                }
            });
        }
        let output = command.output();
        is_done.store(true, Relaxed);
        output
    });
    output.unwrap().into()
}

#[test]
fn a_first_plan_on_a_busy_machine_keeps_no_ram_speed_and_claims_none() {
    let lodger = Lodger::new();
    fs::remove_dir_all(lodger.path("home")).unwrap();
    let assumed = crowded(&lodger, "plan model.gguf --json").json()["assumptions"].to_string();
    assert!(assumed.contains("busy") && assumed.contains("not measured"), "{assumed}");
    assert!(!lodger.path("home/ram-rate.txt").exists());

    lodger.write("home/ram-rate.txt", "6 GB/s");
    assert!(crowded(&lodger, "plan model.gguf --json").stdout.contains("this machine reads 6"));
    assert!(!lodger.path("home/ram-rate.checked").exists());
}

#[test]
fn a_bench_on_a_busy_machine_is_not_saved() {
    let lodger = Lodger::new();
    let answer = crowded(&lodger, &format!("{SAVED} --json"));
    assert_eq!(answer.json()["saved"], json!({ "prefill": false, "decode": false }));
    assert!(answer.stderr.contains("close other programs"), "{answer:?}");
    assert!(!lodger.path("home/calibration.json").exists());
}
