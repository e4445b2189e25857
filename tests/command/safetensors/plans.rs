//! Whether the weights fit, and where they go.

use hub_sim::{Hub, Repo};
use serde_json::{Value, json};

use super::folder::{Folder, INDEX, clover_in_bf16, clover_in_mlx, plain};
use crate::hub::client_of;
use crate::support::{MIB, bytes};

const CLOVERS_PARAMETERS: u64 = 34_661_350_848;

fn everywhere(plan: &Value, part: &str) -> u64 {
    plan["gpus"].as_array().unwrap().iter().chain([&plan["host"]]).map(|it| bytes(&it[part])).sum()
}

#[test]
fn clover_takes_69_gb_in_bf16() {
    let lodger = clover_in_bf16().on_disk();
    let plan = lodger.json("plan m --gpu h200-sxm --ram 64");
    let gpu = &plan["gpus"][0];
    assert_eq!((&plan["verdict"], &plan["engine"]), (&json!("resident"), &json!("transformers")));
    assert_eq!(bytes(&gpu["weights"]), 2 * CLOVERS_PARAMETERS);
    assert_eq!(bytes(&gpu["weights"]) / 1_000_000_000, 69);
    assert_eq!(bytes(&gpu["experts"]), 2 * 40 * 256 * 3 * 2048 * 512);
    assert_eq!(bytes(&gpu["kv"]), 20 * 1024 * 32768);
    assert_eq!(bytes(&gpu["recurrent"]), 30 * (32 * 128 * 128 * 4 + 8192 * 4 * 2));
    assert_eq!(plan["warnings"], json!([]));
    assert_eq!(lodger.json("inspect m")["parameters"], CLOVERS_PARAMETERS);

    for (machine, verdict, gpus) in [
        ("--gpu 4x4090 --ram 16", "resident", 4),
        ("--gpu 4090 --ram 128", "offload", 1),
        ("--gpu none --ram 128", "cpu", 0),
        ("--gpu 4090 --ram 32", "too-big", 1),
        ("--gpu m4-max --ram 64", "too-big", 1),
        ("--gpu m4-max --ram 128", "resident", 1),
    ] {
        let answer = lodger.run(&format!("plan m {machine} --json"));
        let (plan, fits) = (answer.json(), verdict != "too-big");
        assert_eq!(
            (plan["verdict"].as_str(), answer.code),
            (Some(verdict), i32::from(!fits)),
            "{machine}"
        );
        assert_eq!(plan["gpus"].as_array().unwrap().len(), gpus, "{machine}");
        for part in ["weights", "experts", "kv"] {
            assert_eq!(everywhere(&plan, part), bytes(&gpu[part]), "{part} with {machine}");
        }
    }
}

#[test]
fn clover_takes_19_5_gb_in_mlx_and_needs_a_mac() {
    let lodger = clover_in_mlx().on_disk();
    let plan = lodger.json("plan m --gpu m4-max --ram 36");
    let gpu = &plan["gpus"][0];
    assert_eq!((&plan["verdict"], &plan["engine"]), (&json!("resident"), &json!("mlx-lm")));
    assert_eq!(format!("{:.1}", bytes(&gpu["weights"]) as f64 / 1e9), "19.5");
    assert_eq!(bytes(&gpu["experts"]), 40 * 256 * 3 * 2048 * 512 * 9 / 16);
    assert_eq!((bytes(&gpu["kv"]), &gpu["total"]), (640 * MIB, &plan["host"]["extras"]["shared"]));
    assert_eq!(lodger.json("inspect m")["parameters"], CLOVERS_PARAMETERS);

    let screen = lodger.run("plan m/config.json --gpu m4-max --ram 36").stdout;
    for words in ["MLX in 4-bit affine", "Routed experts", "mlx_lm.server --model ./m "] {
        assert!(screen.contains(words), "{words} in {screen}");
    }
    assert_eq!(lodger.run("plan m --gpu m4 --ram 16").code, 1);
    for machine in ["--gpu 5090", "--gpu none"] {
        lodger.run(&format!("plan m {machine} --ram 64")).refuses(2, &["MLX", "no Mac", "GGUF"]);
    }
}

#[test]
fn a_remedy_fits_and_a_server_gets_the_longest_context_that_does() {
    let lodger = Folder::small(&plain(json!({ "num_hidden_layers": 100 }))).on_disk();
    let question = "plan m --gpu m4 --ram 16 --vram 6 --slots 1";
    let plan = lodger.json(&format!("{question} --ctx 128k"));
    let changes = Vec::from_iter(
        plan["remedies"].as_array().unwrap().iter().map(|it| it["change"].as_str().unwrap()),
    );
    let served = bytes(&lodger.json(&format!("{question} --serve"))["workload"]["context"]) / 1024;
    let [shorter, "--kv q8_0", larger] = changes[..] else { panic!("{changes:?}") };
    assert_eq!(shorter, format!("--ctx {served}k"));
    lodger.run(&format!("{question} {shorter}")).succeeds();
    assert_eq!(lodger.run(&format!("{question} --ctx {}k", served + 1)).code, 1);
    lodger.run(&format!("{question} --ctx 128k --kv q8_0")).succeeds();
    lodger.run(&format!("plan m --gpu m4 --ram 16 --ctx 128k {larger}")).succeeds();
}

