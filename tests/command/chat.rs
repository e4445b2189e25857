//! The chat of `lodger run`, and its commands.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Deserializer, Value, json};

use crate::run::{COUNTING, RUN};
use crate::support::{Answer, Lodger, fixture, read_json};

/// Each reply and each error, in order.
#[track_caller]
fn chat(lodger: &Lodger, options: &str, lines: &str) -> Vec<Value> {
    let answer = lodger.feed(&format!("{RUN} --json {options}"), &[], lines);
    answer.succeeds();
    documents(&answer)
}

fn documents(answer: &Answer) -> Vec<Value> {
    Deserializer::from_str(&answer.stdout).into_iter().map(Result::unwrap).collect()
}

fn said(reply: &Value) -> [&Value; 2] {
    [&reply["prompt_tokens"], &reply["tokens"]]
}

#[track_caller]
fn assert_error(document: &Value, words: &str) {
    let message = document["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(words), "{document}");
}

#[test]
fn text_after_the_model_is_answered_as_with_p() {
    let (lodger, line) = (Lodger::new(), format!("{RUN} --json -n 30"));
    let expected = lodger.feed(&line, &["-p", "Say hi."], "").json();
    for words in [&["Say hi."][..], &["Say", "hi."], &["--", "Say hi."]] {
        assert_eq!(said(&lodger.feed(&line, words, "").json()), said(&expected));
    }
    let piped = lodger.feed(&line, &["Count."], "one").json();
    assert_eq!(said(&piped), said(&lodger.feed(&line, &["-p", "one\n\nCount."], "").json()));
    lodger.feed(RUN, &["Hi", "-p", "Ho"], "").refuses(2, &["--prompt"]);
    lodger.feed("run", &["What is a clover?"], "").refuses(2, &["lodger run MODEL \"TEXT\""]);
}

#[test]
fn a_chat_keeps_its_turns_without_rereading_them_until_it_is_cleared() {
    let turns = chat(&Lodger::new(), "-n 80", "Count.\n\nSay hi.\n/clear\nCount.\n/exit\nCount.\n");
    let [first, second, third] = &turns[..] else { panic!("{turns:?}") };
    let number = |said: &Value, field: &str| said[field].as_u64().unwrap();
    // The stop token was picked but not read.
    let kept =
        number(first, "prompt_tokens") + first["tokens"].as_array().unwrap().len() as u64 - 1;
    assert_eq!(number(second, "read_tokens"), number(second, "prompt_tokens") - kept);
    assert_eq!([&first["text"], &third["text"]], [COUNTING; 2]);
    assert_eq!(third["prompt_tokens"], first["prompt_tokens"]);
}

#[test]
fn no_command_reaches_the_model() {
    let lodger = Lodger::new();
    let turns = chat(&lodger, "-n 9", "/help\n/nonsense now\n/retry\nCount.\n/bye\nCount.\n");
    let [unknown, retry, reply] = &turns[..] else { panic!("{turns:?}") };
    assert_error(unknown, "/nonsense is no command");
    assert_error(retry, "no message");
    assert_eq!(said(reply), said(&chat(&lodger, "-n 9", "Count.")[0]));

    let help = lodger.feed(RUN, &[], "/help\n");
    let commands = ["/bye", "/system", "/think", "/retry", "/clear", "/save", "/load"];
    assert!(
        help.stdout.is_empty() && commands.iter().all(|it| help.stderr.contains(it)),
        "{help:?}"
    );
}

#[test]
fn commands_do_what_the_options_do() {
    let lodger = Lodger::new();
    for (options, lines, like) in [
        ("", "/system Brief.\nCount.", "--system Brief."),
        ("--system Long.", "Hi\n/clear\n/system Brief.\nCount.", "--system Brief."),
        ("--system Brief.", "Hi\n/clear\n/system\nCount.", "--system Brief."),
        ("--system Long.", "/system \"\"\nCount.", ""),
        ("", "/think\nCount.", "--no-think"),
        ("", "/think off\n/think off\nCount.", "--no-think"),
        ("--no-think", "/think on\nCount.", ""),
    ] {
        let typed = chat(&lodger, &format!("-n 20 {options}"), lines).pop().unwrap();
        let given = lodger.json(&format!("{RUN} -n 20 {like} Count."));
        assert_eq!(said(&typed), said(&given), "{lines}");
    }
    lodger.write("effort.jinja", "{{ reasoning_effort | default('') }}!");
    let turns = chat(&lodger, "-n 1 --chat-template-file effort.jinja", "Hi\n/think minimal\nHi");
    assert!(turns[0]["prompt_tokens"].as_u64() < turns[1]["prompt_tokens"].as_u64(), "{turns:?}");
}

#[test]
fn a_retry_takes_the_place_of_the_last_answer() {
    let lodger = Lodger::new();
    let turns = chat(&lodger, "-n 12 --temp 5", "Count.\n/retry\n/save ./chat.json");
    assert_eq!(turns[0]["prompt_tokens"], turns[1]["prompt_tokens"]);
    assert_ne!(turns[0]["tokens"], turns[1]["tokens"]);
    let messages = read_json(lodger.path("chat.json"))["messages"].take();
    assert!(messages[2].is_null() && messages[1]["content"] == turns[1]["text"], "{messages}");
    assert!(lodger.feed(RUN, &["-n", "3"], "Count.\n/retry").stderr.contains("the same answer"));
}

#[test]
fn a_fenced_message_has_several_lines() {
    let (lodger, line) = (Lodger::new(), format!("{RUN} --json -n 5"));
    let fenced = chat(&lodger, "-n 5", "\"\"\"\r\n/bye\r\n\r\n  two\r\n\"\"\"\r\n");
    assert_eq!(said(&fenced[0]), said(&lodger.feed(&line, &["/bye\n\n  two"], "").json()));
    lodger.feed(&line, &[], "\"\"\"never closed\n").refuses(2, &["closing"]);
}

#[test]
fn a_saved_chat_goes_on_in_another_process_as_it_would_have() {
    let (lodger, start) = (Lodger::new(), "/system Brief.\nCount.\n/think off\n");
    let straight = chat(&lodger, "-n 80", &format!("{start}/save my plans\nSay hi."));
    let saved = read_json(lodger.path("home/chats/my plans.json"));
    assert_eq!(
        (&saved["version"], &saved["messages"][2]["content"]),
        (&json!(1), &json!(COUNTING))
    );
    assert_eq!(said(&chat(&lodger, "-n 80", "/load my plans\nSay hi.")[0]), said(&straight[1]));
    assert!(lodger.feed(RUN, &[], "/load").stderr.contains("my plans"));
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(
            lodger.path("home/chats/my plans.json").metadata().unwrap().mode() & 0o777,
            0o600
        );
    }
}

