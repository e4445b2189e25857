//! The parts that a reply is read into.

use crate::{Piece, ToolCall};

/// Some more of a reply. Text is never empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Part of what the model thought first.
    Reasoning(String),
    /// Part of its answer.
    Answer(String),
    /// More of the arguments of a call that is being written, if those are
    /// [streamed](crate::ReplyReader::streaming_calls). Together they are never valid JSON.
    Arguments {
        /// The tool.
        name: String,
        /// What follows the earlier parts.
        json: String,
    },
    /// A whole call, which has no id. Any [`Arguments`](Self::Arguments) were the start of its own.
    Call(ToolCall),
    /// The [`Arguments`](Self::Arguments) have come to nothing. What follows is as without them.
    BrokenCall,
}

impl From<Piece> for Part {
    fn from(piece: Piece) -> Self {
        match piece {
            Piece::Reasoning(text) => Self::Reasoning(text),
            Piece::Answer(text) => Self::Answer(text),
        }
    }
}
