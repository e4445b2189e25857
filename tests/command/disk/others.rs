//! The models of Ollama, LM Studio, llama.cpp and Hugging Face's cache.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lodger_files::sha256;
use serde_json::{Value, json};

use super::{listed, names, path_of};
use crate::pull::{MACHINE, PULL, complete, encoded, holds, hub_with_one_file, printed_path};
use crate::serve::server::Server;
use crate::support::{Lodger, ModelFile};

const OLLAMA: &str = "user/.ollama/models";
const LIBRARY: &str = "manifests/registry.ollama.ai/library";
const LM_STUDIO: &str = "user/.lmstudio/models";
const SNAPSHOT: &str = "huggingface/hub/models--me--tiny/snapshots/0da7";

fn blob(lodger: &Lodger, folder: &str, content: &[u8]) -> String {
    let sum = sha256::of([content]);
    lodger.write(&format!("{folder}/blobs/sha256-{sum}"), content);
    format!("sha256:{sum}")
}

fn manifest(lodger: &Lodger, folder: &str, content: &[u8]) -> String {
    let layer = |kind: &str, content| {
        let kind = format!("application/vnd.ollama.image.{kind}");
        json!({"mediaType": kind, "digest": blob(lodger, folder, content), "size": 1})
    };
    json!({"schemaVersion": 2, "layers": [layer("template", b"{{ . }}"), layer("model", content)]})
        .to_string()
}

fn in_ollama(lodger: &Lodger, folder: &str, place: &str, content: &[u8]) {
    lodger.write(&format!("{folder}/{place}"), manifest(lodger, folder, content));
}

fn projector() -> Vec<u8> {
    let mut file = ModelFile::tiny();
    file.metadata.insert("general.architecture", "clip");
    encoded(&file)
}

fn with_one_of_each() -> Lodger {
    let lodger = Lodger::new();
    let cache = lodger.path("llama");
    let (lodger, content) =
        (lodger.with("LLAMA_CACHE", cache.to_str().unwrap()), encoded(&complete()));
    in_ollama(&lodger, OLLAMA, &format!("{LIBRARY}/qwen3/30b"), &content);
    lodger.write(&format!("{LM_STUDIO}/them/Tiny-GGUF/Tiny-F16.gguf"), &content);
    lodger.write(&format!("{LM_STUDIO}/them/Tiny-GGUF/mmproj-F16.gguf"), projector());
    for (index, shard) in complete().in_two_shards().iter().enumerate() {
        lodger.write(&format!("{SNAPSHOT}/Q8_0/t-0000{}-of-00002.gguf", index + 1), encoded(shard));
    }
    lodger.write("huggingface/hub/models--me--bert/snapshots/1/model.safetensors", "no model");
    lodger.write("llama/models--you--tiny/snapshots/1/tiny-Q4_0.gguf", &content);
    lodger.write("llama/you_old_old-Q4_0.gguf", &content);
    lodger
}

#[test]
fn each_programs_models_are_listed_with_their_size_and_their_plan() {
    let lodger = with_one_of_each();
    let expected = [
        "ollama qwen3:30b",
        "lm-studio them/Tiny-GGUF:F16",
        "huggingface me/tiny:Q8_0",
        "llama.cpp you/tiny:Q4_0",
        "llama.cpp you_old_old-Q4_0",
    ];
    assert_eq!(names(&lodger), expected);
    let table = lodger.run(&format!("list {MACHINE}")).stdout;
    for model in listed(&lodger) {
        let name = model["name"].as_str().unwrap();
        let plan = lodger.json(&format!("plan {name} {MACHINE}"));
        assert_eq!(
            [&model["path"], &model["bytes"]],
            [&plan["model"]["path"], &plan["model"]["bytes"]]
        );
        assert_eq!(model["verdict"], plan["verdict"]);
        assert_eq!(model["forecast"]["decode_tps"], plan["forecast"]["decode_tps"]);
        assert!(table.lines().any(|row| row.contains(name) && row.contains(" cpu ")), "{table}");
    }
    assert_eq!(lodger.json("list --gpu none --ram 1MiB")[0]["verdict"], "too-big");
    assert!(
        Lodger::new().run("ls").stderr.contains("no model") && listed(&Lodger::new()).is_empty()
    );
}