#[test]
fn a_chat_of_format_version_1_opens_whole_however_it_was_saved_since() {
    let (lodger, original) = (Lodger::new(), fixture("chat-v1.json"));
    let text = format!("\u{feff}{}", fs::read_to_string(&original).unwrap().replace('\n', "\r\n"));
    lodger.write("old.json", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    assert!(chat(&lodger, "", "/load old.json\n/save new.json").is_empty());
    assert_eq!(read_json(lodger.path("new.json")), read_json(original));
}

#[test]
fn a_failed_save_or_load_loses_nothing() {
    let lodger = Lodger::new();
    lodger.write("later.json", r#"{"version": 2, "turns": []}"#);
    lodger.write("mine.json", "{}");
    lodger.write("alike.json", r#"{"version": 1, "project": "mine", "messages": []}"#);
    fs::copy(fixture("chat-v1.json"), lodger.path("other.json")).unwrap();
    let slips = [
        ("/load later.json", "version 2"),
        ("/load mine.json", "not a chat"),
        ("/load ./model.gguf", "not text"),
        ("/load absent", "no saved chat"),
        ("/save", "a name"),
        ("/save mine.json", "something else than a saved chat"),
        ("/save alike.json", "something else than a saved chat"),
        ("/save ./model.gguf", "something else than a saved chat"),
        ("/save nowhere/chat.json", "no folder"),
        ("/save other.json", "another chat"),
    ];
    for (line, words) in slips {
        let answer =
            lodger.feed(&format!("{RUN} --json -n 2"), &[], format!("Count.\n{line}\nCount."));
        let [_, error] = &documents(&answer)[..] else { panic!("{answer:?}") };
        assert_error(error, words);
        assert_eq!(answer.code, 2);
    }
    assert_eq!(read_json(lodger.path("other.json")), read_json(fixture("chat-v1.json")));
    assert_eq!(fs::read(lodger.path("mine.json")).unwrap(), b"{}");
}

#[test]
fn a_save_keeps_what_another_process_has_saved_there_since() {
    let (lodger, line) = (Lodger::new(), format!("{RUN} --json -n 2"));
    let mut command = lodger.command(&line);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut first = command.spawn().unwrap();
    let mut replies = Deserializer::from_reader(first.stdout.take().unwrap()).into_iter::<Value>();
    let mut type_in = |text| write!(first.stdin.as_mut().unwrap(), "{text}").unwrap();
    // Its own turns are its own to replace.
    type_in("/system A.\n/save s\n/system B.\n/save\nCount.\n");
    assert!(replies.next().unwrap().unwrap()["tokens"].is_array());

    lodger.feed(&line, &[], "/load s\nPrecious.\n/save").succeeds();
    type_in("/save\n/bye\n");
    assert_error(&replies.next().unwrap().unwrap(), "another chat");
    assert_eq!(first.wait().unwrap().code(), Some(2));
    assert_eq!(read_json(lodger.path("home/chats/s.json"))["messages"][1]["content"], "Precious.");
}

#[cfg(target_os = "linux")]
#[test]
fn a_typed_chat_outlasts_its_slips_and_replaces_another_only_when_asked_twice() {
    let lodger = Lodger::new();
    fs::copy(fixture("chat-v1.json"), lodger.path("other.json")).unwrap();
    let typed = "Count.\n/load absent\n/save other.json\n/save other.json\n/bye\n";
    let answer = lodger.on_a_terminal(80, &format!("{RUN} -n 2"), typed);
    assert!(answer.code == 0 && answer.stdout.matches("another chat").count() == 1, "{answer:?}");
    assert_eq!(read_json(lodger.path("other.json"))["messages"][0]["content"], "Count.");
}

#[test]
fn an_error_that_ends_a_piped_chat_follows_its_replies() {
    let lines = format!("Hi\n{}\nHi", "~".repeat(300));
    let answer = Lodger::new().feed(&format!("{RUN} --json -n 2 --ctx 256"), &[], lines);
    let turns = documents(&answer);
    assert_eq!((answer.code, turns.len()), (2, 2), "{answer:?}");
    assert_error(&turns[1], "context");
}

#[cfg(target_os = "linux")]
#[test]
fn after_a_failure_of_the_gpu_a_typed_chat_can_still_be_saved() {
    let lodger = Lodger::with_gpu(4096).with("CUDA_SIM_FAULT", "kernel:5");
    let typed = "/system Brief.\nCount.\nAgain.\n/save ./chat.json\n/bye\n";
    let answer = lodger.on_a_terminal(80, "run model.gguf --ram 8 --ctx 256", typed);
    assert!(answer.code == 2 && answer.stdout.contains("can answer no more"), "{answer:?}");
    assert_eq!(read_json(lodger.path("chat.json"))["messages"][0]["content"], "Brief.");
}
