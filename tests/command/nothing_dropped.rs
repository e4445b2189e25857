//! What the user gave is kept: a pipe, the options in a printed command, the files beside ours.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Answer, Lodger, MIB, bytes};

const RUN: &str = "run model.gguf --ram 8 -n 4 --json";

fn said(answer: &Answer) -> [Value; 2] {
    ["prompt_tokens", "tokens"].map(|key| answer.json()[key].clone())
}

#[test]
fn a_pipe_a_file_and_a_prompt_make_one_message() {
    let lodger = Lodger::new();
    let run = |options: &[&str], piped: &[u8]| lodger.feed(RUN, options, piped);
    lodger.write("f.txt", "two\n");
    for (options, piped, whole) in [
        (&["-p", "Count."][..], "one\nmore\n", "one\nmore\n\nCount."),
        (&["-p", "Count.", "-f", "f.txt"], "", "two\n\nCount."),
        (&["-p", "Count.", "-f", "f.txt"], "one", "one\n\ntwo\n\nCount."),
        (&["-f", "-"], "one\nmore\n", "one\nmore"),
        (&["-f", "-", "-p", "Count."], "one\n", "one\n\nCount."),
    ] {
        assert_eq!(
            said(&run(options, piped.as_bytes())),
            said(&run(&["-p", whole], b"")),
            "{whole}"
        );
    }
    run(&["-p", "Count."], b"\xff\0").refuses(2, &["stdin", "UTF-8"]);
    run(&["-f", "-"], b"").refuses(2, &["empty"]);
}

#[test]
fn a_pipe_that_stays_open_and_silent_is_given_up_on_aloud() {
    let lodger = Lodger::new();
    let line = format!("{RUN} -p Count.");
    let mut command = lodger.command(&line);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _held_open = child.stdin.take();
    let answer = Answer::from(child.wait_with_output().unwrap());
    assert_eq!(said(&answer), said(&lodger.run(&line)));
    assert!(answer.stderr.contains("without stdin"), "{answer:?}");
}

/// The `lodger` commands under "To run it", without the program's name.
fn steps(lodger: &Lodger, question: &str) -> Vec<String> {
    let text = lodger.run(&format!("plan {question}")).stdout;
    let text = text.replace(if cfg!(windows) { "`\n" } else { "\\\n" }, "");
    let lines = text.split_once("To run it").unwrap().1.lines();
    lines.filter_map(|line| Some(line.trim().strip_prefix("lodger ")?.to_owned())).collect()
}

#[test]
fn the_printed_commands_ask_for_the_plan_that_was_shown() {
    let lodger = Lodger::new();
    let plan = |question: &str| {
        let plan = lodger.json(&format!("plan {question}"));
        ["engine", "workload", "gpus", "host", "threads", "forecast"].map(|key| plan[key].clone())
    };
    for (options, runs) in [
        ("--gpu mi100 --ram 16", 0),
        ("--gpu 4090 --ram 16 --backend vulkan", 1),
        ("--gpu 3090+3060 --ram 32 --slots 2 --n-cpu-moe 3 --moe-cache --cache-ram 1", 0),
        ("--gpu 4090 --ram 32 --engine llama.cpp --kv q4_0", 0),
        ("--gpu none --ram 64 --threads 6 --ram-speed DDR4-3200x2", 1),
        ("--vram 12 --ram 32 --reserve 1 --batch 1k --decode lookup", 1),
        ("--gpu 4060 --ram 18 --serve", 1),
    ] {
        let question = format!("clover:q4_0 {options}");
        let steps = steps(&lodger, &question);
        let asked = steps.iter().filter_map(|step| match step.split_once(' ')? {
            ("pull" | "run", rest) => Some(rest.to_owned()),
            ("serve", rest) => Some(format!("{rest} --serve")),
            _ => None,
        });
        assert_eq!(Vec::from_iter(asked.map(|it| plan(&it))), vec![plan(&question); 1 + runs]);
        // Only the download itself is missing.
        lodger.run(&format!("{} --yes", steps[0])).refuses(2, &["HF_HUB_OFFLINE"]);
    }
    let on_the_cpu = steps(&lodger, "model.gguf --gpu mi100 --engine lodger --ram 8 --threads 1");
    assert_eq!(on_the_cpu, ["run model.gguf --gpu none --ram 8GiB --threads 1"]);
    lodger.run(&format!("{} -p Hi -n 1", on_the_cpu[0])).succeeds();
}

