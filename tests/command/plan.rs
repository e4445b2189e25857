//! `lodger plan`, `gpus` and `models`.

use std::fs;

use crate::support::{Hollow, Lodger, MIB, bytes};

#[test]
fn clover_is_offloaded_on_a_16_gb_gpu_and_the_plan_adds_up() {
    let plan = Lodger::new().json("plan clover:q4_0 --gpu RTX-5070-Ti --ram 32GiB --ctx 128k");
    assert_eq!(plan["verdict"], "offload");
    let gpu = &plan["gpus"][0];
    for device in [gpu, &plan["host"]] {
        let sum = |keys: &[&str]| keys.iter().map(|key| bytes(&device[key])).sum::<u64>();
        assert_eq!(sum(&["weights", "kv", "recurrent", "compute"]), sum(&["total"]));
        assert!(sum(&["total"]) <= sum(&["usable"]));
        assert_eq!(sum(&["usable", "driver", "in_use", "reserve"]), sum(&["capacity"]));
    }
    let buffers = plan["buffers"].as_array().unwrap().iter();
    let on_gpu = buffers.filter(|buffer| buffer["memory"] == "card").map(|b| bytes(&b["bytes"]));
    assert_eq!(on_gpu.sum::<u64>(), bytes(&gpu["total"]));
    for role in ["preview_weights", "pick_rules", "slot_table"] {
        assert!(plan["buffers"].as_array().unwrap().iter().any(|it| it["role"] == role), "{role}");
    }
    assert_eq!((bytes(&gpu["kv"]), bytes(&gpu["recurrent"])), (2560 * MIB, 65_863_680));
    assert_eq!(bytes(&gpu["experts"]), bytes(&plan["own_slots"]) * 1_769_472);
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
    for words in [format!("holds {first} of its 10240 experts"), format!("the GPU holds {last}.")] {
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
        let plan = lodger.json(&format!("plan --gpu none --os linux --ram {ram}"));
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
    assert!(answer.stdout.contains("NVIDIA GPU is short by") && answer.stdout.contains('×'));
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
fn every_listed_gpu_and_preset_can_be_planned() {
    let lodger = Lodger::new();
    let (gpus, presets) = (lodger.json("gpus")["known"].clone(), lodger.json("models"));
    let lists = [("gpus", "model.gguf --gpu", gpus), ("models", "--ram 256", presets)];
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
fn a_small_pc_a_mac_and_two_gpus_each_get_steps_to_follow() {
    let lodger = Lodger::new();
    for (machine, verdict, words) in [
        (
            "--gpu 4060 --ram 16 --os windows --engine llama.cpp",
            "offload",
            &["Q3_K_M.gguf", "--n-cpu-moe", "`\n"][..],
        ),
        ("--gpu m2-pro --ram 32", "resident", &["Q4_K_M.gguf", "Held by the GPU", "\\\n"]),
        ("--gpu 3090 --gpu 3090 --ram 64 --os linux", "resident", &["Q8_0.gguf", "-ts 20,21"]),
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
    // Which of the two it is depends on what else the machine is doing.
    let expected = match fs::read_to_string(lodger.path("home/ram-rate.txt")).unwrap().trim() {
        "torn" => "busy or short of RAM; not measured".to_owned(),
        kept => format!("this machine reads {kept}"),
    };
    assert!(measured.contains(&expected), "{measured}");
}

#[test]
fn pinning_takes_only_spare_ram() {
    let host = |ram| {
        Lodger::new().json(&format!("plan clover:q4_0 --gpu 5070ti --os linux --ram {ram}"))["host"]
            .clone()
    };
    let [tight, roomy] = [8, 64].map(host);
    let needed = |host: &serde_json::Value| {
        bytes(&host["total"]) - bytes(&host["pinned_copies"]) - bytes(&host["conversations"])
    };
    assert!(bytes(&tight["total"]) <= bytes(&tight["usable"]) && needed(&tight) == needed(&roomy));
    assert_eq!(
        bytes(&roomy["pinned_experts"]),
        bytes(&roomy["experts"]) + bytes(&roomy["pinned_copies"])
    );
}

#[test]
fn a_plan_shows_llama_cpps_own_forecast_beside_ours() {
    let (lodger, question) = (Lodger::new(), "plan clover:q4_0 --gpu 5070ti --ram 32 --depth 4k");
    let (ours, theirs) =
        (lodger.json(question), lodger.json(&format!("{question} --engine llama.cpp")));
    for field in ["decode_tps", "prefill_tps"] {
        assert_eq!(ours["forecast"]["llama_cpp"][field], theirs["forecast"][field]);
    }
    assert!(theirs["forecast"]["llama_cpp"].is_null());
    let decode = theirs["forecast"]["decode_tps"].as_f64().unwrap();
    let line = format!("llama.cpp after 4k of context, once converted: {decode:.0} decode");
    assert!(lodger.run(question).stdout.contains(&line), "{line}");
}

#[test]
fn where_fewer_gpus_would_decode_faster_the_plan_says_so() {
    for (question, change) in [
        ("qwen3-coder:iq4_xs --gpu 1650 --ram-speed DDR5-5600x2", "--gpu none"),
        ("clover --gpu 3090+3060", "--engine lodger"),
    ] {
        let plan = Lodger::new().json(&format!("plan {question} --ram 64 --threads 8"));
        let offers = plan["alternatives"].as_array().unwrap();
        let offer = offers.iter().find(|it| it["change"] == change).expect(change);
        assert!(offer["decode_tps"].as_f64() > plan["forecast"]["decode_tps"].as_f64(), "{offer}");
    }
}

#[test]
fn no_card_makes_both_decode_and_prefill_slower_than_the_cpu_alone() {
    let (lodger, host) = (Lodger::new(), "--ram 64 --threads 8 --ram-speed DDR5-5600x2 --os linux");
    for model in ["clover:q4_0-bartowski", "clover:q8_0", "qwen3-coder:iq4_xs", "gpt-oss-20b:f16"] {
        let cpu = &lodger.json(&format!("plan {model} --gpu none {host}"))["forecast"];
        let table = lodger.json(&format!("fit {model} --cards all {host}"));
        let rows = table["rows"].as_array().unwrap().iter();
        for row in rows.filter(|row| row["unified"] == false && row["verdict"] != "too-big") {
            let keeps_up = |speed: &str| row["forecast"][speed].as_f64() >= cpu[speed].as_f64();
            assert!(keeps_up("decode_tps") || keeps_up("prefill_tps"), "{model}: {row}");
        }
    }
    let plan = lodger.json(&format!("plan qwen3-coder:iq4_xs --gpu 1060-6gb {host}"));
    assert_eq!((&plan["verdict"], &plan["engine"]), (&"cpu".into(), &"lodger".into()));
}

#[test]
fn a_weak_gpu_that_is_named_first_is_said_to_slow_prefill() {
    let is_said = |gpus| {
        let question =
            format!("plan qwen3-coder:iq4_xs --ctx 128k --engine llama.cpp --gpu {gpus}");
        let plan = Lodger::new().json(&format!("{question} --ram 64"));
        plan["warnings"].to_string().contains("RTX 5070 Ti before the GTX 1050 Ti")
    };
    assert_eq!(["1050ti+5070ti", "5070ti+1050ti"].map(is_said), [true, false]);
}

#[test]
fn gpus_of_two_makers_are_said_to_need_a_build_for_both() {
    let warnings = |gpus| {
        let plan = Lodger::new().json(&format!("plan qwen3.8-27b:q4_0 --ram 32 --gpu {gpus}"));
        plan["warnings"].to_string()
    };
    assert!(warnings("9070xt+4060").contains("Vulkan build"));
    assert!(!warnings("3090+4060").contains("Vulkan build"));
}
