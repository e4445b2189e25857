//! `lodger plan`, `gpus` and `models`, and loading a model under a saved plan.

use std::fs;

use crate::support::{Answer, Hollow, Lodger, MIB, bytes};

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
fn clover_is_offloaded_on_a_16_gb_card_and_the_plan_adds_up() {
    let plan = Lodger::new().json("plan clover:q4_0 --gpu RTX-5070-Ti --ram 32GiB --ctx 128k");
    assert_eq!(plan["verdict"], "offload");
    let card = &plan["gpus"][0];
    for device in [card, &plan["host"]] {
        let sum = |keys: &[&str]| keys.iter().map(|key| bytes(&device[key])).sum::<u64>();
        assert_eq!(sum(&["weights", "kv", "recurrent", "compute"]), sum(&["total"]));
        assert!(sum(&["total"]) <= sum(&["usable"]));
        assert_eq!(sum(&["usable", "driver", "in_use", "reserve"]), sum(&["capacity"]));
    }
    let buffers = plan["buffers"].as_array().unwrap().iter();
    let on_card = buffers.filter(|buffer| buffer["memory"] == "card").map(|b| bytes(&b["bytes"]));
    assert_eq!(on_card.sum::<u64>(), bytes(&card["total"]));
    assert_eq!((bytes(&card["kv"]), bytes(&card["recurrent"])), (2560 * MIB, 65_863_680));
    assert_eq!(bytes(&card["experts"]), bytes(&plan["own_slots"]) * 1_769_472);
    assert!(plan["forecast"]["decode_tps"].as_f64().unwrap() > 0.0);
    assert_eq!(plan["forecast"]["measured"], false);
}

#[test]
fn the_expert_count_is_that_at_the_depth_and_the_memory_that_of_the_full_context() {
    let (lodger, line) = (Lodger::new(), "plan clover:q4_0 --gpu 5070ti --ram 32");
    let [short, empty, full] = ["--ctx 4k", "--ctx 128k", "--ctx 128k --depth 128k"]
        .map(|options| lodger.json(&format!("{line} {options}")));
    let [first, last, reading] = ["", "_at_full_context", "_while_reading"]
        .map(|when| bytes(&empty[format!("cached_experts{when}")]));
    assert!(first.abs_diff(bytes(&short["cached_experts"])) < first / 500);
    assert_eq!((bytes(&full["cached_experts"]), &full["gpus"]), (last, &empty["gpus"]));
    assert!(last + 1500 < first && (bytes(&empty["own_slots"])..first).contains(&reading));

    let text = lodger.run(&format!("{line} --ctx 128k")).stdout;
    for words in [format!("with {first} of 10240 experts"), format!("the card holds {last}.")] {
        assert!(text.contains(&words), "{words} in {text}");
    }
}

#[test]
fn clover_runs_with_large_batches_on_16_and_16_gb_and_on_8_and_32() {
    for machine in ["--gpu 5070ti --ram 16", "--gpu 4060 --ram 32"] {
        for options in ["--os linux", "--os windows", "--os linux --ctx 128k"] {
            let line = format!("plan clover:q4_0 {machine} {options}");
            let plan = Lodger::new().json(&line);
            assert_eq!(plan["verdict"], "offload", "{line}");
            let workload = &plan["workload"];
            assert_eq!(
                (bytes(&workload["batch"]), &workload["kv"]),
                (4096, &"f16".into()),
                "{line}"
            );
        }
    }
}

#[test]
fn the_published_verdicts_come_out() {
    let lodger = Lodger::new();
    for (vram, quant, context, verdict) in [
        (16, "q4_0", "1k", "offload"),
        (16, "q4_k_m", "1k", "offload"),
        (16, "q8_0", "1k", "offload"),
        (24, "q4_0", "128k", "resident"),
        (24, "q4_k_m", "32k", "resident"),
        (24, "q4_k_m", "128k", "offload"),
        (32, "q4_k_m", "128k", "resident"),
        (32, "q8_0", "1k", "offload"),
        (48, "q8_0", "128k", "resident"),
    ] {
        for os in ["linux", "windows"] {
            let line =
                format!("plan clover:{quant} --vram {vram}GiB --ctx {context} --os {os} --ram 32");
            assert_eq!(lodger.json(&line)["verdict"], verdict, "{line}");
        }
    }
}

