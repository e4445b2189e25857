//! The commands that a newcomer meets first, typed as they stand.

use crate::support::Lodger;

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
    let pages = [README, include_str!("../../docs/start.md")];
    let blocks = pages.into_iter().flat_map(|page| page.split("```sh\n").skip(1));
    let lines = blocks.flat_map(|rest| rest.lines().take_while(|line| *line != "```"));
    for line in lines.filter_map(|line| line.strip_prefix("lodger ")) {
        let ended = lodger.command("").args(words(line)).arg("--ram=32").output().unwrap();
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
