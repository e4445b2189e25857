//! Conversations that outlast the server.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server::{COMPLETIONS, Server};
use crate::support::{Lodger, ModelFile, Recipe, fixture};

const LENGTH: usize = 8192;

/// The likeliest tokens after a prompt of this `length`, and how much of that was not read.
fn ask(server: &Server, length: usize) -> (Value, Value) {
    let prompt = Vec::from_iter((0..length).map(|at| at * at / 7 % 90));
    let body = json!({"prompt": prompt, "max_tokens": 3, "ignore_eos": true, "temperature": 0, "logprobs": 5});
    let mut reply = server.ask(COMPLETIONS, &body);
    (reply["choices"].take(), reply["usage"]["prompt_tokens_details"]["cached_tokens"].take())
}

#[test]
fn after_a_kill_or_a_restart_a_stored_prompt_is_not_read_and_gives_a_cold_runs_logits() {
    let (home, mut model) = (
        tempfile::tempdir().unwrap(),
        ModelFile::speaking(Recipe { recurrent: &[true, false], ..Recipe::RAGGED_CLOVER }),
    );
    model.metadata.insert("clover_moe.context_length", 9000_u32);
    let start = |more: &str| {
        let lodger = Lodger::new().with("LODGER_HOME", home.path().to_str().unwrap());
        model.write(lodger.path("model.gguf"));
        Server::on(lodger, &format!("--ctx 9000 {more}"))
    };
    let folder = home.path().join("conversations");
    let stored = || {
        let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        names.filter(|path| path.extension().is_some_and(|it| it == "page" || it == "end")).count()
    };
    let (cold, _) = ask(&start(""), LENGTH);
    assert!(!folder.exists(), "a prompt was stored unasked");

    let killed = start("--cache-disk 64MiB");
    assert_eq!(ask(&killed, LENGTH), (cold.clone(), json!(0)));
    let began = Instant::now();
    while stored() < LENGTH / 256 {
        assert!(began.elapsed() < Duration::from_secs(300), "{} files: {}", stored(), killed.log());
        std::thread::sleep(Duration::from_millis(5));
    }
    drop(killed);
    drop(start("--cache-disk 0"));
    assert_eq!(ask(&start("--cache-disk 64MiB"), LENGTH), (cold.clone(), json!(LENGTH - 1)));

    // One that is asked to stop finishes its writing first.
    fs::remove_dir_all(&folder).unwrap();
    let mut stopped = start("--cache-disk 64MiB");
    ask(&stopped, LENGTH);
    assert_eq!(stopped.terminate(), Some(0));
    assert_eq!(ask(&start("--cache-disk 64MiB"), LENGTH), (cold, json!(LENGTH - 1)));
}

#[test]
fn the_files_of_format_version_1_are_resumed_from() {
    let lodger = Lodger::new();
    fs::create_dir_all(lodger.path("home/conversations")).unwrap();
    for entry in fs::read_dir(fixture("conversations-v1")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), lodger.path("home/conversations").join(entry.file_name())).unwrap();
    }
    let (cold, _) = ask(&Server::start("--kv q8_0"), 260);
    assert_eq!(ask(&Server::on(lodger, "--kv q8_0 --cache-disk 1"), 260), (cold, json!(259)));
}