#[test]
fn with_no_quant_named_the_best_resident_one_is_taken() {
    let lodger = Lodger::new();
    for (vram, preset) in [(16, "clover:q4_0"), (24, "clover:q4_k_m"), (48, "clover:q8_0")] {
        let plan = lodger.json(&format!("plan --vram {vram} --ram 32"));
        assert_eq!(plan["model"]["source"], preset);
        assert_eq!(plan["assumptions"][0]["value"], preset);
        let warns = plan["warnings"].to_string().contains("estimated");
        assert_eq!(warns, preset == "clover:q4_k_m");
    }
}

#[test]
fn a_smaller_file_is_taken_where_the_recommended_one_does_not_fit() {
    let lodger = Lodger::new();
    let chosen = |ram| {
        let plan = lodger.json(&format!("plan --gpu none --ram {ram}"));
        assert_eq!(plan["engine"], "lodger");
        plan["model"]["source"].as_str().unwrap().to_owned()
    };
    assert_eq!(chosen("22"), "clover:q4_0");
    assert!(chosen("20.5").starts_with("clover:iq4_xs"));
    assert!(chosen("20").starts_with("clover:q3_k"));
}

#[test]
fn the_report_is_plain_text_that_fits_80_columns() {
    let answer = Lodger::new().run("plan clover:q4_0 --gpu 5060ti --ram 32 --ctx 128k");
    answer.succeeds();
    for words in
        ["offload", "2.50 GiB", "62.8 MiB", "██▓▓", "unmeasured forecast", "also sold with 8"]
    {
        assert!(answer.stdout.contains(words), "{words} in {}", answer.stdout);
    }
    assert!(answer.stdout.lines().all(|line| line.chars().count() <= 80 && !line.contains('\x1b')));
}

#[test]
fn a_misfit_exits_1_saves_nothing_and_its_advice_works() {
    let lodger = Lodger::new();
    let line = "plan clover:q4_k_m --vram 4 --ram 32 --kv f16 --ctx 128k";
    let answer = lodger.run(&format!("{line} -o plan.yaml"));
    assert_eq!(answer.code, 1);
    assert!(answer.stdout.contains("NVIDIA card is short by") && answer.stdout.contains('×'));
    assert!(answer.stderr.contains("not written") && !lodger.path("plan.yaml").exists());

    let plan = lodger.json(line);
    let advice = plan["remedies"].as_array().unwrap().iter().map(|r| r["change"].as_str().unwrap());
    let advice: Vec<_> = advice.collect();
    assert!(advice[0].starts_with("--ctx") && advice.contains(&"--gpu none"), "{advice:?}");
    lodger.run(&line.replace("--ctx 128k", advice[0])).succeeds();
    let on_cpu = lodger.run(&format!("{line} --gpu none"));
    assert!(on_cpu.code == 0 && on_cpu.stderr.contains("--vram has no effect"), "{on_cpu:?}");
}

#[test]
fn bad_input_exits_2_with_the_way_out() {
    let lodger = Lodger::new();
    for (arguments, words) in [
        ("--gpu 5075", &["RTX 5070", "--vram"][..]),
        ("--gpu 3090 --gpu none", &["none"]),
        ("--gpu 3090@nowhere", &["a host and a port"]),
        ("clovr", &["similar: clover", "lodger models"]),
        ("clover:q2_k", &["q4_0"]),
        ("owner/repo", &["hf:owner/repo"]),
        ("absent.gguf", &["absent.gguf"]),
        ("--ctx 256k", &["128k or less"]),
        ("--ctx 0", &["1 or more"]),
        ("--batch -1", &["whole number"]),
        ("--vram lots", &["16GiB"]),
        ("--vram 16 --reserve 512", &["512MiB"]),
        ("--kv q4_0 --engine lodger", &["--kv q4_0", "llama.cpp"]),
        ("--cached-experts 9 --n-cpu-moe 9", &["--cached-experts"]),
        ("--slots 999", &["256"]),
        ("gpt-oss-20b --engine lodger", &["gpt-oss"]),
        ("--mmproj model.gguf", &["projector"]),
        ("--threads 0", &["from 1"]),
        ("--ctx 4k --depth 8k", &["--depth"]),
        ("model.gguf -o model.gguf", &["overwrite a model"]),
        ("model.gguf -o absent/plan.yaml", &["no folder"]),
    ] {
        lodger.run(&format!("plan {arguments} --ram 64")).refuses(2, words);
    }
}

