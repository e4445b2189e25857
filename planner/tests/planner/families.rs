//! What each kind of layer remembers, from its keys alone. The figures are from llama.cpp's logs.

use std::num::NonZeroUsize;

use lodger_gguf::{GgmlType, Metadata, TensorInfo, Value};
use lodger_model::{Spec, SpecError};
use lodger_planner::llama_cpp::Projector;
use lodger_planner::{Bytes, KvType, Ledger, PlanRequest, Tokens};

use crate::fixtures::{CLOVER, for_llama_cpp, with_gpus};

fn keys(architecture: &str, sizes: &[(&str, u32)], more: &[(&str, Value)]) -> Metadata {
    let mut metadata = Metadata::new();
    metadata.insert("general.architecture", architecture);
    let common = [("embedding_length", 2048), ("attention.head_count", 16)];
    let sizes = common.iter().chain(sizes).map(|&(key, size)| (key, Value::from(size)));
    for (key, value) in sizes.chain(more.iter().cloned()) {
        metadata.insert(format!("{architecture}.{key}"), value);
    }
    metadata
}

fn heads(count: u32, width: u32) -> [(&'static str, u32); 3] {
    [
        ("attention.head_count_kv", count),
        ("attention.key_length", width),
        ("attention.value_length", width),
    ]
}

fn on_gpu(metadata: &Metadata, context: u32, batch: u32, slots: usize) -> Ledger {
    let (batch, slots) = (Some(Tokens(batch)), NonZeroUsize::new(slots));
    let request = PlanRequest { batch, slots, kv: Some(KvType::F16), ..for_llama_cpp(context) };
    request.plan(&Spec::read(metadata, &[]).unwrap(), &with_gpus(&[80])).unwrap().gpus.remove(0)
}

#[test]
fn a_hybrid_keeps_kv_in_some_layers_and_a_state_for_each_slot_under_any_name() {
    for architecture in ["qwen35moe", "clover_moe", "unheard_of"] {
        let metadata = CLOVER.header(architecture).metadata;
        let (one, four) = (on_gpu(&metadata, 131_072, 512, 1), on_gpu(&metadata, 32_768, 512, 4));
        assert_eq!((one.kv, four.kv), (Bytes::mib(2560), Bytes::mib(2560)));
        assert_eq!([one, four].map(|it| it.recurrent.to_string()), ["62.8 MiB", "251.2 MiB"]);
    }
}

#[test]
fn a_window_keeps_itself_and_a_batch() {
    let sizes =
        [&heads(8, 64)[..], &[("block_count", 24), ("attention.sliding_window", 128)]].concat();
    let metadata = keys("gpt-oss", &sizes, &[]);
    for (context, batch, slots, mib) in
        [(65_536, 512, 1, 1536 + 18), (32_768, 2048, 1, 768 + 54), (24_576, 512, 2, 1152 + 36)]
    {
        assert_eq!(on_gpu(&metadata, context, batch, slots).kv, Bytes::mib(mib));
    }
}

#[test]
fn heads_and_windows_can_differ_by_layer_and_layers_can_share_a_cache() {
    let gemma = |layers: u32, window, [windowed, full]: [i32; 2], shared| {
        let pattern: Vec<_> = (1..=layers).map(|number| number % 6 != 0).collect();
        let kv_heads: Vec<_> = pattern.iter().map(|&is| if is { windowed } else { full }).collect();
        let sizes = [
            ("block_count", layers),
            ("attention.sliding_window", window),
            ("attention.key_length_swa", 256),
            ("attention.value_length_swa", 256),
            ("attention.shared_kv_layers", shared),
        ];
        let lists = [
            ("attention.sliding_window_pattern", pattern.into()),
            ("attention.head_count_kv", kv_heads.into()),
        ];
        keys("gemma4", &[&heads(1, 512)[..], &sizes].concat(), &lists)
    };
    assert_eq!(on_gpu(&gemma(30, 1024, [8, 2], 0), 16_384, 512, 2).kv, Bytes::mib(640 + 600));
    assert_eq!(on_gpu(&gemma(42, 512, [2, 2], 18), 65_536, 512, 1).kv, Bytes::mib(1024 + 40));
}

#[test]
fn a_heads_width_is_read_and_a_latent_is_stored_once() {
    let small = keys(
        "qwen3",
        &[&heads(8, 128)[..], &[("block_count", 28), ("embedding_length", 1024)]].concat(),
        &[],
    );
    assert_eq!(on_gpu(&small, 1024, 512, 1).kv, Bytes::mib(112));
    let sizes = [
        ("block_count", 61),
        ("attention.head_count_kv", 1),
        ("attention.key_length", 576),
        ("attention.value_length", 512),
        ("attention.key_length_mla", 192),
        ("attention.value_length_mla", 128),
    ];
    assert_eq!(on_gpu(&keys("deepseek2", &sizes, &[]), 16_384, 512, 1).kv, Bytes::mib(1098));
}

#[test]
fn what_is_assumed_of_an_unknown_architecture_is_said() {
    let sizes =
        [&heads(8, 128)[..], &[("block_count", 4), ("attention.sliding_window", 512)]].concat();
    let metadata = keys("unheard_of", &sizes, &[]);
    let guesses = Spec::read(&metadata, &[]).unwrap().guesses.join("\n");
    for words in
        ["\"unheard_of\"", "4 of 4 layers keep KV", "charged the whole context", "no tensors"]
    {
        assert!(guesses.contains(words), "{guesses}");
    }
    assert_eq!(on_gpu(&metadata, 8192, 512, 1).kv, Bytes::mib(128));
    assert_eq!(CLOVER.spec().guesses, [""; 0]);
}

#[test]
fn absurd_keys_are_refused_or_too_big_but_never_overflow() {
    let most = 1 << 24;
    let sizes = ["embedding_length", "attention.head_count", "feed_forward_length", "expert_count"];
    let more =
        ["expert_used_count", "expert_feed_forward_length", "ssm.inner_size", "ssm.state_size"];
    let last = ["ssm.conv_kernel", "ssm.group_count", "vocab_size", "attention.sliding_window"];
    let mut all: Vec<_> = [sizes, more, last].concat().into_iter().map(|key| (key, most)).collect();
    all.extend(heads(most, most).into_iter().chain([("block_count", 1024)]));
    let spec = Spec::read(&keys("llama", &all, &[]), &[]).unwrap();
    let request = PlanRequest {
        batch: Some(Tokens(most)),
        slots: NonZeroUsize::new(256),
        ..for_llama_cpp(most)
    };
    assert!(!request.plan(&spec, &with_gpus(&[80, 80])).unwrap().fits());

    for (key, value) in [
        ("block_count", Value::from(1025u32)),
        ("attention.head_count_kv", vec![8, -1].into()),
        ("attention.head_count_kv", vec![8].into()),
        ("embedding_length", "wide".into()),
    ] {
        let error =
            Spec::read(&keys("llama", &[("block_count", 2)], &[(key, value)]), &[]).unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
}

#[test]
fn a_projector_is_no_model_and_its_scratch_covers_what_was_logged() {
    let vision = |width, hidden| {
        vec![("vision.embedding_length", width), ("vision.feed_forward_length", hidden)]
    };
    let gemma =
        [vision(1152, 4304), vec![("vision.image_size", 896), ("vision.patch_size", 14)]].concat();
    let windowed = [vision(1280, 3420), vec![("vision.n_wa_pattern", 8)]].concat();
    let table = [TensorInfo::new("mm.0.weight", [1024, 1024], GgmlType::F32)];
    for (sizes, kind, logged) in [
        (vision(1024, 4096), "qwen3vl_merger", 223),
        (vision(1152, 4304), "qwen3vl_merger", 248),
        (gemma, "gemma3", 121),
        (windowed, "qwen2.5vl_merger", 705),
    ] {
        let metadata = keys("clip", &sizes, &[("projector_type", kind.into())]);
        let projector = Projector::read(&metadata, &table).unwrap();
        assert_eq!(projector.weights, Bytes::mib(4));
        assert!(
            (Bytes::mib(logged + 1)..Bytes::mib(logged + 100)).contains(&projector.scratch),
            "{projector:?}"
        );
        assert_eq!(Spec::read(&metadata, &table).unwrap_err(), SpecError::Projector);
    }
    let model = CLOVER.header("clover_moe");
    assert_eq!(Projector::read(&model.metadata, &model.tensors), Err(SpecError::NoProjector));
}