#[test]
fn a_gpu_that_was_named_is_planned_for_or_said_to_be_left_out() {
    let lodger = Lodger::new();
    let served = lodger.json("plan --gpu mi100 --ram 64 --serve");
    assert_eq!(
        (&served["engine"], &served["workload"]["context"]),
        (&json!("llama.cpp"), &json!(131_072))
    );
    assert!(served["gpus"][0]["name"].as_str().unwrap().contains("MI100"));
    for (size, mib) in [("0", "0"), ("300MiB", "300")] {
        let flags = lodger.run(&format!("flags --gpu m1-pro --ram 32 --cache-ram {size}"));
        assert!(flags.stdout.contains(&format!(" --cache-ram {mib} ")), "{flags:?}");
    }
    let capped = lodger.json("flags --gpu m1-pro --ram 32 --cache-ram 64");
    assert!(bytes(&capped["host"]["total"]) <= bytes(&capped["host"]["usable"]));
    assert!(capped["assumptions"].to_string().contains("all the RAM that is spare"));

    let saved = lodger.run("plan model.gguf --gpu mi100 --ram 8 -o cpu.yaml");
    assert!(saved.stderr.contains("MI100"), "{saved:?}");
    lodger.run("run --plan cpu.yaml --gpu 4090 -p Hi").refuses(2, &["for the CPU", "--gpu"]);
}

#[test]
fn lists_and_fractions_are_read_as_they_were_meant() {
    let lodger = Lodger::new();
    for sizes in ["32,64", "16,8", "64,128GB"] {
        lodger.run(&format!("plan --ram {sizes}")).refuses(2, &["--ram", "one size"]);
    }
    let gpus = |options: &str| lodger.json(&format!("plan --ram 64 {options}"))["gpus"].clone();
    assert_eq!(gpus("--gpu 3090+3060"), gpus("--gpu 3090 --gpu 3060"));
    assert_eq!(gpus("--gpu ryzen-ai-max+395"), gpus("--gpu strix-halo"));
    lodger.write("home/cards.yaml", "{ name: Odd, gib: 20.5, bandwidth: 640, teraflops: 27 }");
    assert_eq!(bytes(&gpus("--gpu odd")[0]["capacity"]), 20_992 * MIB);
    let sizes = |name| lodger.json(&format!("gpus {name}"))["known"][0]["sizes_gib"].to_string();
    assert_eq!(["odd", "5070ti"].map(sizes), ["[20.5]", "[16]"]);
}

#[cfg(unix)]
#[test]
fn a_write_keeps_the_files_beside_it_and_the_mode_of_the_one_that_it_replaces() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    let lodger = Lodger::new();
    for line in ["plan model.gguf --ram 8 -o", "eval model.gguf --ram 8 --tokens 1,2 --logits"] {
        lodger.write("lodger-backup.part", "mine");
        lodger.write("result", "old");
        fs::set_permissions(lodger.path("result"), Permissions::from_mode(0o600)).unwrap();
        lodger.run(&format!("{line} result")).succeeds();
        assert_eq!(fs::read(lodger.path("lodger-backup.part")).unwrap(), b"mine");
        let result = fs::metadata(lodger.path("result")).unwrap();
        assert!(result.len() > 3 && result.permissions().mode() & 0o777 == 0o600, "{result:?}");
    }
}
