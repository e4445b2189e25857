//! What lodger itself has stored.

use std::fs::{self, File};

use hub_sim::{Hub, Mishap};
use serde_json::json;

use super::{listed, names, path_of};
use crate::hub::client_of;
use crate::pull::{
    AUTHORS, MACHINE, PULL, PULLED, SHARDS, complete, encoded, holds, hub_with_one_file,
    printed_path, repo, start, wait_for_requests,
};
use crate::serve::server::{CHAT, Server, question};
use crate::support::Lodger;

fn is_empty(lodger: &Lodger, folder: &str) -> bool {
    fs::read_dir(lodger.path(folder)).into_iter().flatten().count() == 0
}

#[test]
fn a_download_is_listed_used_without_the_hub_and_removed_by_any_of_its_names() {
    let (hub, lodger, content) = hub_with_one_file();
    let path = lodger.path(PULLED);
    for name in ["me/tiny:Q8_0", "hf:me/tiny", "hf:me/tiny/tiny-Q8_0.gguf", path.to_str().unwrap()]
    {
        lodger.run(PULL).succeeds();
        let asked = hub.front.requests().len();
        assert_eq!(names(&lodger), ["lodger me/tiny:Q8_0"]);
        assert_eq!(path_of(&lodger, "me/tiny:Q8_0"), json!(path));

        lodger.feed("rm", &[name], "y\n").refuses(2, &["--yes", "MiB"]);
        let removed = lodger.feed("rm --yes --json", &[name, name], "").json();
        assert_eq!(
            (&removed["removed"][0]["path"], &removed["removed"][1]),
            (&json!(path), &json!(null))
        );
        assert!(removed["bytes"] == content.len(), "{removed}");
        assert!(is_empty(&lodger, "home/hub") && hub.front.requests().len() == asked);
    }
}

#[test]
fn a_presets_download_goes_by_the_presets_name() {
    let (name, content) = ("Clover-35B-A3B-Preview-Q4_0.gguf", encoded(&complete()));
    let hub = Hub::start(vec![repo(&format!("{AUTHORS}-GGUF"), &[(name, &content)])]);
    let lodger = client_of(&hub);
    lodger.run("pull clover:q4_0 --gpu none --ram 64").succeeds();
    assert_eq!(names(&lodger), ["lodger clover:q4_0"]);
    lodger.run("inspect clover:q4_0").succeeds();
    lodger.run("rm --yes clover:q4_0 clover:q8_0").refuses(2, &["clover:q8_0"]);
    for name in ["Clover", &format!("hf:{AUTHORS}-GGUF:Q4_0")] {
        lodger.run("pull clover:q4_0 --gpu none --ram 64").succeeds();
        lodger.run(&format!("rm --yes {name}")).succeeds();
        assert!(is_empty(&lodger, "home/hub"));
    }
}

#[test]
fn the_first_releases_downloads_are_found() {
    let (lodger, shards) = (Lodger::new(), complete().in_two_shards());
    let pinned = format!("home/hub/{AUTHORS}-GGUF/Clover-35B-A3B-Preview-Q4_0.gguf");
    let files = SHARDS.map(|name| format!("home/hub/me/tiny/{name}")).into_iter().chain([pinned]);
    for (path, content) in files.zip(shards.iter().chain([&complete()])) {
        lodger.write(&path, encoded(content));
        lodger.write(&format!("{path}.lock"), "an-etag");
    }
    assert_eq!(names(&lodger), ["lodger clover:q4_0", "lodger me/tiny:Q4_0"]);
    for name in ["clover:q4_0", "me/tiny:Q4_0"] {
        lodger.run(&format!("run {name} {MACHINE} -n 1 Hi")).succeeds();
        lodger.run(&format!("rm {name} --yes")).succeeds();
    }
    assert!(is_empty(&lodger, "home/hub"));
}

