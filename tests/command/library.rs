//! The library's example, run as its page shows it.

use std::path::Path;

use crate::support::{Answer, Lodger};

const EXAMPLE: &str = include_str!("../../examples/chat.rs");

#[test]
fn the_example_plans_and_chats_in_twenty_lines() {
    let code = EXAMPLE.split_once("\n\n").unwrap().1;
    assert!(code.lines().count() <= 20);
    assert!(include_str!("../../docs/library.md").contains(code));

    let example = Path::new(env!("CARGO_BIN_EXE_lodger")).with_file_name("examples/chat");
    let example = example.with_extension(std::env::consts::EXE_EXTENSION);
    assert!(example.exists(), "`cargo build --examples` builds it");
    let lodger = Lodger::new();
    let ran = lodger.through(example.to_str().unwrap()).args(["model.gguf", "Count."]).output();
    let Answer { code, stdout, stderr } = ran.unwrap().into();
    assert_eq!(code, 0, "{stderr}");
    assert!(stdout.starts_with("cpu, with a context of 4k\n"), "{stdout}");
    assert!(stdout.contains("eleven, twelve.\n") && stdout.ends_with(" tokens/s\n"), "{stdout}");
    assert!(stderr.contains("Began(Loading)"), "{stderr}");
}
