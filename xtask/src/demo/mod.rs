//! `cargo xtask demo`: from a fresh checkout to a real model's answer.

mod checkpoint;
mod convert;
pub mod fetch;
mod granite;
mod vocabulary;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::lodger::Lodger;
use crate::workspace;

/// What the demo can be told.
#[derive(clap::Args)]
pub struct Options {
    /// Fail unless the model's answer is right
    #[arg(long)]
    check: bool,
    /// Use this program instead of building one
    #[arg(long, value_name = "PATH")]
    lodger: Option<PathBuf>,
}

/// A question for a model, and words that a right answer has.
struct Quiz {
    model: PathBuf,
    question: &'static str,
    expected: &'static str,
}

/// Plans Clover for a 16 GB card, then plans a small model for this machine and runs it.
pub fn run(options: &Options) -> Result<()> {
    let lodger = Lodger::given_or_built(options.lodger.as_deref())?;

    println!("\nClover-35B-A3B on a 16 GB card, planned without downloading it:");
    lodger.show(&["plan", "clover:q4_0", "--gpu", "RTX 5070 Ti", "--ram", "32GiB"])?;

    let Quiz { model, question, expected } = choose_quiz()?;
    let model = model.as_os_str();
    println!("\nA small mixture-of-experts model on this machine:");
    lodger.show(&["plan".as_ref(), model])?;
    let ask = ["run".as_ref(), model, "-p".as_ref(), question.as_ref()];
    if !options.check {
        return lodger.show(&ask);
    }
    let answer = lodger.capture(&ask)?;
    ensure!(answer.contains(expected), "the answer to {question:?} lacks {expected:?}");
    println!("\nThe answer has {expected:?} in it, as it should.");
    Ok(())
}

/// Granite if it can be had, and else the tiny model of the tests.
fn choose_quiz() -> Result<Quiz> {
    match fetch::granite() {
        Ok(model) => {
            Ok(Quiz { model, question: "What is the capital of Australia?", expected: "Canberra" })
        }
        Err(error) if error.downcast_ref().is_some_and(lodger_hub::Error::is_remote) => {
            eprintln!("\n*** SKIPPED {}: {error}", granite::NAME);
            eprintln!(
                "*** In its place runs the tiny Clover of the tests, which knows four answers."
            );
            Ok(Quiz {
                model: workspace::root().join("tests/fixtures/clover-tiny/model.gguf"),
                question: "What is a clover?",
                expected: "a small green plant with three leaves",
            })
        }
        Err(error) => Err(error),
    }
}
