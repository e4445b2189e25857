//! Keys and layouts that other writers use: each is read, or is refused by its name.

use lodger_gguf::{GgmlType, TensorInfo, Value};

use crate::support::{Hollow, Lodger, ModelFile, Place, Recipe, assert_same_bits, tokens};

fn logits(model: &ModelFile, place: Place) -> Vec<f32> {
    let (lodger, options) = Lodger::at(place);
    model.write(lodger.path("other.gguf"));
    lodger.logits(&format!("other.gguf --ctx 16 --batch 5 {options}"), &tokens(12)).0
}

fn with(recipe: Recipe, keys: &[(&str, Value)]) -> ModelFile {
    let mut model = recipe.build();
    for (key, value) in keys {
        model.metadata.insert(key.replace('%', recipe.architecture), value.clone());
    }
    model
}

fn warnings_of_flags(model: &ModelFile, options: &str) -> String {
    let lodger = Lodger::new();
    model.write(lodger.path("other.gguf"));
    let answer = lodger.run(&format!("flags other.gguf --gpu 4090 --ram 32 {options}"));
    answer.succeeds();
    answer.stderr
}

#[test]
fn a_key_that_would_change_the_results_refuses_the_run_by_its_name() {
    let lodger = Lodger::new();
    let keys: [(&str, Value); 12] = [
        ("tokenizer.ggml.add_eos_token", true.into()),
        ("general.sampling.mirostat", 2_i32.into()),
        ("general.sampling.xtc_probability", 0.5_f32.into()),
        ("prism.hadamard.version", 1_u32.into()),
        ("%.rope.scaling.type", "longrope".into()),
        ("%.rope.scaling.attn_factor", 0_f32.into()),
        ("%.attention.causal", false.into()),
        ("%.expert_group_count", 2_u32.into()),
        ("%.expert_used_count", vec![1_i32, 2].into()),
        ("%.classifier_free_guidance", true.into()),
        ("%.ssm.v_head_reordered", false.into()),
        ("tokenizer.ggml.suppress_tokens", vec![5_i32].into()),
    ];
    let cases =
        keys.into_iter().flat_map(|it| [(Recipe::WIDE_QWEN, it.clone()), (Recipe::GRANITE, it)]);
    let no_rope = (Recipe::GRANITE, ("%.rope.scaling.finetuned", false.into()));
    for (recipe, (key, value)) in cases.chain([no_rope]) {
        with(recipe, &[(key, value)]).write(lodger.path("other.gguf"));
        let name = key.replace('%', recipe.architecture);
        lodger.run("eval other.gguf --ram 8 --tokens 1,2").refuses(2, &[&name, "lodger flags"]);
        let plan = lodger.json("plan other.gguf --ram 8");
        assert!(plan["engine"] == "llama.cpp" && plan["warnings"].to_string().contains(&name));
    }
}

#[test]
fn a_key_that_changes_nothing_in_llama_cpp_changes_nothing_here() {
    let idle: [(&str, Value); 11] = [
        ("%.rope.scaling.factor", 0_f32.into()),
        ("%.rope.scale_linear", 4_f32.into()),
        ("%.rope.scaling.attn_factor", 1_f32.into()),
        ("%.rope.scaling.finetuned", false.into()),
        ("%.attention.causal", true.into()),
        ("%.expert_group_count", 1_u32.into()),
        ("%.expert_used_count", vec![5_i32, 5].into()),
        ("%.attention.head_count", vec![10_i32, 10].into()),
        ("%.logit_scale", 2_f32.into()),
        ("%.attention.scale", 2_f32.into()),
        ("tokenizer.ggml.suppress_tokens", Vec::<i32>::new().into()),
    ];
    let [plain, keyed] =
        [&[][..], &idle].map(|keys| logits(&with(Recipe::WIDE_QWEN, keys), Place::Cpu));
    assert_same_bits(&keyed, &plain, "with idle keys");
}

#[test]
fn the_older_key_for_linear_scaling_does_what_the_newer_does() {
    let [plain, older, newer] = ["%.unused", "%.rope.scale_linear", "%.rope.scaling.factor"]
        .map(|key| logits(&with(Recipe::GRANITE, &[(key, 4_f32.into())]), Place::Cpu));
    assert_same_bits(&older, &newer, "scaled by 4");
    assert_ne!(newer, plain);
}

/// DeepSeek-R1-0528-Qwen3-8B has the smaller of these.
#[test]
fn yarns_stated_gain_counts_only_above_one() {
    let [usual, smaller, same, larger] =
        [0.0, 0.878_25, 1.0 + 0.1 * 4_f32.ln(), 1.5].map(|gain: f32| {
            let keys = [
                ("%.rope.scaling.type", "yarn".into()),
                ("%.rope.scaling.factor", 4_f32.into()),
                ("%.rope.scaling.yarn_attn_factor", gain.into()),
            ];
            logits(&with(Recipe::GRANITE, &keys), Place::Cpu)
        });
    assert!(smaller == usual && same == usual && larger != usual);
}

