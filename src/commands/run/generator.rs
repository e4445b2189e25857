//! A loaded model that answers on the terminal, until it is done or Ctrl-C is pressed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use lodger::{Answer, Model, TokenizedPrompt, Update, statistics};
use lodger_runtime::Finish;
use serde_json::{Value, json};

use super::transcript::Transcript;
use crate::interrupt::{self, STOP};
use crate::output;

pub struct Generator {
    pub model: Model,
    as_json: bool,
}

impl Generator {
    pub fn new(model: Model, as_json: bool) -> Result<Self> {
        interrupt::listen().map(|()| Self { model, as_json })
    }

    /// Streams the reply to `prompt`, or prints it as JSON.
    pub fn answer(&mut self, prompt: &TokenizedPrompt) -> Result<Answer> {
        let mut transcript = Transcript::new(!self.as_json);
        let hear = |update: Update| _ = STOP.fetch_or(!transcript.add(update), Relaxed);
        let (answer, _) = interrupt::during(|| self.model.generate(prompt, &STOP, hear));
        transcript.finish()?;
        let answer = answer?;
        if self.as_json {
            output::print_json(&to_json(prompt, &answer))?;
            return Ok(answer);
        }
        let ending = match answer.reply.finish {
            Finish::Stop => "",
            Finish::Limit => ", stopped at the limit that -n sets",
            Finish::ContextFull => ", stopped because the context is full; raise --ctx",
            Finish::Interrupted => ", interrupted",
        };
        output::aside(&format!("[{}{ending}]\n", statistics(&answer.reply, &self.model.session)));
        Ok(answer)
    }
}

fn to_json(prompt: &TokenizedPrompt, Answer { text, reasoning, reply }: &Answer) -> Value {
    let decode_time = reply.decode_time.max(Duration::from_nanos(1));
    json!({
        "text": text,
        "reasoning": reasoning,
        "tokens": reply.tokens,
        "finish": reply.finish,
        "prompt_tokens": prompt.tokens.len(),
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
