//! Text to tokens and back.
//!
//! A [`ChatTemplate`] and a [`Tokenizer`] turn a [`Conversation`] into a [`Prompt`], and a
//! [`ReplyStream`] turns the tokens that the model gives back into text. All of it comes from a
//! file's metadata; nothing here runs a model.
//!
//! For a server, a [`ReplyReader`] also finds the tool calls and stop sequences in that text, and
//! [`Grammars`] holds a model to a JSON schema or to a call.
//!
//! ```
//! use lodger_chat::{ChatTemplate, Conversation, Message, Piece, ReplyStream, Tokenizer};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/clover-tiny/model.gguf");
//! let file = lodger_gguf::Gguf::open(path)?;
//! let tokenizer = Tokenizer::from_metadata(file.metadata())?;
//! let template = ChatTemplate::for_model(file.metadata(), None)?;
//!
//! let conversation = Conversation { messages: vec![Message::user("Hi")], ..Default::default() };
//! let prompt = template.prompt(&conversation, &tokenizer)?;
//!
//! let generated = tokenizer.encode("a\n</think>\n\nb<|im_end|>");
//! let mut reply = ReplyStream::new(&tokenizer, prompt.opens_in_reasoning);
//! let mut pieces: Vec<Piece> = generated.iter().filter_map(|&token| reply.push(token)).collect();
//! pieces.extend(reply.finish());
//! assert_eq!(pieces, [Piece::Reasoning("a".into()), Piece::Answer("b".into())]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calls;
mod conversation;
mod error;
mod fence;
mod grammar;
mod reader;
mod reply;
mod stack;
mod template;
mod tokenizer;

pub use calls::{Arguments, CallForm};
pub use conversation::{Conversation, Message, ToolCall};
pub use error::Error;
pub use grammar::{Constraint, Demands, Grammars, ToolChoice};
pub use reader::{Part, ReplyReader};
pub use reply::{Piece, ReplyStream};
pub use template::{ChatTemplate, EFFORT, EFFORT_LEVELS, Prompt};
pub use tokenizer::{Tokenizer, has_token};

/// The token that opens a model's reasoning.
pub const THINK_START: &str = "<think>";
/// The token that closes it.
pub const THINK_END: &str = "</think>";
/// What opens a tool call. Not every vocabulary has it as one token.
pub const CALL_START: &str = "<tool_call>";
/// What closes one.
const CALL_END: &str = "</tool_call>";
