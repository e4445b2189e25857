//! One module for each subcommand.

pub mod bench;
pub mod completions;
pub mod convert;
pub mod doctor;
pub mod eval;
pub mod fit;
pub mod flags;
pub mod gpus;
pub mod inspect;
pub mod list;
pub mod man;
pub mod models;
pub mod plan;
pub mod pull;
pub mod rm;
pub mod run;
pub mod serve;

/// How a command that did its work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The answer is yes, or there was no question.
    Yes,
    /// The model does not fit.
    DoesNotFit,
    /// Ctrl-C cut the result short.
    Interrupted,
}

impl Outcome {
    /// The answer to whether something fits.
    pub fn fitting(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::DoesNotFit }
    }
}
