//! Saving a plan, editing it, and loading a model under it.

use std::fs;

use crate::support::{Answer, Lodger, MIB, bytes};

impl Lodger {
    fn eval(&self, arguments: &str) -> Answer {
        self.run(&format!("eval {arguments} --tokens 1,2,3 --ram 8"))
    }

    fn edit_plan(&self, change: impl Fn(String) -> String) {
        let text = fs::read_to_string(self.path("plan.yaml")).unwrap();
        fs::write(self.path("edited.yaml"), change(text)).unwrap();
    }
}

#[test]
fn a_saved_plan_runs_its_own_file_and_no_other() {
    let lodger = Lodger::new();
    lodger.run("plan model.gguf --ram 8 --ctx 64 -o plan.yaml").succeeds();
    lodger.eval("--plan plan.yaml").succeeds();
    lodger.eval("--plan plan.yaml --ctx 32").refuses(2, &["--ctx"]);

    let mut bytes = fs::read(lodger.path("model.gguf")).unwrap();
    fs::write(lodger.path("copy.gguf"), &bytes).unwrap();
    lodger.eval("copy.gguf --plan plan.yaml").succeeds();
    bytes.extend([0; 32]);
    fs::write(lodger.path("longer.gguf"), &bytes).unwrap();
    lodger.eval("longer.gguf --plan plan.yaml").refuses(2, &["another file"]);

    lodger.run("plan clover:q4_0 --ram 64 -o plan.yaml").succeeds();
    lodger.eval("model.gguf --plan plan.yaml").refuses(2, &["another file", "clover:q4_0"]);
    for (preset, ram) in [("--plan plan.yaml", "--ram 64GiB"), ("clover", "--ram 32GiB")] {
        let answer = lodger.run(&format!("eval {preset} {ram} --tokens 1,2,3"));
        answer.refuses(2, &[&format!("`lodger pull clover:q4_0 {ram}`")]);
    }
}

#[test]
fn a_saved_plan_survives_an_editor_but_not_a_mistake() {
    let lodger = Lodger::new();
    lodger.run("plan model.gguf --ram 8 --ctx 64 -o plan.yaml").succeeds();
    lodger.edit_plan(|text| {
        format!("\u{feff}{}", text.replace("context: 64", "context: 1k").replace('\n', "\r\n"))
    });
    lodger.eval("--plan edited.yaml").succeeds();

    for (from, to, words) in [
        ("batch:", "bacth:", &["bacth", "line 11"][..]),
        ("kv: f16", "kv: f17", &["f17", "line 10"]),
        ("version: 1", "version: 2\nmore: 1", &["version 2", "upgrade"]),
        ("\ncard: null", "", &["card"]),
        ("context: 64", "context: 1024k", &["beyond"]),
    ] {
        lodger.edit_plan(|text| text.replace(from, to));
        lodger.eval("--plan edited.yaml").refuses(2, words);
    }
    lodger.eval("--plan model.gguf").refuses(2, &["it is a model"]);
}

#[test]
fn a_saved_plan_keeps_its_own_slots_and_the_limit_on_lent_ones() {
    let lodger = Lodger::new();
    let line = "plan clover:q4_0 --gpu 5070ti --ram 32 --cached-experts 7500 -o plan.yaml";
    let own = bytes(&lodger.json(line)["own_slots"]);
    let saved = fs::read_to_string(lodger.path("plan.yaml")).unwrap();
    assert!(own < 7500, "{own}");
    assert!(saved.contains(&format!("cached_experts: {own}\n  most_experts: 7500\n")), "{saved}");

    lodger.edit_plan(|text| text.replace("most_experts: 7500", "most_experts: 75"));
    lodger.eval("--plan edited.yaml").refuses(2, &["`cached_experts` is more than", "raise"]);
}

#[test]
fn with_no_gpu_a_model_runs_on_the_cpu_but_a_plan_for_a_gpu_is_refused() {
    let lodger = Lodger::new();
    for (options, notes) in [("", 1), ("--gpu 4090", 1), ("--vram 16", 1), ("--gpu none", 0)] {
        let answer = lodger.eval(&format!("model.gguf {options}"));
        answer.succeeds();
        assert_eq!(answer.stderr.matches("running on the CPU").count(), notes, "{answer:?}");
    }
    lodger.run("plan model.gguf --gpu 4090 --ram 8 -o plan.yaml").succeeds();
    lodger.eval("--plan plan.yaml").refuses(1, &["needs a GPU (RTX 4090)"]);
    lodger.run("eval model.gguf --tokens 1,2 --ram 16MiB").refuses(1, &["RAM is short by"]);
}

