//! The decoders as `run`, `plan` and `bench` offer them.

use std::fs;

use lodger_runtime::SIDE_FILES;
use serde_json::Value;

use crate::support::{Lodger, ModelFile, Place, Recipe, bytes, fixture, read_json};

const COUNTED: &str = "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve.";
const THINK_END: u32 = 313;

fn count(lodger: &Lodger, arguments: &str) -> Value {
    lodger.json(&format!("run {arguments} --ram 8 -p Count."))
}

fn with_side_files() -> Lodger {
    let lodger = Lodger::new();
    ModelFile::tiny().mainline().write(lodger.path("mainline.gguf"));
    for name in SIDE_FILES {
        fs::copy(fixture("clover-tiny").join(name), lodger.path(name)).unwrap();
    }
    lodger
}

#[test]
fn every_exact_way_counts_to_twelve_and_says_what_it_did() {
    for place in [Place::Cpu].into_iter().chain(Place::all(128).get(2).copied()) {
        let (lodger, options) = Lodger::at(place);
        for (way, previews) in [("causal", false), ("lookup", false), ("draft", true)] {
            let said = count(&lodger, &format!("model.gguf {options} --decode {way}"));
            assert_eq!(said["text"], COUNTED, "{way}");
            assert_eq!(bytes(&said["previews"]) > 0, previews, "{said}");
            assert_eq!(bytes(&said["drafted"]) > 0, ["lookup", "draft"].contains(&way), "{said}");
            lodger.assert_used(place, &said, 128);
        }
    }
}

#[test]
fn diffusion_gives_its_authors_tokens_with_no_setting_given() {
    let golden = &read_json(fixture("clover-tiny/diffusion.json"))["cases"][0];
    let prompt = golden["prompt"].to_string().replace(['[', ']'], "");
    for place in [Place::Cpu].into_iter().chain(Place::all(128).get(2).copied()) {
        let (lodger, options) = Lodger::at(place);
        let line = format!("run model.gguf {options} --ram 8 --kv f32 --tokens {prompt}");
        let said = lodger.json(&format!("{line} --decode diffusion"));
        assert_eq!(said["tokens"], golden["output"]);
        assert_eq!(said["previews"], golden["passes"].as_array().unwrap().len());
        lodger.assert_used(place, &said, 128);
    }
}

#[test]
fn the_settings_of_diffusion_and_drafts_take_effect() {
    let lodger = Lodger::new();
    let previews =
        |options| bytes(&count(&lodger, &format!("model.gguf -n 32 {options}"))["previews"]);
    assert_eq!(previews("--decode diffusion --threshold 1"), 32);
    assert_eq!(previews("--decode diffusion --threshold 0 --block 8"), 4);
    assert_eq!(previews("--decode draft --block 8 --accept-ratio 0"), 4);
}

#[test]
fn the_ramps_end_reasoning_and_replies_in_every_way_and_place() {
    for place in [Place::Cpu].into_iter().chain(Place::all(128).last().copied()) {
        let (lodger, options) = Lodger::at(place);
        for way in ["auto", "causal", "draft --block 4", "diffusion --block 1"] {
            let ramp = |name| {
                let ramp = format!("--{name}-bias 99 --{name}-start 3 --{name}-window 1");
                count(&lodger, &format!("model.gguf {options} --decode {way} -n 6 {ramp}"))
            };
            let (stopped, concluded) = (ramp("length"), ramp("think"));
            assert_eq!(stopped["tokens"].as_array().unwrap().len(), 4, "{way}: {stopped}");
            assert_eq!(concluded["tokens"][3], THINK_END, "{way}: {concluded}");
        }
    }
}

#[test]
fn without_thinking_nothing_pushes_for_its_end() {
    let ask = |options| {
        Lodger::new().json(&format!("run model.gguf --ram 8 --no-think -p Hi -n 9 {options}"))
    };
    assert_eq!(
        ask("--think-bias 99 --think-start 1 --think-window 1")["tokens"],
        ask("")["tokens"]
    );
}

