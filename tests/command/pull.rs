//! `lodger pull`, and downloads on demand, against a hub on the loopback address.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use hub_sim::{Hub, Mishap, Repo};

use crate::hub::{client_of, file};
use crate::support::{Answer, Hollow, Lodger, ModelFile, fixture};

pub const MACHINE: &str = "--gpu none --ram 8";
pub const PULL: &str = "pull hf:me/tiny --gpu none --ram 8";
pub const PULLED: &str = "home/hub/me/tiny/tiny-Q8_0.gguf";
pub const SHARDS: [&str; 2] =
    ["Q4/tiny-Q4_0-00001-of-00002.gguf", "Q4/tiny-Q4_0-00002-of-00002.gguf"];
const SNAPSHOT: &str = "huggingface/hub/models--me--tiny/snapshots/0da7";
pub const AUTHORS: &str = "Diffuspace/Clover-35B-A3B-Preview";
pub const COMPANIONS: [&str; 3] = [
    "chat_template.jinja",
    "bd_gdn_conv_right_weight.safetensors",
    "bd_gdn_softmax_scalars.safetensors",
];
pub const PINNED: &str = "4b0402b65e523d0183a14c431955438714cb16ff";
/// Shows that it is in use by refusing every conversation.
const TEMPLATE: &str = "{{ raise_exception('the pulled template') }}";

pub fn repo(name: &str, files: &[(&str, &[u8])]) -> Repo {
    let whole = |&(name, bytes): &(&str, &[u8])| (name.into(), bytes.into(), bytes.len() as u64);
    Repo { name: name.into(), files: files.iter().map(whole).collect(), ..Repo::default() }
}

pub fn encoded(model: &ModelFile) -> Vec<u8> {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    model.write(&path);
    fs::read(path).unwrap()
}

/// The tiny Clover with a template, so that it needs no companion.
pub fn complete() -> ModelFile {
    let mut model = ModelFile::tiny();
    model.metadata.insert("tokenizer.chat_template", "{{ messages[0].content }}");
    model
}

pub fn hub_with_one_file() -> (Hub, Lodger, Vec<u8>) {
    let content = encoded(&complete());
    let hub = Hub::start(vec![repo("me/tiny", &[("tiny-Q8_0.gguf", &content)])]);
    let lodger = client_of(&hub);
    (hub, lodger, content)
}

fn hub_with_shards() -> (Hub, [Vec<u8>; 2]) {
    let shards = complete().in_two_shards().map(|shard| encoded(&shard));
    let files = [(SHARDS[0], &shards[0][..]), (SHARDS[1], &shards[1][..])];
    (Hub::start(vec![repo("me/tiny", &files)]), shards)
}

pub fn authors() -> Repo {
    repo(AUTHORS, &COMPANIONS.map(|name| (name, TEMPLATE.as_bytes())))
}

pub fn pulled_companion(index: usize) -> String {
    let revision = if index == 0 { String::new() } else { format!("@{PINNED}") };
    format!("home/hub/{AUTHORS}{revision}/{}", COMPANIONS[index])
}

#[track_caller]
pub fn printed_path(answer: &Answer) -> PathBuf {
    answer.succeeds();
    answer.stdout.trim_end().into()
}

pub fn holds(path: impl AsRef<Path>, content: &[u8]) -> bool {
    fs::read(path).is_ok_and(|found| found == content)
}

fn has_parts(folder: &Path) -> bool {
    folder.read_dir().unwrap().any(|entry| entry.unwrap().path().extension().unwrap() == "part")
}

