//! Plans against what people have logged on real GPUs.

use serde_json::Value;

use crate::support::{Lodger, bytes, mib};

fn on_gpu(question: &str) -> (Value, Value) {
    let plan = Lodger::new().json(&format!("plan {question} --ram 64 --engine llama.cpp"));
    (plan["gpus"][0].clone(), plan["host"].clone())
}

#[track_caller]
fn assert_mib(found: &Value, logged: f64) {
    assert!((mib(found) - logged).abs() < 1.0, "{} MiB, not {logged}", mib(found));
}

/// From the history of llama_server.log in <https://github.com/ghghang2/v1.6>.
#[test]
fn gpt_oss_on_a_t4() {
    for (context, batch, kv) in [("64k", 512, 1554.0), ("16k", 1024, 414.0), ("32k", 2048, 822.0)] {
        let workload = format!("--ctx {context} --batch {batch} --reserve 0");
        let (gpu, host) = on_gpu(&format!("gpt-oss-20b:f16 --gpu T4 {workload}"));
        assert_mib(&gpu["weights"], 12036.68);
        assert_mib(&host["weights"], 1104.61);
        assert_mib(&gpu["kv"], kv);
    }
}

/// From <https://github.com/thc1006/qwen3.6-speculative-decoding-rtx3090>.
#[test]
fn qwen_on_a_3090() {
    let (gpu, host) = on_gpu("qwen3.6-35b-a3b:ud-q4_k_xl --gpu 3090 --ctx 8k --batch 512");
    assert_mib(&gpu["weights"], 20798.5);
    assert_mib(&host["weights"], 515.5);
    // All that the GPU held beyond llama.cpp's own buffers.
    assert!(mib(&gpu["driver"]) + mib(&gpu["extras"]["card_only"]) >= 451.0);
}

/// From <https://github.com/ggml-org/llama.cpp/issues/25721>, where the GPU's buffer also held an
/// f16 copy of a layer's KV and the experts that a prompt uploads.
#[test]
fn what_only_a_real_gpu_adds_covers_a_logged_buffer() {
    let workload = "--ctx 256k --batch 1024 --kv q4_0 --n-cpu-moe 26";
    let (gpu, _) = on_gpu(&format!("qwen3.6-35b-a3b:ud-q4_k_m --gpu 5070ti {workload}"));
    // Later builds keep 2.7 MiB of rotations beside a quantised cache.
    assert_mib(&gpu["kv"], 1440.0 + 2.7);
    assert_mib(&gpu["recurrent"], 62.81);
    let (common, whole) =
        (mib(&gpu["compute"]), mib(&gpu["compute"]) + mib(&gpu["extras"]["card_only"]));
    // The line includes 200 MiB for a pool that the log does not show.
    assert!(common < 1250.0 && (1250.0..1250.0 * 1.15).contains(&(whole - 200.0)), "{gpu}");
}

/// From <https://github.com/kr4ckhe4d/local-llm-benchmarks>,
/// <https://github.com/sinfee/PolyStrata-Fork> and <https://github.com/castlen3/rtx3060-qwen3.6-35b-guide>.
#[test]
fn splits_that_ran_fit_and_those_that_failed_do_not() {
    let radeon = "ud-q4_k_m --gpu 9070xt --os linux --batch 1024";
    let laptop = "ud-q3_k_m --gpu 4070-laptop --os windows --batch 512";
    let desktop = "q4_k_m --gpu 3060 --os windows --batch 512";
    for (setup, context, layers, ran, most_used) in [
        (radeon, 32768, 16, true, Some(14932.0)),
        (radeon, 131_072, 20, true, Some(14090.0)),
        (radeon, 262_144, 24, true, Some(14471.0)),
        (radeon, 1024, 12, false, None),
        (laptop, 36864, 30, true, Some(6956.0)),
        (desktop, 32768, 16, false, None),
        (desktop, 32768, 8, false, None),
        (desktop, 32768, 0, false, None),
    ] {
        let split = format!("--ctx {context} --n-cpu-moe {layers} --kv q8_0 --reserve 0");
        let plan = Lodger::new().json(&format!("plan qwen3.6-35b-a3b:{setup} {split} --ram 64"));
        assert_eq!(plan["verdict"] == "offload", ran, "{setup} {split}");
        let warns = plan["warnings"].to_string().contains("would still load");
        assert_eq!(warns, !ran && setup.contains("windows"));
        if let Some(logged) = most_used {
            let used: f64 =
                ["total", "driver", "in_use"].map(|it| mib(&plan["gpus"][0][it])).iter().sum();
            assert!((used / logged - 1.0).abs() < 0.1, "{setup} {split}: {used} MiB");
        }
    }
}

/// From <https://github.com/ollama/ollama/issues/434>.
#[test]
fn a_mac_is_held_to_its_gpus_limit_and_told_how_to_raise_it() {
    let (lodger, line) = (Lodger::new(), "plan qwen3-30b-a3b:q6_k --gpu m2-max --ram 32 --ctx 4k");
    let plan = lodger.json(line);
    assert_eq!(
        (&plan["verdict"], bytes(&plan["gpus"][0]["capacity"]) >> 20),
        (&"too-big".into(), 21845)
    );
    let warnings = plan["warnings"].to_string();
    let (_, advice) = warnings.split_once("sysctl iogpu.wired_limit_mb=").unwrap();
    let (limit, _) = advice.split_once('`').unwrap();
    assert_eq!(lodger.json(&format!("{line} --vram {limit}MiB"))["verdict"], "resident");
}
