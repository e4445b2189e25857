//! `lodger flags --for`: llama-swap, LM Studio and Ollama.

use serde_json::{Value, json};

use crate::support::{Hollow, Lodger, Recipe, bytes};

const RESIDENT: &str = "gpt-oss-20b:mxfp4 --gpu 4090 --ram 64";
const OFFLOADED: &str = "qwen3.6-35b-a3b:q4_k_m --gpu 5070ti --ram 32";
const PROGRAMS: [&str; 3] = ["llama-swap", "lm-studio", "ollama"];

/// The report, whose text and warnings must be what is printed without `--json`.
#[track_caller]
fn ask(lodger: &Lodger, program: &str, question: &str) -> Value {
    let line = format!("flags --for {program} {question}");
    let (answer, report) = (lodger.run(&line), lodger.json(&line));
    answer.succeeds();
    assert_eq!(answer.stdout.trim_end(), report["text"]);
    let printed = answer.stderr.lines().filter_map(|line| line.strip_prefix("warning: "));
    assert_eq!(json!(Vec::from_iter(printed)), report["warnings"]);
    report
}

fn warns(report: &Value, words: &str) -> bool {
    report["warnings"].as_array().unwrap().iter().any(|it| it.as_str().unwrap().contains(words))
}

#[test]
fn llama_swap_gets_the_very_command_that_flags_prints() {
    let lodger = Lodger::new();
    let question =
        "gpt-oss-120b --gpu 3090@127.0.0.1:50052 --gpu 4090 --ram 64 --slots 2 --ctx 16k";
    let report = ask(&lodger, "llama-swap", question);
    let config: Value =
        lodger_files::yaml::parse(&format!("{}\n", report["text"].as_str().unwrap())).unwrap();
    assert_eq!(config, report["settings"]);
    let entry = &config["models"]["gpt-oss-120b-mxfp4"];
    let command = lodger.run(&format!("flags --command --shell bash {question}")).stdout;
    assert_eq!(
        entry["cmd"].as_str().unwrap().replace('\n', " ").trim_end(),
        command.trim_end().replace("llama-server", "llama-server --port ${PORT}")
    );
    assert_eq!(entry["capabilities"]["context"], 16384);
    assert!(warns(&report, "healthCheckTimeout"));
}

#[cfg(unix)]
#[test]
fn a_path_is_absolute_and_stays_text() {
    let (lodger, name) = (Lodger::new(), "# it's \"${PORT}\" ${env.HOME} \\é ");
    std::fs::rename(lodger.path("model.gguf"), lodger.path(name)).unwrap();
    let path = lodger.path(name).canonicalize().unwrap().display().to_string();
    let text = |program: &str| {
        let mut command = lodger.command(&format!("flags --for {program} --gpu 4090 --ram 8"));
        String::from_utf8(command.arg(name).output().unwrap().stdout).unwrap()
    };
    assert!(text("ollama").contains(&format!("\nFROM \"{path}\"\n")));

    let config: Value = lodger_files::yaml::parse(&text("llama-swap")).unwrap();
    let command = config["models"]["it-s-port-env.home"]["cmd"].as_str().unwrap();
    assert_eq!(command.matches("${").count(), 1, "only the port is a macro in {command}");
    // llama-swap follows a shell's rules for single quotes.
    let mut shell = std::process::Command::new("sh");
    shell.arg("-c").arg(format!("printf '%s|' {}", command.lines().nth(1).unwrap()));
    assert_eq!(String::from_utf8(shell.output().unwrap().stdout).unwrap(), format!("-m|{path}|"));
}

#[cfg(unix)]
#[test]
fn a_path_that_a_program_would_misread_is_refused() {
    for (program, name) in
        [("llama-swap", "a\n#b"), ("ollama", "a\nSYSTEM b"), ("ollama", "no\u{a0}break")]
    {
        let lodger = Lodger::new();
        std::fs::rename(lodger.path("model.gguf"), lodger.path(name)).unwrap();
        let mut command = lodger.command(&format!("flags --for {program} --gpu 4090 --ram 8"));
        let answer = crate::support::Answer::from(command.arg(name).output().unwrap());
        answer.refuses(2, &["unprintable character", "rename it"]);
    }
}

#[test]
fn ollama_gets_the_plan_as_parameters_and_variables() {
    let options = "--ctx 16k --batch 1024 --threads 6 --slots 2 --cache-ram 1GiB --reserve 2GiB";
    let report = ask(&Lodger::new(), "ollama", &format!("{RESIDENT} {options}"));
    let text = report["text"].as_str().unwrap();
    for (name, value) in
        [("num_ctx", 16384), ("num_batch", 1024), ("num_gpu", 25), ("num_thread", 6)]
    {
        assert!(text.contains(&format!("\nPARAMETER {name} {value}\n")), "{text}");
        assert_eq!(report["settings"]["parameters"][name], value);
    }
    assert_eq!(
        report["settings"]["environment"],
        json!({
            "OLLAMA_FLASH_ATTENTION": "1",
            "OLLAMA_KV_CACHE_TYPE": "f16",
            "OLLAMA_NUM_PARALLEL": "2",
            "LLAMA_ARG_CACHE_RAM": "1024",
            "LLAMA_ARG_FIT_TARGET": "2048",
        })
    );
    assert!(!warns(&report, "no setting") && warns(&report, "`lodger pull` puts it there"));
}

