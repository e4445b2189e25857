//! The GPU's self-check, on models of many shapes.

use lodger_gguf::GgmlType::{Q4_K, Q6_K};
use lodger_model::dummy::Miniature;
use lodger_planner::KvType;
use lodger_runtime::{Features, self_check};

use crate::support::Recipe;

#[test]
fn a_sound_gpu_passes_with_room_to_spare_whatever_the_models_shape() {
    let gpu = crate::support::gpu();
    let granite = |attention| Recipe { attention, ..Recipe::GRANITE };
    // One KV head's queries are too narrow for a block of these types.
    let narrow = Recipe {
        width: 256,
        experts: [4, 2, 256, 0],
        types: &[Q4_K, Q6_K],
        ..granite([8, 4, 64, 64])
    };
    let shapes = [
        (Recipe::RAGGED_CLOVER, KvType::F16),
        (Recipe::WIDE_QWEN, KvType::Q8_0),
        (narrow, KvType::F16),
        (granite([3, 1, 128, 128]), KvType::Q8_0),
        (granite([2, 2, 256, 256]), KvType::Q8_0),
    ];
    for (recipe, kv) in shapes {
        let miniature = Miniature::of(&recipe.dummy(101).network, kv);
        let passed = self_check::run(&miniature, gpu, Features::ALL).unwrap();
        assert!(passed.deviation < self_check::TOLERANCE / 2.0, "{:?}", recipe.attention);
    }
}

#[test]
fn a_miniature_has_the_parts_of_its_model() {
    let qwen3 = Recipe { architecture: "qwen3moe", ..Recipe::GRANITE };
    for (recipe, has_head_norms) in [(qwen3, true), (Recipe::GRANITE, false)] {
        let miniature = Miniature::of(&recipe.dummy(101).network, KvType::F16);
        for model in [miniature.with_experts(6, 3), miniature.attention_alone()] {
            let network = model.unwrap().network;
            assert_eq!(network.architecture.name, recipe.architecture);
            let has = |end| network.tensors.iter().any(|tensor| tensor.name.ends_with(end));
            assert_eq!(has("attn_k_norm.weight"), has_head_norms);
        }
    }
}
