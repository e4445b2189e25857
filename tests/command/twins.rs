//! The twins that `lodger bench` writes and keeps.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::Lodger;

const QUICK: &str = "-p 5 -n 3 -r 2 --ram 8";
/// One layer of Clover, with real widths.
const TWIN: &str = "clover:q4_0 --twin-layers 1 --twin-experts 8 --twin-vocabulary 300 --threads 1";
const TWELVE_TIB: &str = "
name: vast
architecture: granitemoe
keys:
  { block_count: 1, embedding_length: 512, feed_forward_length: 8388608, attention.head_count: 1,
    expert_count: 256, expert_used_count: 1 }
tensors:
  - floats: { token_embd.weight: [512, 512], output_norm.weight: [512] }
  - layers: [0]
    floats:
      { attn_norm.weight: [512], ffn_norm.weight: [512], ffn_gate_inp.weight: [512, 256],
        attn_q.weight: [512, 512], attn_k.weight: [512, 512], attn_v.weight: [512, 512],
        attn_output.weight: [512, 512], ffn_gate_up_exps.weight: [512, 16777216, 256],
        ffn_down_exps.weight: [8388608, 512, 256] }
files: [{ quant: f32, recipe: { rest: F32 } }]
";

fn twins(lodger: &Lodger) -> Vec<PathBuf> {
    let entries = fs::read_dir(lodger.path("home/twins")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("lock")).collect()
}

#[test]
fn a_twin_is_labelled_kept_repaired_and_runnable() {
    let lodger = Lodger::new();
    lodger.write("home/twins/lodger-Killed.part", "half a twin");
    let first = lodger.run(&format!("bench {TWIN} {QUICK} --skew 0.7"));
    first.succeeds();
    for words in ["Twin of clover:q4_0 (random weights)", "Skew: 20%", "Forecast", "GB/s"] {
        assert!(first.stdout.contains(words), "{words} in {first:?}");
    }
    let [path] = &twins(&lodger)[..] else { panic!("{:?}", twins(&lodger)) };
    let removal = format!("`lodger rm dummy:{}`", path.file_stem().unwrap().display());
    for words in ["writing a dummy model", "a skew of only 20%", &removal] {
        assert!(first.stderr.contains(words), "{words} in {first:?}");
    }

    let again = || lodger.run(&format!("bench {TWIN} {QUICK} --json"));
    let (second, whole) = (again(), fs::read(path).unwrap());
    assert!(!second.stderr.contains("writing"), "{second:?}");
    assert_eq!(second.json()["twin"], json!({ "preset": "clover:q4_0", "skew": 0.2, "seed": 0 }));
    fs::write(path, &whole[..whole.len() / 2]).unwrap();
    again().succeeds();
    assert!(fs::read(path).unwrap() == whole);

    fs::rename(path, lodger.path("moved.gguf")).unwrap();
    assert_eq!(lodger.json(&format!("bench moved.gguf {QUICK}"))["twin"]["preset"], "clover:q4_0");
    let said = lodger.json("run moved.gguf -p Grüße -n 2 --ram 8 --threads 1");
    assert!(!said["tokens"].as_array().unwrap().is_empty());
}

#[test]
fn the_presets_of_other_types_have_twins_that_run() {
    let lodger = Lodger::new();
    for quant in ["q3_k_s", "q3_k_m", "iq4_xs", "iq4_xs-pinq8", "q6_k"] {
        let twin = TWIN.replace("q4_0", quant);
        let measured = lodger.json(&format!("bench {twin} -p 2 -n 1 -r 1 --ram 8"));
        assert_eq!(measured["twin"]["preset"], format!("clover:{quant}"));
    }
}

#[test]
fn what_cannot_be_measured_is_refused_before_a_twin_is_written() {
    let lodger = Lodger::new();
    for (arguments, code, words) in [
        ("model.gguf -p 0 -n 0", 2, &["nothing to measure"][..]),
        ("model.gguf -r 0", 2, &["--repetitions"]),
        ("model.gguf --twin-layers 2", 2, &["made from a preset"]),
        ("model.gguf --ram 8 --ctx 64 -p 8 -n 8 -d 60", 2, &["need 68 tokens", "--ctx"]),
        ("clover:q4_0 --ram 64 --ctx 256", 2, &["need 512 tokens"]),
        ("clover:q4_0 --ram 64 --depth 128k", 2, &["limit is 128k", "lower --depth"]),
        ("clovr --skew 60%", 2, &["similar: clover"]),
        ("clover:q4_0 --skew 10%", 2, &["from 20% (even) to 95%"]),
        ("clover:q4_0 --twin-layers 41", 2, &["from 1 to 40 layers"]),
        ("clover:q4_0 --ram 8", 1, &["does not fit", "--twin-layers"]),
    ] {
        lodger.run(&format!("bench {arguments}")).refuses(code, words);
        assert_eq!(twins(&lodger), [] as [PathBuf; 0], "{arguments}");
    }
}

#[test]
fn a_twin_that_the_disk_cannot_hold_is_not_begun() {
    let lodger = Lodger::new();
    if fs4::available_space(lodger.path("")).unwrap() > 12 << 40 {
        return crate::support::skip("this disk would hold it");
    }
    lodger.write("home/presets.yaml", TWELVE_TIB);
    lodger.run("bench vast --ram 1000T").refuses(2, &["of disk", "LODGER_HOME"]);
    assert_eq!(twins(&lodger), [] as [PathBuf; 0]);
}