#[test]
fn every_listed_card_and_preset_can_be_planned() {
    let lodger = Lodger::new();
    let (cards, presets) = (lodger.json("gpus")["known"].clone(), lodger.json("models"));
    let lists = [("gpus", "model.gguf --gpu", cards), ("models", "--ram 256", presets)];
    for (command, options, listed) in lists {
        let table = lodger.run(command).stdout;
        assert!(listed[0].is_object());
        for name in listed.as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap()) {
            assert!(table.contains(name), "{name} in {table}");
            lodger.run(&format!("plan {options} {}", name.replace(' ', "-"))).succeeds();
        }
    }
}

#[test]
fn a_small_pc_a_mac_and_two_cards_each_get_steps_to_follow() {
    let lodger = Lodger::new();
    for (machine, verdict, words) in [
        (
            "--gpu 4060 --ram 16 --os windows --engine llama.cpp",
            "offload",
            &["Q3_K_M.gguf", "--n-cpu-moe", "`\n"][..],
        ),
        ("--gpu m2-pro --ram 32", "resident", &["Q4_K_M.gguf", "Held by the GPU", "\\\n"]),
        ("--gpu 3090 --gpu 3090 --ram 64", "resident", &["Q8_0.gguf", "-ts 20,21"]),
    ] {
        let plan = lodger.json(&format!("plan {machine}"));
        assert_eq!((&plan["verdict"], &plan["engine"]), (&verdict.into(), &"llama.cpp".into()));
        let text = lodger.run(&format!("plan {machine}")).stdout;
        assert!(words.iter().chain(&["llama-server -hf"]).all(|it| text.contains(it)), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
}

#[test]
fn the_own_engine_serves_a_small_pc_with_three_bits_and_a_32_gb_mac_with_four() {
    let lodger = Lodger::new();
    for (question, verdict, file) in [
        ("--gpu 4060 --ram 16 --os windows", "offload", "clover:q3_k_m"),
        ("clover:iq4_xs --gpu m4 --ram 32 --engine lodger", "cpu", "clover:iq4_xs"),
    ] {
        let plan = lodger.json(&format!("plan {question}"));
        assert_eq!((&plan["verdict"], &plan["engine"]), (&verdict.into(), &"lodger".into()));
        assert!(lodger.run(&format!("plan {question}")).stdout.contains(file));
    }
}

#[test]
fn speeds_come_with_a_range_at_three_depths_and_the_wait_for_a_prompt() {
    for engine in ["lodger", "llama.cpp"] {
        let line = format!("plan clover:q4_0 --gpu 5070ti --ram 32 --ctx 128k --engine {engine}");
        let forecast = &Lodger::new().json(&line)["forecast"];
        let column = |key: &str| -> Vec<f64> {
            let rows = forecast["by_depth"].as_array().unwrap().iter();
            rows.map(|row| row.pointer(key).unwrap().as_f64().unwrap()).collect()
        };
        assert_eq!(column("/depth"), [0.0, 32768.0, 131_072.0]);
        let (decode, prefill) = (column("/decode_tps"), column("/prefill_tps"));
        assert!(decode.is_sorted_by(|a, b| a > b) && prefill.is_sorted_by(|a, b| a > b));
        assert!(column("/decode_range/0")[0] < decode[0]);
        assert!(column("/decode_range/1")[0] > decode[0]);
        let wait = column("/prompt_seconds")[2];
        assert!((131_072.0 / prefill[0]..131_072.0 / prefill[2]).contains(&wait));
    }
}

#[test]
fn any_shard_gives_the_plan_of_the_whole_file_and_that_of_its_preset() {
    let (lodger, model) = (Lodger::new(), Hollow::of("gpt-oss-20b:mxfp4"));
    let memory = |name: &str| {
        let plan = lodger.json(&format!("plan {name} --gpu 4060 --ram 32"));
        assert!(plan["warnings"].to_string().contains("this plan is for llama.cpp"), "{plan}");
        [plan["gpus"].clone(), plan["host"].clone(), plan["flags"].clone()]
    };
    let names = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"];
    model.write(lodger.path("whole.gguf"));
    model.shards().iter().zip(names).for_each(|(shard, name)| shard.write(lodger.path(name)));
    for name in ["whole.gguf", names[0], names[1]] {
        assert_eq!(memory(name), memory("gpt-oss-20b:mxfp4"), "{name}");
    }
    fs::remove_file(lodger.path(names[1])).unwrap();
    lodger.run(&format!("plan {}", names[0])).refuses(2, &[names[1], "missing"]);
}

#[test]
fn the_speed_of_this_machines_ram_is_measured_once() {
    let lodger = Lodger::new();
    let assumed = || lodger.json("plan model.gguf")["assumptions"].to_string();
    assert!(assumed().contains("this machine reads 40"), "{}", assumed());
    lodger.write("home/ram-rate.txt", "torn");
    let measured = assumed();
    let kept = fs::read_to_string(lodger.path("home/ram-rate.txt")).unwrap();
    assert!(measured.contains(&format!("this machine reads {}", kept.trim())), "{measured}");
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
    for preset in ["--plan plan.yaml --ram 64", "clover --ram 32"] {
        let answer = lodger.run(&format!("eval {preset} --tokens 1,2,3"));
        answer.refuses(2, &["`lodger pull clover:q4_0`"]);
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
fn with_no_card_a_model_runs_on_the_cpu_but_a_plan_for_a_card_is_refused() {
    let lodger = Lodger::new();
    for (options, notes) in [("", 1), ("--gpu 4090", 1), ("--vram 16", 1), ("--gpu none", 0)] {
        let answer = lodger.eval(&format!("model.gguf {options}"));
        answer.succeeds();
        assert_eq!(answer.stderr.matches("running on the CPU").count(), notes, "{answer:?}");
    }
    lodger.run("plan model.gguf --gpu 4090 --ram 8 -o plan.yaml").succeeds();
    lodger.eval("--plan plan.yaml").refuses(1, &["needs a card (RTX 4090)"]);
    lodger.run("eval model.gguf --tokens 1,2 --ram 16MiB").refuses(1, &["RAM is short by"]);
}

#[cfg(target_os = "linux")]
mod on_an_emulated_card {
    use super::*;
    use crate::support::fixture;

    #[test]
    fn the_card_is_probed_unless_it_is_hidden() {
        let mut lodger = Lodger::with_card(8192);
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
        let lodger = Lodger::with_card(64);
        fs::create_dir_all(lodger.path("plans/clover-tiny")).unwrap();
        fs::rename(lodger.path("model.gguf"), lodger.path("plans/clover-tiny/model.gguf")).unwrap();
        fs::copy(fixture("plan-v1.yaml"), lodger.path("plans/old.yaml")).unwrap();
        lodger.eval("--plan plans/old.yaml").succeeds();
    }

    #[test]
    fn a_plan_that_fills_the_card_runs_there_and_on_no_smaller_one() {
        let (lodger, smaller) = (Lodger::with_card(5), Lodger::with_card(4));
        let line = "plan model.gguf --ram 8 --ctx 64 --batch 4 --reserve 0 -o plan.yaml";
        assert_eq!(lodger.json(line)["verdict"], "offload");
        lodger.eval("--plan plan.yaml").succeeds();
        fs::copy(lodger.path("plan.yaml"), smaller.path("plan.yaml")).unwrap();
        smaller.eval("--plan plan.yaml").refuses(1, &["is short by", "Plan again"]);
    }

    #[test]
    fn a_saved_plan_lets_other_programs_take_half_of_its_headroom() {
        let lodger = Lodger::with_card(21);
        let line = "plan model.gguf --ram 8 --ctx 64 --batch 4 --reserve 16MiB -o plan.yaml";
        assert_eq!(lodger.json(line)["verdict"], "offload");
        for (mib, code) in [(14, 0), (12, 1)] {
            let fuller = Lodger::with_card(mib);
            fs::copy(lodger.path("plan.yaml"), fuller.path("plan.yaml")).unwrap();
            assert_eq!(fuller.eval("--plan plan.yaml").code, code);
        }
    }

    #[test]
    fn a_plan_counts_on_no_more_card_than_run_would_get() {
        let mut lodger = Lodger::with_card(8100);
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
    fn a_card_too_small_for_the_dense_weights_gets_advice() {
        Lodger::with_card(1).eval("model.gguf").refuses(1, &["is short by", "--gpu none"]);
    }
}