#[test]
fn a_download_that_broke_off_is_resumed_or_removed_but_not_while_it_runs() {
    for is_resumed in [true, false] {
        let (hub, lodger, content) = hub_with_one_file();
        hub.mishaps
            .lock()
            .unwrap()
            .extend([Mishap::Drop(300_000)].iter().chain(&[Mishap::Busy; 7]));
        let mut child = start(&lodger);
        wait_for_requests(&hub, 2);
        lodger.write("home/twins/idle.gguf", &content);
        let refusal = lodger.run("rm dummy:idle me/tiny:Q8_0 --yes");
        child.kill().and_then(|()| child.wait()).unwrap();
        refusal.refuses(2, &["another lodger is downloading"]);
        lodger.run("rm dummy:idle --yes").succeeds();
        hub.mishaps.lock().unwrap().clear();

        let [part] = &listed(&lodger)[..] else { panic!() };
        assert!(part["complete"] == false && part["bytes"] == 300_000, "{part}");
        if is_resumed {
            assert!(holds(
                printed_path(&lodger.run(&format!("pull me/tiny:Q8_0 {MACHINE}"))),
                &content
            ));
            assert!(hub.download_starts()[1..].iter().all(|&start| start == 300_000));
        } else {
            lodger.run("inspect me/tiny:Q8_0").refuses(2, &["unfinished"]);
            lodger.write("user/.lmstudio/models/me/tiny/tiny-Q8_0.gguf", &content);
            assert_eq!(names(&lodger), ["lm-studio me/tiny:Q8_0", "lodger lodger:me/tiny:Q8_0"]);
            lodger.run("rm lodger:me/tiny:Q8_0 --yes").succeeds();
            assert!(is_empty(&lodger, "home/hub"));
        }
    }
}

#[test]
fn dummy_models_and_unfinished_writes_are_removed_too() {
    let lodger = Lodger::new();
    let small = "--twin-layers 1 --twin-experts 8 --twin-vocabulary 512";
    let bench = lodger.run(&format!("bench clover:q4_0 {small} {MACHINE} -p 1 -n 1 -r 1"));
    let advice = bench.stderr.split('`').find(|it| it.starts_with("lodger rm ")).unwrap();
    lodger.write("home/twins/lodger-Killed.part", "half of one");
    assert_eq!(names(&lodger).len(), 2);
    lodger.run(&format!("{} --yes", &advice["lodger ".len()..])).succeeds();

    let writer = File::open(lodger.path("home/twins/lodger-Killed.part")).unwrap();
    writer.lock().unwrap();
    lodger.write("home/demo/idle.gguf", encoded(&complete()));
    lodger.run("rm demo:idle dummy:lodger-Killed --yes").refuses(2, &["is writing"]);
    drop(writer);
    lodger.run("rm demo:idle dummy:lodger-Killed --yes").succeeds();
    assert!(listed(&lodger).is_empty());
}

#[test]
fn what_others_keep_in_lodgers_home_is_not_its_own() {
    let lodger = Lodger::new();
    for place in ["converted", "converted/mine", "demo/mine", "twins/mine"] {
        lodger.write(&format!("home/{place}/finetune.gguf"), encoded(&complete()));
    }
    let blob = "home/hub/models--me--big/blobs/aaaa";
    lodger.write(blob, vec![0; 65 << 20]);
    assert_eq!(names(&lodger), [""; 0]);
    lodger.run(&format!("rm {blob} --yes")).refuses(2, &["only its own"]);
}

#[test]
fn two_revisions_of_one_size_are_not_taken_for_each_other() {
    let lodger = Lodger::new();
    for revision in ["v2", "v3"] {
        lodger.write(&format!("home/hub/me/tiny@{revision}/tiny-Q8_0.gguf"), encoded(&complete()));
    }
    lodger.run("rm me/tiny:Q8_0 --yes").refuses(2, &["me/tiny@v2:Q8_0", "me/tiny@v3:Q8_0"]);
}

