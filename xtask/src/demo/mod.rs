//! `cargo xtask demo`: from a fresh checkout to a real model's answer.

mod checkpoint;
mod convert;
mod fetch;
mod on_gpu;
mod vocabulary;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::lodger::Lodger;
use crate::workspace;
pub use checkpoint::{GRANITE, SMOLLM2};
pub use fetch::fetch;

/// What the demo can be told.
#[derive(clap::Args)]
pub struct Options {
    /// Fail unless the model's answer is right
    #[arg(long)]
    check: bool,
    /// Ask again on the emulated GPU, with a third of any experts cached, and fail unless the
    /// tokens are the CPU's
    #[arg(long)]
    emulated: bool,
    /// The same through Vulkan, with none, a third and all of them cached; and compare logits too
    #[arg(long)]
    vulkan: bool,
    /// Ask SmolLM2-135M, which is dense, in place of Granite
    #[arg(long, conflicts_with = "granite")]
    smollm2: bool,
    /// Ask this file of Granite, in place of the one that is fetched
    #[arg(long, value_name = "PATH")]
    granite: Option<PathBuf>,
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

/// Plans Clover for a 16 GB GPU, then plans a small model for this machine and runs it.
pub fn run(options: &Options) -> Result<()> {
    let lodger = Lodger::given_or_built(options.lodger.as_deref())?;

    println!("\nClover-35B-A3B on a 16 GB GPU, planned without downloading it:");
    lodger.show(&["plan", "clover:q4_0", "--gpu", "RTX 5070 Ti", "--ram", "32GiB"])?;

    let Quiz { model, question, expected } = choose_quiz(options)?;
    let model = model.as_os_str();
    println!("\nA small model on this machine:");
    lodger.show(&["plan".as_ref(), model])?;
    let ask = ["run".as_ref(), model, "-p".as_ref(), question.as_ref()];
    if options.emulated {
        on_gpu::emulated(&lodger, model, question)?;
    }
    if options.vulkan {
        on_gpu::vulkan(&lodger, model, question)?;
    }
    if !options.check {
        return lodger.show(&ask);
    }
    let answer = lodger.capture(&ask)?;
    ensure!(answer.contains(expected), "the answer to {question:?} lacks {expected:?}");
    println!("\nThe answer has {expected:?} in it, as it should.");
    Ok(())
}

/// A real model if it can be had, and else the tiny model of the tests.
fn choose_quiz(options: &Options) -> Result<Quiz> {
    let (published, question, expected) = match options.smollm2 {
        true => (&SMOLLM2, "What is the capital of France?", "Paris"),
        false => (&GRANITE, "What is the capital of Australia?", "Canberra"),
    };
    match options.granite.clone().map_or_else(|| fetch(published), Ok) {
        Ok(model) => Ok(Quiz { model, question, expected }),
        Err(error) if error.downcast_ref().is_some_and(lodger_hub::Error::is_remote) => {
            eprintln!("\n*** SKIPPED {}: {error}", published.name);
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
