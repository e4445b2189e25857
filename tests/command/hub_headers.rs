//! Among a repository's or a folder's files, each is judged by its header and not by its name.

use std::fs;

use hub_sim::{Hub, Repo};
use lodger_gguf::{GgmlType, TensorInfo};
use serde_json::Value;

use crate::hub::{client_of, file};
use crate::support::{Hollow, Lodger, ModelFile, bytes};

const MACHINE: &str = "--gpu 4060 --ram 64 --engine llama.cpp";

/// A file of one small layer, whose number is `layer`.
fn small(architecture: &str, layer: u32, keys: &[(&str, u32)]) -> Hollow {
    let mut file = Hollow::default();
    file.metadata.insert("general.architecture", architecture);
    let sizes =
        [("block_count", layer + 1), ("embedding_length", 256), ("attention.head_count", 4)];
    for (key, value) in sizes.iter().chain(keys) {
        file.metadata.insert(format!("{architecture}.{key}"), *value);
    }
    let name = format!("blk.{layer}.attn_q.weight");
    file.tensors.push(TensorInfo::new(name, [256, 256], GgmlType::Q8_0));
    file
}

fn no_models() -> [(&'static str, Hollow); 6] {
    let mut adapter = small("qwen3moe", 0, &[]);
    adapter.metadata.insert("general.type", "adapter");
    [
        ("MTP/Model-Q8_0-MTP.gguf", small("gemma4-assistant", 0, &[])),
        ("dspark-Model-BF16.gguf", small("dflash", 0, &[])),
        ("head-Q8_0.gguf", small("qwen35moe", 40, &[("nextn_predict_layers", 1)])),
        ("fast-Q4_K_M.gguf", small("unheard-of", 0, &[("target_hidden_size", 2048)])),
        ("vision-Q4_K_M.gguf", small("clip", 0, &[])),
        ("style-F16.gguf", adapter),
    ]
}

fn hub_of(files: &[(&str, Hollow)]) -> (Hub, Lodger) {
    let files = files.iter().map(|(name, model)| file(name, model)).collect();
    let hub = Hub::start(vec![Repo { name: "me/m".into(), files, ..Repo::default() }]);
    let lodger = client_of(&hub);
    (hub, lodger)
}

fn source(lodger: &Lodger, question: &str) -> Value {
    lodger.json(&format!("plan {question}"))["model"]["source"].clone()
}

#[test]
fn what_only_goes_with_a_model_is_never_chosen_listed_or_offered() {
    let model = ("mtp-imatrix-Model-Q4_K_M.gguf", Hollow::of("qwen3-30b-a3b:q4_k_m"));
    let (_hub, lodger) = hub_of(&[&no_models()[..], &[model]].concat());
    for name in ["hf:me/m", "hf:me/m:Q4_K_M"] {
        assert_eq!(source(&lodger, &format!("{name} {MACHINE}")), "hf:me/m:Q4_K_M");
    }
    for line in ["fit hf:me/m --gpu 4060 --ram 64", "plan hf:me/m --gpu 4060 --ram 4"] {
        let answer = lodger.run(line);
        let text = answer.stdout + &answer.stderr;
        assert!(text.contains("Q4_K_M"), "{text}");
        assert!(["Q8_0", "F16", ".gguf is"].iter().all(|it| !text.contains(it)), "{text}");
    }
    lodger.run("pull hf:me/m:BF16").refuses(2, &["has no \"BF16\": choose one of :Q4_K_M\n"]);
    let named = lodger.run(&format!("flags hf:me/m/dspark-Model-BF16.gguf {MACHINE}"));
    assert!(named.stderr.contains("this is a draft model"), "{named:?}");

    let (_hub, lodger) = hub_of(&no_models());
    lodger.run(&format!("pull hf:me/m {MACHINE}")).refuses(2, &["no model that runs by itself"]);
}

#[test]
fn the_bits_of_a_file_are_those_of_its_weights() {
    let coarse = Hollow::of("clover:q3_k_m-bartowski");
    let sound = ("Model-Q2_K.gguf", Hollow::of("clover:q4_0-bartowski"));
    for name in ["Model-Q4_K_M.gguf", "Model-Mini.gguf"] {
        let (_hub, lodger) = hub_of(&[(name, coarse.clone()), sound.clone()]);
        assert_eq!(source(&lodger, &format!("hf:me/m {MACHINE}")), "hf:me/m:Q2_K");
        let (_hub, lodger) = hub_of(&[(name, coarse.clone())]);
        let answer = lodger.run(&format!("plan hf:me/m {MACHINE}"));
        assert!(answer.stderr.contains("only a 3-bit file fits"), "{answer:?}");
    }
}

#[test]
fn a_damaged_file_is_named_and_does_not_hide_the_others() {
    let [q4, q6] = ["q4_k_m", "q6_k"].map(|quant| Hollow::of(&format!("qwen3-30b-a3b:{quant}")));
    let (hub, lodger) = hub_of(&[("m-Q4_K_M.gguf", q4), ("m-Q6_K.gguf", q6)]);
    hub.repos.lock().unwrap()[0].files[0].2 /= 2;
    let answer = lodger.run(&format!("plan hf:me/m {MACHINE}"));
    assert!(answer.stdout.contains("Q6_K"), "{answer:?}");
    assert!(answer.stderr.contains("m-Q4_K_M.gguf is left out"), "{answer:?}");
}

#[test]
fn a_folder_stands_for_the_file_that_is_a_model() {
    let lodger = Lodger::new();
    fs::create_dir(lodger.path("all")).unwrap();
    for (name, file) in no_models() {
        file.write(lodger.path("all").join(name.replace('/', "-")));
    }
    lodger.run("plan all").refuses(2, &["no model in it"]);
    Hollow::of("qwen3-30b-a3b:q4_k_m").write(lodger.path("all/no-mmproj.gguf"));
    let found = source(&lodger, &format!("all {MACHINE}"));
    assert_eq!(found, format!("all{}no-mmproj.gguf", std::path::MAIN_SEPARATOR));
}

#[test]
fn a_file_in_the_current_folder_stands_for_a_name_only_by_its_header_and_is_named() {
    const NAME: &str = "Clover-35B-A3B-Preview-Q4_0.gguf";
    let real = Hollow::of("clover:q4_0");
    let (_hub, lodger) = hub_of(&[(NAME, real.clone())]);
    let (mut tuned, coarser) = (real.clone(), Hollow::of("clover:q3_k_m-bartowski"));
    tuned.metadata.insert("general.name", "Tuned");
    for (name, other) in
        [("clover:q4_0", coarser.clone()), ("hf:me/m:Q4_0", coarser), ("hf:me/m:Q4_0", tuned)]
    {
        let line = format!("plan {name} --gpu 4060 --ram 64");
        let size = bytes(&lodger.json(&line)["model"]["bytes"]);
        let put = |model: &Hollow| {
            model.write(lodger.path(NAME));
            fs::File::options().write(true).open(lodger.path(NAME)).unwrap().set_len(size).unwrap();
        };
        put(&real);
        let answer = lodger.run(&line);
        assert!(
            answer.stderr.contains(&format!("using {NAME} in the current folder as {name}")),
            "{answer:?}"
        );
        put(&other);
        let run = format!("run {name} --gpu none --ram 64 -p Hi");
        lodger.run(&run).refuses(2, &[NAME, "has another header", "has to be downloaded"]);
    }
}

#[test]
fn what_only_goes_with_a_model_is_refused_by_what_it_is() {
    let mut runnable = ModelFile::tiny();
    runnable.metadata.insert("clover_moe.target_hidden_size", 64_u32);
    let lodger = Lodger::new();
    runnable.write(lodger.path("0.gguf"));
    let vocabulary = Hollow { tensors: Vec::new(), ..Hollow::of("clover:q4_0") };
    let others = no_models().map(|(_, file)| file).into_iter();
    for (number, file) in (1..).zip(others.chain([small("controlvector", 0, &[]), vocabulary])) {
        file.write(lodger.path(&format!("{number}.gguf")));
    }
    let kinds = ["projector", "adapter", "control vector", "bare vocabulary"];
    for (number, kind) in ["draft model"; 5].into_iter().chain(kinds).enumerate() {
        for command in ["run -p Hi", "serve --port 0"] {
            lodger.run(&format!("{command} {number}.gguf --gpu none --ram 64")).refuses(2, &[kind]);
        }
    }
}
