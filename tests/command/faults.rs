//! A GPU that lets the plan down ends in the CPU's tokens or in a clear error, in any stream order.

use lodger_gguf::GgmlType::Q8_0;
use serde_json::Value;

use crate::support::{Answer, Lodger, ModelFile, Recipe, listed, read_json, schedules, tokens};

const GPU_MIB: u64 = 256;

/// Quantised, so that it needs dp4a and tensor cores, with the tiny Clover's tokenizer.
fn model(attention: [usize; 4]) -> ModelFile {
    ModelFile::speaking(Recipe {
        width: 64,
        recurrent: &[true, false],
        attention,
        delta_net: [1, 2, 32, 4],
        experts: [64, 2, 128, 32],
        types: &[Q8_0],
        ..Recipe::QUANTISED
    })
}

struct Trial {
    lodger: Lodger,
    /// The CPU's reply.
    expected: Value,
}

/// Runs `test` under each schedule.
fn trials(test: impl Fn(&mut Trial)) {
    let small = model([2, 1, 64, 32]);
    for &schedule in schedules() {
        let mut lodger = Lodger::with_gpu(GPU_MIB);
        lodger.environment.push(("CUDA_SIM_SCHEDULE", schedule.into()));
        small.write(lodger.path("small.gguf"));
        let mut trial = Trial { lodger, expected: Value::Null };
        trial.expected = trial.ask("", "--gpu none").json();
        test(&mut trial);
    }
}

impl Trial {
    fn ask(&mut self, fault: &str, options: &str) -> Answer {
        self.ask_of(fault, &format!("small.gguf --ctx 64 --kv f16 {options}"))
    }

    fn ask_of(&mut self, fault: &str, model: &str) -> Answer {
        self.lodger.environment.push(("CUDA_SIM_FAULT", fault.into()));
        let prompt = listed(&tokens(12));
        self.lodger
            .run(&format!("run {model} --ram 8 --tokens {prompt} -n 6 --decode causal --json"))
    }

    fn check_first(&mut self) {
        self.lodger.environment.push(("LODGER_SELF_CHECK", "on".into()));
    }

    fn count(&self, field: &str) -> u64 {
        read_json(self.lodger.path("report.json"))[field].as_u64().unwrap()
    }

    /// Holds `answer` to the CPU's tokens and to one warning, and gives its hit rate.
    #[track_caller]
    fn assert_recovered(&self, answer: &Answer, words: &[&str]) -> f64 {
        answer.succeeds();
        assert_eq!(answer.json()["tokens"], self.expected["tokens"], "{answer:?}");
        let is_meant =
            |line: &str| line.starts_with("warning: ") && words.iter().all(|w| line.contains(w));
        assert!(matches!(said(answer)[..], [line] if is_meant(line)), "{words:?} in {answer:?}");
        answer.json()["cache_hit_rate"].as_f64().unwrap()
    }
}

/// What lodger wrote to stderr.
fn said(answer: &Answer) -> Vec<&str> {
    answer.stderr.lines().filter(|line| !line.starts_with("cuda-sim:")).collect()
}

#[test]
fn a_failed_allocation_leads_to_a_smaller_plan() {
    trials(|trial| {
        trial.ask("", "").succeeds();
        let (last, peak) = (trial.count("allocations"), trial.count("peak_bytes"));
        for failing in [1, last / 2 + 1, last] {
            let answer = trial.ask(&format!("alloc:{failing}"), "");
            assert!(trial.assert_recovered(&answer, &["ran out", "planned again"]) > 0.0);
            assert!(trial.count("peak_bytes") < peak);
        }
    });
}

#[test]
fn allocations_that_keep_failing_end_on_the_cpu() {
    trials(|trial| {
        let answer =
            trial.ask(&Vec::from_iter((1..=9).map(|n| format!("alloc:{n}"))).join(","), "");
        assert_eq!(answer.json()["tokens"], trial.expected["tokens"]);
        let lines = said(&answer);
        assert!(lines.len() == 4 && lines[3].ends_with("running on the CPU"), "{answer:?}");
    });
}