#[cfg(not(target_os = "macos"))]
mod on_an_emulated_gpu {
    use super::*;
    use crate::support::fixture;

    #[test]
    fn the_gpu_is_probed_unless_it_is_hidden() {
        let mut lodger = Lodger::with_gpu(8192);
        assert_eq!(bytes(&lodger.json("gpus")["present"][0]["capacity"]), 8192 * MIB);
        for (cap, mib) in [("", 8192), ("--vram 6", 6144), ("--vram 24", 8192)] {
            let plan = lodger.json(&format!("plan --ram 32 {cap}"));
            assert_eq!(bytes(&plan["gpus"][0]["capacity"]), mib * MIB);
        }
        lodger.environment.push(("CUDA_VISIBLE_DEVICES", "1".to_owned()));
        assert_eq!(lodger.json("plan --ram 32")["verdict"], "cpu");
    }

    #[test]
    fn a_version_1_plan_still_runs() {
        let lodger = Lodger::with_gpu(64);
        fs::create_dir_all(lodger.path("plans/clover-tiny")).unwrap();
        fs::rename(lodger.path("model.gguf"), lodger.path("plans/clover-tiny/model.gguf")).unwrap();
        fs::copy(fixture("plan-v1.yaml"), lodger.path("plans/old.yaml")).unwrap();
        lodger.eval("--plan plans/old.yaml").succeeds();
    }

    #[test]
    fn a_plan_that_fills_the_gpu_runs_there_and_on_no_smaller_one() {
        let (lodger, smaller) = (Lodger::with_gpu(5), Lodger::with_gpu(4));
        let line = "plan model.gguf --ram 8 --ctx 64 --batch 4 --reserve 0 -o plan.yaml";
        assert_eq!(lodger.json(line)["verdict"], "offload");
        lodger.eval("--plan plan.yaml").succeeds();
        fs::copy(lodger.path("plan.yaml"), smaller.path("plan.yaml")).unwrap();
        smaller.eval("--plan plan.yaml").refuses(1, &["is short by", "Plan again"]);
    }

    #[test]
    fn a_saved_plan_lets_other_programs_take_half_of_its_headroom() {
        let lodger = Lodger::with_gpu(21);
        let line = "plan model.gguf --ram 8 --ctx 64 --batch 4 --reserve 16MiB -o plan.yaml";
        assert_eq!(lodger.json(line)["verdict"], "offload");
        for (mib, code) in [(14, 0), (12, 1)] {
            let fuller = Lodger::with_gpu(mib);
            fs::copy(lodger.path("plan.yaml"), fuller.path("plan.yaml")).unwrap();
            assert_eq!(fuller.eval("--plan plan.yaml").code, code);
        }
    }

    #[test]
    fn a_plan_counts_on_no_more_gpu_than_run_would_get() {
        let mut lodger = Lodger::with_gpu(8100);
        assert!(lodger.run("plan --ram 32 --vram 24").stderr.contains("can only cap"));
        assert_eq!(lodger.run("plan --ram 32 --vram 8").stderr, "");
        assert_eq!(
            lodger.json("plan --ram 32 --vram 8")["gpus"],
            lodger.json("plan --ram 32")["gpus"]
        );
        lodger.environment.push(("CUDA_SIM_COMPUTE_CAPABILITY", "6.1".to_owned()));
        assert_eq!(lodger.json("plan --ram 32")["engine"], "llama.cpp");
        assert_eq!(lodger.json("plan --ram 32 --engine lodger")["verdict"], "cpu");
    }

    #[test]
    fn a_gpu_too_small_for_the_dense_weights_gets_advice() {
        Lodger::with_gpu(1).eval("model.gguf").refuses(1, &["is short by", "--gpu none"]);
    }
}

#[test]
fn a_damaged_plan_is_run_or_refused_in_printable_words() {
    let lodger = Lodger::new();
    lodger
        .run("plan model.gguf --ram 8 --ctx 64 --decode lookup --block 4 -o plan.yaml")
        .succeeds();
    let text = fs::read_to_string(lodger.path("plan.yaml")).unwrap();
    let codes = (0..120).map(|seed| {
        lodger.write(
            "damaged.yaml",
            fuzz::mutated(text.as_bytes(), &mut fastrand::Rng::with_seed(seed)),
        );
        let answer = lodger.eval("--plan damaged.yaml");
        assert!(answer.code <= 2 && !answer.stderr.contains('\x1b'), "seed {seed}: {answer:?}");
        answer.code
    });
    let codes = Vec::from_iter(codes);
    assert!(codes.contains(&0) && codes.contains(&2));
}
