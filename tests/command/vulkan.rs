//! lodger on a real Vulkan driver, which vulkan-spy counts and disturbs. `.ci/vulkan` provides one.

use lodger_gguf::GgmlType::{Q4_0, Q6_K};
use serde_json::Value;

use crate::support::{
    Lodger, MIB, ModelFile, Recipe, assert_same_bits, bytes, listed, read_json, skip, tokens,
};

/// Clover's heads, and the types of its 4-bit file.
const RECIPE: Recipe = Recipe { types: &[Q4_0, Q6_K, Q4_0], ..Recipe::QUANTISED };
const ON_GPU: &str = "4-bit.gguf --backend vulkan --ctx 256";

/// Under a spy that is told these `words`.
fn spied(words: &str) -> Option<Lodger> {
    let lodger = Lodger::with_spy(words);
    match &lodger {
        Some(lodger) => ModelFile::speaking(RECIPE).write(lodger.path("4-bit.gguf")),
        None => skip("LODGER_TEST_VULKAN does not name a Vulkan loader"),
    }
    lodger
}

fn counts(lodger: &Lodger) -> Value {
    read_json(lodger.path("report.json"))
}

/// The counts of a run of `eval`, which has given the CPU's bits.
#[track_caller]
fn evaluated(lodger: &Lodger, options: &str) -> Value {
    let (expected, _) = lodger.logits("4-bit.gguf --gpu none", &tokens(45));
    let (found, _) = lodger.logits(&format!("{ON_GPU} {options}"), &tokens(45));
    assert_same_bits(&found, &expected, options);
    counts(lodger)
}

/// How much each count grows with a decoded token.
fn for_a_token(lodger: &Lodger, options: &str) -> impl Fn(&str) -> u64 + use<> {
    let [short, long] = [6, 10].map(|limit| {
        let ask = format!("--ram 8 --tokens 5,6,7 -n {limit} --decode causal");
        assert_eq!(lodger.json(&format!("run {ON_GPU} {options} {ask}"))["finish"], "limit");
        counts(lodger)
    });
    move |field| bytes(&long[field]).saturating_sub(bytes(&short[field])).div_ceil(4)
}

#[test]
fn a_layer_of_a_token_takes_ten_dispatches_and_two_submissions_and_allocates_nothing() {
    let Some(lodger) = spied("card") else { return };
    let each = |recipe: Recipe, cached: usize| {
        ModelFile::speaking(recipe).write(lodger.path("4-bit.gguf"));
        let each = for_a_token(&lodger, &format!("--cached-experts {cached}"));
        assert_eq!(each("allocations"), 0);
        assert!(each("submissions") <= 2 * recipe.recurrent.len() as u64);
        each("kernels")
    };
    let layers: [&[bool]; 3] = [&[true, false], &[true, false, true], &[true, false, false]];
    let dense = Recipe { architecture: "qwen35", experts: [0, 0, 256, 0], ..RECIPE };
    for (recipe, cached) in [(RECIPE, 5), (dense, 0)] {
        let [two, delta_net, attention] =
            layers.map(|recurrent| each(Recipe { recurrent, ..recipe }, cached));
        println!("{two}, {delta_net} and {attention} dispatches");
        assert!([delta_net, attention].iter().all(|three| (1..=10).contains(&(three - two))));
        // The first layer's norm counts with the head and the pick.
        assert!(two <= 2 * 10 + 4, "{two}");
    }
}

#[test]
fn a_tokens_command_buffers_are_recorded_once() {
    let Some(lodger) = spied("card") else { return };
    assert_eq!(for_a_token(&lodger, "--cached-experts 0")("recordings"), 0);
    let lodger = lodger.with("LODGER_VULKAN_DISABLE", "graphs");
    assert!(for_a_token(&lodger, "--cached-experts 0")("recordings") > 0);
}

#[test]
fn a_card_is_asked_for_exactly_what_was_planned() {
    let Some(lodger) = spied("card") else { return };
    for cached in [0, 9, RECIPE.total_experts()] {
        let options = format!("--cached-experts {cached} --ram 8 -o plan.yaml");
        let plan = lodger.json(&format!("plan {ON_GPU} {options}"));
        lodger.logits("--plan plan.yaml", &tokens(3));
        let buffers = plan["buffers"].as_array().unwrap().iter();
        let pinned = buffers.filter(|it| it["memory"] == "pinned").map(|it| bytes(&it["bytes"]));
        let counts = counts(&lodger);
        assert_eq!(counts["peak_bytes"], plan["gpus"][0]["total"]);
        assert_eq!(counts["pinned_bytes"], pinned.sum::<u64>() + 4 * MIB);
    }
}

#[test]
fn unified_memory_copies_no_weights() {
    let Some(lodger) = spied("") else { return };
    let plan = lodger.json(&format!("plan {ON_GPU} --ram 8 --batch 32"));
    let (counts, gpu) = (evaluated(&lodger, "--batch 32"), &plan["gpus"][0]);
    assert!(bytes(&counts["imported_bytes"]) > bytes(&gpu["weights"]) * 9 / 10, "{counts} {gpu}");
    assert!(bytes(&counts["peak_bytes"]) < bytes(&gpu["total"]) - bytes(&gpu["weights"]) * 9 / 10);
}

