//! For lodger's engine, sizes come from the keys and the tensor table.

use lodger_gguf::{GgmlType, TensorInfo};
use lodger_model::Spec;
use lodger_planner::{Bytes, Ledger};

use crate::fixtures::{CLOVER, context, machine};

fn on_cpu(spec: &Spec, tokens: u32) -> Ledger {
    context(tokens).plan(spec, &machine(None, Bytes::gib(128))).unwrap().host
}

#[test]
fn only_attention_layers_are_charged_kv_whatever_the_architecture_is_called() {
    for architecture in ["clover_moe", "qwen35moe"] {
        let spec = CLOVER.header(architecture).read().unwrap();
        assert_eq!(on_cpu(&spec, 1).kv, Bytes(20 * 1024));
        assert_eq!(on_cpu(&spec, 131_072).kv, Bytes::mib(2560));
    }
}

#[test]
fn the_recurrent_state_is_the_same_at_any_context() {
    for tokens in [1, 131_072] {
        assert_eq!(on_cpu(&CLOVER.spec(), tokens).recurrent, Bytes(62_914_560 + 2_949_120));
    }
}

#[test]
fn a_list_of_recurrent_layers_wins_over_the_interval() {
    let mut header = CLOVER.header("clover_moe");
    header.tensors.retain(|tensor| !tensor.name.starts_with("blk.0."));
    header.tensors.extend(CLOVER.layer(0, true));
    let recurrent: Vec<bool> = (0..40).map(|index| index != 0 && index % 4 != 3).collect();
    header.metadata.insert("clover_moe.attention.recurrent_layers", recurrent);
    assert_eq!(on_cpu(&header.read().unwrap(), 1).kv, Bytes(22 * 1024));
}

#[test]
fn a_draft_layer_costs_neither_weights_nor_kv() {
    let mut header = CLOVER.header("qwen35moe");
    let without = on_cpu(&header.read().unwrap(), 4096);
    header.metadata.insert("qwen35moe.block_count", 41u32);
    header.metadata.insert("qwen35moe.nextn_predict_layers", 1u32);
    header.tensors.extend(CLOVER.layer(40, true));
    assert_eq!(on_cpu(&header.read().unwrap(), 4096), without);
}

#[test]
fn weights_are_the_tensors_that_are_read() {
    let mut header = CLOVER.header("clover_moe");
    let in_use: Bytes = header.tensors.iter().map(TensorInfo::bytes).sum();
    header.tensors.push(TensorInfo::new("blk.0.ssm_bd_history.bias", [32], GgmlType::F32));
    let ram = on_cpu(&header.read().unwrap(), 1);
    assert_eq!((ram.weights, ram.experts), (in_use, Bytes(10_240 * 1_769_472)));
}

#[test]
fn a_missing_or_misshapen_tensor_is_named() {
    let mut header = CLOVER.header("clover_moe");
    header.tensor("blk.7.attn_k.weight").dims = vec![2048, 256];
    let message = header.read().unwrap().network.unwrap_err().to_string();
    for part in ["blk.7.attn_k.weight", "[2048, 256]", "[2048, 512]"] {
        assert!(message.contains(part), "{message}");
    }

    header.tensors.retain(|tensor| tensor.name != "blk.2.ssm_a");
    let message = header.read().unwrap().network.unwrap_err().to_string();
    assert!(message.contains("blk.2.ssm_a is missing"), "{message}");
}

#[test]
fn a_missing_key_or_an_unknown_architecture_is_named() {
    let mut header = CLOVER.header("clover_moe");
    header.metadata.remove("clover_moe.expert_count");
    assert!(
        header.read().unwrap().network.unwrap_err().to_string().contains("clover_moe.expert_count")
    );
    assert!(
        CLOVER
            .header("mamba")
            .read()
            .unwrap()
            .network
            .unwrap_err()
            .to_string()
            .contains("\"mamba\"")
    );
}