#[test]
fn ollama_gets_no_count_of_layers_that_could_overfill_a_gpu() {
    let lodger = Lodger::new();
    for (question, why) in [
        (OFFLOADED.to_owned(), "experts of"),
        ("qwen3.6-35b-a3b:q8_0 --gpu 2x3090 --ram 64".to_owned(), "no tensor split"),
        (format!("{RESIDENT} --kv q8_0"), "OLLAMA_KV_CACHE_TYPE"),
    ] {
        let report = ask(&lodger, "ollama", &question);
        assert!(!report["text"].as_str().unwrap().contains("num_gpu"), "{question}");
        assert!(warns(&report, why) && warns(&report, "num_gpu is left out"), "{question}");
    }
    let on_the_cpu = ask(&lodger, "ollama", "gpt-oss-20b --gpu none --ram 64 --kv q8_0");
    assert_eq!(on_the_cpu["settings"]["parameters"]["num_gpu"], 0);
}

#[test]
fn lm_studio_puts_no_more_on_the_gpu_than_the_plan_however_it_counts_layers() {
    let lodger = Lodger::new();
    for question in
        [OFFLOADED, "gpt-oss-120b --gpu 4090 --ram 96", "qwen3.8-27b:q4_0 --gpu 3060 --ram 32"]
    {
        let (report, plan) =
            (ask(&lodger, "lm-studio", question), lodger.json(&format!("flags {question}")));
        assert_eq!((&report["flags"], &report["verdict"]), (&plan["flags"], &json!("offload")));
        let settings = &report["settings"];
        assert_eq!(settings["contextLength"], plan["workload"]["context"]);
        assert_eq!(settings["physicalBatchSize"], plan["workload"]["batch"]);
        let kv = &plan["workload"]["kv"];
        assert_eq!(
            settings["llamaVCacheQuantizationType"],
            if kv == "f16" { json!(false) } else { kv.clone() }
        );

        let (on_gpu, on_cpu) =
            (bytes(&plan["gpu_layers"][0]) as f64, bytes(&plan["n_cpu_moe"]) as f64);
        let gpu = &settings["gpu"];
        if let Some(ratio) = gpu["ratio"].as_f64() {
            assert_eq!(gpu["numCpuExpertLayersRatio"], "off");
            let all =
                bytes(&lodger.json("flags qwen3.8-27b:q4_0 --gpu 5090 --ram 32")["gpu_layers"][0])
                    as f64;
            assert_eq!((ratio * all).ceil(), on_gpu);
        } else {
            assert_eq!(gpu["ratio"], "max");
            let ratio = gpu["numCpuExpertLayersRatio"].as_f64().unwrap();
            assert_eq!((ratio * (on_gpu - 1.0)).floor(), on_cpu);
        }
    }
}

#[test]
fn lm_studio_gets_what_the_smaller_gpu_holds_of_an_even_split() {
    let (lodger, question) = (Lodger::new(), "qwen3.8-27b:q8_0 --gpu 3090 --gpu 3060 --ram 64");
    let half_fits = |report: &Value| {
        let gpus = report["gpus"].as_array().unwrap();
        let held: u64 = gpus.iter().map(|gpu| bytes(&gpu["total"])).sum();
        gpus.iter().all(|gpu| held / 2 <= bytes(&gpu["usable"]))
    };
    let report = ask(&lodger, "lm-studio", question);
    assert!(half_fits(&report) && !half_fits(&lodger.json(&format!("flags {question}"))));
    assert!(report["settings"]["gpu"]["ratio"].as_f64().is_some_and(|ratio| ratio > 0.5));
    assert!(warns(&report, "no tensor split"));
    let equal = ask(&lodger, "lm-studio", "qwen3.8-27b:q8_0 --gpu 2x3090 --ram 64");
    assert!(equal["settings"]["gpu"]["ratio"] == "max" && !warns(&equal, "no tensor split"));

    let report = ask(&lodger, "lm-studio", "qwen3.6-35b-a3b:q4_k_m --gpu 4090 --gpu 4060 --ram 64");
    assert!(warns(&report, "one RTX 4090 alone"), "{}", report["warnings"]);
}

#[test]
fn what_a_program_lacks_is_left_out_of_the_plan() {
    let lodger = Lodger::new();
    for program in ["lm-studio", "ollama"] {
        let plain = ask(&lodger, program, &format!("{OFFLOADED} --kv f16"));
        for (option, said) in [
            ("--kv f16 --gpu 3090@127.0.0.1:50052", "RPC"),
            ("--kv f16 --moe-cache", "no expert cache"),
            ("--kv bf16", "no bf16 KV"),
        ] {
            let report = ask(&lodger, program, &format!("{OFFLOADED} {option}"));
            assert_eq!(
                (&report["settings"], &report["flags"]),
                (&plain["settings"], &plain["flags"])
            );
            assert!(warns(&report, said) && !warns(&plain, said), "{program} {option}");
        }
    }
}

