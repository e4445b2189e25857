//! `lodger run` and `lodger eval` as a user meets them.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Answer, Lodger, ModelFile, Signal, fixture, read_json};

pub const RUN: &str = "run model.gguf --gpu none --ram 8";
pub const COUNTING: &str =
    "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve.";

fn ask(lodger: &Lodger, options: &str, prompt: &str) -> Answer {
    lodger.command(&format!("{RUN} {options}")).args(["-p", prompt]).output().unwrap().into()
}

#[test]
fn the_answer_goes_to_stdout_and_the_reasoning_to_stderr() {
    let answer = ask(&Lodger::new(), "", "Count.");
    assert_eq!(answer.stdout, format!("{COUNTING}\n"));
    assert!(
        answer.stderr.contains("no chat template")
            && answer.stderr.contains("\nCount up from one.\n"),
        "{answer:?}"
    );
}

#[test]
fn json_has_the_text_the_reasoning_and_the_tokens() {
    let said = ask(&Lodger::new(), "--json", "Count.").json();
    let golden = &read_json(fixture("clover-tiny/greedy.json"))["cases"][0];
    assert_eq!(
        [&said["text"], &said["reasoning"], &said["finish"]],
        [COUNTING, "Count up from one.", "stop"]
    );
    assert_eq!(said["tokens"], golden["output"]);
    assert!(said["decode_tps"].as_f64().unwrap() > 0.0);

    let raw = ask(&Lodger::new(), "--raw --json", golden["prompt_text"].as_str().unwrap()).json();
    assert_eq!(raw["text"], format!("Count up from one.\n</think>\n\n{COUNTING}"));
}

#[test]
fn characters_that_span_tokens_arrive_whole() {
    let answer = ask(&Lodger::new(), "--no-think", "Say hi.");
    assert_eq!(
        answer.stdout,
        "Hi there! Grüße from a very small model that knows four things 🍀\n"
    );
}

#[test]
fn the_defaults_are_clovers_and_each_penalty_counts() {
    let lodger = Lodger::new();
    // With flat logits, the penalties decide.
    ModelFile::tiny()
        .map_floats("output_norm.weight", |weight| weight / 8.0)
        .write(lodger.path("model.gguf"));
    let tokens = |options: &str| {
        ask(&lodger, &format!("--json -n 60 {options}"), "Count.").json()["tokens"].clone()
    };
    let usual = tokens("");
    assert_eq!(
        usual,
        tokens("--temp 0 --presence-penalty 0.9 --repeat-penalty 1.05 --frequency-penalty 0")
    );
    for other in ["--presence-penalty 0", "--repeat-penalty 2", "--frequency-penalty 1"] {
        assert_ne!(usual, tokens(other), "{other}");
    }
}

#[test]
fn a_seed_repeats_a_draw() {
    let lodger = Lodger::new();
    let tokens = |options: &str| {
        ask(&lodger, &format!("--json -n 20 --temp 5 {options}"), "Count.").json()["tokens"].clone()
    };
    assert_eq!(tokens("--seed 1"), tokens("--seed 1"));
    assert_ne!(tokens("--seed 1"), tokens("--seed 2"));
    assert_eq!(tokens("--top-k 1"), tokens("--min-p 1"));
}

#[test]
fn a_template_comes_from_the_option_and_else_from_the_file() {
    let lodger = Lodger::new();
    let always = |question: &str| {
        format!("<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n<think>\n\n")
    };
    let mut model = ModelFile::tiny();
    model.metadata.insert("tokenizer.chat_template", always("Count."));
    model.write(lodger.path("model.gguf"));
    fs::write(
        lodger.path("own.jinja"),
        format!("\u{feff}{}", always("What is a clover?").replace('\n', "\r\n")),
    )
    .unwrap();

    let embedded = ask(&lodger, "--json", "anything");
    assert_eq!((&embedded.json()["text"], embedded.stderr.as_str()), (&COUNTING.into(), ""));
    assert_eq!(
        ask(&lodger, "--json --chat-template-file own.jinja", "anything").json()["reasoning"],
        "It is a plant."
    );
}