#[cfg(unix)]
#[test]
fn a_converted_copy_goes_with_its_original() {
    let (_hub, lodger, _) = hub_with_one_file();
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/engines/llama-server");
    let lodger = lodger.with("LODGER_LLAMA_SERVER", stand_in);
    lodger.run(&format!("run hf:me/tiny {MACHINE} --engine llama.cpp --yes Hi")).succeeds();
    assert!(names(&lodger)[1].starts_with("lodger converted:tiny-Q8_0-"));
    assert!(lodger.json("rm me/tiny --yes")["removed"][1].is_object());
    assert!(listed(&lodger).is_empty() && is_empty(&lodger, "home/converted"));
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_rm_shows_the_size_and_takes_only_a_yes() {
    let (_hub, lodger, _) = hub_with_one_file();
    lodger.run(PULL).succeeds();
    for (typed, code) in [("\n", 2), ("no\n", 2), ("y\n", 0)] {
        let answer = lodger.on_a_terminal(80, "rm me/tiny", typed);
        assert!(answer.code == code && answer.stdout.contains("MiB? [y/N]"), "{answer:?}");
        assert_eq!(lodger.path(PULLED).exists(), code == 2);
    }
}

#[test]
fn a_pull_that_replaces_a_file_says_why_and_leaves_one_version() {
    let (hub, lodger, content) = hub_with_one_file();
    let (mut flipped, longer) = (content.clone(), [&content[..], &[7; 32]].concat());
    *flipped.last_mut().unwrap() ^= 1;
    let why = |expected: &[u8]| {
        let answer = lodger.run(PULL);
        assert!(holds(printed_path(&answer), expected));
        assert_eq!(fs::read_dir(lodger.path("home/hub/me/tiny")).unwrap().count(), 2);
        let reasons = answer.stderr.lines().filter_map(|line| line.split_once("to be replaced: "));
        Vec::from_iter(reasons.map(|(_, why)| why)).join(" AND ")
    };
    assert_eq!([why(&content), why(&content)], ["", ""]);
    for damaged in [&flipped[..], &content[..100_000]] {
        lodger.write(PULLED, damaged);
        assert_eq!(why(&content), "it has been damaged or changed on this disk");
    }
    for newer in [&flipped, &longer] {
        hub.repos.lock().unwrap()[0] = repo("me/tiny", &[("tiny-Q8_0.gguf", newer)]);
        assert_eq!(why(newer), "its publisher has changed it on the hub");
    }
}

#[test]
fn a_pull_of_the_users_own_file_keeps_their_backup_of_it() {
    let lodger = Lodger::new();
    lodger.write("model.gguf.old", "mine");
    lodger.run(&format!("pull model.gguf {MACHINE}")).succeeds();
    assert!(holds(lodger.path("model.gguf.old"), b"mine"));
}

#[test]
fn a_file_that_a_server_has_mapped_is_replaced_under_it() {
    let (hub, lodger, _) = hub_with_one_file();
    lodger.run(PULL).succeeds();
    let mut command = lodger.command("serve me/tiny --port 0 --json --ram 8");
    command.stderr(File::create(lodger.path("log")).unwrap());
    let mut server = Server::of(lodger, command);
    let ask =
        || server.ask(CHAT, &question(CHAT, "Count.", json!({"max_tokens": 9})))["choices"].take();
    let first = ask();

    for factor in [-1.0, 2.0] {
        let newer = encoded(&complete().map_floats("norm.weight", |it| it * factor));
        hub.repos.lock().unwrap()[0] = repo("me/tiny", &[("tiny-Q8_0.gguf", &newer)]);
        assert!(holds(printed_path(&server.lodger.run(PULL)), &newer));
        assert_eq!(ask(), first);
    }
    assert_eq!(server.terminate(), Some(0));
    server.lodger.run("rm me/tiny --yes").succeeds();
    assert!(is_empty(&server.lodger, "home/hub"));
}