#[test]
fn a_file_that_will_not_load_is_named() {
    let lodger = Lodger::new();
    for program in ["lm-studio", "ollama"] {
        for (model, words, is_said) in [
            ("clover:q4_0", "lodger convert", true),
            ("clover:q8_0-bartowski", "do not load clover_moe", true),
            ("clover:q3_k_m", "no chat template", true),
            ("clover:q3_k_m", "--chat-template-file", false),
            ("qwen4-35b-a3b", "had no qwen4exp", true),
            ("gpt-oss-20b", "llama.cpp", false),
        ] {
            let report = ask(&lodger, program, &format!("{model} --gpu 4090 --ram 128"));
            assert_eq!(warns(&report, words), is_said, "{model}: {}", report["warnings"]);
        }
    }
}

#[test]
fn only_ollama_loads_its_own_layout() {
    let (lodger, mut model) = (Lodger::new(), Recipe::WIDE_QWEN.build());
    model.metadata.insert("qwen35moe.rope.dimension_sections", vec![3_i32, 3, 2]);
    model.write(lodger.path("blob"));
    for program in PROGRAMS {
        let report = ask(&lodger, program, "blob --gpu 4090 --ram 32");
        assert_eq!(warns(&report, "llama.cpp refuses"), program != "ollama");
    }
}

#[test]
fn every_shard_and_the_projector_are_accounted_for() {
    let (lodger, names) =
        (Lodger::new(), ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "mmproj.gguf"]);
    let [first, second] = Hollow::of("gpt-oss-20b:mxfp4").shards();
    let mut projector = Hollow::default();
    projector.metadata.insert("general.architecture", "clip");
    for (file, name) in [first, second, projector].iter().zip(names) {
        file.write(lodger.path(name));
    }
    let question = format!("{} --gpu 4090 --ram 32", names[1]);
    let report = ask(&lodger, "ollama", &format!("{question} --mmproj mmproj.gguf"));
    let files = report["text"].as_str().unwrap().lines().filter_map(|it| it.strip_prefix("FROM "));
    let real = |path: std::path::PathBuf| path.canonicalize().unwrap();
    assert_eq!(
        Vec::from_iter(files.map(|it| real(it.into()))),
        names.map(|it| real(lodger.path(it)))
    );
    assert!(warns(&report, "2 shards"));

    let report = ask(&lodger, "lm-studio", &question);
    assert!(warns(&report, "2 shards") && warns(&report, "no room for it"));
    assert!(!warns(
        &ask(&lodger, "lm-studio", &format!("{question} --mmproj mmproj.gguf")),
        "projector"
    ));
}

#[test]
fn a_misfit_or_a_mistake_prints_no_settings() {
    let lodger = Lodger::new();
    for program in PROGRAMS {
        let line = format!("flags clover:q8_0-bartowski --gpu 4060 --ram 16 --for {program}");
        lodger.run(&line).refuses(1, &["RAM is short by"]);
        assert_eq!(lodger.json(&line)["settings"], Value::Null);
        lodger.run(&format!("{line} --command")).refuses(2, &["leave out --command"]);
        lodger.run(&format!("{line} --engine lodger")).refuses(2, &["leave out --engine"]);
    }
    lodger.run("flags --for olama").refuses(2, &PROGRAMS);
}

#[test]
fn a_gpu_with_no_layers_is_not_counted_and_programs_that_may_use_it_get_a_warning() {
    let (lodger, question) = (Lodger::new(), "gpt-oss-20b:mxfp4 --gpu 3090 --gpu 3060 --ram 64");
    assert_eq!(lodger.json(&format!("flags {question}"))["gpu_layers"][1], 0);
    let plan = lodger.run(&format!("plan {question} --engine llama.cpp"));
    assert!(plan.stdout.contains("layers on the GPU."), "{plan:?}");
    let flags = lodger.run(&format!("flags {question}"));
    assert!(flags.stderr.contains("on RTX 3090 at"), "{flags:?}");
    for (program, words) in
        [("ollama", "may put layers on the RTX 3060"), ("lm-studio", "one RTX 3090 alone")]
    {
        assert!(warns(&ask(&lodger, program, question), words), "{program}");
        let both = ask(&lodger, program, "qwen3.8-27b:q8_0 --gpu 2x3090 --ram 64");
        assert!(!warns(&both, "may put layers"), "{program}");
    }
    let three = ask(&lodger, "lm-studio", "qwen3.8-27b:q8_0 --gpu 2x3090 --gpu 3060 --ram 64");
    assert!(warns(&three, "may put layers on the RTX 3060"), "{}", three["warnings"]);
}
