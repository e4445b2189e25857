//! `lodger flags`, and the plans behind it.

use lodger_gguf::{GgmlType, TensorInfo};

use crate::support::{Hollow, Lodger, MIB, bytes};

/// The value that follows `flag`.
fn value<'a>(line: &'a str, flag: &str) -> &'a str {
    let mut words = line.split_whitespace().skip_while(|word| *word != flag);
    words.nth(1).unwrap_or_else(|| panic!("no {flag} in {line}"))
}

#[test]
fn the_line_holds_every_setting_that_the_plan_depends_on_and_nothing_else() {
    let answer = Lodger::new().run("flags clover:q4_0-bartowski --gpu 5070ti --ram 32 --ctx 64k");
    answer.succeeds();
    assert_eq!(answer.stdout.lines().count(), 1);
    for (flag, expected) in [
        ("-ngl", "41"),
        ("-c", "65536"),
        ("-np", "1"),
        ("-ub", "2048"),
        ("-b", "2048"),
        ("-fa", "on"),
        ("-ctk", "f16"),
        ("-ctv", "f16"),
        ("--fit", "off"),
        ("--cache-ram", "8192"),
        ("--ctx-checkpoints", "32"),
        ("--temp", "0"),
    ] {
        assert_eq!(value(&answer.stdout, flag), expected, "{flag}");
    }
}

#[test]
fn the_flags_fit_and_one_more_layer_of_experts_would_not() {
    let lodger = Lodger::new();
    for question in [
        "clover:q4_k_m-bartowski --gpu 5070ti --ctx 128k",
        "clover:q8_0-bartowski --gpu 3060 --gpu 4080 --slots 2",
        "gpt-oss-120b --gpu 3090@den:50052 --gpu 4090",
        "qwen3-30b-a3b:q4_k_m --gpu 4060 --os windows --kv q4_0",
    ] {
        let line = lodger.run(&format!("flags {question} --ram 64")).stdout;
        let (layers, batch) =
            (value(&line, "--n-cpu-moe").parse::<u32>().unwrap(), value(&line, "-ub"));
        let kv = if question.contains("--kv") { "" } else { "--kv f16" };
        for (layers, code) in [(layers, 0), (layers - 1, 1)] {
            let split = format!("--n-cpu-moe {layers} --batch {batch} {kv}");
            assert_eq!(
                lodger.run(&format!("plan {question} --ram 64 {split}")).code,
                code,
                "{split}"
            );
        }
    }
}

#[test]
fn a_remote_gpu_joins_by_rpc_and_is_never_contacted() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let line = format!("flags clover:q8_0-bartowski --gpu 4090 --gpu 3090@{address} --ram 32");
    let flags = Lodger::new().run(&line).stdout;
    assert_eq!(value(&flags, "--rpc"), address);
    let shares: Vec<u32> = value(&flags, "-ts").split(',').map(|it| it.parse().unwrap()).collect();
    assert!(shares[0] < shares[1] && shares[0] + shares[1] == 41, "{flags}");
    assert!(listener.accept().is_err());
}

#[test]
fn what_will_not_load_is_said_with_the_way_out() {
    let lodger = Lodger::new();
    let warnings = |model: &str| lodger.run(&format!("flags {model} --gpu 4090 --ram 64")).stderr;
    for (model, words, is_said) in [
        ("clover:q4_0", "lodger convert", true),
        ("model.gguf", "lodger convert", true),
        ("clover", "lodger convert", false),
        ("clover:q8_0-bartowski", "e4b6c8ca6, Ollama and LM Studio", true),
        ("clover:q8_0-bartowski", "no chat template", false),
        ("clover:q3_k_m", "--chat-template-file", true),
        ("gpt-oss-20b", "warning", false),
    ] {
        assert_eq!(warnings(model).contains(words), is_said, "{model}: {}", warnings(model));
    }
}

#[test]
fn a_misfit_prints_no_flags() {
    let answer = Lodger::new().run("flags clover:q8_0-bartowski --gpu 4060 --ram 16 --os linux");
    answer.refuses(1, &["RAM is short by", "It would fit with", "clover:iq4_xs"]);
}

#[test]
fn a_projector_is_charged_to_the_gpu_and_is_no_model() {
    let (lodger, mut projector) = (Lodger::new(), Hollow::default());
    projector.metadata.insert("general.architecture", "clip");
    projector.tensors.push(TensorInfo::new("v.all.weight", [450 * 1024, 1024], GgmlType::F16));
    projector.write(lodger.path("mmproj.gguf"));
    let line = "plan qwen3.6-35b-a3b:q4_k_m --gpu 5070ti --ram 32 --engine llama.cpp";
    let (without, with) = (lodger.json(line), lodger.json(&format!("{line} --mmproj mmproj.gguf")));
    assert!(bytes(&with["gpus"][0]["extras"]["projector"]) > 1100 * MIB);
    assert!(bytes(&with["n_cpu_moe"]) >= bytes(&without["n_cpu_moe"]) + 2);
    assert!(with["flags"].to_string().contains(r#""--mmproj","mmproj.gguf""#));
    lodger.run("plan mmproj.gguf").refuses(2, &["projector", "--mmproj"]);
}

#[cfg(unix)]
#[test]
fn a_shell_reads_the_whole_command_back_word_for_word() {
    let (lodger, name) = (Lodger::new(), "-it's $(touch run) *é*.gguf");
    std::fs::rename(lodger.path("model.gguf"), lodger.path(name)).unwrap();
    let mut ask = lodger.command("flags --gpu 2x3090 --ram 8 --shell bash --");
    let line = String::from_utf8(ask.arg(name).output().unwrap().stdout).unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.current_dir(lodger.path("")).arg("-c").arg(format!(r"printf '%s\n' {line}"));
    let words = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    assert!(words.starts_with(&format!("llama-server\n-m\n./{name}\n-ngl\n")), "{words}");
    assert!(!lodger.path("run").exists());
}

#[test]
fn a_gpu_that_only_slows_the_plan_gets_no_layers() {
    let lodger = Lodger::new();
    for engine in ["", "--engine llama.cpp", "--engine lodger"] {
        let [alone, both] = ["", "--gpu 3060"].map(|more| {
            lodger.json(&format!("plan clover:q4_0-bartowski --gpu 3090 {more} --ram 32 {engine}"))
        });
        assert_eq!(both["forecast"]["decode_tps"], alone["forecast"]["decode_tps"], "{engine}");
        assert!(both["warnings"].to_string().contains("RTX 3060"), "{engine}");
    }
    let line = lodger.run("flags clover:q4_0-bartowski --gpu 3090 --gpu 3060 --ram 32").stdout;
    assert_eq!([value(&line, "-ts"), value(&line, "-ot")], ["41,0", "no_pipeline=CPU"]);
}
