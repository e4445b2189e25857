//! The least memory that `lodger plan` says a model needs, and the alternatives that it offers.

use serde_json::Value;

use crate::support::{Lodger, MIB, bytes};

const STEP: u64 = 256 * MIB;

/// Whether `plan` is at least as good as the `way` of running. `whole` is a resident plan.
fn reaches(plan: &Value, way: &str, whole: &Value) -> bool {
    match (way, plan["verdict"].as_str().unwrap()) {
        (_, "resident") | ("offload", "offload") | ("cpu", "cpu") => true,
        ("offload_experts", "offload") => plan["gpu_layers"] == whole["gpu_layers"],
        _ => false,
    }
}

#[test]
fn the_least_memory_is_enough_and_a_step_less_of_either_is_not() {
    let lodger = Lodger::new();
    let (three, all) =
        (["resident", "offload", "cpu"], ["resident", "offload_experts", "offload", "cpu"]);
    for (question, gpu, ways) in [
        ("clover:q4_0", "--gpu 5070ti", &three[..]),
        ("clover:q8_0 --ctx 128k --os windows --reserve 1", "--gpu 4060", &three),
        ("qwen3-30b-a3b:q4_k_m --serve --ctx 32k --kv f16", "", &three),
        ("clover:q4_0-bartowski --engine llama.cpp", "--gpu 4090", &all),
        ("gpt-oss-120b:mxfp4 --ctx 64k --slots 2", "--gpu 7900xtx", &all),
        ("gemma-4-26b-a4b:ud-q4_k_m --ctx 128k --os windows", "--gpu 4060", &all),
        ("gemma-4-26b-a4b:ud-q4_k_xl --ctx 8k --batch 1k --os windows", "--gpu 4060", &all),
        ("qwen4:q8_0 --ctx 8k --batch 1k --os windows --engine llama.cpp", "--gpu 4060", &all),
        ("qwen4:q8_0", "--gpu 4060", &three),
        ("qwen3.8-27b:ud-q4_k_m --engine lodger", "--gpu 4060", &["resident", "cpu"]),
        ("qwen3.8-27b:ud-q4_k_m --engine llama.cpp", "--gpu 7900xtx", &three),
    ] {
        let needs = lodger.json(&format!("plan {question} {gpu} --ram 16"))["needs"].clone();
        let given = needs.as_object().unwrap().iter().filter(|(_, need)| !need.is_null());
        assert_eq!(Vec::from_iter(given.map(|(way, _)| way)), ways, "{question}");
        let whole = lodger.json(&format!("plan {question} {gpu} --vram 200 --ram 16"));
        for &way in ways {
            let holds = |vram: Option<u64>, ram: u64| {
                let gpu = vram.map_or("--gpu none".to_owned(), |it| format!("{gpu} --vram {it}B"));
                reaches(&lodger.json(&format!("plan {question} {gpu} --ram {ram}B")), way, &whole)
            };
            let (vram, ram) = (needs[way]["vram"].as_u64(), bytes(&needs[way]["ram"]));
            assert!(holds(vram, ram), "{question} {way}");
            assert!(!holds(vram, ram - STEP), "{question} {way}");
            assert!(
                vram.is_none_or(|it| !holds(Some(it - STEP), 4 * ram + 8 * STEP)),
                "{question} {way}"
            );
        }
    }
}

#[test]
fn unified_memory_needs_only_ram() {
    let (lodger, question) = (Lodger::new(), "plan gpt-oss-120b --gpu m4-max");
    let needs = &lodger.json(&format!("{question} --ram 48"))["needs"];
    assert!(needs["resident"]["vram"].is_null() && needs["offload"].is_null(), "{needs}");
    let ram = bytes(&needs["resident"]["ram"]);
    let code = |ram: u64| lodger.run(&format!("{question} --ram {ram}B")).code;
    assert_eq!([ram, ram - STEP].map(code), [0, 1]);
}

#[test]
fn the_screen_shows_the_least_memory_whether_the_plan_fits_or_not() {
    let lodger = Lodger::new();
    for ram in [4, 64] {
        let line = format!("plan clover:q4_0 --gpu 4060 --ram {ram}");
        let (needs, text) = (&lodger.json(&line)["needs"], lodger.run(&line).stdout);
        let section =
            text.split_once("The least memory that it needs, with lodger at 32k").unwrap().1;
        for way in ["resident", "offload"] {
            let row = section.lines().find(|row| row.trim().starts_with(way)).unwrap();
            for memory in ["vram", "ram"] {
                let gib = bytes(&needs[way][memory]) as f64 / (1024 * MIB) as f64;
                assert!(row.contains(&format!(" {gib:.2} GiB")), "{text}");
            }
        }
    }
}

#[test]
fn nothing_is_offered_that_is_both_coarser_and_slower() {
    let (lodger, mut coarser_ones) = (Lodger::new(), 0);
    for model in ["clover:q4_0", "clover:q8_0", "clover:q4_k_m-bartowski", "qwen3-30b-a3b:q6_k"] {
        for machine in ["5070ti", "4060 --engine llama.cpp", "5090", "4090 --depth 32k", "none"] {
            let plan = lodger.json(&format!("plan {model} --gpu {machine} --ram 64"));
            let decode = |it: &Value| it["decode_tps"].as_f64().unwrap();
            let price = |it: &Value| it["price"].as_str().unwrap().to_owned();
            for other in plan["alternatives"].as_array().unwrap() {
                if ["lower quality", "less exact"].iter().any(|word| price(other).contains(word)) {
                    assert!(
                        decode(other) >= decode(&plan["forecast"]),
                        "{model} {machine}: {other}"
                    );
                    coarser_ones += 1;
                }
            }
        }
    }
    assert!(coarser_ones > 5);
}

#[test]
fn a_plan_says_why_the_smaller_quant_is_slower() {
    let (lodger, line) = (Lodger::new(), "plan clover:q4_0 --gpu 5070ti --ram 32");
    let slower = &lodger.json(line)["slower"];
    assert_eq!(slower["change"], "clover:q3_k_m-bartowski");
    assert_eq!(slower["slowdown"][0], "unpacking");
    let text = Vec::from_iter(lodger.run(line).stdout.split_whitespace()).join(" ");
    assert!(text.contains("q3_k_m-bartowski is smaller but slower") && text.contains("to unpack"));
}
