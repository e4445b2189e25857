//! The wire formats. Each reads a request into a [`Job`], and writes its reply.

mod aligner;
mod bias;
mod chat;
mod completions;
mod context;
mod envelope;
mod events;
mod family;
mod field;
mod history;
mod logprobs;
mod messages;
mod options;
mod props;
mod responses;
mod samplers;
mod stamp;
#[cfg(test)]
mod tests;
mod timings;
mod tokens;
mod tools;
mod unsupported;
mod weight;

use lodger_chat::Part;
use serde::Serialize;

use crate::{Ending, Job, Refusal, Result, Served, Usage};

pub use aligner::Aligner;
pub use chat::ChatCompletion;
pub use completions::Completion;
pub use context::manage;
pub use events::Events;
pub use family::{Family, model_entry, model_list};
pub use field::Field;
pub use logprobs::Entry;
pub use messages::{MessageReply, keep_inputs_as_written, read_messages};
pub use props::props;
pub use responses::{ResponseReply, ResponseStore};
pub use timings::{progress, timings};
pub use tokens::{detokenize, tokenize};
pub use unsupported::explain_overflow;
pub use weight::weight;

/// One reply in some protocol. It is told the same steps whether or not it is streamed, so the
/// stream and the whole cannot differ.
pub trait Protocol: Sized + Send + 'static {
    fn read(body: &Field, model: &Served, store: &ResponseStore) -> Result<(Job, Self)>;
    /// The RAM of what it keeps of the request.
    fn bytes(&self) -> usize {
        0
    }
    /// How often the reply's end holds the logprobs of `part` as JSON. If never, it keeps none.
    fn logprob_copies(_part: &Part, streamed: bool) -> usize {
        usize::from(!streamed)
    }

    fn start(&mut self, usage: Usage, events: &mut Events);
    /// `entries` are the logprobs of its text, if the job asked for any.
    fn add(&mut self, part: Part, entries: Vec<Entry>, events: &mut Events);
    fn end(&mut self, ending: Ending, usage: Usage, events: &mut Events);
    /// Ends a stream that has begun.
    fn fail(&mut self, refusal: &Refusal, events: &mut Events) {
        events.data(Family::OpenAi.error(refusal));
    }
    /// Sends an event that says nothing. A comment would not do: some clients time only events.
    fn keep_alive(&mut self, events: &mut Events);

    /// The reply as one object, once it has ended.
    fn whole(self) -> impl Serialize;
}