#[test]
fn side_files_are_found_beside_the_model_and_named_when_they_are_not() {
    let lodger = with_side_files();
    let previews = |file| count(&lodger, &format!("{file} --decode diffusion"))["previews"].clone();
    assert_eq!(previews("mainline.gguf"), previews("model.gguf"));

    fs::remove_file(lodger.path(SIDE_FILES[1])).unwrap();
    for command in ["run -p Count. --decode draft", "serve --port 0 --decode diffusion"] {
        let refused = lodger.run(&format!("{command} mainline.gguf --ram 8"));
        refused.refuses(2, &[SIDE_FILES[0], SIDE_FILES[1], "lodger pull"]);
    }
    assert_eq!(count(&lodger, "mainline.gguf")["text"], COUNTED);
}

#[test]
fn a_damaged_side_file_is_named_and_auto_goes_on() {
    let lodger = with_side_files();
    let [taps, scalars] = SIDE_FILES.map(|name| fs::read(lodger.path(name)).unwrap());
    let mut not_numbers = taps.clone();
    not_numbers.last_chunk_mut::<2>().unwrap().fill(0xff);
    for content in [&taps[..taps.len() - 1], &scalars, &not_numbers, b"<html>", b""] {
        lodger.write(SIDE_FILES[0], content);
        let run = |way| lodger.run(&format!("run mainline.gguf --ram 8 -p Count. --decode {way}"));
        run("draft").refuses(2, &[SIDE_FILES[0], "delete it"]);
        let said = run("auto");
        assert!(
            said.stdout.contains(COUNTED) && said.stderr.contains("without masked-block passes"),
            "{said:?}"
        );
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_the_way_out() {
    let lodger = Lodger::new();
    ModelFile::speaking(Recipe::GRANITE).write(lodger.path("granite.gguf"));
    for (arguments, words) in [
        ("model.gguf --decode fast", "diffusion"),
        ("model.gguf --decode diffusion --block 12", "1, 2, 4, 8, 16, 32"),
        ("model.gguf --decode draft --block 1", "2, 4, 8, 16, 32"),
        ("model.gguf --decode lookup --block 33", "2 to 32"),
        ("model.gguf --accept-ratio 0.5", "--decode draft"),
        ("model.gguf --decode diffusion --threshold 95", "0 to 1"),
        ("granite.gguf --decode diffusion", "lookup"),
    ] {
        lodger.run(&format!("run {arguments} --ram 8 --raw -p x")).refuses(2, &[words]);
    }
    let help = lodger.run("run --help").stdout;
    assert!(help.split_once("--accept-ratio <P>").unwrap().1.trim_start().starts_with("Lossy"));
}

#[test]
fn the_buffers_of_drafts_are_planned_and_a_saved_plan_keeps_the_way() {
    let lodger = Lodger::new();
    let compute = |way| {
        let plan = lodger.json(&format!("plan clover:q4_0 --gpu 5070ti --ram 64 --decode {way}"));
        bytes(&plan["gpus"][0]["compute"])
    };
    assert!(compute("causal") < compute("draft") && compute("draft") < compute("auto"));
    lodger.run("plan model.gguf --ram 8 --decode diffusion --block 8 -o plan.yaml").succeeds();
    let said = lodger.json("run --plan plan.yaml -p Count. -n 32 --threshold 0");
    assert_eq!(said["previews"], 4);
}

#[test]
fn bench_times_each_width_of_pass() {
    let costs = Lodger::new().json("bench model.gguf --ram 8 --passes --block 8 -r 1");
    let passes = costs["passes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(passes.iter().map(|pass| bytes(&pass["rows"]))), [2, 4, 8]);
    let is_timed = |cost: &Value| cost.as_f64().is_some_and(|cost| cost > 0.0);
    assert!(passes.iter().all(|pass| is_timed(&pass["verify"]) && is_timed(&pass["preview"])));
}