#[test]
fn the_bits_stay_whichever_queue_is_late() {
    for late in ["compute", "transfer"] {
        let Some(lodger) = spied(&format!("card,late={late}")) else { return };
        let lodger = lodger.with("LODGER_VULKAN_DISABLE", "tensor-cores");
        for batch in [1, 12, 45] {
            let counts = evaluated(&lodger, &format!("--cached-experts 9 --batch {batch}"));
            assert!(bytes(&counts["transfers"]) > 0, "{counts}");
        }
    }
}

#[test]
fn the_bits_stay_when_weights_and_slots_are_split_under_the_drivers_limit() {
    let Some(whole) = spied("card") else { return };
    let split = spied(&format!("card,limit={}", 4 * MIB)).unwrap();
    let wide = Recipe { experts: [24, 2, 256, 256], ..RECIPE };
    let [whole, split] = [whole, split].map(|lodger| {
        ModelFile::speaking(wide).write(lodger.path("4-bit.gguf"));
        evaluated(&lodger, "--cached-experts 96 --batch 12")
    });
    assert!(bytes(&split["allocations"]) > bytes(&whole["allocations"]), "{split} {whole}");
    assert_eq!(split["peak_bytes"], whole["peak_bytes"]);
}

#[test]
fn the_bits_stay_when_quotients_and_roots_are_off() {
    let Some(lodger) = spied("sloppy") else { return };
    evaluated(&lodger, "--batch 12");
}

#[test]
fn a_driver_that_rounds_an_fma_twice_fails_the_self_check_and_a_sound_one_passes() {
    let line = format!("eval model.gguf --backend vulkan --ram 8 --tokens {}", listed(&[1, 2]));
    let Some(unfused) = spied("unfused") else { return };
    let answer = unfused.with("LODGER_SELF_CHECK", "on").run(&line);
    answer.refuses(2, &["failed its self-check", "depend on which experts are cached"]);
    let answer = spied("").unwrap().with("LODGER_SELF_CHECK", "on").run(&line);
    assert!(answer.code == 0 && !answer.stderr.contains("warning"), "{answer:?}");
}

#[test]
fn a_refused_allocation_is_planned_for_again() {
    let Some(lodger) = spied("card") else { return };
    let most = bytes(&evaluated(&lodger, "--batch 12")["peak_bytes"]) - 1;
    let lodger = spied(&format!("card,vram={most}")).unwrap();
    assert!(bytes(&evaluated(&lodger, "--batch 12")["peak_bytes"]) <= most);
    let line = format!("eval {ON_GPU} --ram 8 --tokens 1,2");
    spied("card,vram=1").unwrap().run(&line).refuses(2, &["--gpu none"]);
}

#[test]
fn a_lost_device_is_an_error_after_a_true_start_of_the_reply() {
    let line = format!("run {ON_GPU} --cached-experts 9 --ram 8 --tokens 5,6,7 -n 12 --temp 0");
    let Some(sound) = spied("card") else { return };
    let whole = sound.run(&line).stdout;
    let all = bytes(&counts(&sound)["submissions"]);
    for at in [1, all / 2, all - 4] {
        let answer = spied(&format!("card,lost={at}")).unwrap().run(&line);
        assert!(answer.code == 2 && answer.stderr.contains("reset or removed"), "{answer:?}");
        assert!(whole.starts_with(answer.stdout.trim_end()), "{answer:?}");
    }
}

#[test]
fn bench_times_each_shader_by_the_gpus_clock() {
    let Some(lodger) = spied("card") else { return };
    let found = lodger.json(&format!("bench {ON_GPU} --cached-experts 9 --ram 8 -p 4 -n 2 -r 1"));
    for pass in ["kernels", "prefill_kernels"] {
        let kernels = found[pass].as_array().unwrap();
        let is_whole =
            |it: &Value| it["seconds"].as_f64() > Some(0.0) && it["forecast_seconds"].is_f64();
        assert!(kernels.len() > 5 && kernels.iter().all(is_whole), "{kernels:?}");
    }
    assert!(found["card"]["backend"] == "vulkan" && found["card"]["link_gbs"].is_f64(), "{found}");
}

/// Without this, the other tests would pass just as well if the layer were not loaded.
#[test]
fn the_validation_layer_ends_a_run_that_breaks_its_rules() {
    for (variable, word, complaint) in [
        ("VK_LAYER_VALIDATE_SYNC", "no-barriers", "SYNC-HAZARD"),
        ("VK_LAYER_GPUAV_ENABLE", "short-buffers", "PhysicalStorageBuffer"),
    ] {
        if std::env::var_os(variable).is_some() {
            let Some(lodger) = spied(word) else { return };
            let end = lodger.command(&format!("eval {ON_GPU} --tokens 1,2")).output().unwrap();
            let said = String::from_utf8_lossy(&end.stdout);
            assert!(end.status.code().is_none() && said.contains(complaint), "{end:?}");
        }
    }
}