#[test]
fn every_command_takes_a_listed_name() {
    let lodger = with_one_of_each();
    let blob = path_of(&lodger, "qwen3:30b");
    for line in ["fit", "pull", "run -n 1 -p Hi", "eval --tokens 1,2", "bench -p 1 -n 1 -r 1"] {
        lodger.run(&format!("{line} qwen3:30b {MACHINE}")).succeeds();
    }
    assert_eq!(lodger.json("inspect qwen3:30b")["path"], blob);
    lodger.run("convert qwen3:30b -o copy.gguf").succeeds();
    let flags = lodger.run(&format!("flags qwen3:30b {MACHINE} --command"));
    assert!(flags.stdout.contains("sha256-"), "{flags:?}");
    let plan = lodger.run(&format!("plan qwen3:30b {MACHINE} -o plan.yaml"));
    assert!(plan.stdout.contains("lodger run qwen3:30b"), "{plan:?}");
    lodger.run("run --plan plan.yaml --ram 8 -n 1 -p Hi").succeeds();

    let mut command = lodger.command("serve qwen3:30b --port 0 --json --ram 8");
    command.stderr(File::create(lodger.path("log")).unwrap());
    assert_eq!(Server::of(lodger, command).announced["model"], "qwen3:30b");
}

#[test]
fn a_name_may_be_shortened_and_never_takes_a_presets_or_anothers_place() {
    let (lodger, content) = (with_one_of_each(), encoded(&complete().mainline()));
    for (short, long) in [("QWEN3", "qwen3:30b"), ("them/tiny-gguf", "them/Tiny-GGUF:F16")] {
        assert_eq!(path_of(&lodger, short), path_of(&lodger, long));
    }
    for place in ["qwen3/8b", "gemma4/26b", "clover/q4_0"] {
        in_ollama(&lodger, OLLAMA, &format!("{LIBRARY}/{place}"), &content);
    }
    in_ollama(&lodger, OLLAMA, "manifests/hf.co/me/tiny/Q8_0", &content);
    lodger.write(&format!("{LM_STUDIO}/me/tiny/tiny-Q8_0.gguf"), &content);
    lodger.run("plan qwen3").refuses(2, &["qwen3:30b", "qwen3:8b"]);
    // Tags with the same weights may differ in their system prompts.
    for tag in ["lawyer", "pirate"] {
        in_ollama(&lodger, OLLAMA, &format!("{LIBRARY}/bot/{tag}"), &content);
    }
    lodger.run("plan bot").refuses(2, &["bot:lawyer", "bot:pirate"]);
    lodger.run("plan qwen3:4b").refuses(2, &["lodger list", "ollama pull"]);
    in_ollama(&lodger, OLLAMA, &format!("{LIBRARY}/qwen3/latest"), &content);
    assert_eq!(path_of(&lodger, "qwen3"), path_of(&lodger, "qwen3:8b"));

    let all = names(&lodger);
    for name in
        ["ollama gemma4:26b", "ollama ollama:clover:q4_0", "huggingface huggingface:me/tiny:Q8_0"]
    {
        assert!(all.iter().any(|it| it == name), "{name} in {all:?}");
    }
    for model in listed(&lodger) {
        assert_eq!(path_of(&lodger, model["name"].as_str().unwrap()), model["path"]);
    }
    let preset = lodger.run("plan gemma4 --ram 64 --json");
    assert!(preset.json()["model"]["path"].is_null() && preset.stderr.contains("gemma4:26b"));
}

#[test]
fn each_programs_settings_are_followed() {
    let content = encoded(&complete());
    let finds = |set_up: &dyn Fn(Lodger, &str) -> Lodger| {
        let lodger = Lodger::new();
        in_ollama(&lodger, "my mödels", &format!("{LIBRARY}/a/b"), &content);
        lodger.write("my mödels/me/tiny/tiny-Q8_0.gguf", &content);
        let folder = lodger.path("my mödels");
        names(&set_up(lodger, folder.to_str().unwrap()))
    };
    assert!(finds(&|lodger, _| lodger).is_empty());
    assert_eq!(finds(&|lodger, folder| lodger.with("OLLAMA_MODELS", folder)), ["ollama a:b"]);
    let written = |file: &str, text: fn(&str) -> String| {
        finds(&|lodger, folder| {
            lodger.write(file, text(folder));
            lodger
        })
    };
    let unit = |folder: &str| {
        format!("[Service]\nEnvironment=A=1 {}\n", json!(format!("OLLAMA_MODELS={folder}")))
    };
    assert_eq!(
        written("root/etc/systemd/system/ollama.service.d/override.conf", unit),
        ["ollama a:b"]
    );
    let log = |folder: &str| {
        let settings =
            json!(format!("map[OLLAMA_HOST:x OLLAMA_MODELS:{folder} OLLAMA_NOPRUNE:false]"));
        format!("Starting.\ntime=1 level=INFO msg=\"server config\" env={settings}\n")
    };
    let place =
        if cfg!(windows) { "user/Ollama/server.log" } else { "user/.ollama/logs/server.log" };
    assert_eq!(written(place, log), ["ollama a:b"]);

    let moved = finds(&|lodger, folder| {
        lodger.write("user/.lmstudio-home-pointer", format!("{}\r\n", lodger.path("lm").display()));
        lodger.write("lm/settings.json", json!({ "downloadsFolder": folder }).to_string());
        lodger
    });
    assert_eq!(moved, ["lm-studio me/tiny:Q8_0"]);
}

