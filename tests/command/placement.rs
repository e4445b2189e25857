//! Placement never changes the answer, and the plan is what the GPU is asked for.

use lodger::Switches;
use lodger_runtime::Isa;
use serde_json::Value;

use crate::support::{
    Lodger, ModelFile, Place, Recipe, api, assert_close, assert_same_bits, bytes, listed,
    read_json, schedules, tokens,
};

const RECIPE: Recipe = Recipe::QUANTISED;

fn with_model(place: Place) -> (Lodger, String) {
    let (lodger, options) = Lodger::at(place);
    RECIPE.build().write(lodger.path("quantised.gguf"));
    (lodger, format!("quantised.gguf {options}"))
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// Runs `text` in every place, under each schedule, with each batch and the features that it lacks.
/// An uncached expert is computed by the CPU, promoted meanwhile, or streamed, as the batch has it.
fn assert_same_bits_everywhere(text: &[u32], batches: &[(usize, &str)], reference: &[f32]) {
    for place in Place::all(RECIPE.total_experts()) {
        let (mut lodger, arguments) = with_model(place);
        let schedules = if place == Place::Cpu { &schedules()[..1] } else { schedules() };
        for (schedule, (batch, disabled)) in
            schedules.iter().flat_map(|schedule| batches.iter().map(move |batch| (schedule, batch)))
        {
            lodger.environment.push(("CUDA_SIM_SCHEDULE", schedule.to_string()));
            lodger.environment.push((Switches::disable(api()), disabled.to_string()));
            let arguments = format!("{arguments} --batch {batch} --threads 3");
            let (logits, printed) = lodger.logits(&arguments, text);
            assert_same_bits(
                &logits,
                reference,
                &format!("{arguments}, {schedule}, without {disabled:?}"),
            );
            lodger.assert_used(place, &printed, RECIPE.total_experts());
        }
    }
}

fn on_one_thread(text: &[u32]) -> Vec<f32> {
    let (cpu, arguments) = with_model(Place::Cpu);
    cpu.logits(&format!("{arguments} --batch 1 --threads 1"), text).0
}

#[test]
fn every_instruction_set_gives_the_same_logits() {
    let (text, (mut lodger, arguments)) = (tokens(35), with_model(Place::Cpu));
    let reference = on_one_thread(&text);
    for name in Isa::available().iter().map(Isa::to_string) {
        lodger.environment.push(("LODGER_CPU", name.to_lowercase()));
        assert_eq!(lodger.run("doctor --json").json()["instruction_set"], name);
        assert_same_bits(
            &lodger.logits(&format!("{arguments} --batch 17"), &text).0,
            &reference,
            &name,
        );
    }
}

#[test]
fn single_tokens_have_the_same_bits_in_every_place_and_schedule_with_and_without_graphs() {
    let text = tokens(16);
    assert_same_bits_everywhere(&text, &[(1, ""), (1, "graphs")], &on_one_thread(&text));
}

#[test]
fn batches_have_the_same_bits_in_every_place_and_schedule_with_and_without_tensor_cores() {
    let text = tokens(35);
    let batches = [(5, ""), (32, ""), (35, "tensor-cores")];
    assert_same_bits_everywhere(&text, &batches, &on_one_thread(&text));
}

#[test]
fn every_kv_type_has_the_same_bits_on_both_devices_and_is_close_to_f32() {
    let ((lodger, gpu), text) = (Lodger::at(Place::Gpu(usize::MAX)), tokens(20));
    Recipe::WIDE_QWEN.build().write(lodger.path("qwen.gguf"));
    let (exact, _) = lodger.logits("qwen.gguf --gpu none --kv f32", &text);
    for (kv, tolerance) in [("f16", 0.01), ("bf16", 0.05), ("q8_0", 0.1)] {
        let (on_cpu, _) = lodger.logits(&format!("qwen.gguf --gpu none --kv {kv}"), &text);
        let (on_gpu, printed) =
            lodger.logits(&format!("qwen.gguf {gpu} --kv {kv} --batch 7"), &text);
        assert_eq!(printed["cache_hit_rate"], 1.0);
        assert_same_bits(&on_gpu, &on_cpu, kv);
        assert_close(&on_cpu, &exact, tolerance, kv);
        assert_ne!(on_cpu, exact, "{kv} rounds nothing");
    }
}

#[test]
fn the_gpu_is_asked_for_exactly_what_was_planned() {
    for place in &Place::all(RECIPE.total_experts())[1..] {
        let (lodger, arguments) = with_model(*place);
        let plan = lodger.json(&format!("plan {arguments} --ram 8 --ctx 2k -o plan.yaml"));
        lodger.logits("--plan plan.yaml", &tokens(3));
        let report = read_json(lodger.path("report.json"));
        let pinned = plan["buffers"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|buffer| buffer["memory"] == "pinned");
        assert_eq!(report["peak_bytes"], plan["gpus"][0]["total"]);
        assert_eq!(
            count(&report["pinned_bytes"]) - count(&plan["host"]["pinned_experts"]),
            pinned.map(|buffer| count(&buffer["bytes"])).sum::<u64>()
        );
    }
}

#[test]
fn a_token_keeps_to_its_budget_of_kernels_launches_and_waits() {
    let layers = RECIPE.recurrent.len() as u64;
    // The pick is one more wait, and the only one if the model is resident.
    for (cached, waits) in [(9, layers + 1), (RECIPE.total_experts(), 1)] {
        let (mut lodger, arguments) = with_model(Place::Gpu(cached));
        ModelFile::speaking(RECIPE).write(lodger.path("quantised.gguf"));
        for &schedule in schedules() {
            lodger.environment.push(("CUDA_SIM_SCHEDULE", schedule.into()));
            let [short, long] = [2, 6].map(|limit| {
                let said = lodger.json(&format!(
                    "run {arguments} --ram 8 --tokens 5,6,7 -n {limit} --decode causal"
                ));
                assert_eq!(said["finish"], "limit");
                read_json(lodger.path("report.json"))
            });
            let each = |field| (count(&long[field]) - count(&short[field])).div_ceil(4);
            assert!(each("kernels") <= 12 * layers + 6, "{long}");
            assert!(each("launch_calls") <= if waits == 1 { layers } else { 4 * layers }, "{long}");
            assert_eq!([each("host_waits"), each("allocations"), each("graphs")], [waits, 0, 0]);
        }
    }
}

#[test]
fn a_driver_or_gpu_that_cannot_be_used_costs_one_line_and_the_cpu_answers() {
    let troubles = [
        ("CUDA_SIM_INIT_ERROR", "no-device", "sees no GPU"),
        ("CUDA_SIM_INIT_ERROR", "stub-library", "a stub"),
        ("CUDA_SIM_INIT_ERROR", "driver-mismatch", "failed to start"),
        ("CUDA_SIM_COMPUTE_CAPABILITY", "6.1", "older than"),
    ];
    for (variable, value, words) in troubles {
        let mut lodger = Lodger::with_gpu(4096);
        lodger.environment.push((variable, value.into()));
        let answer = lodger.run("eval model.gguf --ram 8 --tokens 1,2,3 --json");
        assert_eq!(answer.json()["cache_hit_rate"], 0.0);
        let lines: Vec<_> =
            answer.stderr.lines().filter(|line| !line.starts_with("cuda-sim:")).collect();
        assert!(
            matches!(lines[..], [line] if line.contains(words) && line.ends_with("on the CPU")),
            "{answer:?}"
        );
        assert!(value != "6.1" || answer.stderr.contains("lodger flags"), "{answer:?}");
    }
}

#[test]
fn a_turing_gpu_reads_a_prompt_with_its_own_kernels_and_the_same_bits() {
    let text = tokens(70);
    let logits = |place, capability: &str| {
        let (mut lodger, arguments) = with_model(place);
        lodger.environment.push(("CUDA_SIM_COMPUTE_CAPABILITY", capability.into()));
        let (logits, _) = lodger.logits(&format!("{arguments} --kv f32 --batch 70"), &text);
        (logits, std::fs::read_to_string(lodger.path("report.json")).unwrap_or_default())
    };
    let (expected, _) = logits(Place::Cpu, "7.5");
    for (capability, own, other) in
        [("7.5", "tiles_sm75", "tiles_sm80"), ("8.0", "tiles_sm80", "tiles_sm75")]
    {
        let (found, report) = logits(Place::Gpu(9), capability);
        assert_same_bits(&found, &expected, capability);
        assert!(report.contains(own) && !report.contains(other), "{report}");
    }
}

#[test]
fn the_next_start_is_warm_and_a_corrupt_profile_is_rebuilt() {
    let (lodger, place) = Lodger::at(Place::Gpu(40));
    let run = || {
        let prompt = listed(&[306, 274, 198]);
        let said = lodger.json(&format!("run model.gguf --ram 8 {place} --tokens {prompt} -n 4"));
        (said["cache_hit_rate"].as_f64().unwrap(), said["tokens"].clone())
    };
    let (cold, warm) = (run(), run());
    assert!(warm.0 > cold.0 + 0.2 && warm.1 == cold.1, "{cold:?}, then {warm:?}");
    let profile =
        std::fs::read_dir(lodger.path("home/profiles")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(&profile, "{").unwrap();
    assert!(run().0 < cold.0 + 0.1);
    assert_eq!(bytes(&read_json(profile)["version"]), 1);
}