#[test]
fn eval_reads_a_text_however_it_was_saved() {
    let lodger = Lodger::new();
    fs::write(lodger.path("plain.txt"), "one, two,\nthree").unwrap();
    fs::write(lodger.path("windows.txt"), "\u{feff}one, two,\r\nthree").unwrap();
    let [plain, windows] = ["plain.txt", "windows.txt"]
        .map(|name| lodger.json(&format!("eval model.gguf --ram 8 --text {name}")));
    assert!(plain["perplexity"].as_f64().unwrap() > 1.0);
    assert_eq!(plain, windows);
}

mod signals {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Child;

    use super::*;

    /// A model that never stops: with a full pipe to write to, it cannot finish before the signal.
    fn endless(lodger: &Lodger, options: &str) -> Child {
        let mut model = ModelFile::tiny().map_floats("output_norm.weight", |_| 0.0);
        model.metadata.insert("clover_moe.context_length", 1_u32 << 17);
        model.write(lodger.path("model.gguf"));
        let penalties = "--presence-penalty 0 --repeat-penalty 1";
        let mut command =
            lodger.command(&format!("{RUN} --no-think --ctx 128k -n 131000 {penalties} {options}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn interrupt_once_it_speaks(child: &mut Child) {
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Signal::Interrupt.send(child);
    }

    #[test]
    fn ctrl_c_ends_one_answer() {
        let lodger = Lodger::new();
        let mut child = endless(&lodger, "-p Hi");
        interrupt_once_it_speaks(&mut child);
        let answer = Answer::from(child.wait_with_output().unwrap());
        assert!(answer.code == 130 && answer.stderr.contains("interrupted]"), "{answer:?}");
    }

    #[test]
    fn ctrl_c_stops_the_answer_and_not_the_chat() {
        let lodger = Lodger::new();
        let mut child = endless(&lodger, "");
        child.stdin.as_mut().unwrap().write_all(b"Hi\n").unwrap();
        interrupt_once_it_speaks(&mut child);
        let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(notes.any(|line| line.unwrap().contains("interrupted]")));
        child.stdin.take().unwrap().write_all(b"/exit\n").unwrap();
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(0));
    }

    #[test]
    fn a_retry_that_is_stopped_before_it_answers_leaves_the_last_answer() {
        let (lodger, turn) = (Lodger::new(), |role, text| json!({"role": role, "content": text}));
        let messages = json!([turn("user", "Hi"), turn("assistant", "Good.")]);
        lodger.write("chat.json", json!({"version": 1, "messages": messages}).to_string());
        let mut child = endless(&lodger, "");
        child.stdin.as_mut().unwrap().write_all(b"/load chat.json\n/retry\n").unwrap();
        let mut notes = BufReader::new(child.stderr.take().unwrap());
        // Only its reasoning is this long.
        notes.read_exact(&mut [0; 1000]).unwrap();
        Signal::Interrupt.send(&child);
        let mut lines = notes.split(b'\n').map(Result::unwrap);
        assert!(lines.any(|line| line.ends_with(b"interrupted]")));
        child.stdin.take().unwrap().write_all(b"/save new.json\n").unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(0));
        assert_eq!(read_json(lodger.path("new.json"))["messages"], messages);
    }

    #[test]
    fn a_closed_pipe_ends_the_answer_quietly() {
        let lodger = Lodger::new();
        let mut child = endless(&lodger, "-p Hi");
        drop(child.stdout.take());
        let answer = Answer::from(child.wait_with_output().unwrap());
        assert!(answer.code == 0 && !answer.stderr.contains("error"), "{answer:?}");
    }
}

#[test]
fn the_effort_that_is_asked_for_reaches_the_template() {
    let lodger = Lodger::new();
    lodger.write("effort.jinja", "{{ 'Say hi. ' * (reasoning_effort | default('no') | length) }}");
    let question = "run model.gguf --ram 8 -p Hi -n 1 --chat-template-file effort.jinja";
    let lengths = ["", "--reasoning-effort low", "--reasoning-effort xhigh"].map(|effort| {
        lodger.json(&format!("{question} {effort}"))["prompt_tokens"].as_u64().unwrap()
    });
    assert!(lengths.is_sorted_by(|shorter, longer| shorter < longer), "{lengths:?}");
    lodger.run(&format!("{question} --reasoning-effort hard")).refuses(2, &["xhigh"]);
}