#[test]
fn ollamas_later_layout_is_read_and_what_is_broken_spoils_nothing() {
    let (lodger, content) = (Lodger::new(), encoded(&complete()));
    let folder = "root/usr/share/ollama/.ollama/models";
    let inner = [r#"{"layers": []}"#.to_owned(), manifest(&lodger, folder, &content)];
    let inner =
        inner.map(|it| json!({"mediaType": "", "digest": blob(&lodger, folder, it.as_bytes())}));
    lodger.write(
        &format!("{folder}/manifests-v2/ollama.com/me/new/latest"),
        json!({"manifests": inner}).to_string(),
    );
    in_ollama(&lodger, folder, "manifests/registry.ollama.ai/me/new/latest", &content);
    in_ollama(&lodger, folder, &format!("{LIBRARY}/cut/short"), &content[..5000]);
    let outside =
        json!({"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:/../x"});
    for (name, text) in [
        ("cloud", json!({"layers": Value::Null})),
        ("outside", json!({"layers": [outside]})),
        ("torn", json!("{")),
    ] {
        lodger.write(&format!("{folder}/{LIBRARY}/{name}/latest"), text.to_string());
    }
    assert_eq!(names(&lodger), ["ollama me/new:latest", "ollama cut:short"]);
    let cut = &listed(&lodger)[1];
    assert!(cut["verdict"].is_null() && cut["error"].is_string(), "{cut}");
}

#[test]
fn what_another_program_has_is_not_downloaded_again() {
    let places: [fn(&Lodger, &[u8]); 3] = [
        |lodger, content| _ = blob(lodger, OLLAMA, content),
        |lodger, content| lodger.write(&format!("{LM_STUDIO}/me/tiny/tiny-Q8_0.gguf"), content),
        |lodger, content| lodger.write("llama/me_tiny_tiny-Q8_0.gguf", content),
    ];
    let tuned = encoded(&complete().map_floats("norm.weight", |_| 1.0));
    for (place, is_genuine) in places.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let (hub, lodger, content) = hub_with_one_file();
        let cache = lodger.path("llama");
        let lodger = lodger.with("LLAMA_CACHE", cache.to_str().unwrap());
        place(&lodger, if is_genuine { &content } else { &tuned });
        assert!(holds(printed_path(&lodger.run(PULL)), &content));
        assert_eq!(hub.download_starts().is_empty(), is_genuine);
    }
}

#[test]
fn a_modelfiles_system_prompt_and_sampling_hold_and_its_adapter_is_refused() {
    let (lodger, content) = (Lodger::new(), encoded(&ModelFile::tiny()));
    let layer = |kind: &str, content: &[u8]| {
        let kind = format!("application/vnd.ollama.image.{kind}");
        json!({"mediaType": kind, "digest": blob(&lodger, OLLAMA, content)})
    };
    let parameters = br#"{"temperature": 4, "top_k": 9, "stop": ["x"]}"#;
    let mut layers =
        vec![layer("model", &content), layer("system", b"Brief."), layer("params", parameters)];
    lodger
        .write(&format!("{OLLAMA}/{LIBRARY}/mario/latest"), json!({"layers": layers}).to_string());
    let said = |line: &str| {
        let mut reply = lodger.json(&format!("run {line} --ram 8 -n 30 --seed 1 -p Count."));
        [reply["prompt_tokens"].take(), reply["tokens"].take()]
    };
    lodger.run(&format!("plan mario {MACHINE} -o plan.yaml")).succeeds();
    let expected = said("model.gguf --system Brief. --temp 4 --top-k 9");
    assert_eq!([said("mario"), said("--plan plan.yaml")], [expected.clone(), expected]);
    assert_eq!(said("mario --system Long. --temp 0"), said("model.gguf --system Long."));

    layers.push(layer("adapter", b"LoRA"));
    lodger
        .write(&format!("{OLLAMA}/{LIBRARY}/mario/latest"), json!({"layers": layers}).to_string());
    lodger.run("run mario Hi").refuses(2, &["LoRA adapter"]);
}

