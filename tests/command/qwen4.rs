//! The forms in which Qwen4's files come.

use lodger::{Listener, LoadRequest};
use lodger_gguf::{GgmlType, TensorInfo, blocks};
use lodger_hardware_db::GpuChoice;

use crate::support::{Lodger, ModelFile, Recipe, assert_same_bits, read_json, tokens};

const TABLE: &str = "per_layer_token_embd.weight";

fn logits(lodger: &Lodger, model: &ModelFile) -> Vec<f32> {
    model.write(lodger.path("qwen4.gguf"));
    lodger.logits("qwen4.gguf --ctx 32 --batch 9", &tokens(30)).0
}

#[test]
fn a_table_in_fp8_with_a_scale_gives_what_its_floats_do() {
    let (lodger, mut narrow, mut wide) =
        (Lodger::new(), Recipe::QWEN4.build(), Recipe::QWEN4.build());
    let place = narrow.tensors.iter().position(|(info, _)| info.name == TABLE).unwrap();
    let table = narrow.tensors[place].0.clone();
    let bytes = Vec::from_iter((0..table.values()).map(|it| (it * 37 % 251) as u8 & 0xbf));
    let mut values = vec![0.0; bytes.len()];
    blocks::dequantize(GgmlType::F8_E4M3, &bytes, &mut values).unwrap();
    let floats = values.iter().flat_map(|value| (value * 0.3).to_le_bytes()).collect();
    let typed = |ty| TensorInfo::new(TABLE, table.dims.clone(), ty);
    wide.tensors[place] = (typed(GgmlType::F32), floats);
    narrow.tensors[place] = (typed(GgmlType::F8_E4M3), bytes);
    let scale = TensorInfo::new("per_layer_token_embd.scale", [1], GgmlType::F32);
    narrow.tensors.push((scale, 0.3_f32.to_le_bytes().into()));
    let expected = logits(&lodger, &wide);
    assert_same_bits(&logits(&lodger, &narrow), &expected, "in FP8");
    assert_ne!(logits(&lodger, &Recipe::QWEN4.build()), expected);
}

#[test]
fn a_file_without_the_size_of_its_pools_is_refused_and_not_handed_to_llama_cpp() {
    let (lodger, mut silent) = (Lodger::new(), ModelFile::speaking(Recipe::QWEN4));
    silent.metadata.insert("qwen4exp.attention.compress_ratios", vec![0_u32; 4]);
    silent.write(lodger.path("qwen4.gguf"));
    for command in
        ["run qwen4.gguf -p Hi", "serve qwen4.gguf --port 0", "eval qwen4.gguf --tokens 1,2"]
    {
        let answer = lodger.run(command);
        let names_it =
            answer.stderr.contains("compress_ratios") && answer.stderr.contains("convert it again");
        assert!(answer.code == 2 && names_it && !answer.stderr.contains("llama"), "{answer:?}");
    }
    assert!(lodger.json("plan qwen4.gguf")["warnings"].to_string().contains("compress_ratios"));
}

#[test]
fn its_self_check_and_a_dense_models_pass_on_a_sound_gpu() {
    for recipe in [Recipe::QWEN4, Recipe::DENSE_QWEN] {
        let lodger = Lodger::with_gpu(4096).with("LODGER_SELF_CHECK", "on");
        recipe.build().write(lodger.path("other.gguf"));
        let answer = lodger.run("eval other.gguf --ram 8 --ctx 16 --tokens 1,2");
        assert!(answer.code == 0 && !answer.stderr.contains("warning"), "{answer:?}");
        assert!(read_json(lodger.path("home/self-check.json")).is_object());
    }
}

#[test]
fn a_twin_is_measured() {
    let twin = "qwen4:ud-q4_k_xl --twin-layers 4 --twin-experts 8 --twin-vocabulary 512";
    let found = Lodger::new().json(&format!("bench {twin} --gpu none --ram 8 -p 8 -n 2 -r 1"));
    assert!(found["twin"].is_object() && found["verdict"] == "cpu", "{found}");
}

#[test]
fn its_calls_go_by_lines_whatever_the_template() {
    let lodger = Lodger::new();
    let by_lines = [Recipe::QWEN4, Recipe::WIDE_QWEN].map(|recipe| {
        ModelFile::speaking(recipe).write(lodger.path("other.gguf"));
        let mut request = LoadRequest::of(lodger.path("other.gguf"));
        request.machine.gpu = GpuChoice::None;
        let template = request.plan(&Listener::new(|_| {})).unwrap().template(None).unwrap();
        template.call_form().clone() == *template.with_line_rules().call_form()
    });
    assert_eq!(by_lines, [true, false]);
}
