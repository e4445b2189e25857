//! Files and options that `run` and `eval` must refuse, rather than crash on or misread.

use std::fs;

use lodger_gguf::{GgmlType, TensorInfo};

use crate::support::{Lodger, ModelFile, Place, Recipe};

#[track_caller]
fn assert_refused(model: ModelFile, words: &[&str]) {
    let lodger = Lodger::new();
    model.write(lodger.path("bad.gguf"));
    lodger.run("eval bad.gguf --gpu none --ram 8 --tokens 1,2").refuses(2, words);
}

#[test]
fn a_tensor_that_the_forward_pass_would_ignore() {
    let mut model = ModelFile::tiny();
    model
        .tensors
        .push((TensorInfo::new("blk.3.attn_output.bias", [64], GgmlType::F32), vec![0; 256]));
    assert_refused(model, &["blk.3.attn_output.bias", "llama.cpp"]);
}

#[test]
fn more_layers_than_the_header_counts() {
    let mut model = ModelFile::tiny();
    model.metadata.insert("clover_moe.block_count", 7_u32);
    assert_refused(model, &["blk.7."]);
}

#[test]
fn a_layer_that_lacks_a_part_which_others_have() {
    for parts in [
        &["blk.5.ffn_gate_inp_shexp.weight"][..],
        &["blk.7.attn_q_norm.weight", "blk.7.attn_k_norm.weight"],
    ] {
        let mut model = ModelFile::tiny();
        model.tensors.retain(|(info, _)| !parts.contains(&info.name.as_str()));
        assert_refused(model, &[parts[0], "missing"]);
    }
}

#[test]
fn only_some_of_the_diffusion_tensors() {
    let mut model = ModelFile::tiny();
    model.tensors.retain(|(info, _)| info.name != "blk.2.ssm_bd_history.bias");
    assert_refused(model, &["blk.2.ssm_bd_history.bias"]);
}

#[test]
fn heads_wider_than_the_kernels() {
    let wider = |recipe: Recipe, keys: &[&str], width: u32| {
        let mut model = recipe.build();
        for key in keys {
            model.metadata.insert(format!("{}.{key}", recipe.architecture), width);
        }
        model
    };
    let lengths = ["attention.key_length", "attention.value_length"];
    assert_refused(wider(Recipe::GRANITE, &lengths, 544), &["more than 512"]);
    assert_refused(wider(Recipe::RAGGED_CLOVER, &["ssm.state_size"], 257), &["more than 256"]);
}

#[test]
fn weights_that_are_not_numbers_in_any_place() {
    for tensor in ["blk.0.ffn_gate_inp.weight", "blk.2.attn_k_norm.weight", "blk.1.ssm_dt.bias"] {
        let model = Recipe::QUANTISED.build().map_floats(tensor, |_| f32::NAN);
        for place in Place::all(Recipe::QUANTISED.total_experts()) {
            let (lodger, options) = Lodger::at(place);
            model.write(lodger.path("bad.gguf"));
            lodger
                .run(&format!("eval bad.gguf {options} --ram 8 --tokens 1,2"))
                .refuses(2, &["not numbers"]);
        }
    }
}

#[test]
fn a_download_that_stopped_in_a_file_of_full_length_gets_a_warning() {
    let lodger = Lodger::new();
    let warned =
        || lodger.run("eval model.gguf --ram 8 --tokens 1,2").stderr.contains("may be unfinished");
    assert!(!warned());
    let mut bytes = fs::read(lodger.path("model.gguf")).unwrap();
    bytes[3_000_000..].fill(0);
    fs::write(lodger.path("model.gguf"), bytes).unwrap();
    assert!(warned());
}

#[test]
fn bad_options() {
    let lodger = Lodger::new();
    fs::write(lodger.path("broken.jinja"), "{% if").unwrap();
    fs::write(lodger.path("config.json"), r#"{"chat_template": "{{ messages }}"}"#).unwrap();
    fs::write(
        lodger.path("unfinished.gguf"),
        &fs::read(lodger.path("model.gguf")).unwrap()[..9000],
    )
    .unwrap();
    fs::write(lodger.path("empty.txt"), "").unwrap();
    let cases: [(&str, &[&str]); 15] = [
        ("eval --tokens 1,2 --logits unfinished.gguf", &["another path"]),
        ("run -p Hi --chat-template-file empty.txt", &["empty or JSON"]),
        ("run -p Hi --chat-template-file config.json", &["empty or JSON"]),
        ("eval --text broken.jinja --logits ./broken.jinja", &["another path"]),
        ("run --tokens 1,320", &["no token 320", "0 to 319"]),
        ("run --tokens 1,two", &["\"two\" is not a token id"]),
        ("run --tokens 1,2,3 --ctx 2", &["3 tokens", "--ctx"]),
        ("run -p Hi --temp -1", &["from 0 to 100"]),
        ("run -p Hi --top-p nan", &["from 0 to 1"]),
        ("run -p Hi --chat-template-file broken.jinja", &["broken.jinja"]),
        ("run -p Hi --chat-template-file missing.jinja", &["cannot read missing.jinja"]),
        ("eval --text model.gguf", &["not text"]),
        ("eval --text empty.txt", &["two tokens"]),
        ("eval --tokens 1,2 --logits model.gguf", &["another path"]),
        ("eval --tokens 1,2 --logits no/folder.f32", &["cannot write"]),
    ];
    for (line, words) in cases {
        lodger.run(&format!("{line} model.gguf --gpu none --ram 8")).refuses(2, words);
    }
}
