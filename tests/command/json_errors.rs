//! With `--json`, a failure is JSON too.

use crate::support::Lodger;

#[test]
fn every_command_tells_its_failure_as_one_json_object() {
    let lodger = Lodger::new();
    for (line, code, words) in [
        ("plan absent.gguf", 2, "absent.gguf"),
        ("plan --ctx lots", 2, "--ctx"),
        ("plan -ngl 99", 2, "llama.cpp's"),
        ("fit --cards all,4090", 2, "alone"),
        ("flags nonsense", 2, "neither a file"),
        ("convert absent.gguf -o copy.gguf", 2, "absent.gguf"),
        ("pull hf:me/tiny", 2, "HF_HUB_OFFLINE"),
        ("list --gpu nonsense", 2, "nonsense"),
        ("rm nonsense", 2, "nonsense"),
        ("run model.gguf --ram 1MiB Hi", 1, "does not fit"),
        ("serve absent.gguf --port 0", 2, "absent.gguf"),
        ("bench absent.gguf", 2, "absent.gguf"),
        ("eval model.gguf --text absent.txt", 2, "absent.txt"),
        ("inspect absent.gguf", 2, "absent.gguf"),
        ("gpus --nonsense", 2, "--nonsense"),
        ("models --nonsense", 2, "--nonsense"),
    ] {
        let answer = lodger.run(&format!("{line} --json"));
        let error = answer.json()["error"].take();
        assert!(answer.code == code && error["exit_code"] == code, "{line}: {answer:?}");
        assert!(error["message"].as_str().unwrap().contains(words), "{line}: {error}");
        assert!(answer.stderr.contains(words) && lodger.run(line).stdout.is_empty(), "{line}");
    }
}

#[test]
fn a_report_is_not_followed_by_a_second_object_and_a_prompt_is_no_option() {
    let lodger = Lodger::new();
    let answer = lodger.run("doctor --backend cuda --json");
    assert!(answer.code == 2 && answer.json()["error"].is_null(), "{answer:?}");
    assert_eq!(lodger.run("run absent.gguf -p --json").stdout, "");
}
