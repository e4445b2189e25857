//! What can go wrong between a plan and a token.

use lodger_gguf::{Bytes, TokenId};
use lodger_model::{SpecError, Tokens};
use lodger_planner::Api;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read.
    #[error(transparent)]
    File(#[from] lodger_gguf::Error),
    /// The header does not describe a model that lodger knows.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// A masked-block pass was asked for, and its weights are neither in the model nor in these side files.
    #[error(
        "this file lacks the tensors that masked-block passes need; put {} and {} beside it, or fetch them with `lodger pull`",
        .0[0],
        .0[1]
    )]
    NoDiffusionWeights([&'static str; 2]),
    /// Multi-token prediction was asked for, and no draft layer is loaded.
    #[error("no draft layer is loaded; start with --decode mtp, and a file that has one")]
    NoDraftLayer,
    /// A side file does not have this model's diffusion weights.
    #[error("cannot use {} ({reason}); delete it, and fetch it again with `lodger pull`", .path.display())]
    SideFile {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The plan is not one that this model can run under.
    #[error("the plan does not suit this model: {0}; plan it again")]
    WrongPlan(String),
    /// The folder for conversations on disk cannot be used.
    #[error("cannot keep conversations in {}: {cause}; mend that, or leave out --cache-disk", .folder.display())]
    DiskCache {
        /// The folder.
        folder: std::path::PathBuf,
        /// The system's words.
        cause: std::io::Error,
    },
    /// RAM ran out.
    #[error("could not allocate {0} of RAM; close other programs, or ask for a shorter context")]
    OutOfRam(Bytes),
    /// VRAM ran out while loading.
    #[error("the GPU has no room for another {0}; close programs that use it, or raise --reserve")]
    OutOfVram(Bytes),
    /// The GPU's driver refused a call, or a kernel failed.
    #[error(
        "{api} failed while {doing}: {reason}; `lodger doctor` checks the GPU, and `--gpu none` runs without it"
    )]
    Driver {
        /// Which driver.
        api: Api,
        /// The step that failed.
        doing: &'static str,
        /// The driver's words.
        reason: String,
    },
    /// The worker threads could not be started.
    #[error("could not start the worker threads: {0}; try fewer with --threads")]
    Threads(std::io::Error),
    /// A token is not in the vocabulary.
    #[error("there is no token {token}: this model's are 0 to {}", .vocabulary - 1)]
    UnknownToken {
        /// The token that was given.
        token: TokenId,
        /// The size of the vocabulary.
        vocabulary: usize,
    },
    /// The context has no room for these tokens.
    #[error("{needed} tokens do not fit a context of {context}; raise --ctx, or shorten the text")]
    ContextFull {
        /// The tokens that there would be.
        needed: usize,
        /// The planned context.
        context: Tokens,
    },
    /// The engine no longer has this sequence's state.
    #[error("another sequence has taken this one's place, or a pass has failed; prefill it again")]
    StateLost,
    /// There is nothing to continue from.
    #[error("the prompt is empty; give it at least one token")]
    EmptyPrompt,
    /// The arithmetic overflowed, or the weights hold NaN.
    #[error(
        "the model's scores are not numbers; the file is probably damaged, so check its SHA-256"
    )]
    NotANumber,
    /// The engine's calls were made with impossible sizes, or out of order.
    #[error("{0}")]
    Misuse(&'static str),
}

impl Error {
    /// What went wrong without the way out, for a caller that has its own.
    pub fn cause(&self) -> String {
        match self {
            Self::Driver { api, doing, reason } => format!("{api} failed while {doing}: {reason}"),
            Self::OutOfVram(size) => format!("the GPU has no room for another {size}"),
            other => other.to_string(),
        }
    }
}