pub fn start(lodger: &Lodger) -> Child {
    lodger.command(PULL).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn wait_for_requests(hub: &Hub, count: usize) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while hub.download_starts().len() < count {
        assert!(Instant::now() < deadline, "the download has stalled");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn every_shard_is_fetched_once_and_the_name_then_runs_offline() {
    let (hub, shards) = hub_with_shards();
    let mut lodger = client_of(&hub);
    let eval = format!("eval hf:me/tiny {MACHINE} --tokens 1,2,3");
    lodger.run(&eval).refuses(2, &["`lodger pull hf:me/tiny:Q4_0 --gpu none --ram 8GiB`"]);
    assert!(hub.download_starts().is_empty());

    let paths = SHARDS.map(|name| lodger.path("home/hub/me/tiny").join(name));
    assert_eq!(printed_path(&lodger.run(PULL)), paths[0]);
    assert!(holds(&paths[0], &shards[0]) && holds(&paths[1], &shards[1]));
    assert!(!has_parts(&paths[0].with_file_name("")));
    assert_eq!(lodger.json(PULL)["bytes"], shards[0].len() + shards[1].len());
    assert_eq!(hub.download_starts(), [0, 0]);
    lodger.environment.push(("HF_HUB_OFFLINE", "1".into()));
    lodger.run(&eval).succeeds();
}

#[test]
fn a_preset_in_shards_is_fetched_whole_and_its_guesses_then_give_way_to_the_file() {
    let shards = complete().in_two_shards().map(|shard| encoded(&shard));
    let names = [1, 2].map(|part| format!("Q8_0/Another-Name-Q8_0-0000{part}-of-00002.gguf"));
    let files = [(&*names[0], &shards[0][..]), (&*names[1], &shards[1][..])];
    let hub = Hub::start(vec![repo("unsloth/Qwen4-35B-A3B-GGUF", &files)]);
    let (lodger, question) = (client_of(&hub), "qwen4:q8_0 --gpu none --ram 128");
    let says_it_guesses = || {
        let answer = lodger.run(&format!("plan {question}"));
        answer.succeeds();
        [answer.stdout.contains("(estimated)"), answer.stderr.contains("no header of Qwen4")]
    };
    assert_eq!(says_it_guesses(), [true; 2]);

    let paths = names.map(|name| lodger.path("home/hub/unsloth/Qwen4-35B-A3B-GGUF").join(name));
    assert_eq!(printed_path(&lodger.run(&format!("pull {question}"))), paths[0]);
    assert!(holds(&paths[0], &shards[0]) && holds(&paths[1], &shards[1]));
    assert_eq!(says_it_guesses(), [false; 2]);
}

#[test]
fn a_preset_is_chosen_for_the_machine_and_fetched_at_its_revision() {
    let (name, content) = ("Clover-35B-A3B-Preview-Q4_0.gguf", encoded(&complete()));
    let hub = Hub::start(vec![repo(&format!("{AUTHORS}-GGUF"), &[(name, &content)])]);
    let lodger = client_of(&hub);
    let question = "clover --gpu 5070ti --ram 32 --ctx 64k";
    let steps = lodger.run(&format!("plan {question}")).stdout;
    for command in ["pull", "run"] {
        let line = format!("lodger {command} clover:q4_0 --gpu 5070ti --ram 32GiB --ctx 64k\n");
        assert!(steps.contains(&line), "{steps}");
    }

    let answer = lodger.run(&format!("pull {question}"));
    assert!(holds(printed_path(&answer), &content));
    assert!(answer.stderr.contains("was planned as 18.24 GiB"), "{answer:?}");
    assert!(hub.front.requests().iter().all(|it| it.path.contains("/resolve/32e22a02")));
    lodger.run(&format!("eval clover:q4_0 {MACHINE} --tokens 1,2,3")).succeeds();
    lodger.run("pull clover:q8_0 --gpu 5070ti --ram 64").refuses(2, &["not found", "fit hf:"]);
}

#[test]
fn what_does_not_fit_is_fetched_only_by_force() {
    let (hub, lodger, content) = hub_with_one_file();
    let line = "pull hf:me/tiny --gpu none --ram 1MiB --yes";
    lodger.run(line).refuses(1, &["does not fit", "--force"]);
    assert!(lodger.json(line)["path"].is_null());
    lodger.run("run hf:me/tiny --gpu none --ram 1MiB -p Hi").refuses(1, &["does not fit"]);
    assert!(hub.download_starts().is_empty() && !lodger.path("home/hub").exists());
    assert!(holds(printed_path(&lodger.run(&format!("{line} --force"))), &content));
}

#[test]
fn a_dropped_connection_and_a_busy_hub_are_outlasted() {
    let (hub, lodger, content) = hub_with_one_file();
    hub.mishaps.lock().unwrap().extend([
        Mishap::Drop(1000),
        Mishap::Busy,
        Mishap::Page,
        Mishap::Drop(500),
    ]);
    let answer = lodger.run(PULL);
    assert!(holds(printed_path(&answer), &content));
    assert!(answer.stderr.contains("trying again in 1s"), "{answer:?}");
    assert_eq!(hub.download_starts(), [0, 1000, 1000, 1000, 1500]);
}

#[test]
fn a_killed_pull_shows_no_file_and_is_resumed() {
    let (hub, lodger, content) = hub_with_one_file();
    hub.mishaps.lock().unwrap().extend([Mishap::Drop(300_000)].iter().chain(&[Mishap::Busy; 7]));
    let mut child = start(&lodger);
    wait_for_requests(&hub, 2);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!lodger.path(PULLED).exists());

    hub.mishaps.lock().unwrap().clear();
    let answer = lodger.run(PULL);
    assert!(holds(printed_path(&answer), &content));
    assert!(answer.stderr.contains("the last"), "{answer:?}");
    assert!(hub.download_starts()[1..].iter().all(|&start| start == 300_000));
}

#[test]
fn a_wrong_checksum_is_discarded_and_a_replaced_file_is_fetched_anew() {
    let (hub, lodger, content) = hub_with_one_file();
    hub.mishaps.lock().unwrap().push_back(Mishap::Damage);
    lodger.run(PULL).refuses(2, &["SHA-256", "try again"]);
    assert!(!lodger.path(PULLED).exists());
    assert!(holds(printed_path(&lodger.run(PULL)), &content));

    let longer = [content, vec![7; 32]].concat();
    hub.repos.lock().unwrap()[0] = repo("me/tiny", &[("tiny-Q8_0.gguf", &longer)]);
    assert!(holds(printed_path(&lodger.run(PULL)), &longer));
}

#[test]
fn a_download_that_was_damaged_later_is_mended_and_one_that_cannot_be_checked_is_kept() {
    let (_hub, mut lodger, content) = hub_with_one_file();
    let mut flipped = content.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [&flipped[..], &content[..100_000]] {
        lodger.write(PULLED, damaged);
        assert!(holds(printed_path(&lodger.run(PULL)), &content));
    }
    lodger.environment.push(("HF_HUB_OFFLINE", "1".into()));
    let answer = lodger.run(PULL);
    assert!(holds(printed_path(&answer), &content) && answer.stderr.contains("not checked"));
}

#[test]
fn a_second_pull_waits_for_the_first() {
    let (hub, lodger, content) = hub_with_one_file();
    hub.mishaps.lock().unwrap().extend([Mishap::Drop(1000)].iter().chain(&[Mishap::Busy; 6]));
    let first = start(&lodger);
    wait_for_requests(&hub, 2);
    let mut second = start(&lodger);
    let mut notes = BufReader::new(second.stderr.as_mut().unwrap()).lines();
    assert!(notes.any(|line| line.unwrap().contains("waiting for another lodger")));
    hub.mishaps.lock().unwrap().clear();
    for child in [first, second] {
        assert!(holds(printed_path(&child.wait_with_output().unwrap().into()), &content));
    }
    assert!(hub.download_starts()[1..].iter().all(|&start| start == 1000));
}

#[test]
fn a_disk_that_is_too_small_or_cannot_be_written_is_named_before_any_byte() {
    let (hub, lodger, _) = hub_with_one_file();
    lodger.write("home/hub", "a file where the folder would be");
    lodger.run(PULL).refuses(2, &["cannot store", "LODGER_HOME"]);

    let (name, start, _) = file("huge-Q4_0.gguf", &Hollow::of("clover:q4_0"));
    hub.repos.lock().unwrap()[0].files = vec![(name, start, 1 << 60)];
    let answer = client_of(&hub).run("pull hf:me/tiny --gpu none --ram 64");
    answer.refuses(2, &["of disk", "is free", "LODGER_HOME"]);
    assert!(hub.download_starts().is_empty());
}

#[test]
fn what_the_hugging_face_cache_holds_is_not_fetched_again() {
    let (hub, shards) = hub_with_shards();
    let cached = SHARDS.map(|name| format!("{SNAPSHOT}/{name}"));
    let whole = client_of(&hub);
    whole.write(&cached[0], &shards[0]);
    whole.write(&cached[1], &shards[1]);
    assert_eq!(printed_path(&whole.run(PULL)), whole.path(&cached[0]));
    assert!(hub.download_starts().is_empty());

    let outdated = vec![1; shards[1].len()];
    for (copy, downloads_so_far) in [(&shards[1], 1), (&outdated, 3)] {
        let half = client_of(&hub);
        half.write(&cached[1], copy);
        let folder = printed_path(&half.run(PULL)).with_file_name("");
        assert!(holds(half.path("home/hub/me/tiny").join(SHARDS[1]), &shards[1]));
        assert!(holds(half.path(&cached[1]), copy));
        assert!(!has_parts(&folder));
        assert_eq!(hub.download_starts().len(), downloads_so_far);
    }
}

#[test]
fn the_companions_that_a_file_lacks_are_fetched_and_the_template_is_used() {
    let content = encoded(&ModelFile::tiny().mainline());
    let hub = Hub::start(vec![repo("me/tiny", &[("tiny-Q8_0.gguf", &content)]), authors()]);
    let lodger = client_of(&hub);
    let paths = [0, 1, 2].map(|index| lodger.path(&pulled_companion(index)));
    assert_eq!(lodger.json(PULL)["companions"], serde_json::json!(paths));
    assert!(paths.iter().all(|path| holds(path, TEMPLATE.as_bytes())));
    lodger.run(&format!("run hf:me/tiny {MACHINE} -p Hi")).refuses(2, &["the pulled template"]);

    complete().write(lodger.path("own.gguf"));
    lodger.run(&format!("run own.gguf {MACHINE} -p Hi -n 1")).succeeds();
    assert_eq!(lodger.json(&format!("pull own.gguf {MACHINE}"))["companions"][0].as_str(), None);
}

#[test]
fn a_local_file_gets_only_the_companions_that_are_not_here() {
    let hub = Hub::start(vec![authors()]);
    let lodger = client_of(&hub);
    ModelFile::tiny().patched().write(lodger.path("patched.gguf"));
    let cache = format!("huggingface/hub/models--{}", AUTHORS.replace('/', "--"));
    let cached = format!("{cache}/snapshots/{PINNED}/{}", COMPANIONS[1]);
    lodger.write(COMPANIONS[0], TEMPLATE);
    lodger.write(&cached, "weights");
    let fetched = lodger.path(&pulled_companion(2));
    assert_eq!(
        lodger.json(&format!("pull patched.gguf {MACHINE}"))["companions"],
        serde_json::json!([COMPANIONS[0], lodger.path(&cached), fetched])
    );
    assert_eq!(hub.download_starts().len(), 1);
}

#[test]
fn a_companion_that_cannot_be_had_is_a_warning() {
    let content = fs::read(fixture("clover-tiny/model.gguf")).unwrap();
    let hub = Hub::start(vec![repo("me/tiny", &[("tiny-Q8_0.gguf", &content)])]);
    let lodger = client_of(&hub);
    let answer = lodger.run(PULL);
    assert!(holds(printed_path(&answer), &content));
    assert!(answer.stderr.contains("warning: without chat_template.jinja"), "{answer:?}");
    assert!(!answer.stderr.contains("safetensors"), "{answer:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_nothing_is_fetched_without_a_yes() {
    let (hub, lodger, content) = hub_with_one_file();
    let run = format!("run hf:me/tiny {MACHINE} -p Hi -n 1");
    let bench = format!("bench hf:me/tiny {MACHINE} -p 1 -n 1");
    for (line, typed, asks) in [(PULL, "n\n", true), (&run, "eh\nno\n", true), (&bench, "", false)]
    {
        let answer = lodger.on_a_terminal(80, line, typed);
        assert_eq!((answer.code, answer.stdout.contains("[Y/n]")), (2, asks), "{answer:?}");
    }
    assert!(hub.download_starts().is_empty());

    let answer = lodger.on_a_terminal(80, &run, "y\n");
    assert!(answer.code == 0 && answer.stdout.contains("MiB to download"), "{answer:?}");
    assert!(holds(lodger.path(PULLED), &content));
    let answer = client_of(&hub).on_a_terminal(80, &format!("{PULL} --yes"), "");
    assert!(answer.code == 0 && !answer.stdout.contains("[Y/n]"), "{answer:?}");
}