#[test]
fn a_failed_allocation_in_the_self_check_condemns_no_kernel() {
    trials(|trial| {
        trial.check_first();
        let answer = trial.ask("alloc:2", "");
        assert!(trial.assert_recovered(&answer, &["ran out", "planned again"]) > 0.0);
    });
}

#[test]
fn memory_that_another_program_took_is_planned_around() {
    trials(|trial| {
        let answer = trial.ask(&format!("taken:{}", GPU_MIB - 2), "--reserve 64KiB");
        assert!(trial.assert_recovered(&answer, &["has 2.0 MiB free", "planned again"]) > 0.0);
        let answer = trial.ask(&format!("taken:{GPU_MIB}"), "");
        assert_eq!(trial.assert_recovered(&answer, &["free", "running on the CPU"]), 0.0);
    });
}

#[test]
fn a_plan_that_windows_would_spill_to_ram_gives_way_to_one_that_is_really_in_vram() {
    let lodger = Lodger::with_gpu(GPU_MIB);
    let mut model = model([2, 2, 64, 32]);
    model.metadata.insert("clover_moe.context_length", 1_u32 << 17);
    model.write(lodger.path("long.gguf"));
    let mut trial = Trial { lodger, expected: Value::Null };
    // The context takes 64 MiB, or 34 with a coarser cache.
    let question = "long.gguf --ctx 128k --batch 8 --reserve 0";
    trial.expected = trial.ask_of("", &format!("{question} --gpu none --kv q8_0")).json();
    let fits = trial.ask_of(&format!("spill:{GPU_MIB}"), question);
    assert!(
        fits.code == 0 && fits.stderr.is_empty() && trial.count("peak_bytes") > 64 << 20,
        "{fits:?}"
    );

    let spills = trial.ask_of("spill:60", question);
    assert_eq!(spills.json()["tokens"], trial.expected["tokens"]);
    assert_eq!(spills.json()["cache_hit_rate"], 1.0);
    assert!(
        said(&spills).last().unwrap().contains("planned again, with 128 experts on the GPU (q8_0")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_toolkits_stub_does_not_hide_the_driver() {
    trials(|trial| {
        // It is the first folder on the path, and its library has none of the driver's functions.
        let stubs = trial.lodger.path("stubs");
        std::fs::create_dir(&stubs).unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let other = maps.split_whitespace().find(|path| path.contains("/libgcc_s")).unwrap();
        std::os::unix::fs::symlink(other, stubs.join("libcuda.so")).unwrap();
        let path = std::env::join_paths([stubs, cuda_sim::testing::library_dir()]).unwrap();
        trial.lodger.environment.push(("LD_LIBRARY_PATH", path.into_string().unwrap()));
        assert_eq!(trial.ask("", "").json()["cache_hit_rate"], 1.0);
    });
}

#[test]
fn experts_that_cannot_be_pinned_go_through_the_ring() {
    trials(|trial| {
        let answer = trial.ask("register", "--cached-experts 64");
        assert!(trial.assert_recovered(&answer, &["refused to pin the model's experts"]) > 0.0);
        trial
            .lodger
            .environment
            .push(("LODGER_CUDA_DISABLE", "pinned-experts,mapped-memory".into()));
        let answer = trial.ask("register", "--cached-experts 64");
        assert_eq!((said(&answer), &answer.json()["tokens"]), (vec![], &trial.expected["tokens"]));
    });
}

#[test]
fn a_saved_plan_is_refused_and_never_altered() {
    trials(|trial| {
        trial.lodger.run("plan small.gguf --ram 8 --ctx 64 -o plan.yaml").succeeds();
        assert_eq!(trial.ask_of("", "--plan plan.yaml").json()["tokens"], trial.expected["tokens"]);
        for fault in [format!("taken:{}", GPU_MIB - 2), "alloc:1".into()] {
            let answer = trial.ask_of(&fault, "--plan plan.yaml");
            answer.refuses(1, &["plan.yaml does not fit", "leave out --plan"]);
        }
        trial.check_first();
        let answer = trial.ask_of("wrong:dp4a", "--plan plan.yaml");
        answer.refuses(1, &["failed its self-check", "Leave out --plan"]);
    });
}

#[test]
fn a_model_that_needs_the_gpu_is_a_clear_error_without_it() {
    let mut lodger = Lodger::with_gpu(4096);
    // A cache of 1 GiB, which only the GPU has room for.
    let mut model = model([8, 8, 256, 32]);
    model.metadata.insert("clover_moe.context_length", 1_u32 << 17);
    model.write(lodger.path("long.gguf"));
    lodger.environment.push(("CUDA_SIM_FAULT", "taken:4096".into()));
    let answer = lodger.run("run long.gguf --ram 1 --ctx 128k --kv f16 --batch 8 --tokens 1 -n 1");
    answer.refuses(2, &["free", "without it RAM is short", "lodger doctor"]);
}

#[test]
fn a_kernel_that_fails_in_mid_answer_is_a_clear_error() {
    trials(|trial| {
        for options in ["", "--cached-experts 20"] {
            trial.ask("", options).succeeds();
            let last = trial.count("kernels");
            for failing in [1, last / 2, last] {
                let answer = trial.ask(&format!("kernel:{failing}"), options);
                answer.refuses(2, &["error: CUDA failed", "lodger doctor", "--gpu none"]);
                assert_eq!(said(&answer).len(), 1, "{answer:?}");
            }
        }
    });
}

#[test]
fn a_kernel_that_fails_in_the_self_check_leaves_a_gpu_that_can_be_tried_again() {
    trials(|trial| {
        trial.check_first();
        let answer = trial.ask("kernel:5", "");
        assert_eq!(trial.assert_recovered(&answer, &["self-check", "CUDA failed"]), 1.0);
    });
}

#[test]
fn a_gpu_that_computes_wrongly_gives_way_to_the_cpu_every_time() {
    trials(|trial| {
        assert_ne!(trial.ask("wrong:dp4a", "").json()["tokens"], trial.expected["tokens"]);
        trial.check_first();
        for _ in 0..2 {
            let answer = trial.ask("wrong:dp4a", "");
            assert_eq!(trial.assert_recovered(&answer, &["self-check", "running on the CPU"]), 0.0);
        }
    });
}

#[test]
fn wrong_tensor_cores_give_way_to_dp4a_every_time() {
    trials(|trial| {
        assert_ne!(trial.ask("wrong:mma", "").json()["tokens"], trial.expected["tokens"]);
        trial.check_first();
        for fault in ["wrong:mma", "wrong:mma", "wrong:ldmatrix"] {
            let answer = trial.ask(fault, "");
            let words = ["self-check", "without tensor cores"];
            assert_eq!(trial.assert_recovered(&answer, &words), 1.0);
        }
    });
}

#[test]
fn a_refused_pin_gives_way_to_pageable_copies() {
    trials(|trial| {
        for fault in ["pin", "pin:2"] {
            let answer = trial.ask(fault, "--cached-experts 64");
            assert!(trial.assert_recovered(&answer, &["pin"]) > 0.0);
        }
        trial.check_first();
        let answer = trial.ask("pin", "");
        assert_eq!(trial.assert_recovered(&answer, &["pin"]), 1.0);
    });
}

#[test]
fn a_refused_graph_gives_way_to_plain_launches_and_is_not_remembered_as_checked() {
    trials(|trial| {
        trial.check_first();
        let answer = trial.ask("graph", "--cached-experts 64");
        assert!(trial.assert_recovered(&answer, &["graph"]) > 0.0);
        assert_eq!(trial.count("kernels"), trial.count("launch_calls"));
        assert!(!trial.lodger.path("home/self-check.json").exists());
    });
}

#[test]
fn features_that_are_turned_off_are_not_used() {
    trials(|trial| {
        trial.lodger.environment.push(("LODGER_CUDA_DISABLE", "graphs, tensor-cores".into()));
        let answer = trial.ask("graph,wrong:mma", "");
        assert_eq!(answer.json()["tokens"], trial.expected["tokens"]);
        assert_eq!((said(&answer), answer.json()["cache_hit_rate"].as_f64()), (vec![], Some(1.0)));
    });
}
