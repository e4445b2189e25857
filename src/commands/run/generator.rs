//! A loaded model that answers on the terminal, until it is done or Ctrl-C is pressed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use lodger::llama_cpp::Chat;
use lodger::{Answer, Input, Model, TokenizedPrompt, Update, statistics};
use lodger_runtime::Finish;
use serde_json::{Value, json};

use super::transcript::Transcript;
use crate::interrupt::{self, STOP};
use crate::output;

pub enum Engine {
    /// With its first input, if that had to be tokenised before the load.
    Lodger(Box<Model>, Option<TokenizedPrompt>),
    LlamaCpp(Box<Chat>),
}

pub struct Generator {
    engine: Engine,
    pub as_json: bool,
}

impl Generator {
    pub fn new(engine: Engine, as_json: bool) -> Result<Self> {
        interrupt::listen().map(|()| Self { engine, as_json })
    }

    /// Streams the reply to `input`, or prints it as JSON.
    pub fn answer(&mut self, input: Input) -> Result<Answer> {
        let mut transcript = Transcript::new(!self.as_json);
        let mut hear = |update: Update| _ = STOP.fetch_or(!transcript.add(update), Relaxed);
        let (outcome, _) = interrupt::during(|| self.generate(input, &mut hear));
        transcript.finish(outcome.is_ok())?;
        let (answer, prompt_tokens, statistics) = outcome?;
        if self.as_json {
            output::print_json(&to_json(prompt_tokens, &answer))?;
            return Ok(answer);
        }
        let ending = match answer.reply.finish {
            Finish::Stop => "",
            Finish::Limit => ", stopped at the limit that -n sets",
            Finish::ContextFull => ", stopped because the context is full; raise --ctx",
            Finish::Interrupted => ", interrupted",
        };
        output::aside(&format!("[{statistics}{ending}]\n"));
        Ok(answer)
    }

    /// The answer, the length of its prompt, and its line of figures.
    fn generate(
        &mut self,
        input: Input,
        hear: &mut dyn FnMut(Update),
    ) -> lodger::Result<(Answer, usize, String)> {
        match &mut self.engine {
            Engine::Lodger(model, first) => {
                if let Input::Conversation(conversation) = input {
                    model.prompter.thinking = conversation.thinking;
                }
                let prompt = first.take().map_or_else(|| model.prompter.tokenize(input), Ok)?;
                let answer = model.generate(&prompt, &STOP, hear)?;
                let figures = statistics(&answer.reply, &model.session);
                Ok((answer, prompt.tokens.len(), figures))
            }
            Engine::LlamaCpp(chat) => {
                let said = chat.generate(input, &STOP, (!self.as_json).then_some(hear))?;
                let (figures, reply) = (said.statistics(), &said.answer.reply);
                let length = reply.cached.get() + reply.prefilled.get();
                Ok((said.answer, length, figures))
            }
        }
    }
}

fn to_json(prompt_tokens: usize, Answer { text, reasoning, reply }: &Answer) -> Value {
    let decode_time = reply.decode_time.max(Duration::from_nanos(1));
    json!({
        "text": text,
        "reasoning": reasoning,
        "tokens": reply.tokens,
        "finish": reply.finish,
        "prompt_tokens": prompt_tokens,
        "read_tokens": reply.prefilled,
        "previews": reply.speculation.masked_passes,
        "drafted": reply.speculation.drafted,
        "accepted": reply.speculation.accepted,
        "lost_to_drafts": reply.speculation.lost.div_duration_f64(decode_time),
        "prefill_tps": reply.prefill_tps(),
        "decode_tps": reply.decode_tps(),
        "cache_hit_rate": reply.experts.hit_rate(),
    })
}
