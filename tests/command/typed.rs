//! Input as people type it gives the result of the tidy form, or a message that names the cause.

use std::fs;

use serde_json::Value;

use crate::support::{Answer, Lodger, ModelFile};

const GPU: &str = "# Mine\nname: My GPU\ngib: 16\nbandwidth: 500 # GB/s\nteraflops: 30\n";

impl Lodger {
    /// `words` are split at bars, so that they may have spaces.
    fn words(&self, words: &str) -> Answer {
        self.command("").args(words.split('|')).output().unwrap().into()
    }

    fn planned(&self, words: &str) -> [Value; 4] {
        let plan = self.words(&format!("plan|--json|{words}")).json();
        ["gpus", "host", "workload", "forecast"].map(|key| plan[key].clone())
    }
}

/// `text` as editors on Windows save it.
fn saved_forms(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
    [wide(u16::to_le_bytes), wide(u16::to_be_bytes), marked.clone().into()]
}

#[test]
fn names_sizes_and_llama_cpps_spellings_give_one_plan() {
    let lodger = Lodger::new();
    let tidy = lodger.planned(
        "clover:q4_0|--gpu|5070ti|--vram|15.5GiB|--ram|32GiB|--ctx|128k|--kv|q8_0|--batch|2k|--threads|6",
    );
    for typed in [
        "Clover-35B-A3B:Q4_0|--gpu|GeForce RTX 5070 TI|--vram|15,5|--ram|32 GB|-c|131,072|-ctk|Q8_0|-ctv|q8_0|-ub|2048|-t|6",
        "--gpu=rtx5070ti|--vram=15.5g|--ram=32|--ctx_size=131072|--cache-type-k|q8_0|--ubatch-size|2K|-t|6|-m|Clover-35B-A3B-Preview-Q4_0",
        "clover 35b a3b q4_0|--gpu|5070 Ti|--vram|15872MiB|--ram|32G|--ctx-size|128K|--kv|q8_0|-ub|2k|-t|6",
    ] {
        assert_eq!(lodger.planned(typed), tidy, "{typed}");
    }
    let split = |words| lodger.planned(&format!("clover:q4_k_m|--gpu|4060|--ram|64|{words}"));
    assert_eq!(split("-ncmoe|38|-np|2"), split("--n-cpu-moe|38|--slots|2"));
    lodger.run("plan -ngl 99").refuses(2, &["-ngl", "leave it out"]);
    lodger.run("plan -ctk q8_0 -ctv f16").refuses(2, &["one type", "--kv"]);
    lodger.run("plan -hf me/model:Q4_0").refuses(2, &["HF_HUB_OFFLINE"]);
}

#[test]
fn a_prompt_is_never_taken_for_an_option_and_may_come_from_any_saved_file() {
    let lodger = Lodger::new();
    let said = |words: &str| {
        let said = lodger.words(&format!("run|-m|model.gguf|--ram|8|--json|{words}")).json();
        ["prompt_tokens", "tokens"].map(|key| said[key].clone())
    };
    assert_eq!(said("--raw|-n|0|-p|-ngl")[0], 4);
    let tidy = said("-p|Count.");
    assert_eq!(said("--n-predict|-1|-s|-1|-p|Count."), tidy);
    for bytes in saved_forms("Count.\n") {
        lodger.write("prompt.txt", bytes);
        assert_eq!(said("-f|prompt.txt"), tidy);
    }
    lodger.write("prompt.txt", b"Gr\xfc\xdfe");
    lodger.run("run model.gguf -f prompt.txt").refuses(2, &["prompt.txt", "UTF-8"]);
    lodger.write("prompt.txt", "\n");
    lodger.run("run model.gguf -f prompt.txt").refuses(2, &["empty"]);
    lodger.write("prompt.txt", "a".repeat(5 << 20));
    for form in ["", "--raw"] {
        lodger.run(&format!("run model.gguf --ram 8 -f prompt.txt {form}")).refuses(2, &["4 MiB"]);
    }
}

