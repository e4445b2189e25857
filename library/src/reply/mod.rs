//! From a conversation to the model's reply.

mod model;
mod prompter;
mod statistics;
mod template;

pub use model::{Answer, Model, Update};
pub use prompter::{Prompter, TokenizedPrompt};
pub use statistics::statistics;