#[test]
fn names_as_ollama_takes_them_lead_to_its_model_or_to_advice() {
    let lodger = with_one_of_each();
    in_ollama(&lodger, OLLAMA, "manifests/hf.co/me/tiny/latest", &encoded(&complete().mainline()));
    in_ollama(&lodger, OLLAMA, &format!("{LIBRARY}/qwen3.6/35b"), &encoded(&complete()));
    assert_eq!(path_of(&lodger, "hf.co/me/tiny"), path_of(&lodger, "hf.co/me/tiny:latest"));
    assert!(lodger.run("plan qwen3 --ram 8").stderr.contains("using qwen3:30b"));
    lodger.run("rm qwen3.6 --yes").refuses(2, &["`ollama rm qwen3.6:35b`"]);
    for (name, similar) in [
        ("gemma4:26b", "gemma-4-26b-a4b"),
        ("qwen3-coder:latest", "qwen3-coder-30b-a3b"),
        ("gpt-oss:20b", "gpt-oss-20b"),
        ("tiny-gguf", "them/Tiny-GGUF:F16"),
    ] {
        lodger.run(&format!("run {name}")).refuses(2, &[&format!("similar: {similar})")]);
    }
    lodger.run("show qwen3:4b").refuses(2, &["lodger list"]);
    lodger.run("run qwen3:30b --think=false").refuses(2, &["--no-think"]);
}

#[cfg(unix)]
#[test]
fn a_link_in_lodgers_folder_does_not_make_a_file_its_own() {
    let lodger = with_one_of_each();
    lodger.write("private/repo/mine.gguf", encoded(&complete()));
    lodger.write("home/hub/.keep", "");
    lodger.write("home/twins/.keep", "");
    let before = listed(&lodger);
    for (target, link) in [
        (&*format!("{LM_STUDIO}/them"), "hub/them"),
        ("private", "hub/me"),
        ("private", "twins/more"),
    ] {
        std::os::unix::fs::symlink(lodger.path(target), lodger.path(&format!("home/{link}")))
            .unwrap();
    }
    assert_eq!(listed(&lodger), before);
    lodger.run("rm private/repo/mine.gguf --yes").refuses(2, &["only its own"]);
}

#[test]
fn rm_refuses_them_and_names_the_way() {
    let lodger = with_one_of_each();
    let before = listed(&lodger);
    let ways = [
        "`ollama rm qwen3:30b`",
        "My Models",
        "`hf cache rm model/me/tiny`",
        "`hf cache rm model/you/tiny --cache-dir",
        "you_old_old-Q4_0.gguf",
    ];
    for (model, way) in before.iter().zip(ways) {
        for name in [&model["name"], &model["path"]] {
            lodger.feed("rm --yes", &[name.as_str().unwrap()], "").refuses(2, &[way]);
        }
    }
    lodger.run("rm --yes hf:me/tiny").refuses(2, &[ways[2]]);
    lodger.run("rm --yes model.gguf").refuses(2, &["only its own"]);
    assert!(listed(&lodger) == before && lodger.path("model.gguf").exists());
}

#[test]
fn a_real_ollama_stores_a_model_where_lodger_finds_it() {
    let Some(program) = std::env::var_os("LODGER_TEST_OLLAMA") else {
        return eprintln!("*** SKIPPED: LODGER_TEST_OLLAMA names no ollama");
    };
    let lodger = Lodger::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let ollama = |words: &str| {
        let mut command = Command::new(&program);
        command
            .args(words.split(' '))
            .current_dir(lodger.path(""))
            .env("HOME", lodger.path("user"));
        command.env("OLLAMA_HOST", address.to_string()).env("OLLAMA_NO_CLOUD", "1");
        command
    };
    lodger.write("Modelfile", "FROM model.gguf");
    // Only the log, which is where the app keeps it, tells lodger of the folder.
    lodger.write("user/.ollama/logs/server.log", "");
    let log = File::create(lodger.path("user/.ollama/logs/server.log")).unwrap();
    let mut server = ollama("serve")
        .env("OLLAMA_MODELS", lodger.path("é here"))
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .unwrap();
    let began = Instant::now();
    while TcpStream::connect(address).is_err() && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(20));
    }
    let lines = ["create tiny:1b -f Modelfile", "cp tiny:1b me/other", "list"];
    let said = lines.map(|line| ollama(line).output().unwrap());
    let (ours, answer) = (names(&lodger), lodger.run(&format!("run tiny:1b {MACHINE} Count.")));
    let removed = ollama("rm tiny:1b").output().unwrap();
    server.kill().and_then(|()| server.wait()).unwrap();

    let theirs = String::from_utf8_lossy(&said[2].stdout);
    let theirs =
        theirs.lines().skip(1).map(|row| format!("ollama {}", row.split(' ').next().unwrap()));
    let mut theirs = Vec::from_iter(theirs);
    theirs.sort_by_key(|name| name.contains('/'));
    assert!(ours == theirs && ours.len() == 2, "{ours:?} {said:?}");
    assert!(answer.stdout.contains(crate::run::COUNTING), "{answer:?}");
    assert!(removed.status.success() && names(&lodger) == ["ollama me/other:latest"]);
}