#[cfg(unix)]
#[test]
fn a_path_may_have_a_tilde_spaces_and_accents() {
    let mut lodger = Lodger::new();
    lodger.environment.push(("HOME", lodger.path("Zoë M").display().to_string()));
    lodger.environment.push(("LODGER_HOME", "~/kept".into()));
    lodger.write("Zoë M/modèles/a b.gguf", fs::read(lodger.path("model.gguf")).unwrap());
    lodger.words("plan|~/modèles/a b.gguf|--ram|8|--output=~/my plan.yaml").succeeds();
    assert!(lodger.path("Zoë M/my plan.yaml").exists() && lodger.path("Zoë M/kept").exists());
    assert!(lodger.words("run|--plan|~/my plan.yaml|-p|Count.").stdout.contains("twelve"));
}

#[test]
fn a_folder_stands_for_its_one_model() {
    let lodger = Lodger::new();
    lodger.write("shards/mmproj-F16.gguf", "");
    lodger.run("inspect shards").refuses(2, &["no model in it"]);
    for (number, shard) in (1..).zip(ModelFile::tiny().in_two_shards()) {
        shard.write(lodger.path(&format!("shards/tiny-0000{number}-of-00002.gguf")));
    }
    assert!(lodger.run("run shards/ --ram 8 -p Count.").stdout.contains("twelve"));
    lodger.write("shards/other.gguf", "");
    lodger.run("plan shards").refuses(2, &["several models", "other.gguf", "tiny-00001"]);
}

#[test]
fn gpus_are_read_however_they_were_saved() {
    let lodger = Lodger::new();
    let plan = |bytes: Vec<u8>| {
        lodger.write("home/cards.yaml", bytes);
        lodger.planned("--gpu|my GPU|--ram|32")
    };
    let tidy = plan(GPU.into());
    saved_forms(GPU).into_iter().for_each(|bytes| assert_eq!(plan(bytes), tidy));
}

#[test]
fn what_pasting_leaves_in_yaml_is_named() {
    let lodger = Lodger::new();
    for (text, cause) in [
        ("version: 1\nmodel:\n\tpath: a\n", "line 3 is indented with a tab"),
        ("```yaml\nversion: 1\n```\n", "line 1 is a Markdown fence"),
        ("version:\u{a0}1\nmodel: a\n", "line 1 has a no-break space"),
    ] {
        lodger.write("plan.yaml", text);
        lodger.run("run --plan plan.yaml -p x").refuses(2, &[cause]);
    }
}

#[test]
fn a_misspelt_key_gets_its_line_and_a_suggestion() {
    let preset = "name: mine\nlike: clover\nfiles:\n  - quant: q\n    recipie: { rest: Q8_0 }\n";
    let plan = fs::read_to_string(crate::support::fixture("plan-v1.yaml")).unwrap();
    let line = plan.lines().position(|line| line.contains("context:")).unwrap() + 1;
    for (file, text, command, line, meant) in [
        ("home/cards.yaml", GPU.replace("bandwidth", "bandwith"), "gpus", 4, "bandwidth"),
        ("home/presets.yaml", preset.into(), "models", 5, "recipe"),
        ("a.yaml", plan.replace("context:", "Contex:"), "run --plan a.yaml", line, "context"),
    ] {
        let lodger = Lodger::new();
        lodger.write(file, text);
        let name = file.trim_start_matches("home/");
        let words = [name, &format!("line {line} "), &format!("did you mean `{meant}`")];
        lodger.run(command).refuses(2, &words);
    }
}

#[test]
fn yaml_beyond_the_limits_is_refused() {
    let lodger = Lodger::new();
    let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(9));
    let levels: String = (0..9).map(level).collect();
    let matrices: String = (0..99).map(|n| format!("m{n}: [32, 32], ")).collect();
    let tensors = format!("tensors: [{{ layers: {{ to: 65535 }}, matrices: {{ {matrices} }} }}]");
    for (file, text, limit) in [
        ("presets", "# padding\n".repeat(30_000), "256 KiB"),
        ("cards", "[".repeat(200_000), "recursion limit"),
        ("cards", "- ".repeat(100_000), "depth: 65"),
        ("cards", format!("a0: &a0 [{}]\n{levels}", "1, ".repeat(5000)), "limit of 200000"),
        (
            "presets",
            format!(
                "name: a\nlike: clover\n{tensors}\nfiles: [{{ quant: q, recipe: {{ rest: F16 }} }}]"
            ),
            "65536 tensors",
        ),
    ] {
        lodger.write(&format!("home/{file}.yaml"), text);
        let command = if file == "cards" { "gpus" } else { "models" };
        lodger.run(command).refuses(2, &[&format!("{file}.yaml"), limit]);
    }
}
