//! The README's commands, typed as they stand.

use crate::support::{Hollow, Lodger};

const README: &str = include_str!("../../README.md");

/// The words of a line, without its comment. Double quotes keep spaces.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split(" #").next().unwrap().split('"').enumerate();
    parts
        .flat_map(
            |(index, part)| {
                if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
            },
        )
        .collect()
}

#[test]
fn every_command_works_or_lacks_only_its_download() {
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/engines/llama-server");
    let (mut ran, lodger) = (0, Lodger::with_gpu(16_303).with("LODGER_LLAMA_SERVER", stand_in));
    let mainline = Lodger::with_gpu(16_303);
    Hollow::of("clover:q4_k_m-maternion").write(mainline.path("model.gguf"));
    let typed = README
        .lines()
        .filter_map(|line| line.strip_prefix("lodger ").or(line.split("$(lodger ").nth(1)));
    for line in typed {
        let words = words(line.trim_end_matches(')'));
        // It would write 18 GiB, so only its arguments are tried.
        let help = (words[0] == "bench").then_some("--help");
        let lodger = if words[0] == "flags" { &mainline } else { &lodger };
        let needs_ram = ["plan", "fit", "flags", "pull", "run", "serve"].contains(&words[0]);
        let ram = (needs_ram && !words.contains(&"--ram")).then_some("--ram=32");
        let ended = lodger.command("").args(&words).args(ram).args(help).output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        let lacks_download =
            said.contains("HF_HUB_OFFLINE") || said.contains("has to be downloaded");
        assert!(ended.status.success() || lacks_download, "lodger {line}: {said}");
        ran += usize::from(ended.status.success());
    }
    assert!(ran >= 4, "only {ran} commands ran");
}

#[test]
fn the_plan_that_is_shown_is_the_one_that_is_printed() {
    for page in [README, include_str!("../../docs/planning.md")] {
        let shown = page.split_once("$ lodger ").unwrap().1.split_once("```").unwrap().0;
        let (line, shown) = shown.split_once('\n').unwrap();
        let printed = Lodger::new().command("").args(words(line)).output().unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        for part in shown.split("...\n") {
            assert!(printed.contains(part), "a page has\n{part}\nand the plan is\n{printed}");
        }
    }
}