/// With no pair turned, attention cannot tell in which order the earlier tokens came.
#[test]
fn text_leaves_the_pairs_of_ropes_fourth_section_unturned() {
    let (lodger, recipe) = (Lodger::new(), Recipe { recurrent: &[false], ..Recipe::WIDE_QWEN });
    for (sections, sees_order) in
        [([0, 0, 0, 8], false), ([1, 0, 0, 7], true), ([3, 3, 2, 0], true)]
    {
        let sections: Vec<i32> = sections.into();
        with(recipe, &[("%.rope.dimension_sections", sections.into())])
            .write(lodger.path("m.gguf"));
        let [one, other] = [[1, 2, 3], [2, 1, 3]].map(|it| lodger.logits("m.gguf --kv f32", &it).0);
        let last = one.iter().zip(&other).skip(one.len() / 3 * 2);
        assert_eq!(last.map(|(a, b)| (a - b).abs()).any(|gap| gap > 1e-3), sees_order);
    }
}

/// As the converter's `--fuse-qkv` leaves it.
fn fused(mut model: ModelFile) -> ModelFile {
    while let Some(at) = model.tensors.iter().position(|it| it.0.name.ends_with("attn_q.weight")) {
        let parts: Vec<_> = model.tensors.drain(at..at + 3).collect();
        let (query, rows) = (&parts[0].0, parts.iter().map(|(info, _)| info.dims[1]).sum());
        let name = query.name.replace("attn_q", "attn_qkv");
        let info = TensorInfo::new(name, [query.dims[0], rows], query.ty);
        model.tensors.push((info, parts.into_iter().flat_map(|(_, bytes)| bytes).collect()));
    }
    model
}

#[test]
fn fused_queries_keys_and_values_give_the_bits_of_separate_ones() {
    let quantised = Recipe { types: &[GgmlType::Q8_0], ..Recipe::GRANITE };
    for recipe in [Recipe::WIDE_QWEN, Recipe::RAGGED_CLOVER, quantised] {
        let (expected, model) = (logits(&recipe.build(), Place::Cpu), fused(recipe.build()));
        for place in Place::all(recipe.total_experts()).into_iter().step_by(2) {
            assert_same_bits(&logits(&model, place), &expected, recipe.architecture);
        }
        assert!(!warnings_of_flags(&model, "").contains("refuses other.gguf"));
    }
}

#[test]
fn ollamas_own_layout_runs_and_flags_says_that_llama_cpp_refuses_it() {
    let keys = [
        ("%.attention.head_count_kv", vec![0_i32, 1].into()),
        ("%.rope.dimension_sections", vec![3_i32, 3, 2].into()),
        ("%.ssm.v_head_reordered", true.into()),
        ("%.feed_forward_length", 0_u32.into()),
    ];
    let mut model = with(Recipe::WIDE_QWEN, &keys);
    for (info, _) in &mut model.tensors {
        info.name = info.name.replace("ssm_dt.bias", "ssm_dt");
    }
    let bundled = ["v.blk.0.attn_q.weight", "mtp.layers.0.ffn_up_shexp.weight"]
        .map(|name| (TensorInfo::new(name, [8, 8], GgmlType::F32), vec![0xff; 256]));
    model.tensors.splice(..0, bundled.clone());
    let mut plain = Recipe::WIDE_QWEN.build();
    assert_same_bits(&logits(&model, Place::Cpu), &logits(&plain, Place::Cpu), "Ollama's");

    assert!(!warnings_of_flags(&plain, "").contains("Ollama"));
    plain.tensors.extend(bundled);
    for model in [model, plain] {
        let said = warnings_of_flags(&model, "");
        assert!(said.contains("llama.cpp refuses") && said.contains("Ollama's"), "{said}");
    }
}

#[test]
fn flags_names_a_key_that_llama_cpp_cannot_do_without() {
    let mut model = Recipe::GRANITE.build();
    model.metadata.remove("granitemoe.logit_scale");
    assert!(warnings_of_flags(&model, "").contains("lacks the key granitemoe.logit_scale"));
}

#[test]
fn quantised_kv_for_granite_in_llama_cpp_is_warned_of_and_never_chosen() {
    let model = with(Recipe::GRANITE, &[("%.context_length", (1_u32 << 20).into())]);
    for (kv, warns) in [("q8_0", true), ("q4_0", true), ("f16", false)] {
        assert_eq!(warnings_of_flags(&model, &format!("--kv {kv}")).contains("aborts"), warns);
    }
    let (lodger, tensors) = (Lodger::new(), model.tensors.into_iter().map(|it| it.0).collect());
    Hollow { metadata: model.metadata, tensors }.write(lodger.path("granite.gguf"));
    let question = "plan granite.gguf --engine llama.cpp --gpu none --ctx 1024k --batch 1 --ram 440MiB --os linux";
    assert_eq!(lodger.json(&format!("{question} --kv q8_0"))["verdict"], "cpu");
    for options in ["", "--kv f16"] {
        let plan = lodger.json(&format!("{question} {options}"));
        assert!(plan["verdict"] == "too-big" && !plan["remedies"].to_string().contains("q8_0"));
    }
}