#[test]
fn the_least_memory_is_enough_and_a_step_less_is_not() {
    let lodger = clover_in_bf16().on_disk();
    let needs = lodger.json("plan m --gpu b200 --ram 8 --os linux")["needs"].clone();
    for way in ["resident", "offload", "cpu"] {
        let verdict = |less_vram: u64, less_ram: u64| {
            let vram = needs[way]["vram"].as_u64().map(|it| it - less_vram * MIB);
            let gpu = vram.map_or("--gpu none".to_owned(), |it| format!("--vram {it}B"));
            let ram = bytes(&needs[way]["ram"]) - less_ram * MIB;
            lodger.json(&format!("plan m {gpu} --os linux --ram {ram}B"))["verdict"].clone()
        };
        assert_eq!(verdict(0, 0), way);
        assert_eq!(verdict(0, 256), "too-big");
        assert!(way == "cpu" || verdict(256, 0) != way);
    }
}

#[test]
fn eight_bit_floats_double_where_there_are_no_kernels_for_them() {
    let config = plain(json!({ "quantization_config": { "quant_method": "fp8" } }));
    let tensors = [("w.weight".to_owned(), "F8_E4M3", vec![1024, 1024])];
    let lodger = Folder::new(&config, &tensors, 1, "pt").on_disk();
    for (gpu, mib) in [("4090", 1), ("3090", 2), ("none", 2)] {
        let plan = lodger.json(&format!("plan m --gpu {gpu} --ram 32"));
        assert_eq!(everywhere(&plan, "weights"), mib * MIB, "{gpu}");
        assert_eq!(plan["warnings"].to_string().contains("expands"), mib == 2);
    }
}

#[test]
fn each_weight_counts_once_whatever_else_is_in_the_folder() {
    let folder = Folder::small(&plain(json!({})));
    let mut with_copy = folder.clone();
    let (_, start, size) =
        Folder::new(&json!({}), &[("x".into(), "F32", vec![99])], 1, "pt").0.remove(0);
    with_copy.0.push(("consolidated.safetensors".into(), start, size));
    let stale = json!({ "weight_map": { "embed.weight": "model-00001-of-00009.safetensors" } });
    let mut repeated = folder.clone();
    repeated.0.push(("again.safetensors".into(), folder.0[0].1.clone(), folder.0[0].2));
    let map = json!({ "embed.weight": "again.safetensors", "head.weight": folder.0[1].0 });
    let moved = repeated.with(INDEX, json!({ "weight_map": map }).to_string());
    for (folder, warning) in [
        (with_copy.clone(), "consolidated.safetensors"),
        (with_copy.without(INDEX), "consolidated.safetensors"),
        (moved, "model-00001-of-00002.safetensors"),
        (folder.with(INDEX, stale.to_string()), "the index is of other files"),
    ] {
        let plan =
            folder.on_disk().json("plan m/model-00002-of-00002.safetensors --gpu none --ram 8");
        assert_eq!(bytes(&plan["host"]["weights"]), 4 * MIB);
        assert!(plan["warnings"].to_string().contains(warning), "{plan}");
    }
}

#[test]
fn a_repository_is_planned_from_its_headers_alone_and_then_offline() {
    let (folder, machine) = (clover_in_bf16(), "--gpu h200-sxm --ram 64");
    let nested =
        folder.0.iter().cloned().map(|(name, start, size)| (format!("bf16/{name}"), start, size));
    let repo = |name: &str, files| Repo { name: name.into(), files, ..Repo::default() };
    let hub = Hub::start(vec![repo("me/m", folder.0.clone()), repo("me/many", nested.collect())]);
    let mut lodger = client_of(&hub);
    let (local, remote) = (
        folder.on_disk().json(&format!("plan m {machine}")),
        lodger.json(&format!("plan hf:me/m {machine}")),
    );
    assert_eq!((&remote["gpus"], &remote["model"]["source"]), (&local["gpus"], &json!("hf:me/m")));
    let headers: usize = folder.0.iter().map(|(_, start, _)| start.len()).sum();
    assert_eq!(hub.bytes_asked_for(), headers + 26 * 256);

    for name in
        ["me/m/config.json", "me/many/bf16", "me/many/bf16/model-00003-of-00026.safetensors"]
    {
        assert_eq!(lodger.json(&format!("plan hf:{name} {machine}"))["gpus"], local["gpus"]);
    }
    lodger.run("pull hf:me/m").refuses(2, &["hf:me/m has only safetensors", "GGUF file is needed"]);
    lodger.environment.push(("HF_HUB_OFFLINE", "1".into()));
    assert_eq!(lodger.json(&format!("plan hf:me/m {machine}")), remote);
}

#[test]
fn a_gguf_file_wins_in_its_folder_unless_the_config_is_named() {
    let lodger = Folder::small(&plain(json!({}))).on_disk();
    std::fs::copy(lodger.path("model.gguf"), lodger.path("m/model.gguf")).unwrap();
    assert_eq!(lodger.json("plan m --gpu none --ram 8")["engine"], "lodger");
    assert_eq!(lodger.json("plan m/config.json --gpu none --ram 8")["engine"], "transformers");
}
